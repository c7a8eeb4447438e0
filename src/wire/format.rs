//! What every internal record starts with: a signature, and the version of its format.

use prost::Message;

/// The format of all content that the first release could read. A record is given the lowest format
/// that its content needs, and never [`NEWEST`] for its own sake: one new Route would stop every old Apply.
pub(super) const FIRST: u32 = 1;
/// Adds named curves, rewards and scheduled changes.
pub(super) const NAMED_CURVES: u32 = 2;
/// Adds erasures.
pub(super) const ERASURES: u32 = 3;
/// Adds moves of the home, and changes of the partition count.
pub(super) const MOVES: u32 = 4;
/// Adds the facts about rewinds, and changes of curves that are made at once and owe a grant.
pub(super) const REWINDS_AND_OWED_GRANTS: u32 = 5;
/// This build reads every format up to this one.
const NEWEST: u32 = REWINDS_AND_OWED_GRANTS;
/// Field 15 as a fixed64, which the first release passes over as unknown.
const SIGNATURE: &[u8] = b"\x79xpledger";

/// Why a record of an internal topic cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// Passing over it loses nothing. Passing over any other would lose data.
    #[error("was not written by xpledger")]
    Foreign,
    #[error("has format {0}, and this version reads up to {NEWEST}")]
    Newer(u32),
    #[error("is damaged, or holds work that this version does not know")]
    Damaged,
}

#[derive(Message)]
struct Header {
    #[prost(uint32, tag = "1")]
    format: u32,
}

pub(super) fn seal(record: &impl Message) -> Vec<u8> {
    [SIGNATURE, &record.encode_to_vec()].concat()
}

pub(super) fn open<M: Message + Default>(bytes: &[u8]) -> Result<M, Unreadable> {
    check(bytes, NEWEST)?;
    M::decode(bytes).map_err(|_| damaged(bytes))
}

fn check(bytes: &[u8], newest: u32) -> Result<(), Unreadable> {
    match Header::decode(bytes).map_err(|_| damaged(bytes))?.format {
        FIRST => Ok(()),
        // Any protobuf may have a small number in field 1, and only format 1 was ever written unsigned.
        _ if !is_signed(bytes) => Err(Unreadable::Foreign),
        0 => Err(Unreadable::Damaged),
        format if format <= newest => Ok(()),
        format => Err(Unreadable::Newer(format)),
    }
}

pub(super) fn is_signed(bytes: &[u8]) -> bool {
    bytes.starts_with(SIGNATURE)
}

/// What a record is whose content makes no sense.
pub(super) fn damaged(bytes: &[u8]) -> Unreadable {
    if is_signed(bytes) { Unreadable::Damaged } else { Unreadable::Foreign }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_takes_every_format_up_to_its_own_and_only_signed_records_can_stop_it() {
        let signed = |format| seal(&Header { format });
        assert_eq!([1, 2, 3].map(|format| check(&signed(format), 2)), [Ok(()), Ok(()), Err(Unreadable::Newer(3))]);
        assert_eq!(check(&[8, 1], 2), Ok(()));
        assert_eq!(check(b"\x08\x02\x12\x03abc", 1), Err(Unreadable::Foreign));
        assert_eq!(check(&[SIGNATURE, &[0xff]].concat(), 1), Err(Unreadable::Damaged));
        assert_eq!(check(&signed(0), 1), Err(Unreadable::Damaged));
    }
}

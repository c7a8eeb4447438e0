//! What every internal record starts with: a signature, and the version of its format.
//!
//! Every record is written in the [`CURRENT`] format. Topics are kept for ever, so every earlier one is still read.
//! An addition needs a new format only if a reader that ignored it would act wrongly. A label such as `build` does not.
//! Formats 1 to 4 were released, and their writers gave a record the lowest format that could hold it.
//!
//! | Format | Added |
//! |---|---|
//! | 2 | named curves, rewards and scheduled changes |
//! | 3 | erasures |
//! | 4 | moves of the home, and repartitions |
//! | 5 | copies across days, rewinds, and changes of curves that are made at once and owe a grant |

use prost::Message;

pub(super) const CURRENT: u32 = 5;
/// The only format that was ever written without the signature.
pub(super) const FIRST: u32 = 1;
pub(super) const COPIES_ACROSS_DAYS: u32 = 5;
pub(super) const REWINDS_AND_OWED_GRANTS: u32 = 5;
/// Field 15 as a fixed64, so a signed record is still valid protobuf.
const SIGNATURE: &[u8] = b"\x79xpledger";

/// Why a record of an internal topic cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// A reader passes over such a record. It stops at the other two kinds, which hold data of ours.
    #[error("was not written by xpledger")]
    Foreign,
    #[error("has format {0}, and this version reads up to {CURRENT}")]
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
    check(bytes, CURRENT)?;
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

/// The error for a record whose content makes no sense. Without the signature, it is taken for another program's.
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

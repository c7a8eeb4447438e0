//! Records of the erasures topic.

use uuid::Uuid;

use super::{Unreadable, format, internal};
use crate::ledger::Erasure;

const DIGESTS_PER_RECORD: usize = 1000;

pub fn encode(erasures: &[Erasure]) -> impl Iterator<Item = Vec<u8>> {
    let runs = erasures.chunk_by(|erasure, next| erasure.salt == next.salt);
    runs.flat_map(|run| run.chunks(DIGESTS_PER_RECORD)).map(|some| {
        let digests = some.iter().map(|erasure| erasure.digest.into()).collect();
        format::seal(&internal::Erasures { format: format::CURRENT, salt: some[0].salt.into(), digests })
    })
}

pub fn decode(bytes: &[u8]) -> Result<Vec<Erasure>, Unreadable> {
    let internal::Erasures { salt, digests, .. } = format::open(bytes)?;
    let uuid = |part: &[u8]| Uuid::from_slice(part).map_err(|_| format::damaged(bytes));
    let salt = uuid(&salt)?;
    digests.iter().map(|digest| Ok(Erasure { salt, digest: uuid(digest)? })).collect()
}

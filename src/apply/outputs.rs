//! Reading the output topics back during a recovery.

use crate::control::Home;
use crate::group::membership::GroupSession;
use crate::ports::{Extents, Log, Result, Scan};
use crate::wire::announcement::Announcement;

/// Passes over another program's records. A long read counts as progress, so the owner keeps its partitions.
pub async fn read<L: Log>(
    home: &Home<L>,
    session: &GroupSession<'_>,
    outputs: &Extents,
    mut take: impl FnMut(Announcement),
) -> Result<()> {
    let mut scan = home.log.scan(outputs)?;
    while let Some(chunk) = scan.next().await? {
        chunk.records.iter().filter_map(|record| record.announcement(&home.names)).for_each(&mut take);
        if !chunk.records.is_empty() {
            session.progress();
        }
    }
    Ok(())
}

//! The latest level-ups, for a glance.

use std::time::Duration;

use tokio::time::timeout;

use crate::control::Home;
use crate::ops::privacy::erased::erased_among;
use crate::ports::{Log, Result, Scan, Store};
use crate::primitives::PlayerId;
use crate::wire::level_up;

/// The end of a partition may lie behind an open transaction, which is not worth waiting out.
const WAIT: Duration = Duration::from_secs(2);

/// Newest first, without those of erased players. It reads only the last records of each partition.
pub async fn latest<L: Log, S: Store>(home: &Home<L>, store: &S, limit: usize) -> Result<Vec<level_up::Json>> {
    let mut extents = home.extents(&home.names.level_up).await?;
    // Transaction markers take up offsets too.
    extents.values_mut().for_each(|extent| extent.start = extent.start.max(extent.end - 4 * limit as i64));
    let mut scan = home.log.scan(&extents)?;
    let mut records = Vec::new();
    let read = async {
        while let Some(chunk) = scan.next().await? {
            records.extend(chunk.records);
            records.sort_by_key(|record| std::cmp::Reverse((record.stamped_at, record.offset)));
            records.truncate(limit);
        }
        Result::<_>::Ok(())
    };
    timeout(WAIT, read).await.ok().transpose()?;
    let mut found = Vec::from_iter(records.iter().filter_map(|record| level_up::decode(&record.value)));
    let players: Vec<PlayerId> = found.iter().filter_map(|up| up.player_id.parse().ok()).collect();
    let erased = erased_among(store, &players).await?;
    found.retain(|up| erased.iter().all(|player| player.as_str() != up.player_id));
    Ok(found.into_iter().map(Into::into).collect())
}

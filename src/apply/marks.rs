//! Marks, which are a cache of the level-up topic: reading them from it, and storing them.

use std::collections::BTreeMap;

use crate::control::durable::check_nodes;
use crate::ledger::{Erased, Marks};
use crate::ports::{Extents, Log, Nodes, Record, Result, Scan, Store};
use crate::primitives::PlayerId;
use crate::store::load::{Loader, run_concurrently};
use crate::store::requests;
use crate::telemetry;
use crate::wire::level_up;

pub type PlayersMarks = BTreeMap<PlayerId, Marks>;

/// The marks that these records of the level-up topic stand for.
pub fn announced(records: &[Record]) -> PlayersMarks {
    let mut marks = PlayersMarks::new();
    for Record { partition, offset, value, .. } in records {
        match level_up::announced(value) {
            Some((player, mini, level)) => marks.entry(player).or_default().raise(&mini, level),
            None => telemetry::foreign_record(&format!(
                "the record at offset {offset} of {partition} is no level-up of ours"
            )),
        }
    }
    marks
}

/// Brings these level-ups into the marks.
pub async fn catch_up<L: Log, S: Store>(
    log: &L,
    level_ups: &Extents,
    loader: &Loader<'_, S>,
    erased: &Erased,
) -> Result<()> {
    let nodes = loader.retry_policy.retry(|| loader.store.nodes()).await?;
    let mut scan = log.scan(level_ups)?;
    while let Some(chunk) = scan.next().await? {
        take_in(&chunk.records, loader, nodes, erased).await?;
    }
    Ok(())
}

pub async fn take_in<S: Store>(
    level_ups: &[Record],
    loader: &Loader<'_, S>,
    nodes: Nodes,
    erased: &Erased,
) -> Result<()> {
    let mut marks = announced(level_ups);
    marks.retain(|player, _| !erased.has(player));
    // Cassandra keeps the higher mark by its write timestamp. One that was restored from a dump, or written by schema 7
    // or before, has a small timestamp and would lose to a lower mark. So the greater of the two is written.
    for (player, head) in loader.heads(&Vec::from_iter(marks.keys().cloned())).await? {
        for (mini, level) in marks.get_mut(&player).into_iter().flat_map(|marks| &mut marks.0) {
            *level = head.marks.0.get(mini).map_or(*level, |stored| *stored.max(level));
        }
    }
    raise(loader, nodes, marks.iter().collect()).await
}

/// Succeeds only once the store has every mark: the checkpoint that follows says that it has. It writes nothing
/// once the nodes are others than these, because a crash may have taken the marks' level-ups from the outbox.
pub async fn raise<S: Store>(
    Loader { store, retry_policy }: &Loader<'_, S>,
    nodes: Nodes,
    marks: Vec<(&PlayerId, &Marks)>,
) -> Result<()> {
    const BYTES_PER_MARK: usize = 48;
    let bytes =
        |(_, marks): &(&PlayerId, &Marks)| marks.0.keys().map(|mini| mini.as_str().len() + BYTES_PER_MARK).sum();
    let raise = |marks| {
        retry_policy.retry(move || async move {
            check_nodes(*store, nodes).await?;
            store.raise_marks(marks).await
        })
    };
    let calls: Vec<_> = requests::shared(&marks, bytes).map(raise).collect();
    run_concurrently(calls).await.map(drop)
}

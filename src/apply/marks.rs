//! Marks, which are a cache of the output topics: reading them from those, and storing them.

use std::collections::BTreeMap;

use crate::control::Home;
use crate::control::durable::check_nodes;
use crate::ledger::{Erased, Marks};
use crate::ports::{Extents, Log, Names, Nodes, Record, Result, Scan, Store};
use crate::primitives::PlayerId;
use crate::store::load::{Loader, run_concurrently};
use crate::store::requests;
use crate::telemetry;

pub type PlayersMarks = BTreeMap<PlayerId, Marks>;

/// The marks that these records of the output topics stand for.
pub fn announced(names: &Names, records: &[Record]) -> PlayersMarks {
    let mut marks = PlayersMarks::new();
    for record @ Record { partition, offset, .. } in records {
        match record.announcement(names).and_then(|found| Some((found.player_and_mini()?, found.mark()))) {
            Some(((player, mini), Some(mark))) => marks.entry(player).or_default().raise(&mini, mark),
            Some(_) => {}
            None => telemetry::foreign_record(&format!("the record at offset {offset} of {partition} is not ours")),
        }
    }
    marks
}

/// Brings these extents of the output topics into the marks.
pub async fn catch_up<L: Log, S: Store>(
    home: &Home<L>,
    outputs: &Extents,
    loader: &Loader<'_, S>,
    erased: &Erased,
) -> Result<()> {
    let nodes = loader.retry_policy.retry(|| loader.store.nodes()).await?;
    let mut scan = home.log.scan(outputs)?;
    while let Some(chunk) = scan.next().await? {
        take_in(announced(&home.names, &chunk.records), loader, nodes, erased).await?;
    }
    Ok(())
}

pub async fn take_in<S: Store>(
    mut marks: PlayersMarks,
    loader: &Loader<'_, S>,
    nodes: Nodes,
    erased: &Erased,
) -> Result<()> {
    marks.retain(|player, _| !erased.has(player));
    // Cassandra keeps the higher mark by its write timestamp. One that was restored from a dump, or written by schema 7
    // or before, has a small timestamp and would lose to a lower mark. So the greater of the two is written.
    for (player, head) in loader.heads(&Vec::from_iter(marks.keys().cloned())).await? {
        for (mini, mark) in marks.get_mut(&player).into_iter().flat_map(|marks| &mut marks.0) {
            *mark = head.marks.of(mini).max(*mark);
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

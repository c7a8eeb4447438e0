//! The curves topic, which is the record of every curve. Cassandra only holds a copy.

use std::sync::Arc;
use std::time::Duration;

use super::{Home, journal};
use crate::curves::{CurveRecord, CurveSet, Curves};
use crate::ports::{Fault, Interruption, Log, Outgoing, Result, Server, Store, TopicPartition, Transactor};
use crate::wire::curve::encode_in_pieces;

/// Every owner waits while such a transaction is open.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn read<L: Log>(home: &Home<L>) -> Result<Curves> {
    Ok(home.watcher.curves(&home.log, &home.names).await?.state.curves.clone())
}

/// Sends the records, and brings the store's copy up to date. The topic decides which records count, so the copy is
/// made from what the topic gives back.
pub async fn publish<L: Log, S: Store>(home: &Home<L>, store: &S, records: &[CurveRecord]) -> Result<Curves> {
    let epoch = home.epoch().await?;
    send(home, records).await?;
    // Fails if the home has moved. The drain may then have missed these records, and the copy belongs to the new home.
    journal::current(home).await?;
    let curves = read(home).await?;
    store.save_curves(&curves).await?;
    // After a Kafka crash, owners restore lost records from the copy. They may have read it before this save.
    if home.epoch().await? != epoch {
        return Err(Fault::Interrupted(Interruption::ServerRestarted));
    }
    Ok(curves)
}

/// All or nothing. Half of a restored history could start a change that was cancelled.
pub async fn send<L: Log>(home: &Home<L>, records: &[CurveRecord]) -> Result<()> {
    let outgoing = |value: Vec<u8>| Outgoing::new(TopicPartition::new(&home.names.curves, 0), "", value);
    let records: Vec<Outgoing> = records.iter().flat_map(encode_in_pieces).map(outgoing).collect();
    if records.len() <= 1 {
        return home.log.send(&records).await;
    }
    let transactor = home.log.transactor(&home.names.curve_transactions(), TRANSACTION_TIMEOUT).await?;
    transactor.commit(records, None).await.map(drop)
}

/// Appends the records that only `other` has. If the two histories disagree, it sends nothing and returns false.
pub async fn extend<L: Log>(home: &Home<L>, other: &Curves) -> Result<bool> {
    let ours = read(home).await?;
    let agree = ours.records().iter().zip(other.records()).all(|(one, other)| do_the_same(one, other));
    if agree {
        send(home, other.records().get(ours.records().len()..).unwrap_or_default()).await?;
    }
    Ok(agree)
}

/// Two homes that cannot see each other both start a scheduled change, each at its own moment.
fn do_the_same(one: &CurveRecord, other: &CurveRecord) -> bool {
    match (one, other) {
        (CurveRecord::Start { number, .. }, CurveRecord::Start { number: other, .. }) => number == other,
        _ => one == other,
    }
}

/// Those in force, for whoever routes matches. It fails rather than let a match of a closed season count.
pub async fn in_force<L: Log>(home: &Home<L>) -> Result<Arc<CurveSet>> {
    let reading = home.watcher.curves(&home.log, &home.names).await?;
    let missing = || Fault::Unavailable(Server::Kafka, format!("{} holds no curve: run init", home.names.curves));
    Ok(reading.state.curves.current().ok_or_else(missing)?.set.clone())
}

//! The curves topic and its copy in the store. [`Change`] is how a person adds to them.

mod change;
pub mod keep_levels;
pub mod report;
pub mod schedule;
pub mod timer;
pub mod view;

use std::time::Duration;

pub use change::{Change, Changed, MAX_NOTE_BYTES, SAMPLE, preview};

use crate::ledger::{CurveChange, CurveRecord, CurveVersion, Curves};
use crate::pipeline::ports::{Fault, Log, Outcome, Outgoing, Store, TopicPartition, Transactor};
use crate::pipeline::{Home, curves, journal};
use crate::wire;

/// Every owner waits while such a transaction is open.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

/// Restores the topic from Cassandra's copy or the copy from the topic. With neither, stores `first`.
pub async fn init<L: Log, S: Store>(home: &Home<L>, store: &S, first: CurveChange) -> Outcome<Curves> {
    let on_topic = curves::read(home).await?.records().len();
    let mut wanted = store.curves().await?.records().to_vec();
    if wanted.is_empty() {
        wanted.push(CurveRecord::Change { change: first, only_as_version: Some(1) });
    }
    publish(home, store, wanted.get(on_topic..).unwrap_or_default()).await
}

/// Appends the records that only `other` has. If the two histories have parted, it leaves the topic as it is, and says no.
pub async fn extend<L: Log, S: Store>(home: &Home<L>, store: &S, other: &Curves) -> Outcome<bool> {
    let (ours, theirs) = (curves::read(home).await?, other.records());
    let agree = ours.records().iter().zip(theirs).all(|(one, other)| one == other);
    if agree {
        send(home, theirs.get(ours.records().len()..).unwrap_or_default()).await?;
        store.save_curves(&curves::read(home).await?).await?;
    }
    Ok(agree)
}

/// All or nothing. Half of a restored history could start a change that was cancelled.
async fn send<L: Log>(home: &Home<L>, records: &[CurveRecord]) -> Outcome<()> {
    let outgoing = |value: Vec<u8>| Outgoing::new(TopicPartition::new(&home.names.curves, 0), "", value);
    let records: Vec<Outgoing> = records.iter().flat_map(wire::curve::encode_in_pieces).map(outgoing).collect();
    if records.len() <= 1 {
        return home.log.send(&records).await;
    }
    let transactor = home.log.transactor(&home.names.curve_transactions(), TRANSACTION_TIMEOUT).await?;
    transactor.commit(records, None).await.map(drop)
}

/// The topic decides which records count, so the copy is made from what it gives back.
async fn publish<L: Log, S: Store>(home: &Home<L>, store: &S, records: &[CurveRecord]) -> Outcome<Curves> {
    send(home, records).await?;
    // A drain that came first has not seen them, and the copy is the new home's now.
    journal::current(home).await?;
    let curves = curves::read(home).await?;
    store.save_curves(&curves).await?;
    Ok(curves)
}

pub fn numbered(curves: &Curves, version: u32) -> Outcome<&CurveVersion> {
    let missing = || Fault::Fatal(format!("there is no version {version}, only 1 to {}", curves.versions().len()));
    curves.version(version).ok_or_else(missing)
}

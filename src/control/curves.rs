//! The curves topic, which is the record of every curve. Cassandra only holds a copy.

use std::time::Duration;

use super::follow::{obstacle, read_on};
use super::{Home, journal};
use crate::curves::{CurveRecord, Curves};
use crate::ports::{Fault, Log, Offset, Outgoing, Result, TopicPartition, Transactor};
use crate::wire::curve::{Decoder, encode_in_pieces};

/// Every owner waits while such a transaction is open.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct CurveReader {
    pub curves: Curves,
    decoder: Decoder,
    read_to: Offset,
}

impl CurveReader {
    /// The reader at the end of the topic, or `None` if this one is there already.
    pub async fn caught_up<L: Log>(&self, home: &Home<L>) -> Result<Option<Self>> {
        let (records, read_to) = read_on(&home.log, &home.names.curves, self.read_to).await?;
        if read_to == self.read_to {
            return Ok(None);
        }
        let Self { mut curves, mut decoder, .. } = self.clone();
        for record in records {
            match decoder.take(&record.value).map_err(|why| obstacle(&record, &why)) {
                Ok(whole) => whole.into_iter().for_each(|record| curves.push(record)),
                Err(Some(cause)) if !journal::is_skipped(home, &record).await? => return Err(Fault::Invalid(cause)),
                Err(_) => {}
            }
        }
        Ok(Some(Self { curves, decoder, read_to }))
    }
}

pub async fn read<L: Log>(home: &Home<L>) -> Result<Curves> {
    Ok(CurveReader::default().caught_up(home).await?.unwrap_or_default().curves)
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

/// Appends the records that only `other` has. If the two histories have parted, it leaves the topic as it is, and says no.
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

//! Following a small topic of one partition: each reading goes on from where the last one ended.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::ports::{Epoch, Extents, Fault, Log, Offset, Record, Result, Scan, Server, TopicPartition};
use crate::telemetry;
use crate::wire::Unreadable;
use crate::wire::journal::TopicId;

/// What the records of a topic add up to.
pub trait Fold: Clone + Default {
    fn add(&mut self, value: &[u8]) -> Result<(), Unreadable>;
}

/// A topic as it was at one moment.
#[derive(Clone, Default)]
pub struct TopicReading<T> {
    pub state: T,
    /// The offset after the last record.
    pub end: Offset,
    /// The records that `state` leaves out because they cannot be read, each with what to do about it.
    pub unreadable: Vec<(Offset, String)>,
    pub topic_id: TopicId,
    /// Under another epoch the topic may have lost its last records, and given their offsets to new ones.
    epoch: Epoch,
}

#[derive(Default)]
pub struct Follower<T> {
    latest: Mutex<Arc<TopicReading<T>>>,
}

impl<T: Fold> Follower<T> {
    /// The reading has every record that was committed before this call. It takes no lock while it waits for Kafka,
    /// so a caller that is stuck holds up no other.
    pub async fn read<L: Log>(&self, log: &L, topic: &str) -> Result<Arc<TopicReading<T>>> {
        let partition = TopicPartition::new(topic, 0);
        let mut known = self.latest.lock().clone();
        if known.end == 0 {
            known = Self::empty(identity(log, topic).await?);
        }
        loop {
            let end = log.end(&partition).await?;
            let records = read_whole(log, partition.clone(), known.end..end).await;
            // Last, so that it vouches for all that was read before it.
            let now = identity(log, topic).await?;
            if now != (known.topic_id, known.epoch) || end < known.end {
                known = Self::empty(now);
                continue;
            }
            if end > known.end {
                Arc::make_mut(&mut known).add(&records?, end);
            }
            // If another caller has read further meanwhile, the next one reads those few records again.
            *self.latest.lock() = known.clone();
            return Ok(known);
        }
    }

    fn empty((topic_id, epoch): (TopicId, Epoch)) -> Arc<TopicReading<T>> {
        Arc::new(TopicReading { topic_id, epoch, ..TopicReading::default() })
    }
}

impl<T: Fold> TopicReading<T> {
    fn add(&mut self, records: &[Record], end: Offset) {
        for record in records {
            if let Err(why) = self.state.add(&record.value)
                && let Some(cause) = obstacle(record, &why)
            {
                self.unreadable.push((record.offset, cause));
            }
        }
        self.end = end;
    }
}

async fn identity<L: Log>(log: &L, topic: &str) -> Result<(TopicId, Epoch)> {
    let topics = [topic.to_owned()];
    let (mut ids, mut epochs) = futures::try_join!(log.topic_ids(&topics), log.epochs(&topics))?;
    ids.remove(topic).zip(epochs.remove(topic)).ok_or_else(|| missing_topic(topic))
}

pub fn missing_topic(topic: &str) -> Fault {
    Fault::Unavailable(Server::Kafka, format!("topic {topic} does not exist: run init"))
}

/// For an extent that is small enough to hold in memory.
pub async fn read_whole<L: Log>(log: &L, partition: TopicPartition, extent: Range<Offset>) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    if !extent.is_empty() {
        let mut scan = log.scan(&Extents::from([(partition, extent)]))?;
        while let Some(chunk) = scan.next().await? {
            records.extend(chunk.records);
        }
    }
    Ok(records)
}

/// For a record of an internal topic that cannot be read: the message with which its readers stop.
/// `None` if it is another program's record, which readers pass over.
pub fn obstacle(Record { partition, offset, .. }: &Record, why: &Unreadable) -> Option<String> {
    let problem = format!("the record at offset {offset} of {partition} {why}");
    if *why == Unreadable::Foreign {
        telemetry::foreign_record(&problem);
        return None;
    }
    let skip = format!("xpledger skip {} {} {offset}", partition.topic, partition.number);
    Some(format!("{problem}: upgrade xpledger or, if no version can read it, run `{skip}`"))
}

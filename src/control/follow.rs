//! Following a small topic of one partition, a little at a time.

use std::ops::Range;

use crate::ports::{Extents, Log, Offset, Record, Result, Scan, TopicPartition};
use crate::telemetry;
use crate::wire::Unreadable;

/// The records from `from` to the end of the topic, and that end.
pub async fn read_on<L: Log>(log: &L, topic: &str, from: Offset) -> Result<(Vec<Record>, Offset)> {
    let partition = TopicPartition::new(topic, 0);
    let end = log.end(&partition).await?.max(from);
    Ok((read_whole(log, partition, from..end).await?, end))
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

/// For a record of an internal topic that cannot be read: why nothing behind it may be read either,
/// or `None` if it is another program's.
pub fn obstacle(Record { partition, offset, .. }: &Record, why: &Unreadable) -> Option<String> {
    let problem = format!("the record at offset {offset} of {partition} {why}");
    if *why == Unreadable::Foreign {
        telemetry::foreign_record(&problem);
        return None;
    }
    let skip = format!("xpledger skip {} {} {offset}", partition.topic, partition.number);
    Some(format!("{problem}: upgrade xpledger or, if no version can read it, run `{skip}`"))
}

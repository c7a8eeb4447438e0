//! Following a small topic of one partition, a little at a time.

use super::ports::{Extents, Log, Offset, Outcome, Record, Scan, TopicPartition};
use crate::telemetry;
use crate::wire::Unreadable;

/// The records from `from` to the end of the topic, and that end.
pub async fn read_on<L: Log>(log: &L, topic: &str, from: Offset) -> Outcome<(Vec<Record>, Offset)> {
    let partition = TopicPartition::new(topic, 0);
    let (end, mut records) = (log.end(&partition).await?, Vec::new());
    if end > from {
        let mut scan = log.scan(&Extents::from([(partition, from..end)]))?;
        while let Some(chunk) = scan.next().await? {
            records.extend(chunk.records);
        }
    }
    Ok((records, end.max(from)))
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

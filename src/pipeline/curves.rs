//! The curves topic, which is the record of every curve. Cassandra only holds a copy.

use super::Home;
use super::ports::{Extents, Fault, Log, Offset, Outcome, Scan, TopicPartition};
use crate::ledger::Curves;
use crate::telemetry;
use crate::wire::{self, Unreadable};

#[derive(Default)]
pub struct CurveReader {
    pub curves: Curves,
    read_to: Offset,
}

impl CurveReader {
    /// Reads to the end of the topic, and says whether there was anything new.
    pub async fn catch_up<L: Log>(&mut self, home: &Home<L>) -> Outcome<bool> {
        let partition = TopicPartition::new(&home.names.curves, 0);
        let end = home.log.end(&partition).await?;
        if end <= self.read_to {
            return Ok(false);
        }
        let mut scan = home.log.scan(&Extents::from([(partition, self.read_to..end)]))?;
        while let Some(chunk) = scan.next().await? {
            for record in chunk.records {
                match wire::curve::decode(&record.value) {
                    Ok((change, only_as_version)) => self.curves.push(change, only_as_version),
                    Err(why) => pass_over(&record.partition, record.offset, why)?,
                }
                self.read_to = record.offset + 1;
            }
        }
        self.read_to = end;
        Ok(true)
    }
}

pub async fn read<L: Log>(home: &Home<L>) -> Outcome<Curves> {
    let mut reader = CurveReader::default();
    reader.catch_up(home).await?;
    Ok(reader.curves)
}

/// Deals with a record of an internal topic that cannot be used.
pub(super) fn pass_over(partition: &TopicPartition, offset: Offset, why: Unreadable) -> Outcome<()> {
    let message = format!("the record at offset {offset} of {partition} {why}");
    match why {
        Unreadable::Foreign => telemetry::foreign_record(&message),
        Unreadable::Newer(_) => return Err(Fault::Fatal(message)),
    }
    Ok(())
}

//! Reading fixed extents, outside any group.

use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use tokio::time::Instant;

use super::client;
use super::client::{Parts, Reader};
use super::cluster::Kafka;
use super::settings::ClientRole;
use crate::ports::{Chunk, Extents, Positions, Result, Scan};

const CHUNK_BYTES: usize = 4 << 20;
/// A marker at the end of a partition wakes nobody, so the position is looked at this often.
const POLL_WAIT: Duration = Duration::from_millis(50);
/// Kafka's default transaction timeout, and the broker's sweep after it.
const LONGEST_STALL: Duration = Duration::from_secs(75);

pub struct TopicScan {
    kafka: Kafka,
    /// `None` if there never was anything to read.
    reader: Option<Reader>,
    unread: Extents,
    /// The time spent in `next` since a position last advanced. What the caller takes between calls is no stall.
    stalled_for: Duration,
}

impl TopicScan {
    pub fn start(kafka: &Kafka, extents: &Extents) -> Result<Self> {
        let mut unread = extents.clone();
        unread.retain(|_, extent| !extent.is_empty());
        let reader = (!unread.is_empty()).then(|| kafka.reader(ClientRole::Scan)).transpose()?;
        if let Some(reader) = &reader {
            let starts =
                client::to_list(unread.iter().map(|(partition, extent)| (partition, Offset::Offset(extent.start))));
            starts.and_then(|starts| reader.assign(&starts)).map_err(|error| kafka.fault(error))?;
        }
        Ok(Self { kafka: kafka.clone(), reader, unread, stalled_for: Duration::ZERO })
    }
}

impl Scan for TopicScan {
    async fn next(&mut self) -> Result<Option<Chunk>> {
        let Some(reader) = self.reader.clone() else { return Ok(None) };
        let Some(waiting_for) = self.unread.keys().next() else { return Ok(None) };
        if self.stalled_for > LONGEST_STALL {
            return Err(self
                .kafka
                .fault(format_args!("{waiting_for} is stalled: its broker is down, or a transaction hangs")));
        }
        let read = move |kafka: &Kafka| {
            client::poll_chunk(&reader, CHUNK_BYTES, POLL_WAIT, Parts::WithKeyAndHeaders)
                .map_err(|error| kafka.fault(error))
        };
        let asked_at = Instant::now();
        let Chunk { mut records, positions: reached, full } = self.kafka.blocking(read).await?;
        self.stalled_for += asked_at.elapsed();
        records
            .retain(|record| self.unread.get(&record.partition).is_some_and(|extent| extent.contains(&record.offset)));
        let mut positions = Positions::new();
        for (partition, extent) in &mut self.unread {
            if let Some(position) = reached.get(partition).filter(|position| **position > extent.start) {
                extent.start = extent.end.min(*position);
                positions.insert(partition.clone(), extent.start);
                self.stalled_for = Duration::ZERO;
            }
        }
        self.unread.retain(|_, extent| !extent.is_empty());
        Ok(Some(Chunk { records, positions, full }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Cluster;
    use crate::kafka::Mock;
    use crate::ports::{Log, Outgoing, TopicPartition};

    #[tokio::test]
    async fn a_scan_stalls_by_the_time_that_it_waits_for_kafka_and_not_for_its_caller() {
        let mock = Mock::start().unwrap();
        mock.create_topic("topic", 1).unwrap();
        let cluster = Cluster { brokers: mock.brokers(), ..Cluster::default() };
        let kafka = Kafka::new(&cluster, "xp", None).unwrap();
        let partition = TopicPartition::new("topic", 0);
        kafka.send(&[Outgoing::new(partition.clone(), "", vec![1])]).await.unwrap();

        // The second record never comes.
        let mut scan = kafka.scan(&Extents::from([(partition, 0..2)])).unwrap();
        tokio::time::pause();
        tokio::time::advance(LONGEST_STALL * 2).await;
        while scan.next().await.unwrap().unwrap().records.is_empty() {}

        let mut waited = Duration::ZERO;
        while futures::join!(scan.next(), tokio::time::advance(LONGEST_STALL / 3)).0.is_ok() {
            waited += LONGEST_STALL / 3;
            assert!(waited < LONGEST_STALL * 2, "the scan never gives up");
        }
    }
}

//! Reading fixed extents, outside any group.

use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::Kafka;
use super::client::{self, Reader};
use super::settings::Role;
use crate::pipeline::ports::{Chunk, Extents, Outcome, Positions, Scan};

const CHUNK_BYTES: usize = 4 << 20;
/// A marker at the end of a partition wakes nobody, so the position is looked at this often.
const POLL_WAIT: Duration = Duration::from_millis(50);
/// Kafka's default transaction timeout, and the broker's sweep after it.
const PATIENCE: Duration = Duration::from_secs(75);

pub struct TopicScan {
    kafka: Kafka,
    /// `None` if there never was anything to read.
    reader: Option<Reader>,
    unread: Extents,
    moved_at: Instant,
}

impl TopicScan {
    pub fn start(kafka: &Kafka, extents: &Extents) -> Outcome<Self> {
        let mut unread = extents.clone();
        unread.retain(|_, extent| !extent.is_empty());
        let reader = (!unread.is_empty()).then(|| kafka.reader(Role::Scan)).transpose()?;
        if let Some(reader) = &reader {
            let starts =
                client::to_list(unread.iter().map(|(partition, extent)| (partition, Offset::Offset(extent.start))));
            starts.and_then(|starts| reader.assign(&starts)).map_err(|error| kafka.fault(error))?;
        }
        Ok(Self { kafka: kafka.clone(), reader, unread, moved_at: Instant::now() })
    }
}

impl Scan for TopicScan {
    async fn next(&mut self) -> Outcome<Option<Chunk>> {
        let (Some(reader), Some((waiting_for, _))) = (self.reader.clone(), self.unread.first_key_value()) else {
            return Ok(None);
        };
        if self.moved_at.elapsed() > PATIENCE {
            return Err(self
                .kafka
                .fault(format_args!("{waiting_for} is stalled: its broker is down, or a transaction hangs")));
        }
        let read = move |kafka: &Kafka| {
            client::drain(&reader, CHUNK_BYTES, POLL_WAIT, true).map_err(|error| kafka.fault(error))
        };
        let Chunk { mut records, positions: reached, full } = self.kafka.blocking(read).await?;
        records
            .retain(|record| self.unread.get(&record.partition).is_some_and(|extent| extent.contains(&record.offset)));
        let mut positions = Positions::new();
        for (partition, extent) in &mut self.unread {
            if let Some(position) = reached.get(partition).filter(|position| **position > extent.start) {
                extent.start = extent.end.min(*position);
                positions.insert(partition.clone(), extent.start);
                self.moved_at = Instant::now();
            }
        }
        self.unread.retain(|_, extent| !extent.is_empty());
        Ok(Some(Chunk { records, positions, full }))
    }
}

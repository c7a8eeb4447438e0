//! The twin of Kafka: the [`Log`] port on a [`Broker`], behind a link.

use std::time::Duration;

use tokio::time::sleep;
use xpledger::ports::{Names, *};
use xpledger::primitives::Time;

use super::broker::{Broker, Cluster};
use super::group::{Generation, TwinMember};
use super::link::{Link, unavailable};
use super::wire::Wire;

const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct TwinLog {
    pub broker: Broker,
    pub link: Link,
    /// The way there, if the cluster is in another region.
    pub wire: Option<Wire>,
}

impl TwinLog {
    pub fn reach(&self) -> Result<()> {
        let is_cut = self.wire.as_ref().is_some_and(|wire| wire.get().is_cut);
        if is_cut { Err(unavailable(Server::Kafka, "cut off")) } else { Ok(()) }
    }

    async fn read<T>(&self, read: impl FnOnce(&mut Cluster) -> Result<T>) -> Result<T> {
        self.link.read(Server::Kafka, || self.reach().and_then(|()| read(&mut self.broker.get()))).await
    }

    pub async fn write<T>(&self, write: impl FnOnce(&mut Cluster) -> Result<T> + Send + 'static) -> Result<T> {
        let log = self.clone();
        self.link.write(Server::Kafka, move || log.reach().and_then(|()| write(&mut log.broker.get()))).await
    }

    pub fn roll(&self, sides: i64) -> i64 {
        self.link.weather.get().dice.i64(0..sides)
    }
}

impl Log for TwinLog {
    type Member = TwinMember;
    type Scan = TwinScan;
    type Transactor = TwinTransactor;

    async fn send(&self, records: &[Outgoing]) -> Result<()> {
        for record in records.iter().cloned() {
            self.write(|cluster| cluster.append(record, None)).await?;
        }
        Ok(())
    }

    async fn extents(&self, topics: &[String]) -> Result<Extents> {
        self.read(|cluster| {
            let with_extent = |partition| cluster.extent(&partition).map(|extent| (partition, extent));
            cluster.partitions(topics).into_iter().map(with_extent).collect()
        })
        .await
    }

    async fn topic_ids(&self, topics: &[String]) -> Result<TopicIds> {
        self.read(|cluster| {
            Ok(topics.iter().filter_map(|name| Some((name.clone(), *cluster.topics.get(name)?))).collect())
        })
        .await
    }

    /// Without the link, since the real adapter nearly always answers from memory.
    async fn epochs(&self, topics: &[String]) -> Result<TopicEpochs> {
        self.reach()?;
        let cluster = self.broker.get();
        let found = topics.iter().filter(|topic| cluster.topics.contains_key(*topic));
        Ok(found.map(|topic| (topic.clone(), cluster.leader_epoch)).collect())
    }

    async fn create_topics(&self, topics: &[(&str, u32)], _: TopicKind) -> Result<Vec<String>> {
        self.read(|cluster| {
            let missing: Vec<_> = topics.iter().filter(|(topic, _)| !cluster.topics.contains_key(*topic)).collect();
            missing.iter().for_each(|(topic, partitions)| cluster.create(topic, *partitions));
            Ok(missing.iter().map(|(topic, _)| topic.to_string()).collect())
        })
        .await
    }

    async fn grow_topic(&self, topic: &str, partitions: u32) -> Result<()> {
        let topic = topic.to_owned();
        self.write(move |cluster| cluster.grow(&topic, partitions)).await
    }

    fn retention(&self) -> Option<Duration> {
        self.broker.get().retention
    }

    async fn apply_retention(&self, _: &Names) -> Result<()> {
        Ok(())
    }

    async fn lifetime(&self, _: &str) -> Result<Option<Duration>> {
        Ok(self.retention())
    }

    async fn check_topics(&self, names: &Names, partitions: u32) -> Result<()> {
        self.read(|cluster| {
            let exists = |(topic, _): &(&str, u32)| cluster.extent(&TopicPartition::new(topic, 0)).map(drop);
            names.topics(partitions).iter().try_for_each(exists)
        })
        .await
    }

    /// The twin's topics have no settings.
    async fn concerns(&self, _: &[String], _: TopicKind) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn open_transactions(&self, extents: &Extents) -> Result<Vec<(TopicPartition, Offset, Time)>> {
        self.read(|cluster| {
            let open = extents.iter().filter_map(|(partition, extent)| {
                cluster.first_open(partition, extent.clone()).map(|(offset, since)| (partition.clone(), offset, since))
            });
            Ok(open.collect())
        })
        .await
    }

    async fn end(&self, partition: &TopicPartition) -> Result<Offset> {
        self.read(|cluster| Ok(cluster.extent(partition)?.end)).await
    }

    async fn since(&self, mut extents: Extents, time: Time) -> Result<Extents> {
        self.read(|cluster| {
            for (partition, extent) in &mut extents {
                let mut records = Vec::new();
                cluster.read(partition, extent.clone(), &mut records);
                extent.start =
                    records.iter().find(|record| record.stamped_at >= time).map_or(extent.end, |record| record.offset);
            }
            Ok(extents)
        })
        .await
    }

    async fn committed(&self, group: &str, partitions: &[TopicPartition]) -> Result<Offsets> {
        let stable = |cluster: &mut Cluster| {
            let mut offsets = cluster.groups.get(group).map(|group| group.offsets.clone()).unwrap_or_default();
            offsets.retain(|partition, _| partitions.contains(partition));
            Ok((!cluster.has_pending_offsets(group, partitions)).then_some(offsets))
        };
        loop {
            match self.read(stable).await? {
                Some(offsets) => return Ok(offsets),
                None => sleep(LOOK_AGAIN).await,
            }
        }
    }

    fn scan(&self, extents: &Extents) -> Result<TwinScan> {
        Ok(TwinScan { log: self.clone(), unread: extents.clone() })
    }

    fn join(&self, group: &str, topics: &[String]) -> Result<TwinMember> {
        Ok(TwinMember::new(self, group, topics))
    }

    async fn transactor(&self, id: &str, timeout: Duration) -> Result<TwinTransactor> {
        let name = id.to_owned();
        // Shorter, as the session is, so that schedules are short.
        let is_simulated = self.broker.get().real_clock.is_none();
        let timeout = if is_simulated { timeout.min(Duration::from_secs(1)) } else { timeout };
        Ok(TwinTransactor {
            log: self.clone(),
            epoch: self.write(move |cluster| Ok(cluster.fence(&name))).await?,
            id: id.to_owned(),
            timeout,
        })
    }
}

pub struct TwinScan {
    log: TwinLog,
    unread: Extents,
}

impl Scan for TwinScan {
    async fn next(&mut self) -> Result<Option<Chunk>> {
        self.unread.retain(|_, extent| !extent.is_empty());
        if self.unread.is_empty() {
            return Ok(None);
        }
        let takes = self.log.broker.get().scan_takes;
        if !takes.is_zero() {
            sleep(takes).await;
        }
        let fixed = self.log.broker.get().scan_chunk;
        let most = fixed.unwrap_or_else(|| 1 + self.log.roll(16));
        let mut chunk = Chunk::default();
        let read = |cluster: &mut Cluster| {
            for (partition, extent) in &self.unread {
                let retained = cluster.extent(partition)?;
                if retained.end < extent.end {
                    return Err(unavailable(Server::Kafka, "stalled"));
                }
                let start = extent.start.max(retained.start);
                let reached = cluster.read(partition, start..extent.end.min(start + most), &mut chunk.records);
                if reached > extent.start {
                    chunk.positions.insert(partition.clone(), reached);
                }
            }
            Ok(())
        };
        self.log.read(read).await?;
        chunk
            .positions
            .iter()
            .for_each(|(partition, reached)| self.unread.get_mut(partition).unwrap().start = *reached);
        if chunk.positions.is_empty() {
            sleep(LOOK_AGAIN).await;
        }
        Ok(Some(chunk))
    }
}

pub struct TwinTransactor {
    log: TwinLog,
    id: String,
    epoch: u32,
    timeout: Duration,
}

impl TwinTransactor {
    async fn step<T>(&self, step: impl FnOnce(&mut Cluster, usize) -> Result<T> + Send + 'static) -> Result<T> {
        let id = self.id.clone();
        let epoch = self.epoch;
        let timeout = self.timeout;
        self.log
            .write(move |cluster| cluster.transaction(&id, epoch, timeout).and_then(|index| step(cluster, index)))
            .await
    }
}

impl Transactor for TwinTransactor {
    type Generation = Generation;

    async fn send_ahead(self, records: Vec<Outgoing>) -> Result<Self> {
        let append = |cluster: &mut Cluster, index: usize| {
            records.into_iter().try_for_each(|record| cluster.append(record, Some(index)).map(drop))
        };
        self.step(append).await.map(|()| self)
    }

    async fn commit(
        self,
        mut records: Vec<Outgoing>,
        offsets: Option<(&Generation, &Offsets)>,
    ) -> Result<(Self, Positions)> {
        let append = |records: Vec<Outgoing>| {
            move |cluster: &mut Cluster, index: usize| {
                let append = |record: Outgoing| Ok((record.partition.clone(), cluster.append(record, Some(index))?));
                records.into_iter().map(append).collect::<Result<Positions>>()
            }
        };
        let takes = self.log.broker.get().record_takes * records.len() as u32;
        // Records are still on their way while the offsets are sent.
        let later = records.split_off(self.log.roll(records.len() as i64 + 1) as usize);
        let mut ends = if records.is_empty() { Positions::new() } else { self.step(append(records)).await? };
        if let Some((generation, offsets)) = offsets.map(|(generation, offsets)| (generation.clone(), offsets.clone()))
        {
            self.step(|cluster, index| cluster.add_offsets(index, generation, offsets)).await?;
        }
        if !later.is_empty() {
            ends.extend(self.step(append(later)).await?);
        }
        if !takes.is_zero() {
            sleep(takes).await;
        }
        let markers_take = Duration::from_millis(if self.log.roll(4) == 0 { 50 } else { 0 });
        let end = move |cluster: &mut Cluster, index: usize| {
            cluster.end(index, true, markers_take);
            Ok(())
        };
        self.step(end).await?;
        Ok((self, ends))
    }
}

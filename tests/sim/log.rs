//! The twin of Kafka: the [`Log`] port on a [`Broker`], behind a link.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::broker::{Broker, Cluster, Generation};
use super::link::Link;
use xpledger::ledger::Time;
use xpledger::pipeline::ports::*;

const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct TwinLog {
    pub broker: Broker,
    pub link: Link,
}

impl TwinLog {
    async fn read<T>(&self, read: impl FnOnce(&mut Cluster) -> T) -> Outcome<T> {
        self.link.read(Server::Kafka, || Ok(read(&mut self.broker.get()))).await
    }

    async fn write<T>(&self, write: impl FnOnce(&mut Cluster) -> Outcome<T> + Send + 'static) -> Outcome<T> {
        let broker = self.broker.clone();
        self.link.write(Server::Kafka, move || write(&mut broker.get())).await
    }

    fn roll(&self, sides: i64) -> i64 {
        self.link.weather.get().dice.i64(0..sides)
    }
}

impl Log for TwinLog {
    type Member = TwinMember;
    type Scan = TwinScan;
    type Transactor = TwinTransactor;

    async fn send(&self, records: &[Outgoing]) -> Outcome<()> {
        for record in records.iter().cloned() {
            self.write(|cluster| Ok(cluster.append(record, None))).await?;
        }
        Ok(())
    }

    async fn extents(&self, topics: &[String]) -> Outcome<Extents> {
        self.read(|cluster| {
            cluster
                .partitions(topics)
                .into_iter()
                .map(|partition| (partition.clone(), cluster.extent(&partition)))
                .collect()
        })
        .await
    }

    async fn end(&self, partition: &TopicPartition) -> Outcome<Offset> {
        self.read(|cluster| cluster.extent(partition).end).await
    }

    async fn since(&self, mut extents: Extents, time: Time) -> Outcome<Extents> {
        self.read(|cluster| {
            for (partition, extent) in &mut extents {
                let mut records = Vec::new();
                cluster.read(partition, extent.clone(), &mut records);
                extent.start =
                    records.iter().find(|record| record.stamped_at >= time).map_or(extent.end, |record| record.offset);
            }
            extents
        })
        .await
    }

    async fn committed(
        &self,
        group: &str,
        partitions: &[TopicPartition],
    ) -> Outcome<BTreeMap<TopicPartition, Committed>> {
        let stable = |cluster: &mut Cluster| {
            let mut offsets = cluster.groups.get(group).map(|group| group.offsets.clone()).unwrap_or_default();
            offsets.retain(|partition, _| partitions.contains(partition));
            (!cluster.has_pending_offsets(group, partitions)).then_some(offsets)
        };
        loop {
            match self.read(stable).await? {
                Some(offsets) => return Ok(offsets),
                None => sleep(LOOK_AGAIN).await,
            }
        }
    }

    fn scan(&self, extents: &Extents) -> Outcome<TwinScan> {
        Ok(TwinScan { log: self.clone(), unread: extents.clone() })
    }

    fn join(&self, group: &str, topics: &[String]) -> Outcome<TwinMember> {
        let mut cluster = self.broker.get();
        cluster.groups.entry(group.to_owned()).or_default().topics = topics.to_vec();
        cluster.members_made += 1;
        Ok(TwinMember {
            log: self.clone(),
            id: cluster.members_made,
            group: group.to_owned(),
            assignment: None,
            positions: Positions::new(),
        })
    }

    async fn transactor(&self, id: &str, timeout: Duration) -> Outcome<TwinTransactor> {
        let name = id.to_owned();
        // Shorter, as the session is, so that schedules are short.
        let timeout = timeout.min(Duration::from_secs(4)) / 4;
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
    async fn next(&mut self) -> Outcome<Option<Chunk>> {
        self.unread.retain(|_, extent| !extent.is_empty());
        if self.unread.is_empty() {
            return Ok(None);
        }
        let (most, mut chunk) = (1 + self.log.roll(16), Chunk::default());
        let read = |cluster: &mut Cluster| {
            for (partition, extent) in &self.unread {
                let start = extent.start.max(cluster.extent(partition).start);
                let reached = cluster.read(partition, start..extent.end.min(start + most), &mut chunk.records);
                chunk.positions.extend((reached > extent.start).then(|| (partition.clone(), reached)));
            }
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

pub struct TwinMember {
    log: TwinLog,
    id: u64,
    group: String,
    assignment: Option<(Vec<TopicPartition>, Generation)>,
    positions: Positions,
}

impl TwinMember {
    fn fetch(&mut self) -> Outcome<Chunk> {
        // A zombie may still be given records for a while before it hears of the rebalance.
        let hears = self.positions.is_empty() || self.log.roll(3) > 0;
        let mut cluster = self.log.broker.get();
        cluster.evict_the_silent();
        let group = cluster.groups.get_mut(&self.group).unwrap();
        let stale = self.assignment.as_ref().is_none_or(|(_, generation)| generation.number != group.generation);
        if stale && hears {
            if group.members.insert(self.id, self.log.link.clone()).is_none() {
                group.rebalance();
            }
            let (generation, members, topics) = (group.generation, group.members.len(), group.topics.clone());
            let turn = (group.members.range(..self.id).count() + generation as usize) % members;
            let partitions = cluster.partitions(&topics).into_iter().skip(turn).step_by(members).collect();
            (self.assignment, self.positions) =
                (Some((partitions, Generation { group: self.group.clone(), number: generation })), Positions::new());
            return Err(Fault::Interrupted(Interruption::Rebalanced));
        }
        let mut records = Vec::new();
        for (partition, position) in &mut self.positions {
            if *position < cluster.extent(partition).start {
                return Err(Fault::Interrupted(Interruption::OutOfRange));
            }
            *position = cluster.read(partition, *position..*position + (1 << self.log.roll(4)), &mut records);
        }
        let mut weather = self.log.link.weather.get();
        let chance = weather.odds.backlog;
        Ok(Chunk { full: !records.is_empty() && weather.happens(chance), records, positions: self.positions.clone() })
    }
}

impl Member for TwinMember {
    type Generation = Generation;

    async fn poll(&mut self, _: usize, wait: Duration) -> Outcome<Chunk> {
        self.log.link.step().await;
        let before = self.positions.clone();
        let chunk = self.fetch()?;
        if chunk.positions != before || wait.is_zero() {
            return Ok(chunk);
        }
        let changed = self.log.broker.get().groups[&self.group].changed.clone();
        timeout(wait, changed.notified()).await.ok();
        self.log.link.step().await;
        self.fetch()
    }

    fn assignment(&self) -> Option<(Vec<TopicPartition>, Generation)> {
        self.assignment.clone()
    }

    async fn read_from(&mut self, positions: &Positions) -> Outcome<()> {
        self.positions = positions.clone();
        Ok(())
    }

    async fn commit(&mut self, positions: &Positions) -> Outcome<()> {
        let (generation, positions) = (self.assignment.clone().unwrap().1, positions.clone());
        let commit = move |cluster: &mut Cluster| {
            cluster.check(&generation)?;
            let offsets = positions
                .into_iter()
                .map(|(partition, offset)| (partition, Committed { offset, metadata: String::new() }));
            cluster.groups.get_mut(&generation.group).unwrap().offsets.extend(offsets);
            Ok(())
        };
        self.log.write(commit).await
    }

    async fn leave(self) {
        let mut cluster = self.log.broker.get();
        let group = cluster.groups.get_mut(&self.group).unwrap();
        group.members.remove(&self.id);
        group.rebalance();
    }
}

pub struct TwinTransactor {
    log: TwinLog,
    id: String,
    epoch: u32,
    timeout: Duration,
}

impl TwinTransactor {
    async fn step<T>(&self, step: impl FnOnce(&mut Cluster, usize) -> Outcome<T> + Send + 'static) -> Outcome<T> {
        let (id, epoch, timeout) = (self.id.clone(), self.epoch, self.timeout);
        self.log
            .write(move |cluster| cluster.transaction(&id, epoch, timeout).and_then(|index| step(cluster, index)))
            .await
    }
}

impl Transactor for TwinTransactor {
    type Generation = Generation;

    async fn commit(
        self,
        mut records: Vec<Outgoing>,
        offsets: Option<(&Generation, &BTreeMap<TopicPartition, Committed>)>,
    ) -> Outcome<(Self, Positions)> {
        let append = |records: Vec<Outgoing>| {
            move |cluster: &mut Cluster, index: usize| {
                Ok(records
                    .into_iter()
                    .map(|record| (record.partition.clone(), cluster.append(record, Some(index))))
                    .collect::<Positions>())
            }
        };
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
        let markers_take = Duration::from_millis(if self.log.roll(4) == 0 { 50 } else { 0 });
        let end = move |cluster: &mut Cluster, index: usize| {
            cluster.end(index, true, markers_take);
            Ok(())
        };
        self.step(end).await?;
        Ok((self, ends))
    }
}

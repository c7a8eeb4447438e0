//! What a Kafka cluster holds: partitions, transactions and groups. Where Kafka leaves room, this
//! is the harsher: a new generation starts at once, and members only learn of it when they poll.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::link::{Link, now, unavailable};
use xpledger::pipeline::ports::{Committed, Offset, Outcome, Outgoing, Record, Server, TopicPartition};

pub const SESSION: Duration = Duration::from_millis(300);

#[derive(Clone, Default)]
pub struct Broker(Arc<Mutex<Cluster>>);

impl Broker {
    pub fn get(&self) -> MutexGuard<'_, Cluster> {
        let mut cluster = self.0.lock().unwrap();
        cluster.expire();
        cluster
    }
}

#[derive(Default)]
pub struct Cluster {
    pub partitions: BTreeMap<TopicPartition, Partition>,
    pub groups: BTreeMap<String, Group>,
    transactions: Vec<Transaction>,
    /// Indexes of those that are open.
    open: Vec<usize>,
    epochs: BTreeMap<String, u32>,
    pub members_made: u64,
}

#[derive(Default)]
pub struct Partition {
    pub start: Offset,
    /// Each record with its transaction. `None` is a marker.
    entries: Vec<Option<(Record, Option<usize>)>>,
}

struct Transaction {
    id: String,
    deadline: Instant,
    /// Whether it committed, and when its markers reach the partitions, which is after its offsets.
    ended: Option<(bool, Instant)>,
    partitions: Vec<TopicPartition>,
    offsets: Option<(String, BTreeMap<TopicPartition, Committed>)>,
}

#[derive(Default)]
pub struct Group {
    pub generation: u64,
    pub members: BTreeMap<u64, Link>,
    pub offsets: BTreeMap<TopicPartition, Committed>,
    pub topics: Vec<String>,
    pub changed: Arc<Notify>,
}

impl Group {
    pub fn rebalance(&mut self) {
        self.generation += 1;
        self.changed.notify_waiters();
    }
}

#[derive(Clone)]
pub struct Generation {
    pub group: String,
    pub number: u64,
}

impl Cluster {
    pub fn create(&mut self, topic: &str, partitions: u32) {
        self.partitions.extend(
            (0..partitions as i32).map(|partition| (TopicPartition::new(topic, partition), Partition::default())),
        );
    }

    pub fn extent(&self, partition: &TopicPartition) -> Range<Offset> {
        self.partitions[partition].start..self.partitions[partition].entries.len() as Offset
    }

    pub fn partitions(&self, topics: &[String]) -> Vec<TopicPartition> {
        self.partitions
            .keys()
            .filter(|partition| topics.iter().any(|topic| partition.topic == topic))
            .cloned()
            .collect()
    }

    pub fn append(
        &mut self,
        Outgoing { partition, key, value, headers }: Outgoing,
        transaction: Option<usize>,
    ) -> Offset {
        let offset = self.extent(&partition).end;
        transaction.into_iter().for_each(|index| self.transactions[index].partitions.push(partition.clone()));
        let record = Record {
            partition: partition.clone(),
            offset,
            stamped_at: now(),
            key: key.as_bytes().into(),
            value,
            headers,
        };
        self.push(&partition, Some((record, transaction)));
        offset + 1
    }

    fn push(&mut self, partition: &TopicPartition, entry: Option<(Record, Option<usize>)>) {
        self.partitions.get_mut(partition).unwrap().entries.push(entry);
        let readers = self.groups.values().filter(|group| group.topics.iter().any(|topic| partition.topic == topic));
        readers.for_each(|group| group.changed.notify_waiters());
    }

    /// Committed records, up to the first open transaction. Returns where reading got to.
    pub fn read(&self, partition: &TopicPartition, span: Range<Offset>, into: &mut Vec<Record>) -> Offset {
        let (partition, mut offset) = (&self.partitions[partition], span.start);
        while let Some(entry) = partition.entries.get(offset as usize).filter(|_| offset < span.end) {
            if let Some((record, transaction)) = entry {
                match transaction.map(|index| self.transactions[index].ended.filter(|(_, at)| *at <= Instant::now())) {
                    Some(None) => break,
                    Some(Some((false, _))) => {}
                    None | Some(Some((true, _))) => into.push(record.clone()),
                }
            }
            offset += 1;
        }
        offset
    }

    /// Every record of a topic that has been committed, whatever is still open before it.
    pub fn committed_records(&self, topic: &str) -> impl Iterator<Item = &Record> {
        let entries = self
            .partitions
            .iter()
            .filter(move |(partition, _)| partition.topic == topic)
            .flat_map(|(_, partition)| &partition.entries);
        let committed = |index: usize| self.transactions[index].ended.is_some_and(|(committed, _)| committed);
        entries.flatten().filter(move |(_, transaction)| transaction.is_none_or(committed)).map(|(record, _)| record)
    }

    /// Aborts what is open under `id`, and returns the only epoch that is now good.
    pub fn fence(&mut self, id: &str) -> u32 {
        if let Some(index) = self.open.iter().copied().find(|index| self.transactions[*index].id == id) {
            self.end(index, false, Duration::ZERO);
        }
        let epoch = self.epochs.entry(id.to_owned()).or_default();
        *epoch += 1;
        *epoch
    }

    pub fn transactions_begun(&self) -> usize {
        self.transactions.len()
    }

    /// The open transaction under `id`, which is begun if there is none.
    pub fn transaction(&mut self, id: &str, epoch: u32, timeout: Duration) -> Outcome<usize> {
        if self.epochs[id] != epoch {
            return Err(unavailable(Server::Kafka, "fenced"));
        }
        Ok(self.open.iter().copied().find(|index| self.transactions[*index].id == id).unwrap_or_else(|| {
            let deadline = Instant::now() + timeout;
            self.transactions.push(Transaction {
                id: id.to_owned(),
                deadline,
                ended: None,
                partitions: Vec::new(),
                offsets: None,
            });
            self.open.push(self.transactions.len() - 1);
            self.transactions.len() - 1
        }))
    }

    /// The only place where the generation is checked: a member that is evicted later still commits.
    pub fn add_offsets(
        &mut self,
        index: usize,
        generation: Generation,
        offsets: BTreeMap<TopicPartition, Committed>,
    ) -> Outcome<()> {
        self.check(&generation)?;
        self.transactions[index].offsets = Some((generation.group, offsets));
        Ok(())
    }

    pub fn check(&self, generation: &Generation) -> Outcome<()> {
        if self.groups[&generation.group].generation == generation.number {
            Ok(())
        } else {
            Err(unavailable(Server::Kafka, "illegal generation"))
        }
    }

    pub fn end(&mut self, index: usize, commit: bool, markers_take: Duration) {
        self.open.retain(|open| *open != index);
        let transaction = &mut self.transactions[index];
        transaction.ended = Some((commit, Instant::now() + markers_take));
        if let Some((group, offsets)) = transaction.offsets.take().filter(|_| commit) {
            self.groups.get_mut(&group).unwrap().offsets.extend(offsets);
        }
        let mut partitions = std::mem::take(&mut transaction.partitions);
        partitions.sort();
        partitions.dedup();
        partitions.iter().for_each(|partition| self.push(partition, None));
    }

    pub fn has_pending_offsets(&self, group: &str, partitions: &[TopicPartition]) -> bool {
        let mut pending = self.open.iter().filter_map(|index| self.transactions[*index].offsets.as_ref());
        pending.any(|(of, offsets)| of == group && partitions.iter().any(|partition| offsets.contains_key(partition)))
    }

    fn expire(&mut self) {
        while let Some(index) = self.open.iter().find(|index| self.transactions[**index].deadline <= Instant::now()) {
            self.fence(&self.transactions[*index].id.clone());
        }
    }

    pub fn evict_the_silent(&mut self) {
        for group in self.groups.values_mut() {
            let before = group.members.len();
            group.members.retain(|_, link| link.silent_for() < SESSION);
            if group.members.len() < before {
                group.rebalance();
            }
        }
    }
}

//! What a Kafka cluster holds: topics, transactions and groups.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;
use xpledger::ports::{Committed, Epoch, Offset, Offsets, Outgoing, Record, Result, Server, TopicIds, TopicPartition};
use xpledger::primitives::Time;
use xpledger::route::note::Note;
use xpledger::wire::journal::TopicId;

use super::group::{Generation, Group};
use super::link::{now, unavailable};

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
    /// By every consumer and scan together.
    pub records_read: Cell<usize>,
    /// Keeps the ids of its topics apart from another cluster's.
    pub number: u128,
    /// As before Kafka 2.8.
    pub has_no_ids: bool,
    pub topics: TopicIds,
    pub partitions: BTreeMap<TopicPartition, Partition>,
    /// The partitions of deleted topics, oldest first, which only the model sees.
    deleted: Vec<(TopicPartition, Partition)>,
    pub groups: BTreeMap<String, Group>,
    transactions: Vec<Transaction>,
    /// The indexes of the transactions that are open.
    open: Vec<usize>,
    /// The producer epoch of each transactional id.
    epochs: BTreeMap<String, u32>,
    pub members_made: u64,
    /// How many brought offsets under a generation that was over.
    pub refused_transactions: usize,
    /// How long each record of a transaction takes to arrive.
    pub record_takes: Duration,
    /// How long each chunk of a scan takes to arrive.
    pub scan_takes: Duration,
    /// How many records each chunk of a scan has, in place of a few at random.
    pub scan_chunk: Option<Offset>,
    /// What the configuration says. Records expire only when a test says so.
    pub retention: Option<Duration>,
    /// All topics share one, which each crash raises.
    pub leader_epoch: Epoch,
    /// Set outside the simulator, where time is real. Timeouts are then not shortened either.
    pub real_clock: Option<fn() -> Time>,
}

/// What a cluster has on disk.
#[derive(Clone, Debug)]
pub struct Flushed {
    pub ends: BTreeMap<TopicPartition, Offset>,
    pub offsets: BTreeMap<String, Offsets>,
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
    offsets: Option<(String, Offsets)>,
}

impl Cluster {
    pub fn create(&mut self, topic: &str, partitions: u32) {
        let id = TopicId::from_u128(self.number << 32 | (1 + self.partitions.len() + self.deleted.len()) as u128);
        self.topics
            .insert(topic.to_owned(), if self.has_no_ids { xpledger::wire::journal::id_from_name(topic) } else { id });
        self.partitions.extend(
            (0..partitions as i32).map(|partition| (TopicPartition::new(topic, partition), Partition::default())),
        );
        self.groups.values_mut().filter(|group| group.lacked_a_topic).for_each(Group::rebalance);
    }

    /// Its readers are given the new partitions at once.
    pub fn grow(&mut self, topic: &str, partitions: u32) -> Result<()> {
        self.extent(&TopicPartition::new(topic, 0))?;
        let before = self.partitions.len();
        (0..partitions as i32)
            .for_each(|number| _ = self.partitions.entry(TopicPartition::new(topic, number)).or_default());
        let readers = self.groups.values_mut().filter(|group| group.topics.iter().any(|read| read == topic));
        readers.filter(|_| self.partitions.len() > before).for_each(Group::rebalance);
        Ok(())
    }

    /// The groups' offsets go with it. Their members are told nothing.
    pub fn delete(&mut self, topic: &str) {
        self.topics.remove(topic);
        self.deleted.extend(self.partitions.extract_if(.., |partition, _| partition.topic == topic));
        self.groups.values_mut().for_each(|group| group.offsets.retain(|partition, _| partition.topic != topic));
    }

    pub fn flushed(&self) -> Flushed {
        let end =
            |(partition, found): (&TopicPartition, &Partition)| (partition.clone(), found.entries.len() as Offset);
        let offsets = self.groups.iter().map(|(name, group)| (name.clone(), group.offsets.clone()));
        Flushed { ends: self.partitions.iter().map(end).collect(), offsets: offsets.collect() }
    }

    /// Aborts every open transaction, goes back to what was flushed, and returns the committed records that are lost.
    pub fn crash(&mut self, flushed: &Flushed) -> Vec<Record> {
        for id in Vec::from_iter(self.open.iter().map(|index| self.transactions[*index].id.clone())) {
            self.fence(&id);
        }
        self.leader_epoch += 1;
        for (name, group) in &mut self.groups {
            group.offsets = flushed.offsets.get(name).cloned().unwrap_or_default();
        }
        let mut lost = Vec::new();
        for (partition, found) in &mut self.partitions {
            let end = flushed.ends.get(partition).copied().unwrap_or(0).max(found.start);
            lost.extend(found.entries.drain(end as usize..).flatten());
        }
        let committed = |index: usize| self.transactions[index].ended.is_some_and(|(committed, _)| committed);
        lost.into_iter()
            .filter(|(_, transaction)| transaction.is_none_or(committed))
            .map(|(record, _)| record)
            .collect()
    }

    pub fn fence_all(&mut self) {
        self.epochs.values_mut().for_each(|epoch| *epoch += 1);
    }

    pub fn send_again(&mut self, Record { partition, key, value, .. }: Record) {
        self.append(Outgoing::new(partition, str::from_utf8(&key).unwrap(), value), None).unwrap();
    }

    /// Retention takes the records before `end`, or all of them.
    pub fn expire_records(&mut self, topic: &str, end: impl Fn(&Self, &TopicPartition) -> Option<Offset>) {
        for partition in self.partitions(&[topic.to_owned()]) {
            let extent = self.extent(&partition).unwrap();
            let start = end(self, &partition).unwrap_or(extent.end).clamp(extent.start, extent.end);
            self.partitions.get_mut(&partition).unwrap().start = start;
        }
    }

    pub fn extent(&self, partition: &TopicPartition) -> Result<Range<Offset>> {
        let found = self.partitions.get(partition).ok_or_else(|| unavailable(Server::Kafka, "unknown topic"))?;
        Ok(found.start..found.entries.len() as Offset)
    }

    pub fn committed(&self, group: &str, partition: &TopicPartition) -> Offset {
        self.groups.get(group).and_then(|group| group.offsets.get(partition)).map_or(0, |committed| committed.offset)
    }

    pub fn is_at_end(&self, group: &str, partition: &TopicPartition) -> bool {
        self.extent(partition).is_ok_and(|extent| self.committed(group, partition) == extent.end)
    }

    /// `epoch` is what Route's notes must say.
    pub fn is_routed(&self, group: &str, topic: &str, epoch: Epoch) -> bool {
        let mut committed = self.groups.get(group).into_iter().flat_map(|group| group.offsets.values());
        let is_current = |committed: &Committed| {
            Note::of(committed)
                .is_some_and(|note| self.topics.get(topic) == Some(&note.topic) && !note.is_outdated(epoch))
        };
        self.partitions(&[topic.to_owned()]).iter().all(|partition| self.is_at_end(group, partition))
            && committed.all(is_current)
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
        Outgoing { partition, key, value, headers, .. }: Outgoing,
        transaction: Option<usize>,
    ) -> Result<Offset> {
        let offset = self.extent(&partition)?.end;
        transaction.into_iter().for_each(|index| self.transactions[index].partitions.push(partition.clone()));
        let record = Record {
            partition: partition.clone(),
            offset,
            stamped_at: self.real_clock.unwrap_or(now)(),
            key: key.as_bytes().into(),
            value,
            headers,
        };
        self.push(&partition, Some((record, transaction)));
        Ok(offset + 1)
    }

    fn push(&mut self, partition: &TopicPartition, entry: Option<(Record, Option<usize>)>) {
        self.partitions
            .get_mut(partition)
            .into_iter()
            .zip([entry])
            .for_each(|(found, entry)| found.entries.push(entry));
        let readers = self.groups.values().filter(|group| group.topics.iter().any(|topic| partition.topic == topic));
        readers.for_each(|group| group.changed.notify_waiters());
    }

    /// Committed records, up to the first open transaction. Returns where reading got to.
    pub fn read(&self, partition: &TopicPartition, span: Range<Offset>, into: &mut Vec<Record>) -> Offset {
        let partition = &self.partitions[partition];
        let mut offset = span.start;
        while let Some(entry) = partition.entries.get(offset as usize).filter(|_| offset < span.end) {
            if let Some((record, transaction)) = entry {
                match transaction.map(|index| self.transactions[index].ended.filter(|(_, at)| *at <= Instant::now())) {
                    Some(None) => break,
                    Some(Some((false, _))) => {}
                    None | Some(Some((true, _))) => into.push(record.clone()),
                }
            }
            offset += 1;
            self.records_read.set(self.records_read.get() + 1);
        }
        offset
    }

    /// The first record in the span whose transaction is still open.
    pub fn first_open(&self, partition: &TopicPartition, span: Range<Offset>) -> Option<(Offset, Time)> {
        let mut records = self.partitions.get(partition)?.entries.iter().flatten();
        let is_open = |transaction: &Option<usize>| transaction.is_some_and(|index| self.open.contains(&index));
        let (record, _) =
            records.find(|(record, transaction)| span.contains(&record.offset) && is_open(transaction))?;
        Some((record.offset, record.stamped_at))
    }

    /// Every record that was ever committed under a topic's name, whatever is still open before it,
    /// and even if it has since expired or been deleted.
    pub fn committed_records(&self, topic: &str) -> impl Iterator<Item = &Record> {
        let deleted = self.deleted.iter().map(|(partition, found)| (partition, found));
        self.committed_in(deleted.chain(&self.partitions), topic)
    }

    /// As [`Self::committed_records`], of the topic that has the name now.
    pub fn retained_records(&self, topic: &str) -> impl Iterator<Item = &Record> {
        self.committed_in(self.partitions.iter(), topic)
    }

    /// By expiry, or with a deleted topic.
    pub fn has_lost_records_of(&self, topic: &str) -> bool {
        self.deleted.iter().any(|(partition, _)| partition.topic == topic)
            || self.partitions.iter().any(|(partition, found)| partition.topic == topic && found.start > 0)
    }

    fn committed_in<'a>(
        &'a self,
        partitions: impl Iterator<Item = (&'a TopicPartition, &'a Partition)>,
        topic: &str,
    ) -> impl Iterator<Item = &'a Record> {
        let entries = partitions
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
    pub fn transaction(&mut self, id: &str, epoch: u32, timeout: Duration) -> Result<usize> {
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
    pub fn add_offsets(&mut self, index: usize, generation: Generation, offsets: Offsets) -> Result<()> {
        self.check(&generation).inspect_err(|_| self.refused_transactions += 1)?;
        self.transactions[index].offsets = Some((generation.group, offsets));
        Ok(())
    }

    pub fn check(&self, generation: &Generation) -> Result<()> {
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
}

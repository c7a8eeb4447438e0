//! Consumer groups, and the twin of a member. Where Kafka leaves room, this is the harsher: a new
//! generation starts at once, and members only learn of it when they poll.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use xpledger::ports::*;

use super::broker::Cluster;
use super::link::Link;
use super::log::TwinLog;

const SESSION: Duration = Duration::from_millis(300);
/// A member that is not polled for this long is evicted, though its heartbeats go on.
const POLL_INTERVAL: Duration = Duration::from_millis(1200);
const REAL_POLL_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Group {
    pub generation: u64,
    /// Each member's link, and when it was last polled.
    pub members: BTreeMap<u64, (Link, Instant)>,
    /// The generation that each member, evicted or not, last started to work in.
    serving: BTreeMap<u64, (Link, u64)>,
    pub offsets: Offsets,
    pub topics: Vec<String>,
    /// A topic did not exist when partitions were last given out.
    pub lacked_a_topic: bool,
    pub changed: Arc<Notify>,
}

#[derive(Clone)]
pub struct Generation {
    pub group: String,
    pub number: u64,
}

impl Group {
    pub fn rebalance(&mut self) {
        self.generation += 1;
        self.lacked_a_topic = false;
        self.changed.notify_waiters();
    }

    /// Whether a process is still at work on an assignment that it has lost.
    pub fn has_a_zombie(&self) -> bool {
        self.serving.values().any(|(link, generation)| !link.dead.is_cancelled() && *generation != self.generation)
    }

    fn evict(&mut self, poll_interval: Duration) {
        let before = self.members.len();
        self.members.retain(|_, (link, polled_at)| link.silent_for() < SESSION && polled_at.elapsed() < poll_interval);
        if self.members.len() < before {
            self.rebalance();
        }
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
    pub fn new(log: &TwinLog, group: &str, topics: &[String]) -> Self {
        let mut cluster = log.broker.get();
        cluster.groups.entry(group.to_owned()).or_default().topics = topics.to_vec();
        cluster.members_made += 1;
        let id = cluster.members_made;
        let positions = Positions::new();
        Self { log: log.clone(), id, group: group.to_owned(), assignment: None, positions }
    }

    fn fetch(&mut self) -> Result<Chunk> {
        self.log.reach()?;
        if self.log.link.is_deaf.load(Relaxed) {
            return Ok(Chunk { positions: self.positions.clone(), ..Chunk::default() });
        }
        // A zombie may still be given records for a while before it hears of the rebalance.
        let hears = self.positions.is_empty() || self.log.roll(3) > 0;
        let mut cluster = self.log.broker.get();
        let poll_interval = if cluster.real_clock.is_some() { REAL_POLL_INTERVAL } else { POLL_INTERVAL };
        let group = cluster.groups.get_mut(&self.group).unwrap();
        group.evict(poll_interval);
        group.members.entry(self.id).and_modify(|(_, polled_at)| *polled_at = Instant::now());
        let stale = self.assignment.as_ref().is_none_or(|(_, generation)| generation.number != group.generation);
        if stale && hears {
            self.assignment = Some(self.rejoin(&mut cluster));
            self.positions = Positions::new();
            return Err(Fault::Interrupted(Interruption::Rebalanced));
        }
        let mut records = Vec::new();
        for (partition, position) in &mut self.positions {
            let Ok(extent) = cluster.extent(partition) else { continue };
            if !(extent.start..=extent.end).contains(position) {
                return Err(Fault::Interrupted(Interruption::OutOfRange));
            }
            *position = cluster.read(partition, *position..*position + (1 << self.log.roll(4)), &mut records);
        }
        let mut weather = self.log.link.weather.get();
        let chance = weather.odds.backlog;
        Ok(Chunk { full: !records.is_empty() && weather.happens(chance), records, positions: self.positions.clone() })
    }

    fn rejoin(&self, cluster: &mut Cluster) -> (Vec<TopicPartition>, Generation) {
        let all = cluster.partitions(&cluster.groups[&self.group].topics);
        let group = cluster.groups.get_mut(&self.group).unwrap();
        if group.members.insert(self.id, (self.log.link.clone(), Instant::now())).is_none() {
            group.rebalance();
        }
        group.lacked_a_topic |= all.is_empty();
        let number = group.generation;
        let members = group.members.len();
        let turn = (group.members.range(..self.id).count() + number as usize) % members;
        (all.into_iter().skip(turn).step_by(members).collect(), Generation { group: self.group.clone(), number })
    }
}

impl Member for TwinMember {
    type Generation = Generation;

    async fn poll(&mut self, _: usize, wait: Duration) -> Result<Chunk> {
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
        let (_, Generation { number, .. }) = self.assignment.as_ref()?;
        self.log.broker.get().groups.get_mut(&self.group)?.serving.insert(self.id, (self.log.link.clone(), *number));
        self.assignment.clone()
    }

    async fn read_from(&mut self, positions: &Positions) -> Result<()> {
        self.positions = positions.clone();
        Ok(())
    }

    async fn commit(&mut self, offsets: &Offsets) -> Result<()> {
        let generation = self.assignment.clone().unwrap().1;
        let offsets = offsets.clone();
        let commit = move |cluster: &mut Cluster| {
            cluster.check(&generation)?;
            cluster.groups.get_mut(&generation.group).unwrap().offsets.extend(offsets);
            Ok(())
        };
        self.log.write(commit).await
    }

    async fn leave(self) {
        let mut cluster = self.log.broker.get();
        let group = cluster.groups.get_mut(&self.group).unwrap();
        group.members.remove(&self.id);
        group.serving.remove(&self.id);
        group.rebalance();
    }
}

//! A whole deployment: the servers, and instances of the shipped service that are restarted when they die.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use prost::Message;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use xpledger::apply::owner::Limits;
use xpledger::control::journal::Journal;
use xpledger::control::{Home, TopologyHistory};
use xpledger::curves::{Curve, Curves};
use xpledger::group::membership::Timing;
use xpledger::ledger::{Kind, PlayerLimits};
use xpledger::memory::Tables;
use xpledger::ports::{Checkpoint, Names, Outgoing, Record, Result, StateName, TopicPartition};
use xpledger::primitives::Time;
use xpledger::route::Feed;
use xpledger::service::{Only, Service};
use xpledger::wire::input::Source;
use xpledger::wire::journal::Fact;
use xpledger::wire::{Format, timestamp, v1};

use super::broker::Broker;
use super::link::{Link, Odds, START_MS, Weather, now};
use super::log::TwinLog;
use super::store::{Keyspace, TwinStore};
use super::wire::Wire;

pub const MATCHES: &str = "matches";
pub const PARTITIONS: u32 = 2;
pub const RETENTION: Duration = Duration::from_secs(30 * 86_400);
pub const MOST_MINIS: usize = 3;
/// In the schedules that have seasons, every version of the rules gives this mini this season.
pub const SEASONAL_MINI: &str = "relic";
pub const SEASON_MS: std::ops::Range<i64> = START_MS - 1_800_000 - 16 * 86_400_000..START_MS - 1_800_000 - 86_400_000;
/// Shorter than the shipped times, as the twin's session is, so that schedules are short.
pub const TIMING: Timing = Timing {
    stall_timeout: Duration::from_secs(3),
    absence: Duration::from_millis(500),
    flush_time: Duration::from_secs(2),
};

pub fn limits(cache_bytes: usize) -> Limits {
    let player = PlayerLimits { minis: MOST_MINIS, ..PlayerLimits::default() };
    Limits { transaction_timeout: Duration::from_millis(750), player, ..Limits::with_cache(cache_bytes) }
}

#[derive(Clone)]
pub struct World {
    pub weather: Weather,
    pub broker: Broker,
    pub keyspace: Keyspace,
    pub names: Arc<Names>,
    /// Each region's source by its name, with the cluster that holds it, and the way there if that is not this one.
    pub sources: Vec<(&'static str, Broker, Option<Wire>)>,
    /// While this is set, instances that have died stay dead.
    pub is_off: Arc<AtomicBool>,
    /// What the configuration of an instance that starts now says.
    pub publishes_progress: Arc<AtomicBool>,
    /// The link of each running instance, and the token that asks it to stop.
    pub instances: Arc<Mutex<Vec<(Link, CancellationToken)>>>,
    /// Instances that ended with an error.
    pub errors: Arc<Mutex<Vec<String>>>,
    /// How many records of the curves topic have been looked at, and what they say.
    pub curves: Arc<Mutex<(usize, Curves)>>,
    /// Players whom `erase` was run for, with how many level-ups each had when it first returned.
    pub erased: Arc<Mutex<BTreeMap<String, Option<usize>>>>,
}

/// What one process holds.
#[derive(Clone)]
pub struct Process {
    pub home: Home<TwinLog>,
    pub store: TwinStore,
    /// The grants, and then each region's matches.
    pub feeds: Vec<Feed<TwinLog>>,
}

impl World {
    pub async fn new(seed: u64, first: &[i64]) -> Self {
        let world = Self::bare(Weather::new(seed), "eu");
        world.init(Curve::new(first).unwrap(), false).await;
        world
    }

    /// One region, before `init`.
    pub fn bare(weather: Weather, region: &'static str) -> Self {
        let (broker, is_off, instances, errors, curves, erased): (Broker, _, _, _, _, _) = Default::default();
        let keyspace = Keyspace { datacenter: region, ..Keyspace::default() };
        let sources = vec![(region, broker.clone(), None)];
        Self {
            weather,
            broker,
            keyspace,
            names: Names::new("xp").into(),
            sources,
            is_off,
            publishes_progress: Arc::default(),
            instances,
            errors,
            curves,
            erased,
        }
    }

    pub fn process(&self) -> Process {
        self.process_on(self.weather.link())
    }

    /// Processes differ in their grace, as during a change of configuration.
    pub fn process_on(&self, link: Link) -> Process {
        let log = TwinLog { broker: self.broker.clone(), link: link.clone(), wire: None };
        let grace = Duration::from_secs(3600 * self.weather.get().dice.u64(0..2));
        let mut feeds = vec![Feed { source: self.names.grants_source(), log: log.clone() }];
        feeds.extend(self.sources.iter().cloned().map(|(name, broker, wire)| Feed {
            source: Source::new(name, MATCHES, Kind::Match),
            log: TwinLog { broker, link: link.clone(), wire },
        }));
        let names = self.names.clone();
        let topology = TopologyHistory::default();
        let home =
            Home { log, names, partitions: PARTITIONS, topology, watcher: Default::default(), grace, clock: now };
        Process { home, store: TwinStore { keyspace: self.keyspace.clone(), link }, feeds }
    }

    pub fn drop_keyspace(&self) {
        self.keyspace.dropped.store(true, Relaxed);
        self.replace_tables(Tables::default());
    }

    /// In every datacenter.
    pub fn replace_tables(&self, tables: Tables) {
        self.keyspace.standby.iter().for_each(|(_, replicas, _)| replicas.tables().clone_from(&tables));
        *self.keyspace.memory.tables() = tables;
    }

    /// The home as the keyspace's journal has it.
    pub fn home(&self) -> Home<TwinLog> {
        let mut journal = Journal::default();
        let tables = self.keyspace.memory.tables();
        let tells = |fact: &&Fact| matches!(fact, Fact::Moved(_) | Fact::Repartitioned { .. });
        journal.facts.extend(tables.facts.iter().filter(tells).cloned());
        let log = TwinLog { broker: self.broker.clone(), link: self.weather.link(), wire: None };
        let names = self.names.clone();
        let home = Home {
            log,
            names,
            partitions: PARTITIONS,
            topology: TopologyHistory::default(),
            watcher: Default::default(),
            grace: Duration::ZERO,
            clock: now,
        };
        home.following(&journal)
    }

    /// The records that were ever committed to a topic, in any region.
    pub fn records(&self, topic: &str) -> Vec<Record> {
        self.sources
            .iter()
            .flat_map(|(_, broker, _)| Vec::from_iter(broker.get().committed_records(topic).cloned()))
            .collect()
    }

    /// Retention takes all of a topic that this group has committed.
    pub fn expire_read(&self, topic: &str, group: &str) {
        self.broker.get().expire_records(topic, |cluster, partition| Some(cluster.committed(group, partition)));
    }

    pub fn expire_all(&self, topic: &str) {
        self.broker.get().expire_records(topic, |_, _| None);
    }

    pub fn start_route(&self) {
        self.start(Some(Only::Route), limits(0));
    }

    pub fn start_apply(&self, limits: Limits) {
        self.start(Some(Only::Apply), limits);
    }

    pub fn start(&self, only: Option<Only>, limits: Limits) {
        let world = self.clone();
        tokio::spawn(async move {
            loop {
                while world.is_off.load(Relaxed) {
                    sleep(Duration::from_millis(200)).await;
                }
                let Process { home, store, feeds } = world.process();
                let stop = CancellationToken::new();
                let link = store.link.clone();
                let (instance, json) = {
                    let dice = &mut world.weather.get().dice;
                    (dice.u64(..).to_string(), dice.u8(0..8) == 0)
                };
                world.instances.lock().unwrap().push((link.clone(), stop.clone()));
                let service = Service {
                    home,
                    grants: feeds[0].clone(),
                    sources: feeds[1..].to_vec(),
                    only,
                    instance,
                    format: if json { Format::Json } else { Format::Protobuf },
                    publishes_progress: world.publishes_progress.load(Relaxed),
                    limits,
                    timing: TIMING,
                    health: Default::default(),
                    store: Default::default(),
                    stop,
                };
                let run = service.run(async { Ok(()) }, async { Ok(store) }, Vec::new());
                // A former home's instances rightly end with that error. If the home's did, a wait for rest would fail.
                if let Some(Err(fault)) = link.dead.run_until_cancelled(run).await
                    && !fault.to_string().starts_with("the home has moved")
                {
                    world.errors.lock().unwrap().push(fault.to_string());
                }
                link.kill();
                world.instances.lock().unwrap().retain(|(link, _)| !link.dead.is_cancelled());
                let pause = world.weather.get().dice.u64(1..400);
                sleep(Duration::from_millis(pause)).await;
            }
        });
    }

    pub fn set_clocks_right(&self) {
        self.instances.lock().unwrap().iter().for_each(|(link, _)| link.refused.store(false, Relaxed));
    }

    pub fn kill_instances(&self) {
        self.instances.lock().unwrap().iter().for_each(|(link, _)| link.kill());
    }

    pub fn produce(&self, topic: &str, partition: i32, value: Vec<u8>) {
        self.broker.get().append(Outgoing::new(TopicPartition::new(topic, partition), "", value), None).unwrap();
    }

    /// The first step of `repartition`, which starts a rebalance.
    pub fn grow_topics(&self, count: u32) -> Result<()> {
        self.names.split_by_owner().iter().try_for_each(|topic| self.broker.get().grow(topic, count))
    }

    pub fn play(&self, id: &str, at: Time, awards: &[(&str, &str, i32)]) {
        self.produce(MATCHES, 0, match_ended(id, at, awards).encode_to_vec());
    }

    /// Stops the faults, and demands that all is applied that can be. Zombies may still be frozen.
    pub async fn settle(&self) {
        self.weather.get().odds = Odds::default();
        self.come_to_rest().await;
    }

    pub async fn come_to_rest(&self) {
        self.until("the pipeline is at rest", Self::is_at_rest).await;
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !holds(self) {
            assert_eq!(*self.errors.lock().unwrap(), [""; 0], "an instance gave up");
            assert!(Instant::now() < deadline, "waited in vain until {what}: {}", self.progress());
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// As [`Self::settle`], once every zombie has woken and every delayed write has landed.
    pub async fn settle_for_good(&self) {
        self.weather.get().odds = Odds::default();
        let calm_at = self.weather.get().calm_at;
        sleep_until(calm_at + Duration::from_millis(200)).await;
        self.weather.get().outage = None;
        self.set_clocks_right();
        self.settle().await;
    }

    pub fn progress(&self) -> String {
        let cluster = self.broker.get();
        let tables = self.keyspace.memory.tables();
        let ends: Vec<_> =
            cluster.partitions.keys().map(|partition| (partition.to_string(), cluster.extent(partition))).collect();
        let offsets: Vec<_> = cluster.groups.values().map(|group| &group.offsets).collect();
        format!("{ends:?}\n{offsets:?}\n{:?}", tables.id.map(|id| tables.checkpoints.get(&id)))
    }

    pub fn is_at_rest(&self) -> bool {
        let home = self.home();
        let grants = (self.names.grants_source(), &self.broker);
        let in_reach = self.sources.iter().filter(|(.., wire)| wire.as_ref().is_none_or(|wire| !wire.get().is_cut));
        let sources = in_reach.map(|(name, broker, _)| (Source::new(name, MATCHES, Kind::Match), broker));
        let epoch = home.epoch().now_or_never().unwrap().unwrap();
        let is_routed = |(source, broker): (Source, &Broker)| {
            let cluster = broker.get();
            cluster.is_routed(&home.route_group(&source), &source.topics[0], epoch + cluster.leader_epoch)
        };
        if !sources.chain([grants]).all(is_routed) {
            return false;
        }
        let cluster = self.broker.get();
        let tables = self.keyspace.memory.tables();
        let records = cluster.committed_records(&self.names.curves);
        let known = &mut *self.curves.lock().unwrap();
        for record in records.skip(known.0) {
            known.0 += 1;
            xpledger::wire::curve::decode(&record.value).into_iter().for_each(|record| known.1.push(record));
        }
        let curves = &known.1;
        if !curves.scheduled().is_empty() || !curves.versions_owing_a_grant().is_empty() {
            return false;
        }
        let topics = cluster.topics.get(&self.names.by_player).zip(cluster.topics.get(&self.names.level_up));
        let restarts = self.keyspace.restarts.load(Relaxed);
        let is_done = |partition: &TopicPartition, checkpoint: &Checkpoint| {
            let is_applied = cluster.is_at_end("xp.apply", partition)
                && checkpoint.input == cluster.committed("xp.apply", partition);
            match checkpoint.state() {
                _ if checkpoint.topics != topics.map(|(input, output)| (*input, *output)) => false,
                _ if checkpoint.incarnation.map(|it| (it.kafka, it.cassandra.last_start))
                    != Some((epoch, restarts)) =>
                {
                    false
                }
                Some(StateName::Live | StateName::Paused) => {
                    is_applied
                        && checkpoint.curve_walked == curves.versions().len() as u32
                        && checkpoint.progress_walked.is_some() == self.publishes_progress.load(Relaxed)
                }
                Some(StateName::Gapped) => is_applied,
                state => state == Some(StateName::Blocked),
            }
        };
        (0..home.partitions as i32).all(|number| {
            let checkpoint = tables.id.and_then(|id| tables.checkpoints.get(&id)?.get(&number));
            checkpoint
                .is_some_and(|checkpoint| is_done(&TopicPartition::new(&self.names.by_player, number), checkpoint))
        })
    }

    /// No process is frozen or works on an assignment that it has lost, and no write is still on its way.
    pub fn is_calm(&self) -> bool {
        let calm_at = self.weather.get().calm_at;
        calm_at < Instant::now() && !self.broker.get().groups.values().any(|group| group.has_a_zombie())
    }

    pub fn is_repartitioned(&self) -> bool {
        self.home().partitions > PARTITIONS
    }

    pub fn has_moved(&self) -> bool {
        self.keyspace.memory.tables().facts.iter().any(|fact| matches!(fact, Fact::Moved(_)))
    }

    pub fn has_a_blocked_partition(&self) -> bool {
        let tables = self.keyspace.memory.tables();
        let mut checkpoints = tables.id.and_then(|id| tables.checkpoints.get(&id)).into_iter().flatten();
        checkpoints.any(|(_, checkpoint)| checkpoint.state() == Some(StateName::Blocked))
    }

    /// Each mini's are in the order in which they were announced, whichever partitions and regions they are in.
    pub fn level_ups(&self) -> Vec<v1::LevelUp> {
        self.stamped_level_ups().into_iter().map(|(_, level_up)| level_up).collect()
    }

    pub fn revocations(&self) -> Vec<v1::LevelRevoked> {
        let decode = |record: Record| xpledger::wire::revoked::decode(&record.value).unwrap();
        self.records(&self.names.revoked).into_iter().map(decode).collect()
    }

    pub fn stamped_level_ups(&self) -> Vec<(Time, v1::LevelUp)> {
        let decode = |record: Record| (record.stamped_at, xpledger::wire::level_up::decode(&record.value).unwrap());
        let mut level_ups: Vec<_> = self.records(&self.names.level_up).into_iter().map(decode).collect();
        if self.home().topology.was_rearranged() {
            level_ups.sort_by_key(|(at, level_up)| (*at, level_up.round, level_up.level));
        }
        level_ups
    }
}

pub fn match_ended(id: &str, at: Time, awards: &[(&str, &str, i32)]) -> v1::MatchEnded {
    let award = |&(player, mini, xp): &(&str, &str, i32)| v1::Award {
        player_id: player.into(),
        mini_id: mini.into(),
        xp,
        paid_level: None,
    };
    v1::MatchEnded {
        match_id: id.into(),
        ended_at: Some(timestamp(at)),
        awards: awards.iter().map(award).collect(),
        ..Default::default()
    }
}

//! A whole deployment: the servers, instances that are restarted when they die, and an operator.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost::Message;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::broker::Broker;
use super::link::{Link, Odds, Weather, now};
use super::log::TwinLog;
use super::store::{Keyspace, TwinStore};
use xpledger::ledger::{Curve, CurveChange, Curves, Kind, Time};
use xpledger::memory::Tables;
use xpledger::ops::curve;
use xpledger::pipeline::owner::{Limits, Owner};
use xpledger::pipeline::ports::{Log, Member, Outcome, Outgoing, TopicPartition};
use xpledger::pipeline::route::{self, Feed};
use xpledger::pipeline::{Home, Names};
use xpledger::wire::input::Source;
use xpledger::wire::{Format, timestamp, v1};

pub const MATCHES: &str = "matches";
pub const PARTITIONS: u32 = 2;

#[derive(Clone)]
pub struct World {
    pub weather: Weather,
    pub broker: Broker,
    pub keyspace: Keyspace,
    pub names: Arc<Names>,
    /// Of the instances that are running, with what asks each to stop.
    pub instances: Arc<Mutex<Vec<(Link, CancellationToken)>>>,
    /// Instances that ended with an error.
    pub errors: Arc<Mutex<Vec<String>>>,
    inits: Arc<AtomicUsize>,
}

/// What one process holds.
#[derive(Clone)]
pub struct Process {
    pub home: Home<TwinLog>,
    pub store: TwinStore,
    /// The grants, and then the matches.
    pub feeds: [Feed<TwinLog>; 2],
}

impl World {
    pub async fn new(seed: u64, first: &[i64]) -> Self {
        let (broker, keyspace, instances, errors, inits) = Default::default();
        let world = Self {
            weather: Weather::new(seed),
            broker,
            keyspace,
            names: Names::new("xp").into(),
            instances,
            errors,
            inits,
        };
        for (topic, partitions) in world.names.topics(PARTITIONS).into_iter().chain([(MATCHES, 2)]) {
            world.broker.get().create(topic, partitions);
        }
        world.init(Curve::new(first).unwrap(), false).await;
        world
    }

    /// Processes differ in their grace, as during a change of configuration.
    pub fn process(&self) -> Process {
        let link = self.weather.link();
        let log = TwinLog { broker: self.broker.clone(), link: link.clone() };
        let grace = Duration::from_secs(3600 * self.weather.get().dice.u64(0..2));
        let feeds = [self.names.grants_source(), Source::new("eu", MATCHES, Kind::Match)]
            .map(|source| Feed { source, log: log.clone() });
        let home = Home { log, names: self.names.clone(), partitions: PARTITIONS, grace, clock: now };
        Process { home, store: TwinStore { keyspace: self.keyspace.clone(), link }, feeds }
    }

    /// Runs a command again after each crash or failure, as an operator would.
    pub fn command<T: Send + 'static, F: Future<Output = Outcome<T>> + Send>(
        &self,
        command: impl Fn(Process) -> F + Send + 'static,
    ) -> JoinHandle<T> {
        let world = self.clone();
        tokio::spawn(async move {
            let deadline = Instant::now() + Duration::from_secs(600);
            loop {
                let process = world.process();
                match process.store.link.dead.clone().run_until_cancelled(command(process)).await {
                    Some(Ok(result)) => return result,
                    failed => {
                        assert!(Instant::now() < deadline, "a command keeps failing: {:?}", failed.map(Result::err))
                    }
                }
                sleep(Duration::from_millis(200)).await;
            }
        })
    }

    pub async fn init(&self, first: Curve, after_restore: bool) {
        self.keyspace.dropped.store(false, Relaxed);
        let first = CurveChange { curve: first, ..CurveChange::default() };
        let init = move |process: Process| {
            let first = first.clone();
            async move { curve::init(&process.home, &process.store, first).await }
        };
        self.command(init).await.unwrap();
        let id = Uuid::from_u128(self.inits.fetch_add(1, Relaxed) as u128 + 1);
        let mut tables = self.keyspace.memory.tables();
        tables.id = tables.id.filter(|_| !after_restore).or(Some(id));
    }

    pub fn drop_keyspace(&self) {
        self.keyspace.dropped.store(true, Relaxed);
        *self.keyspace.memory.tables() = Tables::default();
    }

    /// Retention takes all of the by-player topic that is committed.
    pub fn cut_applied_input(&self) {
        let mut cluster = self.broker.get();
        for (partition, committed) in cluster.groups["xp.apply"].offsets.clone() {
            cluster.partitions.get_mut(&partition).unwrap().start = committed.offset;
        }
    }

    pub fn start_route(&self) {
        self.supervise(|process, stop| async move {
            let route = async |feed: &Feed<TwinLog>| {
                let mut member = feed.log.join(&process.home.names.route_group(&feed.source), &feed.source.topics)?;
                route::run(&process.home, feed, &mut member, &stop).await?;
                member.leave().await;
                Ok(())
            };
            futures::try_join!(route(&process.feeds[0]), route(&process.feeds[1])).map(drop)
        });
    }

    pub fn start_apply(&self, limits: Limits) {
        self.supervise(move |Process { home, store, .. }, stop| async move {
            let (instance, json) = {
                let dice = &mut store.link.weather.get().dice;
                (dice.u64(..).to_string(), dice.u8(0..8) == 0)
            };
            let mut member = home.log.join(&home.names.apply_group(), std::slice::from_ref(&home.names.by_player))?;
            let format = if json { Format::Json } else { Format::Protobuf };
            Owner { home, store, instance, format, limits }.run(&mut member, &stop).await?;
            member.leave().await;
            Ok(())
        });
    }

    fn supervise<F: Future<Output = Outcome<()>> + Send>(
        &self,
        run: impl Fn(Process, CancellationToken) -> F + Send + 'static,
    ) {
        let world = self.clone();
        tokio::spawn(async move {
            loop {
                let (process, stop) = (world.process(), CancellationToken::new());
                let link = process.store.link.clone();
                world.instances.lock().unwrap().push((link.clone(), stop.clone()));
                if let Some(Err(fault)) = link.dead.run_until_cancelled(run(process, stop)).await {
                    world.errors.lock().unwrap().push(fault.to_string());
                }
                link.kill();
                world.instances.lock().unwrap().retain(|(link, _)| !link.dead.is_cancelled());
                let pause = world.weather.get().dice.u64(1..400);
                sleep(Duration::from_millis(pause)).await;
            }
        });
    }

    pub fn kill_instances(&self) {
        self.instances.lock().unwrap().iter().for_each(|(link, _)| link.kill());
    }

    pub fn produce(&self, topic: &str, partition: i32, value: Vec<u8>) {
        self.broker.get().append(Outgoing::new(TopicPartition::new(topic, partition), "", value), None);
    }

    pub fn play(&self, id: &str, at: Time, awards: &[(&str, &str, i32)]) {
        self.produce(MATCHES, 0, match_ended(id, at, awards).encode_to_vec());
    }

    /// Stops the faults, and demands that everything is applied. Zombies may still be frozen.
    pub async fn settle(&self) {
        self.weather.get().odds = Odds::default();
        self.come_to_rest().await;
    }

    pub async fn come_to_rest(&self) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !self.is_drained() {
            assert_eq!(*self.errors.lock().unwrap(), [""; 0], "an instance gave up");
            assert!(Instant::now() < deadline, "the pipeline does not come to rest: {}", self.progress());
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// As [`Self::settle`], once every zombie has woken and every delayed write has landed.
    pub async fn settle_for_good(&self) {
        self.weather.get().odds = Odds::default();
        let calm_at = self.weather.get().calm_at;
        sleep_until(calm_at + Duration::from_millis(200)).await;
        self.weather.get().outage = None;
        self.settle().await;
    }

    fn progress(&self) -> String {
        let (cluster, tables) = (self.broker.get(), self.keyspace.memory.tables());
        let ends: Vec<_> =
            cluster.partitions.keys().map(|partition| (partition.to_string(), cluster.extent(partition))).collect();
        let offsets: Vec<_> = cluster.groups.values().map(|group| &group.offsets).collect();
        format!("{ends:?}\n{offsets:?}\n{:?}", tables.id.map(|id| tables.checkpoints.get(&id)))
    }

    fn is_drained(&self) -> bool {
        let (cluster, tables) = (self.broker.get(), self.keyspace.memory.tables());
        let at_end = |group: &str, topic: &str| {
            cluster.partitions(&[topic.to_owned()]).iter().all(|partition| {
                let committed = cluster.groups.get(group).and_then(|group| group.offsets.get(partition));
                committed.map_or(0, |committed| committed.offset) == cluster.extent(partition).end
            })
        };
        let mut curves = Curves::default();
        for record in cluster.committed_records(&self.names.curves) {
            let (change, only_as_version) = xpledger::wire::curve::decode(&record.value).unwrap();
            curves.push(change, only_as_version);
        }
        let applied = |partition: &TopicPartition| {
            let checkpoint = tables.id.and_then(|id| tables.checkpoints.get(&id)?.get(&partition.number));
            let version = curves.current().map(|current| current.version);
            checkpoint.is_some_and(|checkpoint| {
                checkpoint.input == cluster.extent(partition).end && Some(checkpoint.curve_walked) == version
            })
        };
        at_end("xp.route.eu", MATCHES)
            && at_end("xp.route.grants", &self.names.grants)
            && at_end("xp.apply", &self.names.by_player)
            && cluster.partitions(std::slice::from_ref(&self.names.by_player)).iter().all(applied)
    }

    pub fn level_ups(&self) -> Vec<v1::LevelUp> {
        let cluster = self.broker.get();
        cluster
            .committed_records(&self.names.level_up)
            .map(|record| xpledger::wire::level_up::decode(&record.value).unwrap())
            .collect()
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

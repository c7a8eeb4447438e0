//! One random schedule: a few rounds of input, commands and faults, each ending in a check.

use std::time::Duration;

use fastrand::Rng;
use prost::Message;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::link::{Odds, START_MS, now};
use super::model::Model;
use super::world::{MATCHES, Process, World, match_ended};
use xpledger::ledger::{Curve, CurveChange, Time};
use xpledger::memory::Tables;
use xpledger::ops::grant::{self, Amount, Earlier, Grant, Paid};
use xpledger::ops::verify::{FlawKind, Verifier};
use xpledger::ops::{curve, players, replay};
use xpledger::pipeline::owner::Limits;
use xpledger::pipeline::ports::{Outgoing, Server, TopicPartition};
use xpledger::wire::{timestamp, v1};

/// The first two share a partition.
const PLAYERS: [&str; 3] = ["ana", "bo", "di"];
const MINIS: [&str; 2] = ["gnoll", "pilot"];
const CURVES: [&[i64]; 4] =
    [&[2, 3, 4, 5, 6, 7, 8], &[1, 1, 2, 2, 3, 3, 4, 4, 5, 5], &[4, 6, 8, 10], &[5, 1, 1, 9, 2, 2]];
/// Days before the start. They span two months and two years, and the last is still running.
const DAYS_AGO: [i64; 6] = [35, 33, 3, 2, 1, 0];

struct Schedule {
    world: World,
    dice: Rng,
    story: Vec<String>,
    tell: bool,
    players: usize,
    today: usize,
    matches: Vec<v1::MatchEnded>,
    grants: Vec<String>,
    bad_records: usize,
    commands: Vec<JoinHandle<()>>,
    /// Snapshots, from which a restore takes each table at a time of its own.
    backups: Vec<Tables>,
    store_lost: bool,
    groups_reset: bool,
    /// Retention has cut the by-player topic, so a later loss needs a replay.
    cut: bool,
}

pub async fn run(seed: u64, tell: bool) -> Vec<String> {
    let mut dice = Rng::with_seed(seed);
    let world = World::new(dice.u64(..), CURVES[0]).await;
    world.start_route();
    for _ in 0..dice.usize(1..=3) {
        let (cache_bytes, level_ups_at_once) = ([0, 3000, 1 << 20][dice.usize(..3)], [2, 100][dice.usize(..2)]);
        world.start_apply(Limits {
            cache_bytes,
            batch_bytes: 1,
            players_at_once: dice.usize(1..=3),
            level_ups_at_once,
        });
    }
    let (story, matches, grants, commands, backups) = Default::default();
    let players = dice.usize(1..=PLAYERS.len());
    let (store_lost, groups_reset, cut) = (false, false, false);
    let mut schedule = Schedule {
        world,
        dice,
        story,
        tell,
        players,
        today: 0,
        matches,
        grants,
        bad_records: 0,
        commands,
        backups,
        store_lost,
        groups_reset,
        cut,
    };
    schedule.play().await;
    schedule.story
}

impl Schedule {
    async fn play(&mut self) {
        let mut model = Model::default();
        for round in 0..self.dice.usize(1..=3) {
            let scale = self.pick(&[0.0, 0.003, 0.01, 0.03]);
            let mut chance = || if self.dice.bool() { scale } else { 0.0 };
            let odds =
                Odds { crash: chance() / 2.0, freeze: chance(), timeout: chance() * 3.0, backlog: chance() * 10.0 };
            self.note(format!("round with {odds:?}"));
            self.world.weather.get().odds = odds;
            (self.store_lost, self.groups_reset) = (false, false);
            let kind = self.dice.u8(if round == 0 { 2 } else { 0 }..10);
            match kind {
                0 => {
                    // An earlier curve may still be on its way, and would take levels itself.
                    self.world.settle_for_good().await;
                    model = self.settle(&model).await;
                    self.world.weather.get().odds = odds;
                    self.change_curve(true);
                }
                1 => self.lose_store_and_input().await,
                2 => self.zombies_at_midnight().await,
                3 if !self.cut => self.writes_outlive_the_store().await,
                _ => {
                    for _ in 0..self.dice.usize(1..=12) {
                        self.step().await;
                        sleep(Duration::from_millis(self.pick(&[0, 0, 2, 20, 200]))).await;
                    }
                }
            }
            sleep(Duration::from_millis(self.pick(&[10, 300, 1000]))).await;
            let next = self.settle(&model).await;
            if kind == 0 {
                let (before, top) = (model.levels(), next.curve().len() as u32 + 1);
                assert!(
                    next.levels().iter().all(|(key, level)| *level >= before[key].min(top)),
                    "--keep-levels lost a level"
                );
            }
            model = next;
        }
        self.world.settle_for_good().await;
        (self.store_lost, self.groups_reset) = (false, false);
        self.settle(&model).await;
        self.audit().await;
    }

    async fn settle(&mut self, before: &Model) -> Model {
        self.world.weather.get().odds = Odds::default();
        for command in std::mem::take(&mut self.commands) {
            command.await.unwrap();
        }
        self.world.settle().await;
        let told = self.world.level_ups().into_iter().map(|up| (up.player_id, up.mini_id, up.level, up.total_xp));
        self.note(format!("settled, having announced {:?}", told.collect::<Vec<_>>()));
        let as_of = self.time();
        Model::check(&self.world, before, self.store_lost && self.groups_reset, as_of).await
    }

    /// What is stored is right in every tier, each grant went out once, and each bad record is one letter.
    async fn audit(&self) {
        let Process { home, store, .. } = self.world.process();
        let verifier = Verifier { home: &home, store: &store, repair: false, progress: &|_, _| () };
        let only_copies = &mut |finding: xpledger::ops::verify::Flaw| {
            assert!(matches!(finding.kind, FlawKind::Conflict | FlawKind::Restamped), "{finding:?}");
        };
        assert_eq!(verifier.run(None, only_copies).await.unwrap().undecided, 0);
        assert_eq!(xpledger::ops::dead_letters::count(&home, &Default::default()).await.unwrap(), self.bad_records);
        let cluster = self.world.broker.get();
        for id in &self.grants {
            assert_eq!(
                cluster.committed_records(&home.names.grants).filter(|record| record.key == id.as_bytes()).count(),
                1,
                "{id}"
            );
        }
    }

    async fn step(&mut self) {
        match self.dice.u8(0..40) {
            0..=15 => {
                let time = self.time();
                self.play_match(time);
            }
            16..=19 => self.repeat_match(),
            20 => {
                self.bad_records += 1;
                self.world.produce(MATCHES, 1, vec![0xff]);
            }
            21 => self.abandon_a_match(),
            22..=24 => self.grant(),
            25 | 26 => self.change_curve(false),
            27 => self.roll_up(),
            28 => self.replay(),
            29..=33 => self.trouble_an_instance(),
            34 => {
                let (server, millis) = (self.pick(&[Server::Kafka, Server::Cassandra]), self.dice.u64(10..1500));
                self.note(format!("{server:?} is down for {millis} ms"));
                self.world.weather.get().outage = Some((server, Instant::now() + Duration::from_millis(millis)));
            }
            35 => {
                self.note("the groups rebalance".into());
                self.world.broker.get().groups.values_mut().for_each(|group| group.rebalance());
            }
            36 => self.reset_groups(),
            _ if self.cut => {}
            37 => self.lose_store().await,
            _ => self.restore().await,
        }
        if self.dice.u8(0..3) == 0 {
            self.backups.push(self.world.keyspace.memory.tables().clone());
        }
    }

    fn note(&mut self, what: String) {
        let line = format!("{:6} ms  {what}", now().millis() - START_MS);
        if self.tell {
            println!("{line}");
        }
        self.story.push(line);
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())]
    }

    /// Mostly on the day that play has reached, and otherwise any earlier one. Often at its very edge.
    fn time(&mut self) -> Time {
        self.today = (self.today + usize::from(self.dice.u8(0..3) == 0)).min(DAYS_AGO.len() - 1);
        let day = if self.dice.u8(0..3) == 0 { self.dice.usize(..=self.today) } else { self.today };
        let midnight = START_MS - 1_800_000 - DAYS_AGO[day] * 86_400_000;
        Time::from_millis((midnight + self.pick(&[0, 1, 3_600_000, 43_200_000, 86_399_999])).min(START_MS))
    }

    fn keys(&mut self) -> Vec<(&'static str, &'static str)> {
        let mut keys: Vec<_> =
            (0..self.dice.usize(1..=3)).map(|_| (self.pick(&PLAYERS[..self.players]), self.pick(&MINIS))).collect();
        keys.sort();
        keys.dedup();
        keys
    }

    fn play_match(&mut self, time: Time) {
        let awards: Vec<_> =
            self.keys().into_iter().map(|(player, mini)| (player, mini, self.dice.i32(0..6))).collect();
        let message = match_ended(&format!("m{}", self.matches.len()), time, &awards);
        self.matches.push(message.clone());
        self.produce(message);
    }

    /// Matches on both sides of the last midnight, inside its grace, while owners keep freezing.
    async fn zombies_at_midnight(&mut self) {
        self.world.weather.get().odds.freeze = 0.04;
        for _ in 0..self.dice.usize(3..10) {
            let time = Time::from_millis(START_MS - self.pick(&[0, 3_600_000]));
            self.play_match(time);
            sleep(Duration::from_millis(self.pick(&[2, 200, 800]))).await;
        }
    }

    /// Writes keep timing out, so some are still on their way when the keyspace is dropped and refilled.
    async fn writes_outlive_the_store(&mut self) {
        self.world.weather.get().odds.timeout = 0.1;
        for _ in 0..self.dice.usize(3..10) {
            let time = self.time();
            self.play_match(time);
            sleep(Duration::from_millis(self.pick(&[20, 200]))).await;
        }
        self.lose_store().await;
        sleep(Duration::from_secs(2)).await;
    }

    /// As it was, with another amount, or with another time.
    fn repeat_match(&mut self) {
        let Some(mut message) = self.dice.choice(&self.matches).cloned() else { return };
        match self.dice.u8(0..4) {
            0 => message.awards[0].xp = self.dice.i32(0..6),
            1 => message.ended_at = Some(timestamp(self.time())),
            _ => {}
        }
        self.produce(message);
    }

    fn produce(&mut self, message: v1::MatchEnded) {
        let awards: Vec<_> = message.awards.iter().map(|award| (&award.player_id, &award.mini_id, award.xp)).collect();
        self.note(format!("match {} at {:?}: {awards:?}", message.match_id, message.ended_at.map(|at| at.seconds)));
        self.world.produce(MATCHES, self.dice.i32(0..2), message.encode_to_vec());
    }

    /// A game server dies in the middle of a transaction, which hangs until it times out.
    fn abandon_a_match(&mut self) {
        self.note("a producer's transaction hangs".into());
        let value = match_ended("aborted", self.time(), &[("ana", "gnoll", 50)]).encode_to_vec();
        let mut cluster = self.world.broker.get();
        let epoch = cluster.fence("game");
        let transaction = cluster.transaction("game", epoch, Duration::from_millis(500)).unwrap();
        cluster.append(Outgoing::new(TopicPartition::new(MATCHES, 0), "", value), Some(transaction));
    }

    fn command<F: Future<Output = xpledger::pipeline::ports::Outcome<()>> + Send>(
        &mut self,
        what: String,
        command: impl Fn(Process) -> F + Send + 'static,
    ) {
        self.note(what);
        self.commands.push(self.world.command(command));
    }

    /// Now and then two people send the same sheet at once.
    fn grant(&mut self) {
        let (paid, xp) = match self.dice.u8(0..6) {
            0 => (Paid::AsEarned, self.dice.i64(10..30)),
            1 => (Paid::UpTo(self.dice.u32(1..6)), self.dice.i64(10..30)),
            _ => (Paid::Nothing, self.dice.i64(-12..12)),
        };
        let amounts = self
            .keys()
            .into_iter()
            .map(|(player, mini)| ((player.parse().unwrap(), mini.parse().unwrap()), Amount { xp, paid }));
        let id = format!("g{}", self.grants.len());
        let grant =
            Grant { id: id.parse().unwrap(), reason: String::new(), author: String::new(), amounts: amounts.collect() };
        self.grants.push(id);
        for _ in 0..self.pick(&[1, 1, 2]) {
            let grant = grant.clone();
            self.command(format!("{grant:?}"), move |process| {
                let grant = grant.clone();
                async move {
                    assert_ne!(
                        grant::send(&process.home, &grant, &Curve::new(CURVES[0]).unwrap()).await?,
                        Earlier::Another
                    );
                    Ok(())
                }
            });
        }
    }

    fn change_curve(&mut self, keep_levels: bool) {
        let steps = self.pick(&CURVES);
        let version = self.world.keyspace.memory.tables().curves.0.len();
        self.command(
            format!("curve {steps:?}, keep levels: {keep_levels}"),
            move |Process { home, store, .. }| async move {
                let change =
                    CurveChange { curve: Curve::new(steps).unwrap(), applied_at: home.now(), ..CurveChange::default() };
                let curves = curve::apply(&home, &store, &change).await?;
                assert_eq!(curves.current().unwrap().change.curve, change.curve);
                if keep_levels && curves.0.len() > version {
                    curve::keep_levels(&home, &store, &curves, &|_, _| ()).await?;
                }
                Ok(())
            },
        );
    }

    fn roll_up(&mut self) {
        let cutoff = self.time().day();
        self.command(format!("rollup to {}", cutoff.period()), move |process| async move {
            players::roll_up(&process.home, &process.store, cutoff, &|_, _| ()).await.map(drop)
        });
    }

    fn replay(&mut self) {
        self.command("replay".into(), |Process { home, store, feeds }| async move {
            let plans =
                [(&feeds[0], replay::plan(&feeds[0], None).await?), (&feeds[1], replay::plan(&feeds[1], None).await?)];
            replay::run(&home, &store, &plans, true, &|_, _| ()).await.map(drop)
        });
    }

    fn trouble_an_instance(&mut self) {
        let Some((link, stop)) = self.dice.choice(self.world.instances.lock().unwrap().iter()).cloned() else { return };
        let what = self.pick(&["is killed", "is asked to stop", "freezes", "freezes"]);
        match what {
            "is killed" => link.kill(),
            "is asked to stop" => stop.cancel(),
            _ => link.freeze_until(Instant::now() + Duration::from_millis(self.dice.u64(100..2000))),
        }
        self.note(format!("an instance {what}"));
    }

    fn reset_groups(&mut self) {
        self.note("the groups are reset to the start".into());
        self.groups_reset = true;
        self.world.kill_instances();
        self.world.broker.get().groups.values_mut().for_each(|group| group.offsets.clear());
    }

    async fn lose_store(&mut self) {
        self.note("the keyspace is dropped".into());
        self.store_lost = true;
        self.world.drop_keyspace();
        sleep(Duration::from_millis(self.pick(&[0, 5, 500]))).await;
        self.world.init(Curve::new(CURVES[0]).unwrap(), false).await;
    }

    async fn restore(&mut self) {
        let Some(last) = self.backups.len().checked_sub(1) else { return };
        self.note("an older backup is restored".into());
        self.store_lost = true;
        self.world.kill_instances();
        let mut any = || self.backups[self.dice.usize(..=last)].clone();
        let restored = Tables { ledger: any().ledger, sums: any().sums, checkpoints: any().checkpoints, ..any() };
        *self.world.keyspace.memory.tables() = Tables { id: None, ..restored };
        self.world.init(Curve::new(CURVES[0]).unwrap(), true).await;
    }

    /// Retention has taken all that was applied, and the keyspace is lost too.
    async fn lose_store_and_input(&mut self) {
        self.note("the by-player topic is cut".into());
        (self.cut, self.groups_reset) = (true, true);
        self.world.cut_applied_input();
        self.lose_store().await;
        self.replay();
    }
}

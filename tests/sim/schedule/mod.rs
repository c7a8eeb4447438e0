//! One random schedule: a few rounds of input, commands and faults, each ending in a check.

mod corrections;
mod crashes;
mod designers;
mod disasters;
mod input;
mod moves;
mod on_call;
mod privacy;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use xpledger::apply::owner::Limits;
use xpledger::memory::Tables;
use xpledger::ports::Server;
use xpledger::primitives::Time;
use xpledger::service::Only;

use super::link::{Odds, START_MS, now};
use super::model::{Allowed, Model};
use super::regions;
use super::world::{RETENTION, World, limits};

const CURVES: [&[i64]; 4] =
    [&[2, 3, 4, 5, 6, 7, 8], &[1, 1, 2, 2, 3, 3, 4, 4, 5, 5], &[4, 6, 8, 10], &[5, 1, 1, 9, 2, 2]];

struct Schedule {
    /// The home.
    world: World,
    standby: Option<World>,
    dice: Rng,
    story: Vec<String>,
    tell: bool,
    sent: input::Sent,
    commands: Vec<JoinHandle<()>>,
    /// Snapshots, from which a restore takes each table at a time of its own.
    backups: Vec<(Tables, Time)>,
    harm: disasters::Harm,
    /// What the model allows for, so far.
    allowed: Allowed,
}

pub async fn run(seed: u64, tell: bool) -> Vec<String> {
    let mut dice = Rng::with_seed(seed);
    let (world, standby) = if dice.u8(0..8) == 0 {
        let (home, standby) = regions::two(dice.u64(..), CURVES[0]).await;
        (home, Some(standby))
    } else {
        (World::new(dice.u64(..), CURVES[0]).await, None)
    };
    world.broker.get().retention = (dice.u8(0..3) == 0).then_some(RETENTION);
    for world in [&world].into_iter().chain(&standby) {
        world.start_route();
        for _ in 0..dice.usize(1..=3) {
            let cache_bytes = [0, 3000, 1 << 20][dice.usize(..3)];
            let level_ups_at_once = [2, 100][dice.usize(..2)];
            let players_at_once = dice.usize(1..=3);
            let limits = Limits { batch_bytes: 1, players_at_once, level_ups_at_once, ..limits(cache_bytes) };
            world.start((dice.u8(0..8) > 0).then_some(Only::Apply), limits);
        }
    }
    let (story, commands, backups, harm, allowed) = Default::default();
    let sent = input::Sent::new(&mut dice);
    let mut schedule = Schedule { world, standby, dice, story, tell, sent, commands, backups, harm, allowed };
    if schedule.standby.is_some() {
        schedule.play_in_two_regions().await
    } else {
        schedule.play().await
    }
    schedule.story
}

impl Schedule {
    async fn play(&mut self) {
        let mut model = Model::default();
        for round in 0..self.dice.usize(1..=3) {
            let kind = self.dice.u8(if round == 0 { 6 } else { 0 }..25);
            if kind <= 1 || kind == 10 {
                // Nothing may still be on its way: the model could not say what becomes of it.
                self.world.settle_for_good().await;
                model = self.see_to_it(&model).await;
            }
            self.choose_odds();
            let mut corrections = None;
            match kind {
                0 => self.change_curves(true),
                1 => self.lose_a_small_topic().await,
                2 | 3 => self.lose_store_and_input().await,
                4 | 6 => self.lose_a_topic_under_load().await,
                5 => self.lose_source_records().await,
                7 => self.zombies_at_midnight().await,
                8 => self.writes_outlive_the_store().await,
                9 => corrections = self.start_corrections().await,
                10 => self.let_every_topic_expire().await,
                11 => self.erase_among_zombies().await,
                12 | 13 => self.repartition_under_load().await,
                14..=17 => self.crash_servers().await,
                _ => {
                    for _ in 0..self.dice.usize(1..=12) {
                        self.step().await;
                        self.pause(&[0, 0, 2, 20, 200]).await;
                    }
                }
            }
            self.pause(&[10, 300, 1000]).await;
            let mut next = self.see_to_it(&model).await;
            if self.allowed.missing_xp {
                return;
            }
            if kind == 0 {
                next.check_levels_kept(&model);
            }
            if let Some(corrections) = corrections {
                next = self.finish_corrections(corrections, &next).await;
            }
            self.harm.changed_curves_unflushed = false;
            self.allowed.kafka_crashed_at = None;
            model = next;
            self.allowed.any_order = false;
        }
        self.world.settle_for_good().await;
        self.see_to_it(&model).await;
        self.audit().await;
    }

    fn choose_odds(&mut self) {
        let scale = self.pick(&[0.0, 0.003, 0.01, 0.03]);
        let mut chance = || if self.dice.bool() { scale } else { 0.0 };
        let crash = chance() / 3.0;
        let freeze = chance() / 2.0;
        let hang = chance() / 4.0;
        let odds = Odds { crash, freeze, hang, timeout: chance() * 3.0, backlog: chance() * 10.0 };
        self.note(format!("round with {odds:?}"));
        self.world.weather.get().odds = odds;
    }

    async fn step(&mut self) {
        match self.dice.u8(0..50) {
            0..=32 => self.ordinary_step(),
            33..=36 => self.change_curves(false),
            37 => self.think_again(),
            38 => self.replay(),
            39 => self.reset_groups(),
            40 => self.send_an_unreadable_record(),
            41 => self.poison_a_player(),
            42 => self.expire_what_is_cached().await,
            43 | 44 => self.lose_store().await,
            45 => self.erase(),
            46 => self.purge_tombstones().await,
            _ => self.restore().await,
        }
        if self.dice.u8(0..3) == 0 {
            self.backups.push(self.world.snapshot());
        }
    }

    /// What any day brings.
    fn ordinary_step(&mut self) {
        match self.dice.u8(0..36) {
            0..=16 => {
                let time = self.time();
                self.play_match(time);
            }
            17..=20 => self.repeat_match(),
            21 => self.send_bad_input(),
            22 => self.abandon_a_match(),
            23..=26 => self.grant(),
            27 => self.roll_up(),
            28..=33 => self.trouble_an_instance(),
            34 => {
                let server = self.pick(&[Server::Kafka, Server::Cassandra]);
                let millis = self.dice.u64(10..1500);
                self.note(format!("{server:?} is down for {millis} ms"));
                self.world.weather.get().outage = Some((server, Instant::now() + Duration::from_millis(millis)));
            }
            _ => {
                self.note("the groups rebalance".into());
                self.world.broker.get().groups.values_mut().for_each(|group| group.rebalance());
            }
        }
    }

    async fn ordinary_steps(&mut self, most: usize) {
        for _ in 0..self.dice.usize(0..=most) {
            self.ordinary_step();
            self.pause(&[0, 2, 20, 200]).await;
        }
    }

    fn trouble_an_instance(&mut self) {
        let Some((link, stop)) = self.dice.choice(self.world.instances.lock().unwrap().iter()).cloned() else { return };
        let what =
            self.pick(&["is killed", "is killed", "is asked to stop", "freezes", "freezes", "is refused for good"]);
        match what {
            "is killed" => link.kill(),
            "is asked to stop" => stop.cancel(),
            "freezes" => {
                let until = Instant::now() + Duration::from_millis(self.dice.u64(100..2000));
                link.freeze_until(until);
                let calm_at = &mut self.world.weather.get().calm_at;
                *calm_at = until.max(*calm_at);
            }
            _ => link.refused.store(true, Relaxed),
        }
        self.note(format!("an instance {what}"));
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

    async fn pause(&mut self, millis: &[u64]) {
        sleep(Duration::from_millis(self.pick(millis))).await;
    }
}

//! One random schedule: a few rounds of input, commands and faults, each ending in a check.

mod corrections;
mod crashes;
mod designers;
mod disasters;
mod input;
mod moves;
mod on_call;
mod privacy;
mod rewards;

use std::collections::BTreeSet;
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
use xpledger::wire::v1;

use self::designers::Levels;
use super::link::{Odds, START_MS, now};
use super::model::{Model, Split, Upsets};
use super::rare::RareState;
use super::world::{RETENTION, World, limits};
use super::{rare, regions};

const CURVES: [&[i64]; 4] =
    [&[2, 3, 4, 5, 6, 7, 8], &[1, 1, 2, 2, 3, 3, 4, 4, 5, 5], &[4, 6, 8, 10], &[5, 1, 1, 9, 2, 2]];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Narration {
    Printed,
    Silent,
}

/// A schedule that has passed.
pub struct Played {
    pub story: Vec<String>,
    pub reached: BTreeSet<RareState>,
}

struct Schedule {
    /// The home.
    world: World,
    standby: Option<World>,
    dice: Rng,
    story: Vec<String>,
    narration: Narration,
    sent: input::Sent,
    has_seasons: bool,
    commands: Vec<JoinHandle<()>>,
    /// Snapshots, from which a restore takes each table at a time of its own.
    backups: Vec<(Tables, Time)>,
    harm: disasters::Harm,
    reported: on_call::Reported,
    /// As of the last check.
    model: Model,
    upsets: Upsets,
    split: Option<Split>,
    /// The level-ups that crashes of Kafka took from the topic.
    lost_level_ups: Vec<v1::LevelUp>,
    reached: BTreeSet<RareState>,
}

/// What happens between two checks in one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Round {
    KeepLevels,
    LoseSmallTopic,
    LoseStoreAndInput,
    LoseSourceRecords,
    LoseTopicUnderLoad,
    ZombiesAtMidnight,
    WritesOutliveTheStore,
    Corrections,
    EveryTopicExpires,
    EraseAmongZombies,
    Repartition,
    Crash,
    TakeRewardsBack,
    Anything,
}

/// Each with its weight.
const FIRST_ROUNDS: &[(Round, usize)] = &[
    (Round::LoseTopicUnderLoad, 1),
    (Round::ZombiesAtMidnight, 1),
    (Round::WritesOutliveTheStore, 1),
    (Round::Corrections, 1),
    (Round::EveryTopicExpires, 1),
    (Round::EraseAmongZombies, 1),
    (Round::Repartition, 4),
    (Round::Crash, 4),
    (Round::TakeRewardsBack, 3),
    (Round::Anything, 7),
];

/// These need an earlier round's data. A later round is one of these or of [`FIRST_ROUNDS`].
const LATER_ROUNDS: &[(Round, usize)] = &[
    (Round::KeepLevels, 1),
    (Round::LoseSmallTopic, 1),
    (Round::LoseStoreAndInput, 2),
    (Round::LoseSourceRecords, 1),
    (Round::LoseTopicUnderLoad, 1),
];

pub async fn run(seed: u64, narration: Narration) -> Played {
    let mut dice = Rng::with_seed(seed);
    let (world, standby) = if dice.u8(0..5) == 0 {
        let (home, standby) = regions::two(dice.u64(..), CURVES[0]).await;
        (home, Some(standby))
    } else {
        (World::new(dice.u64(..), CURVES[0]).await, None)
    };
    world.broker.get().retention = (dice.u8(0..3) == 0).then_some(RETENTION);
    let publishes_progress = dice.bool();
    for world in [&world].into_iter().chain(&standby) {
        world.publishes_progress.store(publishes_progress, Relaxed);
        world.start_route();
        for _ in 0..dice.usize(1..=3) {
            let cache_bytes = [0, 300, 1 << 20][dice.usize(..3)];
            let level_ups_at_once = [2, 100][dice.usize(..2)];
            let players_at_once = dice.usize(1..=3);
            let limits = Limits { batch_bytes: 1, players_at_once, level_ups_at_once, ..limits(cache_bytes) };
            world.start((dice.u8(0..8) > 0).then_some(Only::Apply), limits);
        }
    }
    let mut schedule = Schedule {
        world,
        standby,
        sent: input::Sent::new(&mut dice),
        has_seasons: false,
        dice,
        story: Vec::new(),
        narration,
        commands: Vec::new(),
        backups: Vec::new(),
        harm: Default::default(),
        reported: Default::default(),
        model: Model::default(),
        upsets: Upsets::default(),
        split: None,
        lost_level_ups: Vec::new(),
        reached: BTreeSet::new(),
    };
    if schedule.dice.u8(0..4) == 0 {
        schedule.start_a_season().await;
    }
    if schedule.standby.is_some() {
        schedule.play_in_two_regions().await
    } else {
        schedule.play_in_one_region().await
    }
    schedule.audit().await;

    let Schedule { world, story, lost_level_ups, mut reached, .. } = schedule;
    reached.extend(rare::traces_in(&world));
    // One that was worked out anew would have a later time of announcement.
    if world.level_ups().iter().any(|up| lost_level_ups.contains(up)) {
        reached.insert(RareState::RepublishedLevelUp);
    }
    Played { story, reached }
}

impl Schedule {
    async fn play_in_one_region(&mut self) {
        let mut last = None;
        for _ in 0..self.dice.usize(1..=3) {
            let round = self.choose_round(last);
            self.play_round(round).await;
            last = Some(round);
        }
        if self.model.was_rearranged() {
            self.play_an_ordinary_day().await;
        }
        self.world.settle_for_good().await;
        self.mend_and_check().await;
    }

    fn choose_round(&mut self, last: Option<Round>) -> Round {
        // Soon enough for the owners' durable points to lie before the repartition.
        if last == Some(Round::Repartition) && self.dice.u8(0..4) == 0 {
            return Round::Crash;
        }
        let later = if last.is_some() { LATER_ROUNDS } else { &[] };
        let weighted = FIRST_ROUNDS.iter().chain(later).flat_map(|(round, weight)| vec![*round; *weight]);
        self.pick(&Vec::from_iter(weighted))
    }

    async fn play_round(&mut self, round: Round) {
        if matches!(round, Round::KeepLevels | Round::LoseSmallTopic | Round::EveryTopicExpires) {
            // Nothing may still be on its way: the model could not say what becomes of it.
            self.world.settle_for_good().await;
            self.mend_and_check().await;
        }
        self.note(format!("round: {round:?}"));
        self.choose_odds();
        let is_paused = self.dice.u8(0..8) == 0;
        if is_paused {
            self.pause_level_ups().await;
        }
        let mut corrections = None;
        match round {
            Round::KeepLevels => self.change_curves(Levels::Kept),
            Round::LoseSmallTopic => self.lose_a_small_topic().await,
            Round::LoseStoreAndInput => self.lose_store_and_input().await,
            Round::LoseSourceRecords => self.lose_source_records().await,
            Round::LoseTopicUnderLoad => self.lose_a_topic_under_load().await,
            Round::ZombiesAtMidnight => self.zombies_at_midnight().await,
            Round::WritesOutliveTheStore => self.writes_outlive_the_store().await,
            Round::Corrections => corrections = self.start_corrections().await,
            Round::EveryTopicExpires => self.let_every_topic_expire().await,
            Round::EraseAmongZombies => self.erase_among_zombies().await,
            Round::Repartition => self.repartition_under_load().await,
            Round::Crash => self.crash_servers().await,
            Round::TakeRewardsBack => self.take_rewards_back().await,
            Round::Anything => {
                for _ in 0..self.dice.usize(1..=12) {
                    self.step().await;
                    self.pause(&[0, 0, 2, 20, 200]).await;
                }
            }
        }
        if is_paused && self.dice.bool() {
            self.try_to_resume();
        }
        self.pause(&[10, 300, 1000]).await;
        let before = self.mend_and_check().await;
        if round == Round::KeepLevels {
            self.model.check_levels_kept(&before);
        }
        // A correction takes off what it has sent, whether or not a loss has taken that from the ledger.
        if let Some(corrections) = corrections.filter(|_| !self.model.has_lost_xp) {
            self.finish_corrections(corrections).await;
        }
        self.harm.changed_curves_unflushed = false;
        if self.dice.u8(0..4) == 0 {
            self.revoke_at_rest().await;
        }
    }

    /// After a repartition, a move, a crash of Kafka or a loss, the next check finds whether causes are exact again.
    async fn play_an_ordinary_day(&mut self) {
        self.note("an ordinary day".into());
        self.choose_odds();
        self.ordinary_steps(8).await;
    }

    fn choose_odds(&mut self) {
        let scale = self.pick(&[0.0, 0.003, 0.01, 0.03]);
        let mut chance = || if self.dice.bool() { scale } else { 0.0 };
        let crash = chance() / 3.0;
        let freeze = chance() / 2.0;
        let hang = chance() / 4.0;
        let odds = Odds { crash, freeze, hang, timeout: chance() * 3.0, backlog: chance() * 10.0 };
        self.note(format!("{odds:?}"));
        self.world.weather.get().odds = odds;
    }

    async fn step(&mut self) {
        match self.dice.u8(0..54) {
            0..=32 => self.ordinary_step(),
            33..=36 => self.change_curves(Levels::MayFall),
            37 => self.cancel_or_roll_back(),
            38 => self.replay(),
            39 => self.reset_groups(),
            40 => self.send_an_unreadable_record(),
            41 => self.poison_a_player(),
            42 => self.expire_applied_input().await,
            43 | 44 => self.lose_store().await,
            45 => self.erase(),
            46 => self.purge_tombstones().await,
            47 | 48 => self.revoke(),
            49 | 50 => self.switch_progress().await,
            _ => self.restore().await,
        }
        if self.dice.u8(0..3) == 0 {
            self.backups.push(self.world.snapshot());
        }
    }

    /// Play, or a fault that loses nothing from either server.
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
        if self.narration == Narration::Printed {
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

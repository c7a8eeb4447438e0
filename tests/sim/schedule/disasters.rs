//! What no process is to blame for: lost keyspaces, topics and records, and work that cannot be done.

use std::time::Duration;

use tokio::time::sleep;
use xpledger::curves::Curve;
use xpledger::memory::Tables;
use xpledger::ops::grant::index;
use xpledger::ports::{Offset, TopicPartition};
use xpledger::primitives::Time;

use super::input::PLAYERS;
use super::{CURVES, Schedule};
use crate::link::START_MS;
use crate::rare::RareState;
use crate::world::{MATCHES, PARTITIONS, Process};

/// A record of ours in a format of the far future.
pub const UNREADABLE: &[u8] = b"\x79xpledger\x08\x63";

/// What has happened so far, and so what `status` may rightly complain of.
#[derive(Debug, Default)]
pub struct Harm {
    /// By-player records are gone, so a replay may be needed.
    pub lost_input: bool,
    /// A source's records are gone, so a replay may not be enough.
    pub lost_matches: bool,
    pub lost_grants: bool,
    pub lost_level_ups: bool,
    pub lost_letters: bool,
    pub lost_another_topic: bool,
    /// Retention has emptied our topics, which is harmless until the store is lost.
    pub expired_all: bool,
    /// The keyspace was lost or restored. If the grants have expired, only the group's offsets show that they were read.
    pub replaced_store: bool,
    /// Dead letters have expired while they were open.
    pub expired_letters: bool,
    pub dismissed_letters: bool,
    pub unreadable: Vec<(TopicPartition, Offset)>,
    pub poisoned: bool,
    pub paused: bool,
    /// A server has lost its last moments.
    pub crashed: bool,
    /// This round changed the curves just before a crash. A second change could take the version of one that Kafka has lost.
    pub changed_curves_unflushed: bool,
}

/// Which of a source's records retention takes.
#[derive(Debug)]
enum Expiring {
    Routed,
    All,
}

impl Harm {
    pub fn may_have_lost_records(&self) -> bool {
        self.lost_matches || (self.expired_all && self.replaced_store)
    }
}

impl Schedule {
    /// Matches on both sides of the last midnight, inside its grace, while owners keep freezing.
    pub async fn zombies_at_midnight(&mut self) {
        sleep(Duration::from_millis(100)).await;
        self.world.weather.get().odds.freeze = 0.015;
        for _ in 0..self.dice.usize(3..10) {
            let time = Time::from_millis(START_MS - self.pick(&[0, 3_600_000]));
            self.play_match(time);
            self.pause(&[2, 200, 800]).await;
        }
    }

    /// Writes keep timing out, so some are still on their way when the keyspace is dropped and refilled.
    pub async fn writes_outlive_the_store(&mut self) {
        self.world.weather.get().odds.timeout = 0.1;
        for _ in 0..self.dice.usize(3..10) {
            let time = self.time();
            self.play_match(time);
            self.pause(&[20, 200]).await;
        }
        self.lose_store().await;
        sleep(Duration::from_secs(2)).await;
    }

    pub fn reset_groups(&mut self) {
        self.note("the groups' offsets are lost".into());
        self.upsets.offsets_lost = true;
        self.world.kill_instances();
        self.world.broker.get().groups.values_mut().for_each(|group| group.offsets.clear());
    }

    async fn init(&self) {
        self.world.init(Curve::new(CURVES[0]).unwrap(), false).await;
    }

    fn note_store_lost(&mut self) {
        if self.world.is_repartitioned() {
            self.reached.insert(RareState::StoreAfterRepartition);
        }
        if self.world.has_moved() {
            self.reached.insert(RareState::StoreAfterMove);
        }
        self.upsets.store_went_back = true;
        self.harm.replaced_store = true;
        if self.harm.expired_all {
            self.harm.lost_input = true;
            self.harm.lost_level_ups = true;
            self.harm.lost_grants = true;
        }
        if self.harm.lost_grants {
            self.sent.forgotten = self.sent.grants.len();
        }
    }

    pub async fn lose_store(&mut self) {
        self.note("the keyspace is dropped".into());
        self.note_store_lost();
        self.world.drop_keyspace();
        self.pause(&[0, 5, 500]).await;
        self.init().await;
    }

    pub async fn restore(&mut self) {
        let Some(last) = self.backups.len().checked_sub(1) else { return };
        self.note("an older backup is restored".into());
        self.note_store_lost();
        let mut any = || self.backups[self.dice.usize(..=last)].clone();
        let (snapshot, taken_at) = any();
        let ledger = any().0.ledger;
        let sums = any().0.sums;
        let mixed = Tables { ledger, sums, checkpoints: any().0.checkpoints, erasures: any().0.erasures, ..any().0 };
        if self.dice.u8(0..3) == 0 {
            self.world.restore(snapshot, Some(taken_at)).await;
        } else {
            self.world.restore(mixed, None).await;
        }
    }

    /// Harmless until the store is lost.
    pub async fn expire_applied_input(&mut self) {
        self.outlast_zombies_of_erasures().await;
        self.note("retention takes all of the by-player topic that is applied".into());
        self.harm.lost_input = true;
        self.world.expire_read("xp.by-player", "xp.apply");
    }

    /// Play goes on during the gap.
    pub async fn lose_store_and_input(&mut self) {
        self.expire_applied_input().await;
        match self.dice.u8(0..8) {
            0 => self.expire_matches(Expiring::Routed),
            1 => self.expire_level_ups(),
            _ => {}
        }
        if self.dice.bool() {
            self.restore().await
        } else {
            self.lose_store().await
        }
        self.ordinary_steps(6).await;
    }

    /// What expires before Route has ever seen the topic is from before the deployment's time.
    fn expire_matches(&mut self, expiring: Expiring) {
        if self.world.broker.get().groups.get("xp.route.eu").is_none_or(|group| group.offsets.is_empty()) {
            return;
        }
        self.note(format!("retention takes the source's records: {expiring:?}"));
        self.harm.lost_matches = true;
        match expiring {
            Expiring::Routed => self.world.expire_read(MATCHES, "xp.route.eu"),
            Expiring::All => self.world.expire_all(MATCHES),
        }
    }

    fn expire_level_ups(&mut self) {
        self.note("retention takes the level-ups".into());
        self.harm.lost_level_ups = true;
        self.world.expire_all("xp.level-up");
    }

    /// Retention overtakes Route, or Apply. The groups' offsets may have expired too.
    pub async fn lose_source_records(&mut self) {
        self.pause(&[0, 0, 6000]).await;
        self.ordinary_steps(6).await;
        if self.dice.bool() {
            // Route would otherwise nearly always have read everything.
            if self.dice.bool() {
                let time = self.time();
                self.play_match(time);
            }
            self.expire_matches(Expiring::All);
        } else {
            self.outlast_zombies_of_erasures().await;
            self.note("retention takes all of the by-player topic".into());
            self.harm.lost_input = true;
            self.world.expire_all("xp.by-player");
        }
        if self.dice.u8(0..3) == 0 {
            self.reset_groups();
        }
        self.ordinary_steps(3).await;
    }

    pub async fn lose_a_topic_under_load(&mut self) {
        self.ordinary_steps(6).await;
        let topic = self.pick(&[
            "xp.by-player",
            "xp.by-player",
            "xp.level-up",
            "xp.level-up",
            "xp.level-revoked",
            "xp.progress",
            "xp.journal",
            "xp.erasures",
        ]);
        self.make_again(topic).await;
        self.ordinary_steps(6).await;
    }

    /// Call it at rest. A grant that is sent again afterwards must not be paid again.
    pub async fn lose_a_small_topic(&mut self) {
        let topic = self.pick(&["xp.grants", "xp.grants", "xp.curves", "xp.dead-letter", "xp.closed-letter"]);
        // A running instance does this within seconds of each grant.
        self.world
            .command(|Process { home, store, .. }| async move { index::catch_up(&home, &store).await })
            .await
            .unwrap();
        self.make_again(topic).await;
        self.send_a_grant_again();
        self.ordinary_steps(4).await;
    }

    async fn make_again(&mut self, topic: &str) {
        self.outlast_zombies_of_erasures().await;
        self.note(format!("{topic} is deleted, and made again"));
        *match topic {
            "xp.by-player" => &mut self.harm.lost_input,
            "xp.level-up" | "xp.level-revoked" => &mut self.harm.lost_level_ups,
            "xp.grants" => &mut self.harm.lost_grants,
            "xp.dead-letter" => &mut self.harm.lost_letters,
            _ => &mut self.harm.lost_another_topic,
        } = true;
        self.world.broker.get().delete(topic);
        if self.dice.bool() {
            // By its administrator, or by a broker that creates topics on demand.
            let partitions =
                self.world.names.topics(self.world.home().partitions).into_iter().find(|(name, _)| *name == topic);
            self.world.broker.get().create(topic, partitions.unwrap().1);
        }
        self.pause(&[0, 5, 1500]).await;
        self.init().await;
    }

    pub fn send_an_unreadable_record(&mut self) {
        let partition = TopicPartition::new("xp.by-player", self.dice.i32(0..PARTITIONS as i32));
        self.note(format!("{partition} gets a record that no version can read, and a foreign one"));
        let offset = self.world.broker.get().extent(&partition).unwrap().end;
        self.world.produce(&partition.topic, partition.number, UNREADABLE.into());
        self.world.produce(&partition.topic, partition.number, b"\x08\x02\x12\x03abc".into());
        self.harm.lost_input = true;
        self.harm.unreadable.push((partition, offset));
    }

    pub fn poison_a_player(&mut self) {
        let player = self.pick(&PLAYERS);
        self.note(format!("Cassandra refuses what is written for {player}"));
        self.harm.poisoned = true;
        *self.world.keyspace.poisoned.lock().unwrap() = player.parse().ok();
    }
}

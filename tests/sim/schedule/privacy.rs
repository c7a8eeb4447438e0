//! Erasures, and topics that forget.

use std::time::Duration;

use tokio::time::{sleep, sleep_until};
use xpledger::control::mirror::MirroredTable;
use xpledger::ops::dead_letters::LetterFilter;
use xpledger::ports::TopicPartition;

use super::Schedule;
use super::input::PLAYERS;
use crate::rare::RareState;
use crate::world::{Process, RETENTION, World};

impl Schedule {
    pub fn erase(&mut self) {
        let player = self.pick(&PLAYERS[..2]);
        let world = self.world.clone();
        world.erased.lock().unwrap().entry(player.into()).or_default();
        self.command(format!("erase {player}"), move |process| {
            let world = world.clone();
            async move {
                process.erase(player).await?;
                let level_ups = world.level_ups().iter().filter(|up| up.player_id == player).count();
                world.erased.lock().unwrap().get_mut(player).unwrap().get_or_insert(level_ups);
                Ok(())
            }
        });
    }

    /// Owners keep freezing and writes keep timing out, on both sides of an erasure.
    pub async fn erase_among_zombies(&mut self) {
        let odds = self.world.weather.get().odds;
        self.world.weather.get().odds = crate::link::Odds { freeze: 0.015, timeout: 0.03, ..odds };
        self.ordinary_steps(8).await;
        self.backups.push(self.world.snapshot());
        self.erase();
        self.ordinary_steps(4).await;
        if self.dice.u8(0..4) == 0 {
            self.purge_tombstones().await;
        }
    }

    /// A zombie lasts for seconds, and tombstones and topics for days. One that outlasted them
    /// could write an erased player's rows again, which is a known limit.
    pub async fn outlast_zombies_of_erasures(&mut self) {
        if self.world.erased.lock().unwrap().is_empty() {
            return;
        }
        let odds = std::mem::take(&mut self.world.weather.get().odds);
        let calm_at = self.world.weather.get().calm_at;
        sleep_until(calm_at).await;
        sleep(Duration::from_millis(500)).await;
        self.world.weather.get().odds = odds;
    }

    pub async fn purge_tombstones(&mut self) {
        self.outlast_zombies_of_erasures().await;
        self.note("Cassandra purges its tombstones".into());
        self.clear_tombstones();
    }

    fn clear_tombstones(&mut self) {
        if !std::mem::take(&mut self.world.keyspace.memory.tables().tombstones).is_empty() {
            self.reached.insert(RareState::PurgedTombstone);
        }
    }

    /// Call it at rest. A retention passes in peace, after which nothing has been lost unless the store is.
    pub async fn let_every_topic_expire(&mut self) {
        let odds = std::mem::take(&mut self.world.weather.get().odds);
        self.world.broker.get().retention = Some(RETENTION);
        if self.dice.bool() {
            let dismiss = |process: Process| async move { process.dismiss_letters(LetterFilter::NONE).await };
            self.world.command(dismiss).await.unwrap();
            self.harm.dismissed_letters = true;
        }
        self.harm.expired_letters |= self.letters(None).await > 0;
        self.world
            .until("the store has noted all that it holds", |world| world.is_at_rest() && is_all_noted(world))
            .await;
        let (snapshot, taken_at) = self.world.snapshot();
        self.note("retention takes all of our topics that hold players' ids, and the tombstones are purged".into());
        self.world.names.with_player_ids().into_iter().for_each(|topic| self.world.expire_all(topic));
        self.clear_tombstones();
        self.harm.expired_all = true;

        self.world.weather.get().odds = odds;
        self.send_a_grant_again();
        self.ordinary_steps(6).await;
        match self.dice.u8(0..6) {
            0 => self.lose_store().await,
            1 => self.restore().await,
            2 | 3 => {
                self.note("a snapshot from before that is restored".into());
                self.upsets.store_went_back = true;
                self.harm.replaced_store = true;
                // A write that lands late, or the recovery that a repeated `init` would find, rightly spoils a snapshot.
                self.world.weather.get().odds = Default::default();
                let calm_at = self.world.weather.get().calm_at;
                sleep_until(calm_at + Duration::from_millis(1)).await;
                self.world.weather.get().outage = None;
                self.world.restore(snapshot, Some(taken_at)).await;
                self.world.weather.get().odds = odds;
            }
            _ => self.world.kill_instances(),
        }
        self.ordinary_steps(4).await;
    }
}

/// Whether the store says that it holds the level-ups and the grants to their ends, transaction markers included.
/// A zombie could still save an older checkpoint, which in earnest would be replaced long before a retention is over.
fn is_all_noted(world: &World) -> bool {
    let cluster = world.broker.get();
    let tables = world.keyspace.memory.tables();
    let names = &world.names;
    let Some(id) = tables.id else { return false };
    let end = |topic: &str, number| cluster.extent(&TopicPartition::new(topic, number)).unwrap().end;
    let noted =
        |name: &str| tables.source_offsets.get(&id)?.get(&(name.into(), cluster.topics[&names.grants], 0)).copied();
    !cluster.groups["xp.apply"].has_a_zombie()
        && tables.checkpoints[&id].iter().all(|(number, checkpoint)| {
            let durable = checkpoint.durable;
            (durable.input, durable.marked.level_up, durable.marked.revoked)
                == (checkpoint.input, end(&names.level_up, *number), end(&names.revoked, *number))
        })
        && [MirroredTable::GrantIds.name(), "grants"]
            .into_iter()
            .all(|name| noted(name).unwrap_or(0) == end(&names.grants, 0))
}

//! A higher partition count, and a home that moves: by plan, or because its region is lost.

use xpledger::ports::Fault;
use xpledger::primitives::Time;

use super::Schedule;
use crate::link::now;
use crate::model::Split;
use crate::rare::RareState;
use crate::world::World;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    Plan,
    LostHome,
}

impl Schedule {
    pub async fn repartition_under_load(&mut self) {
        self.ordinary_steps(6).await;
        let count = self.world.home().partitions + self.dice.u32(1..=3);
        // The twin rebalances as soon as a topic grows, which would have every owner read the journal just in time.
        if self.dice.bool() {
            self.note(format!("the topics grow to {count} well before the repartition"));
            self.world.grow_topics(count).ok();
            self.ordinary_steps(6).await;
        }
        self.command(format!("repartition {count}"), move |process| async move {
            match process.repartition(count).await {
                Err(Fault::Fatal(why)) if why.starts_with("nothing was changed") => Ok(()),
                outcome => outcome.map(drop),
            }
        });
        // Route packs some of these under the old count after the owners have the new one, which makes strays.
        for _ in 0..self.pick(&[0, 6]) {
            let time = self.time();
            self.play_match(time);
            self.pause(&[2, 20, 100]).await;
        }
        for _ in 0..self.dice.usize(0..=10) {
            self.step().await;
            self.pause(&[0, 2, 20, 200]).await;
        }
    }

    pub async fn play_in_two_regions(&mut self) {
        self.ordinary_steps(8).await;
        for _ in 0..self.dice.usize(1..=3) {
            self.world.settle_for_good().await;
            self.mend_and_check().await;
            if self.harm.replaced_store {
                // Until then, a take-over may rightly doubt that the refill was finished.
                self.world.until("the instances have noted the sources' offsets", has_noted_offsets).await;
            }
            if self.dice.u8(0..4) == 0 {
                self.revoke_at_rest().await;
            }
            self.choose_odds();
            if self.dice.u8(0..6) == 0 {
                self.pause_level_ups().await;
            }
            match self.dice.u8(0..9) {
                0..=2 if self.split.is_none() => self.lose_the_home().await,
                0..=4 => self.move_by_plan().await,
                5 | 6 => self.repartition_in_peace().await,
                7 => self.lose_store().await,
                _ => self.restore().await,
            }
            self.ordinary_steps(6).await;
            self.backups.push(self.world.snapshot());
            self.world.settle_for_good().await;
            self.mend_and_check().await;
            if let Some(split) = &mut self.split {
                split.to = split.to.min(now());
            }
            if self.dice.bool() {
                self.play_an_ordinary_day().await;
            }
        }
        self.world.settle_for_good().await;
        self.mend_and_check().await;
    }

    async fn repartition_in_peace(&mut self) {
        let count = self.world.home().partitions + self.dice.u32(1..=3);
        self.command(format!("repartition {count}"), move |process| async move {
            process.repartition(count).await.map(drop)
        });
    }

    /// Returns when the lag began. Replication passes some writes and keeps others back.
    async fn play_while_replication_lags(&mut self, reason: Reason) -> Time {
        let since = now();
        let lag = self.pick(&[0.0, 0.3, 0.7, 1.0]);
        self.note(format!("replication keeps back {lag} of the writes"));
        self.world.wire().get().lag = lag;
        self.ordinary_steps(12).await;
        match self.dice.u8(0..6) {
            0 if reason == Reason::Plan => self.erase(),
            1 => self.change_curves_now(),
            2 => self.revoke(),
            _ => {}
        }
        self.finish_commands().await;
        self.play_in_both(4).await;
        since
    }

    async fn play_in_both(&mut self, most: usize) {
        for _ in 0..self.dice.usize(0..=most) {
            let time = self.time();
            let is_far = self.dice.bool();
            if is_far {
                self.swap_regions();
            }
            self.play_match(time);
            if is_far {
                self.swap_regions();
            }
            self.pause(&[0, 2, 20, 200]).await;
        }
    }

    fn swap_regions(&mut self) {
        std::mem::swap(&mut self.world, self.standby.as_mut().unwrap());
    }

    /// Its instances may be started before the command has finished.
    async fn take_over(&mut self, lag_began: Time, reason: Reason) {
        self.upsets.home_moved = true;
        if self.world.is_repartitioned() {
            self.reached.insert(RareState::MoveAfterRepartition);
        }
        self.swap_regions();
        let since = self.dice.bool().then_some(lag_began);
        self.world.switch(self.dice.bool());
        self.command(
            format!("{} takes over, since {since:?}", self.world.keyspace.datacenter),
            move |process| async move {
                // A person who has planned the move answers no if it is not to be drained.
                process.take_over(since, reason == Reason::Plan).await.map(drop)
            },
        );
        self.play_in_both(4).await;
        self.finish_commands().await;
        self.world.switch(true);
    }

    async fn move_by_plan(&mut self) {
        let lag_began = self.play_while_replication_lags(Reason::Plan).await;
        self.take_over(lag_began, Reason::Plan).await;
        self.reached.insert(RareState::PlannedDrain);
        self.ordinary_steps(4).await;
        self.world.wire().get().heal();
    }

    /// The lost region is either dead or, as a zombie, goes on by itself.
    async fn lose_the_home(&mut self) {
        let lag_began = self.play_while_replication_lags(Reason::LostHome).await;
        let known = self.standby.as_ref().unwrap().keyspace.memory.tables().grant_parts.clone();
        let ids = self.sent.grants.iter().map(|grant| grant.id.clone());
        self.sent.unreplicated = ids.filter(|id| !known.contains_key(id)).collect();
        let lost = self.world.clone();
        let is_zombie = self.dice.bool();
        self.note(format!("the home is cut off, and runs on: {is_zombie}"));
        lost.wire().get().is_cut = true;
        self.split = Some(Split { from: lag_began, to: Time::MAX });
        lost.switch(is_zombie);
        self.take_over(lag_began, Reason::LostHome).await;
        let announced_at_the_move = lost.own_level_ups();
        self.ordinary_steps(6).await;
        self.play_in_both(6).await;
        self.finish_commands().await;
        if self.dice.bool() {
            self.world.set_clocks_right();
            self.world.settle().await;
            let findings = self.world.process().status().await.findings;
            assert!(
                findings.iter().any(|finding| ["former_home", "unavailable"].contains(&finding.code)),
                "{findings:?}"
            );
        }

        if lost.own_level_ups() > announced_at_the_move {
            self.reached.insert(RareState::ZombieHome);
        }

        self.note("the lost region is back".into());
        lost.wire().get().is_cut = false;
        lost.switch(true);
        lost.wire().get().deliver(self.pick(&[0.0, 0.5, 1.0]));
        self.play_in_both(4).await;
        lost.wire().get().heal();
        if self.dice.u8(0..3) == 0 {
            self.take_over(now(), Reason::Plan).await;
        }
    }
}

impl World {
    /// How many level-ups are on this region's topic.
    fn own_level_ups(&self) -> usize {
        self.broker.get().committed_records(&self.names.level_up).count()
    }
}

fn has_noted_offsets(world: &World) -> bool {
    let tables = world.keyspace.memory.tables();
    let mut noted = tables.id.and_then(|id| tables.source_offsets.get(&id)).into_iter().flatten();
    noted.any(|((source, ..), _)| source == "grants")
}

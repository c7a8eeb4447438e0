//! Pauses, revocations, and turning the progress topic on and off.

use std::sync::atomic::Ordering::Relaxed;

use futures::TryFutureExt;
use tokio::time::{sleep, timeout};
use xpledger::ops::dead_letters::LetterFilter;
use xpledger::ops::grant::{Amount, Paid};
use xpledger::ops::level_ups::revoke::RevokeScope;
use xpledger::primitives::Time;

use super::Schedule;
use super::input::PLAYERS;
use super::on_call::PATIENCE;
use crate::link::now;
use crate::rare::RareState;
use crate::world::{Process, TIMING};

impl Schedule {
    /// It returns once the pause is on disk, so whatever the round does next must leave it standing.
    pub async fn pause_level_ups(&mut self) {
        let was_calm = self.world.is_calm();
        let has_paused_before = std::mem::replace(&mut self.harm.paused, true);
        self.note("level-ups pause".into());
        let is_confirmed = self.world.command(Process::pause).await.unwrap();
        // A zombie's checkpoint may still speak of an earlier pause.
        if is_confirmed && (was_calm || !has_paused_before) {
            self.upsets.silence = Some(now()..Time::MAX);
            self.reached.insert(RareState::ConfirmedPause);
        }
        sleep(TIMING.flush_time).await;
    }

    fn end_silence(&mut self) {
        self.upsets.silence.iter_mut().for_each(|silence| silence.end = silence.end.min(now()));
    }

    /// Under the round's faults. If it fails, the person on call finds the pause.
    pub fn try_to_resume(&mut self) {
        self.end_silence();
        self.command("level-ups resume".into(), |process| async move {
            process.resume().await.ok();
            Ok(())
        });
    }

    pub async fn resume_on_call(&mut self) {
        assert!(self.harm.paused, "a false alarm: paused");
        self.end_silence();
        // It may wait for an instance that the person has yet to put right.
        let Ok(resumed) = timeout(PATIENCE, self.world.process().resume()).await else { return };
        self.note(format!("level-ups resume: {resumed:?}"));
        if resumed.is_err_and(|fault| fault.to_string().contains("was refused")) {
            self.read_the_letters().await;
            self.harm.dismissed_letters = true;
            let of_grants = LetterFilter { source: Some("grants".into()), ..LetterFilter::NONE };
            self.world.process().dismiss_letters(of_grants).await.ok();
        }
    }

    /// XP is given, taken back and revoked, and play goes on.
    pub async fn take_rewards_back(&mut self) {
        for _ in 0..self.dice.usize(1..=2) {
            for xp in [self.dice.i64(5..25), -self.dice.i64(5..30)] {
                self.give(Amount { xp, paid: Paid::Nothing });
                self.ordinary_steps(2).await;
                self.pause(&[20, 300, 1000]).await;
            }
            (0..self.dice.usize(1..=2)).for_each(|_| self.revoke());
            self.pause(&[0, 200, 1500]).await;
            self.give(Amount { xp: 9, paid: Paid::Nothing });
            self.ordinary_steps(4).await;
        }
    }

    pub fn revoke(&mut self) {
        let scope = match self.dice.u8(0..5) {
            0 => RevokeScope::Player(self.pick(&PLAYERS).parse().unwrap()),
            1 => RevokeScope::Mini("gnoll".parse().unwrap()),
            _ => RevokeScope::All,
        };
        self.command(format!("level-ups revoke {scope:?}"), move |process| process.revoke(scope.clone()).map_ok(drop));
    }

    /// Call it after a check. With nothing else going on, it revokes exactly the levels that are not held.
    pub async fn revoke_at_rest(&mut self) {
        if !self.model.knows_all_marks() || self.model.minis_to_revoke().is_empty() {
            return;
        }
        self.choose_odds();
        self.note("level-ups revoke --all, at rest".into());
        let level_ups = self.world.level_ups().len();
        let revoking = self.world.command(|process| process.revoke(RevokeScope::All));
        self.pause(&[300, 3000]).await;
        self.mend_and_check().await;
        let report = revoking.await.unwrap();
        self.mend_and_check().await;
        assert_eq!(self.world.level_ups().len(), level_ups, "a level that was held has been revoked");
        let may_be_unknown =
            self.world.has_moved() || self.world.broker.get().has_lost_records_of(&self.world.names.level_up);
        assert!(report.unidentified == 0 || may_be_unknown, "{report:?}");
        assert!(report.unidentified > 0 || self.model.minis_to_revoke().is_empty(), "not all is revoked: {report:?}");
    }

    /// As a rolling restart does, so that for a while the instances disagree.
    pub async fn switch_progress(&mut self) {
        let was_on = self.world.publishes_progress.fetch_not(Relaxed);
        self.note(format!("kafka.progress becomes {}", !was_on));
        let instances = self.world.instances.lock().unwrap().clone();
        for (link, _) in instances {
            link.kill();
            self.pause(&[0, 20, 500]).await;
        }
        if !was_on {
            self.reached.insert(RareState::ProgressTurnedOn);
        }
    }
}

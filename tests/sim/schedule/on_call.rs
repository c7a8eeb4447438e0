//! The person on call, who does what `status` says and nothing more. Whenever it has nothing to say,
//! the world must match the model: that is the sixth promise.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use xpledger::apply::recover::recovery_snapshot;
use xpledger::control::journal::{Gap, GapKind, Gaps};
use xpledger::ops::dead_letters::LetterFilter;
use xpledger::ops::status::Status;
use xpledger::ops::verify::{self, Flaw, FlawKind};
use xpledger::ports::Record;
use xpledger::wire::journal::Loss;

use super::Schedule;
use super::disasters::Harm;
use crate::link::Odds;
use crate::model::Model;
use crate::rare::RareState;
use crate::world::Process;

/// After this the person ends a command, and looks at `status` again.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// The losses that the person knows of, so that each is allowed for at one check only.
#[derive(Default)]
pub struct Reported {
    accepted_losses: BTreeSet<Loss>,
    /// How many dead letters have said that records were lost.
    letters: usize,
}

impl Schedule {
    /// Stops the faults, mends what `status` finds, and holds the world to the promises. Returns the model as it was
    /// at the check before.
    pub async fn mend_and_check(&mut self) -> Model {
        self.mend_until_all_is_well().await;
        if self.model.may_lack_xp(&self.upsets) {
            self.find_what_the_loss_left().await;
        }
        let told =
            self.world.level_ups().into_iter().map(|up| (up.player_id, up.mini_id, up.round, up.level, up.total_xp));
        self.note(format!("settled after {:?}, having announced {:?}", self.upsets, told.collect::<Vec<_>>()));
        let revoked = self.world.revocations().into_iter().map(|it| (it.player_id, it.mini_id, it.round, it.level));
        self.note(format!("and having revoked {:?}", revoked.collect::<Vec<_>>()));
        let as_of = self.time();
        let upsets = std::mem::take(&mut self.upsets);
        let model = self.model.check(&self.world, &upsets, self.split, as_of).await;
        if model.exact_level_ups > 0 {
            for (applies, state) in [
                (model.has_lost_xp, RareState::ExactAfterLoss),
                (self.world.is_repartitioned(), RareState::ExactAfterRepartition),
                (self.world.has_moved(), RareState::ExactAfterMove),
            ] {
                if applies {
                    self.reached.insert(state);
                }
            }
        }
        std::mem::replace(&mut self.model, model)
    }

    /// A zombie may yet store entries that Kafka has lost, and no owner would know. So the person waits for the zombies,
    /// restarts the instances, and runs `verify`. The model then holds the players who pass it to what is left.
    async fn find_what_the_loss_left(&mut self) {
        self.world.settle_for_good().await;
        self.world.kill_instances();
        self.mend_until_all_is_well().await;
        let flaws = self.flaws().await.into_iter().filter(|flaw| flaw.kind != FlawKind::MarkTooHigh);
        self.upsets.flawed_players = flaws.map(|flaw| flaw.player_id.to_string()).collect();
    }

    async fn mend_until_all_is_well(&mut self) {
        self.world.weather.get().odds = Odds::default();
        let deadline = Instant::now() + Duration::from_secs(300);
        loop {
            let was_at_rest = self.commands.iter().all(|command| command.is_finished()) && self.world.is_at_rest();
            let is_time_to_look = deadline.duration_since(Instant::now()).as_millis() % 2000 < 100;
            if was_at_rest || is_time_to_look {
                let Status { findings, accepted_losses, apply, .. } = self.world.process().status().await;
                let has_all_progress = !self.world.publishes_progress.load(std::sync::atomic::Ordering::Relaxed)
                    || apply.is_some_and(|apply| apply.partitions_with_progress == apply.partitions);
                self.allow_for(&accepted_losses);
                let codes: BTreeSet<&str> = findings.iter().map(|finding| finding.code).collect();
                // `status` may have looked in the moment in which a blocked partition changed hands.
                if self.mend(&codes).await
                    && was_at_rest
                    && has_all_progress
                    && self.world.is_at_rest()
                    && !self.world.has_a_blocked_partition()
                {
                    break;
                }
                assert!(Instant::now() < deadline, "no rest: {findings:?}\n{}", self.world.progress());
            }
            assert_eq!(*self.world.errors.lock().unwrap(), [""; 0], "an instance gave up");
            sleep(Duration::from_millis(100)).await;
        }
        self.finish_commands().await;
    }

    pub async fn finish_commands(&mut self) {
        for command in std::mem::take(&mut self.commands) {
            // It may wait for an instance that the person has yet to put right.
            self.world.set_clocks_right();
            command.await.unwrap();
        }
    }

    /// Says whether there was nothing to mend or to wait for.
    async fn mend(&mut self, codes: &BTreeSet<&str>) -> bool {
        let mut all_is_well = true;
        for &code in codes {
            match code {
                "dead_letters" => {
                    self.read_the_letters().await;
                    continue;
                }
                // An instance may have yielded during an outage too. Its notice outlasts it.
                "yielded" => {
                    self.world.set_clocks_right();
                    continue;
                }
                "blocked" => self.unblock().await,
                "replay_due" | "gap" | "former_home" if !codes.contains("blocked") => self.close_gaps().await,
                "replay_due" | "gap" | "recovering" | "walking" | "no_owner" | "behind" => {}
                "unavailable" | "source_unreachable" | "curve_due" => {}
                "paused" if codes.contains("blocked") => {}
                "paused" => self.resume_on_call().await,
                "standby" => self.repair_the_standby().await,
                "records_lost" => assert!(self.harm.may_have_lost_records(), "a false alarm: records_lost"),
                _ => panic!("a false alarm: {code}"),
            }
            all_is_well = false;
        }
        all_is_well
    }

    async fn repair_the_standby(&mut self) {
        assert!(self.standby.is_some(), "a false alarm: standby");
        self.world.wire().get().heal();
        let confirmed = self.world.process().confirm_standby_repair().await;
        self.note(format!("the standby is repaired: {confirmed:?}"));
    }

    pub async fn read_the_letters(&mut self) {
        if self.letters(Some("records_lost")).await > self.letters_that_tell_of_expired_ones().await {
            assert!(self.harm.may_have_lost_records(), "a false alarm: a letter says that records were lost");
            let letters = self.world.records(&self.world.names.dead_letter);
            let is_of_a_loss = |letter: &&Record| letter.headers.iter().any(|(_, value)| value == "records_lost");
            let count = letters.iter().filter(is_of_a_loss).count();
            if std::mem::replace(&mut self.reported.letters, count) != count {
                self.upsets.xp_lost = true;
                self.reached.insert(RareState::ExpiredUnread);
            }
        }
    }

    pub async fn letters(&self, reason: Option<&'static str>) -> usize {
        self.count_letters(LetterFilter { reason: reason.map(Into::into), ..LetterFilter::NONE }).await
    }

    async fn letters_that_tell_of_expired_ones(&self) -> usize {
        self.count_letters(LetterFilter { source: Some("xp.dead-letter".into()), ..LetterFilter::NONE }).await
    }

    async fn count_letters(&self, filter: LetterFilter) -> usize {
        let count = move |process: Process| {
            let filter = filter.clone();
            async move { process.count_letters(&filter).await }
        };
        self.world.command(count).await.unwrap()
    }

    async fn unblock(&mut self) {
        assert!(self.harm.poisoned || !self.harm.unreadable.is_empty(), "a false alarm: blocked");
        self.reached.insert(RareState::BlockedPartition);
        *self.world.keyspace.poisoned.lock().unwrap() = None;
        for (partition, offset) in self.harm.unreadable.clone() {
            // It is refused if the record has left its topic since.
            let skipped = self.world.process().skip(&partition, offset).await;
            self.note(format!("skip {partition} {offset}: {skipped:?}"));
        }
    }

    /// A loss is only accepted once a replay has shown that nothing else will do.
    async fn close_gaps(&mut self) {
        let Process { home, store, .. } = self.world.process();
        let Ok(Gaps { open: before, undrained, .. }) =
            recovery_snapshot(&home, &store).await.map(|recovery_snapshot| recovery_snapshot.gaps())
        else {
            return;
        };
        let Ok(report) = timeout(PATIENCE, self.world.process().replay(false)).await else { return };
        self.note(format!("replay: {report:?}"));
        if report.as_ref().is_ok_and(|report| report.gaps_closed > 0) {
            if before.iter().any(|gap| gap.kind == GapKind::Input) {
                self.reached.insert(RareState::GapClosedByReplay);
            }
            if !undrained.is_empty() {
                self.reached.insert(RareState::DrainByReplay);
            }
        }
        let Ok(gaps) = recovery_snapshot(&home, &store).await.map(|recovery_snapshot| recovery_snapshot.gaps().open)
        else {
            return;
        };
        before.iter().for_each(|gap| assert!(self.explains(gap), "a false alarm: {gap:?} after {:?}", self.harm));
        // A gap that opened meanwhile needs a replay of its own.
        if report.is_ok_and(|report| !report.lost.is_empty()) && gaps.iter().all(|gap| before.contains(gap)) {
            let is_input = |gap: &Gap| gap.kind == GapKind::Input;
            let may_lack_input = self.harm.lost_matches || self.harm.lost_grants || self.harm.expired_all;
            assert!(may_lack_input || !gaps.iter().any(is_input), "a replay from whole sources left {gaps:?}");
            let report = timeout(PATIENCE, self.world.process().replay(true)).await;
            self.note(format!("replay --accept-loss: {report:?}"));
        }
    }

    /// Only what the record of accepted losses names may be missing.
    fn allow_for(&mut self, losses: &[Loss]) {
        for loss in losses {
            if !self.reported.accepted_losses.insert(loss.clone()) {
                continue;
            }
            if loss.lost.iter().any(|line| line.contains("xp.by-player")) {
                self.upsets.xp_lost = true;
                self.reached.insert(RareState::AcceptedLossOfXp);
            }
            if loss.lost.iter().any(|line| line.contains("xp.level-up") || line.contains("xp.level-revoked")) {
                self.upsets.marks_lost = true;
                self.reached.insert(RareState::AcceptedLossOfMarks);
            }
        }
    }

    fn explains(&self, gap: &Gap) -> bool {
        match gap.topic.as_str() {
            _ if gap.kind == GapKind::Regrouping && self.harm.crashed => true,
            _ if matches!(gap.kind, GapKind::FormerHome | GapKind::Regrouping) => self.harm.replaced_store,
            "xp.by-player" => self.harm.lost_input,
            "xp.level-up" | "xp.level-revoked" => self.harm.lost_level_ups,
            "xp.grants" => self.harm.lost_grants,
            "xp.dead-letter" => self.harm.lost_letters,
            _ => self.harm.lost_another_topic,
        }
    }

    /// What `verify` finds, apart from the copies that the schedule has sent.
    async fn flaws(&self) -> Vec<Flaw> {
        let deployment = self.world.process().deployment();
        let mut flaws = Vec::new();
        let verified = verify::check(&deployment, None, &mut |flaw| flaws.push(flaw), &|_, _| ()).await.unwrap();
        assert_eq!((verified.undecided, verified.gaps), (0, vec![]));
        flaws.retain(|flaw| !matches!(flaw.kind, FlawKind::Conflict | FlawKind::Restamped));
        flaws
    }

    /// What is stored is right in every tier, each grant went out once, and each bad record is one letter.
    pub async fn audit(&self) {
        for flaw in self.flaws().await {
            let is_of_lost_xp = self.model.has_lost_xp && flaw.kind == FlawKind::MarkTooHigh;
            assert!(is_of_lost_xp || self.model.flawed_players.contains(flaw.player_id.as_str()), "{flaw:?}");
        }
        let Harm { lost_letters, expired_letters, dismissed_letters, .. } = self.harm;
        if !lost_letters && !dismissed_letters {
            assert_eq!(self.letters_that_tell_of_expired_ones().await, usize::from(expired_letters));
            // The share of an erased player is dropped before it can be refused.
            let is_exact = !expired_letters && !self.model.has_lost_xp && self.world.erased.lock().unwrap().is_empty();
            assert!(!is_exact || self.letters(None).await == self.sent.bad, "each bad record is one letter");
        }
        let records = self.world.records(&self.world.names.grants);
        for id in self.sent.grants[self.sent.forgotten..].iter().map(|grant| &grant.id) {
            let sent = records.iter().filter(|record| record.key == id.as_str().as_bytes());
            assert!((1..=1 + usize::from(self.sent.unreplicated.contains(id))).contains(&sent.count()), "{id}");
        }
    }
}

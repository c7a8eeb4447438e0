//! The naive model: totals and levels straight from the input topics, sharing no rule with `ledger`.

mod curves;
mod entries;
mod order;
pub mod progress;
mod revocations;
mod subscriber;
mod upsets;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use curves::Version;
use entries::{Entry, Mini};
use order::{Order, Step};
use revocations::Revocations;
pub use upsets::{Split, Upsets};
use xpledger::ledger::Kind;
use xpledger::ops::{loader, read};
use xpledger::primitives::Time;
use xpledger::wire;
use xpledger::wire::v1;
use xpledger::wire::v1::Cause;

use super::world::World;

/// Everything as it stood at one check, when the pipeline was at rest.
#[derive(Default)]
pub struct Model {
    /// With how often each was sent.
    sent: BTreeMap<Entry, usize>,
    /// Those that must be in the ledger: all that were sent, but for what a reported loss has taken.
    entries: Vec<Entry>,
    order: Order,
    curves: Vec<Version>,
    erased: BTreeSet<String>,
    /// Rounds and levels.
    announced: BTreeMap<Mini, Vec<(u32, u32)>>,
    revocations: Revocations,
    /// In these rounds, the levels up to these are never announced again. Only a loss of marks lowers them.
    marks: BTreeMap<Mini, (u32, u32)>,
    /// Two regions have each judged the players without the other's marks.
    was_split: bool,
    has_lost_marks: bool,
    pub has_lost_xp: bool,
    /// Players whom the last loss of XP left with sums or marks that do not fit their rows.
    pub flawed_players: BTreeSet<String>,
    /// The level-ups that this check held to their exact cause and total.
    pub exact_level_ups: usize,
}

impl Model {
    /// Holds the world to the promises, and returns the model for the next check.
    pub async fn check(&self, world: &World, upsets: &Upsets, split: Option<Split>, as_of: Time) -> Self {
        let mut next = self.read_on(world, upsets);
        next.was_split = split.is_some();
        check_erased(world);
        next.check_progress(world);
        next.check_totals(world, as_of).await;

        // Each new store lacks again the marks that the level-up topic has lost.
        let may_lack_marks = upsets.marks_lost || (self.has_lost_marks && upsets.store_went_back);
        let level_ups = subscriber::level_ups(world, upsets.kafka_crashed_at, split);
        let rewards_may_be_lost = world.has_moved() || world.broker.get().has_lost_records_of(&world.names.level_up);
        next.revocations.check(&level_ups, |mini| next.has_lost_rounds(mini), rewards_may_be_lost);
        for up in level_ups {
            let mini = Mini { player: up.player_id.clone(), id: up.mini_id.clone() };
            if next.announced_levels(&mini).len() >= self.announced_levels(&mini).len() && !next.has_lost_rounds(&mini)
            {
                let start = next
                    .revocations
                    .start_of(&mini, up.round)
                    .unwrap_or_else(|| panic!("nothing began the round of {up:?}"));
                let mark =
                    next.marks.insert(mini.clone(), (up.round, up.level)).unwrap_or_default().max((up.round, start));
                assert!((up.round, up.level) > mark || may_lack_marks, "announced twice, or out of order: {up:?}");
                check_not_paused(&up, upsets);
                next.check_level_up(self, &up, &mini, upsets);
            }
            next.announced.entry(mini).or_default().push((up.round, up.level));
        }

        let levels = next.levels();
        for (mini, level) in &levels {
            let announced = next.highest_announced(mini, next.revocations.last_round(mini));
            if !next.has_lost_rounds(mini) && announced.max(entries::paid_level(next.sent.keys(), mini)) < *level {
                // A zombie may have stored a lost entry behind the owner's back.
                assert!(self.may_lack_xp(upsets), "{mini:?} is at level {level}, announced to {announced}");
                next.flawed_players.insert(mini.player.clone());
            }
        }
        if may_lack_marks {
            // The walk after the loss has marked the levels that are held now, and no others for certain.
            let held = levels.into_iter().filter(|_| !self.may_lack_xp(upsets));
            next.marks =
                held.map(|(mini, level)| (mini.clone(), (0, level.min(next.highest_announced(&mini, 0))))).collect();
        }
        if world.is_calm() {
            next.order.end_exemptions();
        }
        next
    }

    /// Whether the next check has to learn from the ledger which entries are left. Each new store lacks again what
    /// Kafka has lost.
    pub fn may_lack_xp(&self, upsets: &Upsets) -> bool {
        upsets.xp_lost || (self.has_lost_xp && upsets.store_went_back)
    }

    pub fn was_rearranged(&self) -> bool {
        self.order.was_rearranged
    }

    fn read_on(&self, world: &World, upsets: &Upsets) -> Self {
        let sent = entries::sent(world);
        let curve_records = world.broker.get().committed_records(&world.names.curves).cloned().collect::<Vec<_>>();
        let history = curves::history(curve_records.iter().map(|record| wire::curve::decode(&record.value).unwrap()));
        history.check_grants(sent.keys().map(|entry| &entry.event.id));
        let mut next = Self {
            entries: sent.keys().cloned().collect(),
            sent,
            order: self.order.clone(),
            curves: history.versions,
            erased: world.erased.lock().unwrap().keys().cloned().collect(),
            announced: BTreeMap::new(),
            revocations: Revocations::of(world.revocations()),
            marks: self.marks.clone(),
            was_split: self.was_split,
            has_lost_marks: self.has_lost_marks || upsets.marks_lost,
            has_lost_xp: self.has_lost_xp || upsets.xp_lost,
            flawed_players: self.flawed_players.clone(),
            exact_level_ups: 0,
        };
        next.order.read_on(world, upsets);
        if next.has_lost_xp {
            next.leave_out_lost_entries(self, &entries::stored(world), upsets);
        }
        if self.may_lack_xp(upsets) {
            next.order.start_again_from(&next.entries);
            next.flawed_players.clone_from(&upsets.flawed_players);
        }
        next
    }

    /// The ledger may lack an entry only if a reported loss can have taken it, and it has not been sent since.
    fn leave_out_lost_entries(&mut self, before: &Self, stored: &BTreeSet<Entry>, upsets: &Upsets) {
        for (entry, times_sent) in &self.sent {
            if stored.contains(entry) || self.erased.contains(&entry.mini.player) {
                continue;
            }
            let may_be_lost = if before.entries.contains(entry) {
                before.may_lack_xp(upsets) && upsets.store_went_back
            } else {
                before.may_lack_xp(upsets) || before.sent.get(entry) == Some(times_sent)
            };
            assert!(may_be_lost, "no loss explains why the ledger lacks {entry:?}");
            self.entries.retain(|other| other != entry);
        }
    }

    fn announced_levels(&self, mini: &Mini) -> &[(u32, u32)] {
        self.announced.get(mini).map_or(&[], Vec::as_slice)
    }

    /// The highest level that stood in that round.
    fn highest_announced(&self, mini: &Mini, round: u32) -> u32 {
        let levels = self.announced_levels(mini).iter().filter(|(its, _)| *its == round).map(|(_, level)| *level);
        levels.chain(self.revocations.start_of(mini, round)).max().unwrap_or(1)
    }

    /// With its marks, a mini that has had a revocation loses its round, and so the ids that its levels should have.
    fn has_lost_rounds(&self, mini: &Mini) -> bool {
        (self.has_lost_marks || self.was_split) && self.revocations.last_round(mini) > 0
    }

    /// The minis that have a level announced, and not revoked, which they do not hold.
    pub fn minis_to_revoke(&self) -> Vec<Mini> {
        let is_too_high = |(mini, level): &(Mini, u32)| {
            let kept = entries::paid_level(self.sent.keys(), mini).max(*level);
            self.highest_announced(mini, self.revocations.last_round(mini)) > kept
        };
        self.levels().into_iter().filter(is_too_high).map(|(mini, _)| mini).collect()
    }

    /// Whether every mark is still what the topics say.
    pub fn knows_all_marks(&self) -> bool {
        !self.has_lost_marks && !self.was_split && !self.has_lost_xp
    }

    /// After a loss of XP, the topic may also have minis of which the store knows nothing any more.
    fn check_progress(&self, world: &World) {
        let mut published = progress::last_records(world);
        assert!(
            published.keys().all(|mini| !self.erased.contains(&mini.player)),
            "an erased player has progress: {published:?}"
        );
        if !world.publishes_progress.load(Relaxed) {
            return;
        }
        let curves = self.curves.last().unwrap();
        let record = |(mini, total_xp): (Mini, i64)| {
            let level = curves.level(&mini.id, total_xp);
            let curve = curves.curve_name(&mini.id).to_owned();
            let curve_version = self.curves.len() as u32;
            (
                mini.clone(),
                v1::Progress { player_id: mini.player, mini_id: mini.id, total_xp, level, curve, curve_version },
            )
        };
        let expected: BTreeMap<_, _> = self.totals(i64::MAX).into_iter().map(record).collect();
        published.retain(|mini, _| expected.contains_key(mini) || !self.has_lost_xp);
        assert_eq!(published, expected, "the progress topic");
    }

    /// The entries of the players whose totals the model knows.
    fn known_entries(&self) -> impl Iterator<Item = &Entry> {
        let is_known = |player| !self.erased.contains(player) && !self.flawed_players.contains(player);
        self.entries.iter().filter(move |entry| is_known(&entry.mini.player))
    }

    fn totals(&self, until_ms: i64) -> BTreeMap<Mini, i64> {
        let mut totals = BTreeMap::new();
        for ((mini, _), xp) in entries::counted(self.known_entries(), until_ms) {
            *totals.entry(mini.clone()).or_default() += xp;
        }
        totals
    }

    fn levels(&self) -> BTreeMap<Mini, u32> {
        let curves = self.curves.last().unwrap();
        self.totals(i64::MAX).into_iter().map(|(mini, xp)| (mini.clone(), curves.level(&mini.id, xp))).collect()
    }

    async fn check_totals(&self, world: &World, as_of: Time) {
        let store = &world.keyspace.memory;
        let curves = store.tables().curves.clone();
        assert_eq!(
            curves.versions().iter().map(|version| Version::of(&version.set)).collect::<Vec<_>>(),
            self.curves,
            "the copy of the curves"
        );

        let players: BTreeSet<&String> = self.sent.keys().map(|entry| &entry.mini.player).collect();
        for as_of in [None, Some(as_of)] {
            let mut shown = BTreeMap::new();
            for &player in &players {
                let query = read::TotalsQuery { as_of, minis: Vec::new() };
                let view = read::player(&loader(store), &curves, player.parse().unwrap(), &query).await.unwrap();
                for shown_mini in &view.minis {
                    let mini = Mini { player: player.clone(), id: shown_mini.mini_id.to_string() };
                    if self.flawed_players.contains(player) {
                        let most = entries::most_xp(self.sent.keys().filter(|entry| entry.mini == mini));
                        assert!(shown_mini.total_xp <= most, "{mini:?} has more XP than was ever sent");
                    } else {
                        shown.insert(mini, shown_mini.total_xp);
                    }
                }
            }
            assert_eq!(shown, self.totals(as_of.map_or(i64::MAX, Time::millis)), "counted once, as of {as_of:?}");
        }
    }

    /// For a level-up that came after the check `before`.
    fn check_level_up(&mut self, before: &Self, up: &v1::LevelUp, mini: &Mini, upsets: &Upsets) {
        let settled = self.highest_announced(mini, up.round).max(entries::paid_level(self.sent.keys(), mini));
        assert!(up.level <= settled + 1, "a level was skipped: {up:?}");
        assert!(up.curve_version as usize >= before.curves.len(), "announced under an old curve: {up:?}");
        let version = &self.curves[up.curve_version as usize - 1];
        assert!(up.level <= version.level(&mini.id, up.total_xp), "not earned: {up:?}");
        assert_eq!([&up.curve, &up.reward], [version.curve_name(&mini.id), version.reward(&mini.id, up.level)]);

        if before.may_lack_xp(upsets) || self.flawed_players.contains(&mini.player) {
            let most = entries::most_xp(self.sent.keys().filter(|entry| entry.mini == *mini));
            assert!(up.total_xp <= most, "never held: {up:?}");
            return;
        }
        assert!(up.total_xp <= self.peak(before, mini, up.level), "never held, or paid already: {up:?}");
        assert!(up.level > entries::paid_level(&before.entries, mini), "paid already: {up:?}");

        let is_exact = !upsets.store_went_back && !self.order.is_unknown_for(&mini.player);
        if up.cause() == Cause::Unspecified {
            assert!(!is_exact || self.order.excuses_no_cause_for(mini), "nothing is named for {up:?}");
            return;
        }
        // A level-up names the entry that crossed it, with that entry's time and the total just after it.
        // One that a curve gave has a total that the mini once held.
        let named_kind = match up.cause() {
            Cause::Match => Some(Kind::Match),
            Cause::Grant => Some(Kind::Grant),
            Cause::CurveChange | Cause::Unspecified => None,
        };
        let fits = |Step { entry, before, after, paid_level }: &Step| {
            let has_total = !is_exact || *after == up.total_xp;
            let Some(kind) = named_kind else { return has_total };
            let is_named = entry.event.kind == kind
                && entry.event.id == up.source_id
                && Some(wire::timestamp(Time::from_millis(entry.at_ms))) == up.event_time;
            let crossed = !is_exact || version.level(&mini.id, *before).max(*paid_level) < up.level;
            has_total && is_named && crossed
        };
        assert!(
            self.order.steps_of(mini).any(fits),
            "wrong cause or total: {up:?} in {:?}",
            Vec::from_iter(self.order.steps_of(mini).map(|step| (&step.entry.event.id, step.after)))
        );
        self.exact_level_ups += usize::from(is_exact);
    }

    /// The most that a mini can have held since `before`, in any order of arrival, with `level` still unpaid.
    fn peak(&self, before: &Self, mini: &Mini, level: u32) -> i64 {
        let is_its = |entry: &&Entry| entry.mini == *mini;
        let old_events: BTreeSet<_> = before.entries.iter().filter(is_its).map(|entry| &entry.event).collect();
        let new = self.entries.iter().filter(is_its).filter(|entry| !old_events.contains(&entry.event));
        let total_before = before.totals(i64::MAX).get(mini).copied().unwrap_or(0);
        total_before + entries::most_xp(new.filter(|entry| entry.paid_level < level))
    }

    pub fn check_levels_kept(&self, before: &Self) {
        let levels = self.levels();
        for (mini, level) in before.levels() {
            let top_level = self.curves.last().unwrap().level(&mini.id, i64::MAX);
            assert!(levels[&mini] >= level.min(top_level), "--keep-levels lost a level of {mini:?}");
        }
    }

    pub fn has_grant(&self, id: &str) -> bool {
        self.entries.iter().any(|entry| entry.event.id == id)
    }

    /// The adjustment's grants make up the difference between each match's XP and `halves` halves of it.
    pub fn check_adjusted(&self, adjustment: &str, halves: i64) {
        self.check_cancels_out(adjustment, |kind, id, xp| match kind {
            Kind::Match => xp - xp * halves / 2,
            Kind::Grant if id == adjustment => xp,
            Kind::Grant | Kind::OutOfSeason => 0,
        });
    }

    pub fn check_undone(&self, grant: &str) {
        let undo = format!("undo:{grant}");
        self.check_cancels_out(&undo, |_, id, xp| if id == grant || id == undo { xp } else { 0 });
    }

    /// `term` is given each award's kind, its id without the round, and its XP. Each mini's terms must sum to zero.
    fn check_cancels_out(&self, what: &str, term: impl Fn(Kind, &str, i64) -> i64) {
        let mut sums = BTreeMap::<&Mini, i64>::new();
        for ((mini, event), xp) in entries::counted(self.known_entries(), i64::MAX) {
            *sums.entry(mini).or_default() += term(event.kind, event.id.split('#').next().unwrap(), xp);
        }
        assert!(sums.values().all(|xp| *xp == 0), "{what} is off by {sums:?}");
    }
}

fn check_not_paused(up: &v1::LevelUp, upsets: &Upsets) {
    let at = wire::time(up.announced_at.unwrap());
    assert!(upsets.silence.as_ref().is_none_or(|silence| !silence.contains(&at)), "announced in a pause: {up:?}");
}

/// An erased player has no row and no later level-up, whatever else was lost.
fn check_erased(world: &World) {
    let level_ups = world.level_ups();
    let tables = world.keyspace.memory.tables();
    for (player, level_ups_then) in world.erased.lock().unwrap().iter() {
        let id = player.parse().unwrap();
        assert!(!tables.ledger.contains_key(&id) && !tables.sums.contains_key(&id), "{player} is erased, and stored");
        let level_ups_now = level_ups.iter().filter(|up| up.player_id == *player).count();
        assert_eq!(Some(level_ups_now), *level_ups_then, "{player} has had a level-up since they were erased");
    }
}

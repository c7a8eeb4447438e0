//! The naive model: totals and levels straight from the input topics, sharing no rule with `ledger`.

mod curves;

use std::collections::{BTreeMap, BTreeSet};

use curves::Version;
use prost::Message;
use xpledger::ledger::Kind;
use xpledger::ops::{loader, read};
use xpledger::primitives::Time;
use xpledger::wire;
use xpledger::wire::journal::Fact;
use xpledger::wire::v1::Cause;
use xpledger::wire::{parcel, v1};

use super::world::{MATCHES, MOST_MINIS, World};

/// A player and a mini.
pub type Key = (String, String);

struct Copy {
    key: Key,
    /// Kind, id and day: of the copies that share these and a key, the lowest counts.
    event: (bool, String, i64),
    at: i64,
    xp: i64,
    paid: u32,
}

/// What one entry did to its mini, in the order of the by-player topic.
struct Step {
    copy: Copy,
    before: i64,
    after: i64,
    /// The highest level paid for so far.
    paid: u32,
}

/// The known limits. XP and marks may only be missing once a person was told, and has accepted it.
#[derive(Clone, Copy, Default)]
pub struct Allowed {
    pub missing_xp: bool,
    /// Nobody knows which level-ups were announced, so any may be announced again.
    pub missing_marks: bool,
    /// The store was replaced in this round, so a write for the old one may have landed ahead of its turn.
    pub any_order: bool,
    /// Players have changed partitions or homes, or Kafka has lost records, so the by-player topic no longer shows the order of their entries.
    pub rearranged: bool,
    /// Kafka crashed at this time in this round. A commit that was in flight may come before the level-ups that it lost.
    pub kafka_crashed_at: Option<Time>,
    /// Between these times the two regions may each have announced a level that the other had no mark for.
    pub split: Option<(Time, Time)>,
}

/// Everything as it stands when the pipeline is at rest.
#[derive(Default)]
pub struct Model {
    copies: Vec<Copy>,
    steps: Vec<Step>,
    curves: Vec<Version>,
    announced: BTreeMap<Key, Vec<u32>>,
    erased: BTreeSet<String>,
}

impl Model {
    fn read(world: &World) -> Self {
        let mut model = Self::default();
        let matches =
            world.records(MATCHES).into_iter().filter_map(|record| v1::MatchEnded::decode(&record.value[..]).ok());
        let grants = world
            .records(&world.names.grants)
            .into_iter()
            .map(|record| v1::XpGranted::decode(&record.value[..]).unwrap());
        let matches = matches.map(|message| (false, message.match_id, message.ended_at, message.awards));
        for (grant, id, at, awards) in
            matches.chain(grants.map(|message| (true, message.grant_id, message.granted_at, message.awards)))
        {
            let at = at.map(|at| at.seconds * 1000 + i64::from(at.nanos) / 1_000_000).unwrap();
            let share = |player: &String| awards.iter().filter(|award| award.player_id == *player).count();
            model.copies.extend(awards.iter().filter(|award| share(&award.player_id) <= MOST_MINIS).map(|award| {
                Copy {
                    event: (grant, id.clone(), at / 86_400_000),
                    at,
                    xp: award.xp.into(),
                    paid: award.paid_level(),
                    key: (award.player_id.clone(), award.mini_id.clone()),
                }
            }));
        }
        let parcels = world.records("xp.by-player").into_iter().filter_map(|record| parcel::decode(&record.value).ok());
        for item in parcels.flat_map(|parcel| parcel.items) {
            let Some(event) = item.work.event().filter(|event| event.awards.len() <= MOST_MINIS) else { continue };
            for award in &event.awards {
                let key = (item.player.to_string(), award.mini.to_string());
                let at = event.time.millis();
                let event = (event.kind == Kind::Grant, event.id.to_string(), at / 86_400_000);
                model.step(Copy { key, event, at, xp: award.xp, paid: award.paid_level });
            }
        }
        let cluster = world.broker.get();
        let records = cluster.committed_records(&world.names.curves);
        let history = curves::history(records.map(|record| wire::curve::decode(&record.value).unwrap()));
        history.check_grants(model.copies.iter().map(|copy| &copy.event.1));
        model.curves = history.versions;
        model.erased = world.erased.lock().unwrap().keys().cloned().collect();
        model
    }

    fn step(&mut self, copy: Copy) {
        let earlier = || self.steps.iter().filter(|step| step.copy.key == copy.key);
        let (before, paid) = earlier().next_back().map_or((0, 0), |step| (step.after, step.paid));
        let lowest = earlier().filter(|step| step.copy.event == copy.event).map(|step| step.copy.xp).min();
        let after = before + lowest.map_or(copy.xp, |lowest| (copy.xp - lowest).min(0));
        self.steps.push(Step { before, after, paid: paid.max(copy.paid), copy });
    }

    /// The lowest copy of each entry.
    fn counted(&self, until: i64) -> BTreeMap<(&Key, &(bool, String, i64)), i64> {
        let mut lowest = BTreeMap::new();
        for copy in self.copies.iter().filter(|copy| copy.at <= until && !self.erased.contains(&copy.key.0)) {
            let xp = lowest.entry((&copy.key, &copy.event)).or_insert(copy.xp);
            *xp = copy.xp.min(*xp);
        }
        lowest
    }

    fn totals(&self, until: i64) -> BTreeMap<Key, i64> {
        let mut totals = BTreeMap::new();
        self.counted(until).into_iter().for_each(|((key, _), xp)| *totals.entry(key.clone()).or_default() += xp);
        totals
    }

    fn levels(&self) -> BTreeMap<Key, u32> {
        let level = |(key, xp): (Key, i64)| (key.clone(), self.curves.last().unwrap().level(&key.1, xp));
        self.totals(i64::MAX).into_iter().map(level).collect()
    }

    pub fn check_levels_kept(&self, before: &Self) {
        let now = self.levels();
        let top = |key: &Key| self.curves.last().unwrap().level(&key.1, i64::MAX);
        assert!(
            before.levels().iter().all(|(key, level)| now[key] >= top(key).min(*level)),
            "--keep-levels lost a level"
        );
    }

    pub fn has_grant(&self, id: &str) -> bool {
        self.copies.iter().any(|copy| copy.event.1 == id)
    }

    /// `part` hears of each entry's id without its round, and says what it adds. For each mini, that is nothing in all.
    fn check_cancels_out(&self, what: &str, part: impl Fn(bool, &str, i64) -> i64) {
        let mut left = BTreeMap::<&Key, i64>::new();
        for ((key, (is_grant, id, _)), xp) in self.counted(i64::MAX) {
            *left.entry(key).or_default() += part(*is_grant, id.split('#').next().unwrap(), xp);
        }
        assert!(left.values().all(|xp| *xp == 0), "{what} is off by {left:?}");
    }

    pub fn check_adjusted(&self, id: &str, halves: i64) {
        self.check_cancels_out(
            id,
            |is_grant, its, xp| if is_grant { xp * i64::from(its == id) } else { xp - xp * halves / 2 },
        );
    }

    pub fn check_undone(&self, id: &str) {
        let undo = format!("undo:{id}");
        self.check_cancels_out(&undo, |_, its, xp| xp * i64::from(its == id || its == undo));
    }

    fn paid(&self, key: &Key) -> u32 {
        self.copies.iter().filter(|copy| copy.key == *key).map(|copy| copy.paid).max().unwrap_or(0)
    }

    /// The most that a mini can have held since `before`, in any order of arrival, with `level` still unpaid.
    fn peak(&self, before: &Self, key: &Key, level: u32) -> i64 {
        let old: BTreeSet<_> = before.copies.iter().filter(|copy| copy.key == *key).map(|copy| &copy.event).collect();
        let mut highest = BTreeMap::new();
        for copy in
            self.copies.iter().filter(|copy| copy.key == *key && !old.contains(&copy.event) && copy.paid < level)
        {
            let xp = highest.entry(&copy.event).or_insert(0);
            *xp = copy.xp.max(*xp);
        }
        before.totals(i64::MAX).get(key).unwrap_or(&0) + highest.values().sum::<i64>()
    }

    /// Holds the world to the promises, and returns it as the next `before`.
    pub async fn check(world: &World, before: &Self, allowed: Allowed, as_of: Time) -> Self {
        let mut model = Self::read(world);
        let allowed = Allowed { any_order: allowed.any_order || allowed.rearranged, ..allowed };
        Self::check_erased(world);
        if !allowed.missing_xp {
            model.check_totals(world, as_of).await;
        }
        let gap_was_closed =
            world.keyspace.memory.tables().facts.iter().any(|fact| matches!(fact, Fact::Closed { .. }));
        for up in as_subscribers_take_them(world, allowed) {
            let key = (up.player_id.clone(), up.mini_id.clone());
            let earlier = model.announced.get(&key).map_or(&[][..], Vec::as_slice);
            if earlier.len() >= before.announced.get(&key).map_or(0, Vec::len) {
                model.check_order(&up, &key, earlier, allowed);
                assert!(up.curve_version as usize >= before.curves.len(), "announced under an old curve: {up:?}");
                let version = model.version_of(&up);
                assert!(up.level <= version.level(&key.1, up.total_xp), "not earned: {up:?}");
                assert_eq!([&up.curve, &up.reward], [version.curve_name(&key.1), version.reward(&key.1, up.level)]);
                assert!(
                    up.cause() != Cause::Unspecified || gap_was_closed || allowed.any_order || model.lost_xp(&key),
                    "nothing is named for {up:?}"
                );
                if !allowed.missing_xp {
                    assert!(up.total_xp <= model.peak(before, &key, up.level), "never held, or paid already: {up:?}");
                    assert!(up.level > before.paid(&key), "paid already: {up:?}");
                }
                if !allowed.missing_xp && up.cause() != Cause::Unspecified {
                    model.check_cause(&up, &key, allowed);
                }
            }
            model.announced.entry(key).or_default().push(up.level);
        }
        for (key, level) in model.levels().into_iter().filter(|_| !allowed.missing_xp) {
            let announced = model.announced.get(&key).and_then(|levels| levels.iter().max()).copied().unwrap_or(1);
            assert!(announced.max(model.paid(&key)) >= level, "{key:?} is at level {level}, announced to {announced}");
        }
        model
    }

    /// Whatever else was lost.
    pub fn check_erased(world: &World) {
        let level_ups = world.level_ups();
        let tables = world.keyspace.memory.tables();
        for (player, had) in world.erased.lock().unwrap().iter() {
            let id = player.parse().unwrap();
            let has = level_ups.iter().filter(|up| up.player_id == *player).count();
            assert!(
                !tables.ledger.contains_key(&id) && !tables.sums.contains_key(&id),
                "{player} is erased, and stored"
            );
            assert_eq!(Some(has), *had, "{player} has had a level-up since they were erased");
        }
    }

    fn lost_xp(&self, key: &Key) -> bool {
        self.steps.iter().any(|step| step.copy.key == *key && step.after < step.before)
    }

    fn version_of(&self, up: &v1::LevelUp) -> &Version {
        &self.curves[up.curve_version as usize - 1]
    }

    fn check_order(&self, up: &v1::LevelUp, key: &Key, earlier: &[u32], allowed: Allowed) {
        let last = earlier.iter().max().copied().unwrap_or(1);
        assert!(up.level > last || allowed.missing_marks, "announced twice, or out of order: {up:?}");
        assert!(up.level <= last.max(self.paid(key)) + 1, "a level was skipped: {up:?}");
    }

    /// A level-up names the entry that crossed it, with that entry's time and the total just after it.
    /// One that a curve gave has a total that the mini once held.
    fn check_cause(&self, up: &v1::LevelUp, key: &Key, allowed: Allowed) {
        let crossed = |Step { copy, before, paid, .. }: &Step| {
            (copy.event.0, &copy.event.1) == (up.cause() == Cause::Grant, &up.source_id)
                && Some(wire::timestamp(Time::from_millis(copy.at))) == up.event_time
                && (allowed.any_order || self.version_of(up).level(&key.1, *before).max(*paid) < up.level)
        };
        let steps = || self.steps.iter().filter(|step| step.copy.key == *key);
        let is_named = matches!(up.cause(), Cause::Match | Cause::Grant);
        assert!(
            steps().any(|step| (step.after == up.total_xp || allowed.any_order) && (!is_named || crossed(step))),
            "wrong cause or total: {up:?} in {:?}",
            Vec::from_iter(steps().map(|step| (&step.copy.event.1, step.after)))
        );
    }

    async fn check_totals(&self, world: &World, as_of: Time) {
        let store = &world.keyspace.memory;
        let curves = store.tables().curves.clone();
        assert_eq!(
            curves.versions().iter().map(|version| Version::of(&version.set)).collect::<Vec<_>>(),
            self.curves,
            "the copy of the curves"
        );

        let players: BTreeSet<&String> = self.copies.iter().map(|copy| &copy.key.0).collect();
        for as_of in [None, Some(as_of)] {
            let mut shown = BTreeMap::new();
            for &player in &players {
                let query = read::Query { as_of, minis: Vec::new() };
                let view = read::player(&loader(store), &curves, player.parse().unwrap(), &query).await.unwrap();
                shown.extend(view.minis.iter().map(|mini| ((player.clone(), mini.mini_id.to_string()), mini.total_xp)));
            }
            assert_eq!(shown, self.totals(as_of.map_or(i64::MAX, Time::millis)), "counted once, as of {as_of:?}");
        }
    }
}

fn as_subscribers_take_them(world: &World, allowed: Allowed) -> Vec<v1::LevelUp> {
    let Some(crashed_at) = allowed.kafka_crashed_at else { return without_repeats(world, allowed.split) };
    let mut level_ups = world.stamped_level_ups();
    level_ups.sort_by_key(|(at, up)| (*at >= crashed_at).then_some(up.level));
    level_ups.into_iter().map(|(_, up)| up).collect()
}

/// The level-ups as a subscriber takes them who pays each id once. While the regions are split, each keeps the
/// promise by itself, and they may repeat or overtake each other.
fn without_repeats(world: &World, split: Option<(Time, Time)>) -> Vec<v1::LevelUp> {
    let Some((from, to)) = split else { return world.level_ups() };
    for (region, broker, _) in &world.sources {
        let cluster = broker.get();
        let mut highest = BTreeMap::new();
        let mut records = Vec::from_iter(cluster.committed_records(&world.names.level_up));
        records.sort_by_key(|record| record.stamped_at);
        for up in records.into_iter().map(|record| wire::level_up::decode(&record.value).unwrap()) {
            let before = highest.insert((up.player_id.clone(), up.mini_id.clone()), up.level);
            assert!(before < Some(up.level), "announced twice, or out of order, in {region}: {up:?}");
        }
    }
    let mut level_ups = world.stamped_level_ups();
    let mut seen = BTreeSet::new();
    level_ups.retain(|(at, up)| !(from..=to).contains(at) || seen.insert(up.id.clone()));
    level_ups.sort_by_key(|(at, up)| (if (from..=to).contains(at) { from } else { *at }, up.level));
    level_ups.into_iter().map(|(_, up)| up).collect()
}

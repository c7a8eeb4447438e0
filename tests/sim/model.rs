//! The naive model: totals and levels straight from the input topics, sharing no rule with `ledger`.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;

use super::world::{MATCHES, World};
use xpledger::ledger::Time;
use xpledger::ops::{loader, read};
use xpledger::wire::v1;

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

/// Everything as it stands when the pipeline is at rest.
#[derive(Default)]
pub struct Model {
    copies: Vec<Copy>,
    curves: Vec<Vec<i64>>,
    announced: BTreeMap<Key, Vec<u32>>,
}

fn level(curve: &[i64], xp: i64) -> u32 {
    1 + (1..=curve.len()).filter(|steps| curve[..*steps].iter().sum::<i64>() <= xp).count() as u32
}

impl Model {
    fn read(world: &World) -> Self {
        let (cluster, mut model) = (world.broker.get(), Self::default());
        let matches =
            cluster.committed_records(MATCHES).filter_map(|record| v1::MatchEnded::decode(&record.value[..]).ok());
        let grants = cluster
            .committed_records(&world.names.grants)
            .map(|record| v1::XpGranted::decode(&record.value[..]).unwrap());
        let matches = matches.map(|message| (false, message.match_id, message.ended_at, message.awards));
        for (grant, id, at, awards) in
            matches.chain(grants.map(|message| (true, message.grant_id, message.granted_at, message.awards)))
        {
            let at = at.map(|at| at.seconds * 1000 + i64::from(at.nanos) / 1_000_000).unwrap();
            model.copies.extend(awards.into_iter().map(|award| Copy {
                event: (grant, id.clone(), at / 86_400_000),
                at,
                xp: award.xp.into(),
                paid: award.paid_level(),
                key: (award.player_id, award.mini_id),
            }));
        }
        for record in cluster.committed_records(&world.names.curves) {
            let (change, only_as) = xpledger::wire::curve::decode(&record.value).unwrap();
            if model.curves.last() != Some(&change.curve.steps())
                && only_as.is_none_or(|version| version as usize == model.curves.len() + 1)
            {
                model.curves.push(change.curve.steps());
            }
        }
        model
    }

    fn totals(&self, until: i64) -> BTreeMap<Key, i64> {
        let mut lowest = BTreeMap::new();
        for copy in self.copies.iter().filter(|copy| copy.at <= until) {
            let xp = lowest.entry((&copy.key, &copy.event)).or_insert(copy.xp);
            *xp = copy.xp.min(*xp);
        }
        let mut totals = BTreeMap::new();
        lowest.into_iter().for_each(|((key, _), xp)| *totals.entry(key.clone()).or_default() += xp);
        totals
    }

    pub fn levels(&self) -> BTreeMap<Key, u32> {
        self.totals(i64::MAX).into_iter().map(|(key, xp)| (key, level(self.curves.last().unwrap(), xp))).collect()
    }

    pub fn curve(&self) -> &[i64] {
        self.curves.last().unwrap()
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

    /// Holds the world to the promises, and returns it as the next `before`. `from_scratch` allows
    /// for the known limit of judging old input against an incomplete ledger.
    pub async fn check(world: &World, before: &Self, from_scratch: bool, as_of: Time) -> Self {
        let mut model = Self::read(world);
        let store = &world.keyspace.memory;
        let curves = store.tables().curves.clone();
        assert_eq!(
            curves.0.iter().map(|version| version.change.curve.steps()).collect::<Vec<_>>(),
            model.curves,
            "the copy of the curves"
        );

        let players: BTreeSet<&String> = model.copies.iter().map(|copy| &copy.key.0).collect();
        for as_of in [None, Some(as_of)] {
            let mut shown = BTreeMap::new();
            for &player in &players {
                let view = read::player(&loader(store), &curves, player.parse().unwrap(), as_of).await.unwrap();
                shown.extend(view.minis.iter().map(|mini| ((player.clone(), mini.mini_id.to_string()), mini.total_xp)));
            }
            assert_eq!(shown, model.totals(as_of.map_or(i64::MAX, Time::millis)), "counted once, as of {as_of:?}");
        }

        let nothing = Self::default();
        let start = if from_scratch { &nothing } else { before };
        for up in world.level_ups() {
            let key = (up.player_id.clone(), up.mini_id.clone());
            let (paid, earlier) = (model.paid(&key), model.announced.get(&key).cloned().unwrap_or_default());
            let last = earlier.last().copied().unwrap_or(1);
            assert!(up.level > last, "announced twice, or out of order: {up:?}");
            assert!(up.level <= last.max(paid) + 1, "a level was skipped: {up:?}");
            if earlier.len() >= before.announced.get(&key).map_or(0, Vec::len) {
                assert!(up.curve_version as usize >= before.curves.len(), "announced under an old curve: {up:?}");
                assert!(
                    up.level <= level(&model.curves[up.curve_version as usize - 1], up.total_xp),
                    "not earned: {up:?}"
                );
                assert!(up.total_xp <= model.peak(start, &key, up.level), "never held, or paid already: {up:?}");
                assert!(up.level > start.paid(&key), "paid already: {up:?}");
            }
            model.announced.entry(key).or_default().push(up.level);
        }
        for (key, level) in model.levels() {
            let announced = model.announced.get(&key).and_then(|levels| levels.last()).copied().unwrap_or(1);
            assert!(
                announced.max(model.paid(&key)) >= level,
                "{key:?} is at level {level}, and was announced to {announced}"
            );
        }
        model
    }
}

//! Matches to play, and the naive account of what they must give.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use prost_types::Timestamp;
use uuid::Uuid;

use super::v1::{Award, LevelUp, MatchEnded};

pub const DEFAULT_CURVE: [i64; 10] = [1, 3, 6, 10, 20, 35, 60, 100, 160, 250];
pub const DAY: i64 = 86_400;
/// 2026-03-02, in seconds.
pub const MONDAY: i64 = 1_772_409_600;

/// For each player and mini.
pub type Totals = BTreeMap<(String, String), i64>;
pub type Reached = (String, String, u32);

pub fn award(player: &str, mini: &str, xp: i32) -> Award {
    Award { player_id: player.into(), mini_id: mini.into(), xp, paid_level: None }
}

pub fn played(id: &str, seconds: i64, awards: Vec<Award>) -> MatchEnded {
    MatchEnded { match_id: id.into(), ended_at: Some(Timestamp { seconds, nanos: 0 }), awards, ..Default::default() }
}

pub fn win(id: &str, player: &str, xp: i32) -> MatchEnded {
    played(id, MONDAY, vec![award(player, "gnoll", xp)])
}

/// Gives the player 1 XP on each of these minis, whose ids are as long as an id may be.
pub fn hoard(id: &str, player: &str, minis: Range<usize>) -> MatchEnded {
    played(id, MONDAY, minis.map(|mini| award(player, &format!("{mini:0256}"), 1)).collect())
}

/// Spread evenly over the span. Two players each earn 3 XP on three of seven minis.
pub fn season(tag: &str, count: usize, players: usize, span: Range<i64>) -> Vec<MatchEnded> {
    let mut dice = fastrand::Rng::with_seed(span.start as u64 + count as u64);
    let game = |index: usize| {
        let mut awards = Vec::new();
        let first = dice.usize(..players);
        for player in [first, (first + dice.usize(1..players)) % players] {
            let minis = dice.choose_multiple(0..7, 3);
            awards.extend(minis.iter().map(|mini| award(&format!("{tag}-{player}"), &format!("mini-{mini}"), 3)));
        }
        let seconds = span.start + (span.end - span.start) * index as i64 / count as i64;
        played(&format!("{tag}-{:032x}", dice.u128(..)), seconds, awards)
    };
    (0..count).map(game).collect()
}

pub fn totals<'a>(matches: impl IntoIterator<Item = &'a MatchEnded>) -> Totals {
    let mut seen = HashSet::new();
    let mut totals = Totals::new();
    for award in matches.into_iter().filter(|game| seen.insert(&game.match_id)).flat_map(|game| &game.awards) {
        *totals.entry((award.player_id.clone(), award.mini_id.clone())).or_default() += i64::from(award.xp);
    }
    totals
}

pub fn level(curve: &[i64], xp: i64) -> u32 {
    1 + (1..=curve.len()).filter(|steps| curve[..*steps].iter().sum::<i64>() <= xp).count() as u32
}

pub fn reached(totals: &Totals, curve: &[i64]) -> Vec<Reached> {
    let each = totals
        .iter()
        .map(|((player, mini), xp)| (2..=level(curve, *xp)).map(|level| (player.clone(), mini.clone(), level)));
    each.flatten().collect()
}

/// The levels that `after` reaches on the default curve, and `before` does not.
pub fn gained(before: &[MatchEnded], after: &[MatchEnded]) -> Vec<Reached> {
    let held: HashSet<Reached> = reached(&totals(before), &DEFAULT_CURVE).into_iter().collect();
    reached(&totals(after), &DEFAULT_CURVE).into_iter().filter(|level| !held.contains(level)).collect()
}

/// With the id that xpledger would give it.
pub fn genuine_level_up(player: &str, mini: &str, level: u32) -> LevelUp {
    const NAMESPACE: Uuid = uuid::uuid!("6f1d3c0a-8f5b-4f0e-9a57-2c4b7e9d1a63");
    let name = format!("{}:{player}:{}:{mini}:{level}", player.len(), mini.len());
    let id = Uuid::new_v5(&NAMESPACE, name.as_bytes()).to_string();
    LevelUp { id, player_id: player.into(), mini_id: mini.into(), level, ..Default::default() }
}

/// As Kafka's default partitioner would place the player's id.
pub fn partition_of(player: &str, partitions: i32) -> i32 {
    (murmur2::murmur2(player.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) as i32 % partitions
}

/// Each wanted level once, in rising order for its mini, and nothing else.
#[track_caller]
pub fn assert_announced(level_ups: &[LevelUp], wanted: &[Reached]) {
    let mut told: Vec<_> = level_ups.iter().map(|up| (up.player_id.clone(), up.mini_id.clone(), up.level)).collect();
    told.sort_by(|one, other| (&one.0, &one.1).cmp(&(&other.0, &other.1)));
    let first_difference = told.iter().zip(wanted).find(|(told, wanted)| told != wanted);
    assert_eq!((first_difference, told.len()), (None, wanted.len()), "level-ups announced, and wanted");
}

/// Each level-up as its mini, level, curve and reward.
pub fn told(level_ups: &[LevelUp]) -> Vec<String> {
    level_ups
        .iter()
        .map(|up| format!("{} {} {} {}", up.mini_id, up.level, up.curve, up.reward).trim().to_owned())
        .collect()
}

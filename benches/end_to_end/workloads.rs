//! The backlogs that the sections share.

use crate::support::model::{DAY, MONDAY, season};
use crate::support::v1::MatchEnded;

const MOST_OF_A_DAY: i64 = DAY * 9 / 10;
/// A crowd is drawn from this many players.
pub const CROWD: usize = 5_000_000;

/// What every run starts with.
pub fn monday() -> Vec<MatchEnded> {
    season("p", 25_000, 10_000, MONDAY..MONDAY + MOST_OF_A_DAY)
}

/// Monday's 10,000 players play 20 matches each on Tuesday.
pub fn live() -> Vec<MatchEnded> {
    season("p", 100_000, 10_000, MONDAY + DAY..MONDAY + DAY + MOST_OF_A_DAY)
}

/// Three months of 1,500 players.
pub fn backfill() -> Vec<MatchEnded> {
    season("b", 315_000, 1500, MONDAY..MONDAY + 90 * DAY)
}

/// Nearly every player is new.
pub fn crowd() -> Vec<MatchEnded> {
    season("c", 100_000, CROWD, MONDAY..MONDAY + MOST_OF_A_DAY)
}

pub fn all() -> [(&'static str, Vec<MatchEnded>); 3] {
    [("live", live()), ("backfill", backfill()), ("crowd", crowd())]
}

pub fn awards(matches: &[MatchEnded]) -> f64 {
    matches.iter().map(|game| game.awards.len() as f64).sum()
}

//! Awards of a match that ended outside their mini's season.
//!
//! They become an event of another kind, which is stored and never counts. That is decided once, by whoever routes the
//! match, and travels with the item. So a refill agrees with it, whatever the rules are by then.

use std::collections::BTreeMap;

use super::{Award, Event, Kind};
use crate::curves::{Rules, Season};

/// Takes those awards out of a match, and returns them as one event for each season that they missed.
pub fn take_out_of_season(event: &mut Event, rules: &Rules) -> Vec<(Season, Event)> {
    if event.kind != Kind::Match || !rules.has_seasons() {
        return Vec::new();
    }
    let season_of = |award: &Award| rules.of(&award.mini).map(|rule| rule.season).unwrap_or_default();
    let mut missed = BTreeMap::<Season, Vec<Award>>::new();
    for award in event.awards.extract_if(.., |award| !season_of(award).contains(event.time)) {
        missed.entry(season_of(&award)).or_default().push(award);
    }
    let uncounted = |(season, awards)| (season, Event::new(event.time, Kind::OutOfSeason, event.id.clone(), awards));
    missed.into_iter().map(uncounted).collect()
}

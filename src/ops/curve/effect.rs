//! What a change of curves would do, for a person to decide on.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::impact::{Impact, Levels, Preview};
use crate::curves::{CurveSet, CurveVersion};
use crate::ops::players::Players;
use crate::ops::words::count;
use crate::ops::{OnProgress, loader};
use crate::ports::{Result, Store};
use crate::primitives::{CurveName, MiniId, MiniPattern};

const MOST_LISTED: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct CurveEffect {
    pub from_version: u32,
    /// The figures are scaled up from `share_read` of the players.
    pub estimate: bool,
    pub share_read: f64,
    pub players: u64,
    #[serde(flatten)]
    pub all: Impact,
    pub curves: Vec<EffectOnCurve>,
    /// Rules that assign no mini of the players that were read. Of a change, only those that it adds.
    pub unmatched_rules: Vec<MiniPattern>,
    /// The first hundred minis that no rule names, which are therefore on `default`. A mistyped id is among them.
    /// It is empty if there are no rules and `default` has steps, since every mini is then meant to be there.
    pub unnamed_minis: Vec<MiniId>,
    /// Otherwise it only shows how things stand.
    #[serde(skip)]
    pub is_a_change: bool,
}

/// The minis that would be on one curve.
#[derive(Serialize, JsonSchema)]
pub struct EffectOnCurve {
    pub name: CurveName,
    /// Its steps or rewards would change.
    pub changed: bool,
    #[serde(flatten)]
    pub impact: Impact,
}

impl CurveEffect {
    /// Reads `sample` players, or all of them. With no `new` curves, it shows how things stand.
    pub async fn read<S: Store>(
        store: &S,
        current: &CurveVersion,
        new: Option<&CurveSet>,
        levels: Levels,
        sample: Option<usize>,
        progress: OnProgress<'_>,
    ) -> Result<Self> {
        let after = new.unwrap_or(&current.set);
        let mut preview = Preview::of(after, levels);
        let mut players = Players::new(store, sample);
        while let Some(page) = players.next().await? {
            for player in loader(store).players(&page).await? {
                preview.add_player(&player.totals(), &player.marks, &current.set, after);
            }
            let of_sample = sample.map_or(0.0, |sample| preview.players as f64 / sample as f64);
            progress("reading players", players.seen.max(of_sample));
        }
        Ok(Self::new(current, new, preview.scaled_from(players.seen), players.seen))
    }

    fn new(current: &CurveVersion, new: Option<&CurveSet>, preview: Preview, share_read: f64) -> Self {
        let Preview { players, all, curves, unmatched, unnamed, .. } = preview;
        let after = new.unwrap_or(&current.set);
        let names_minis = after.rules().iter().next().is_some() || after.curves()[&CurveName::DEFAULT].top_level() == 1;
        let old_rules =
            BTreeSet::from_iter(current.set.rules().iter().map(|(minis, _)| minis).filter(|_| new.is_some()));
        let curve = |(name, impact): (CurveName, Impact)| {
            let changed = new.is_some_and(|new| new.curves().get(&name) != current.set.curves().get(&name));
            EffectOnCurve { name, changed, impact }
        };
        Self {
            from_version: current.version,
            estimate: share_read < 1.0,
            share_read,
            players,
            all,
            curves: curves.into_iter().map(curve).collect(),
            unmatched_rules: unmatched.into_iter().filter(|minis| !old_rules.contains(minis)).collect(),
            unnamed_minis: unnamed.into_iter().filter(|_| names_minis).collect(),
            is_a_change: new.is_some(),
        }
    }

    /// Writes numbers as `number` does.
    pub fn basis(&self, number: fn(u64) -> String) -> String {
        let minis = count(number(self.all.minis), "mini");
        let players = count(number(self.players), "player");
        let against = if self.is_a_change { "against" } else { "under" };
        let counted = format!("{minis} of {players}, {against} curve version {}.", self.from_version);
        if self.estimate {
            format!("An estimate from {:.2}% of the players: about {counted}", self.share_read * 100.0)
        } else {
            counted
        }
    }

    /// The curves that the change touches or, with no change, those that have minis.
    pub fn curves_of_note(&self) -> impl Iterator<Item = &EffectOnCurve> {
        self.curves.iter().filter(|EffectOnCurve { changed, impact, .. }| match self.is_a_change {
            true => *changed || impact.moved > 0 || self.curves.len() == 1,
            false => impact.minis > 0,
        })
    }

    pub fn unmatched(&self) -> Option<String> {
        let among = if self.estimate { " in the sample" } else { "" };
        Some(format!("These rules match no mini{among}: {}", first_of(&self.unmatched_rules)?))
    }

    pub fn unnamed(&self) -> Option<String> {
        Some(format!("No rule names these minis, so they are on the curve default: {}", first_of(&self.unnamed_minis)?))
    }
}

fn first_of(all: &[impl ToString]) -> Option<String> {
    let listed: Vec<String> = all.iter().take(MOST_LISTED).map(ToString::to_string).collect();
    let more = if all.len() > listed.len() { ", and more" } else { "" };
    (!listed.is_empty()).then(|| listed.join(", ") + more)
}

//! Choosing among dead letters.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::ports::IndexedLetter;
use crate::primitives::Time;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::search;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Filter")]
pub struct LetterFilter {
    pub source: Option<String>,
    pub reason: Option<String>,
    pub id: Option<String>,
    pub player: Option<String>,
    /// The id of a match or grant.
    #[serde(rename = "match")]
    pub event: Option<String>,
    /// Letters that were written from this time on.
    pub since: Option<Time>,
    /// Letters that were written before this time.
    pub until: Option<Time>,
}

impl LetterFilter {
    pub const NONE: Self =
        Self { source: None, reason: None, id: None, player: None, event: None, since: None, until: None };

    pub fn admits(&self, letter: &DeadLetter) -> bool {
        self.admits_kind(&letter.source, &letter.reason)
            && self.id.as_ref().is_none_or(|id| *id == letter.id)
            && self.span().contains(&letter.refused_at.unwrap_or_default())
            && (!self.needs_values() || search::names(&letter.value, self.player.as_deref(), self.event.as_deref()))
    }

    /// The same as [`Self::admits`], unless the filter [needs values](Self::needs_values).
    pub(super) fn may_admit(&self, letter: &IndexedLetter) -> bool {
        self.admits_kind(&letter.source, &letter.reason)
            && self.id.as_ref().is_none_or(|id| *id == letter.id.to_string())
            && self.span().contains(&letter.refused_at)
    }

    pub(super) fn admits_kind(&self, source: &str, reason: &str) -> bool {
        self.source.as_ref().is_none_or(|wanted| wanted == source)
            && self.reason.as_ref().is_none_or(|wanted| wanted == reason)
    }

    /// Only a letter's value says for certain whom it names.
    pub(super) fn needs_values(&self) -> bool {
        self.player.is_some() || self.event.is_some()
    }

    pub(super) fn span(&self) -> Range<Time> {
        self.since.unwrap_or(Time::MIN)..self.until.unwrap_or(Time::MAX)
    }
}

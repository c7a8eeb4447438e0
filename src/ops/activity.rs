//! The activity log. A change is recorded before it starts, so one whose process dies is listed too.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::curve::view::EditView;
use super::grant::summary::Summary;
use super::grant::{Grant, Purpose};
use super::words::{count, thousands};
use crate::ledger::{Day, Time};
use crate::pipeline::ports::{Outcome, Store};
use crate::wire::activity::{Activity, State, Via, month_of};

/// As the table's own time to live.
const KEPT_FOR: Duration = Duration::from_secs(400 * 86_400);

/// A change, in words that name no player. Reasons and notes are left out, because people name players in them.
pub struct Deed {
    action: &'static str,
    summary: String,
    grant_id: Option<String>,
}

impl Deed {
    pub fn new(action: &'static str, summary: impl Into<String>) -> Self {
        Self { action, summary: summary.into(), grant_id: None }
    }

    pub fn grant(grant: &Grant) -> Self {
        let Summary { players, xp_added, xp_taken_back, .. } = Summary::of(&grant.id, grant);
        let (action, what, id) = match &grant.purpose {
            Purpose::Import => ("import", "Imported balances", grant.id.as_str()),
            Purpose::Adjustment { id, .. } => ("adjustment", "Adjusted matches", id.as_str()),
            Purpose::Undo { id, .. } => ("undo", "Undid a grant", id.as_str()),
            Purpose::Grant | Purpose::KeepLevels => ("grant", "Sent a grant", grant.id.as_str()),
        };
        let (added, taken, players) =
            (thousands(xp_added), thousands(xp_taken_back), count(thousands(players), "player"));
        let names_a_player = grant.amounts.keys().any(|(player, _)| id.contains(player.as_str()));
        let summary = format!("{what}: {added} XP added and {taken} taken back, for {players}");
        Self { action, summary, grant_id: (!names_a_player).then(|| id.to_owned()) }
    }

    pub fn curve_change(edit: &EditView, at: Option<Time>, keep_levels: bool) -> Self {
        let (what, keeping) = (edit.describe(), if keep_levels { ", keeping levels" } else { "" });
        match at {
            Some(at) => Self::new("curve_schedule", format!("Scheduled a change of curves ({what}) for {at}{keeping}")),
            None => Self::new("curve_change", format!("Changed the curves ({what}){keeping}")),
        }
    }

    pub fn rollback(version: u32) -> Self {
        Self::new("curve_rollback", format!("Rolled the curves back to version {version}"))
    }

    pub fn cancellation() -> Self {
        Self::new("curve_cancel", "Cancelled the scheduled change of curves")
    }

    pub fn retry(letters: usize) -> Self {
        Self::new("dead_letters_retry", format!("Retried {}", count(thousands(letters), "dead letter")))
    }

    pub fn dismissal(letters: usize) -> Self {
        Self::new("dead_letters_dismiss", format!("Dismissed {}", count(thousands(letters), "dead letter")))
    }

    pub fn erasure(players: usize) -> Self {
        Self::new("erasure", format!("Erased {}", count(thousands(players), "player")))
    }

    pub async fn start<S: Store>(self, store: &S, author: &str, via: Via, at: Time) -> Outcome<Started<S>> {
        let (Self { action, summary, grant_id }, id, state) = (self, Uuid::now_v7(), State::Started);
        let record = Activity { id, at, author: author.into(), via, action: action.into(), summary, grant_id, state };
        store.save_activity(&record).await?;
        Ok(Started { store: store.clone(), record })
    }
}

pub struct Started<S> {
    store: S,
    record: Activity,
}

impl<S: Store> Started<S> {
    /// `changed` is `None` if the work failed. If this write fails, the record stays as started.
    pub async fn end(self, changed: Option<bool>) {
        let state = changed.map_or(State::Failed, |changed| if changed { State::Done } else { State::Unchanged });
        self.store.save_activity(&Activity { state, ..self.record }).await.ok();
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ActivityPage {
    /// Newest first, without repeats that changed nothing.
    pub activity: Vec<Activity>,
    /// A page may be short, or empty, and still have one.
    pub next_cursor: Option<Uuid>,
}

pub async fn page<S: Store>(store: &S, now: Time, before: Option<Uuid>, limit: usize) -> Outcome<ActivityPage> {
    // From tomorrow's month, because an author's clock may be ahead of ours.
    let days = now.before(KEPT_FOR).day().number()..=now.day().number() + 1;
    let mut months = Vec::from_iter(days.rev().map(|day| Day::from_number(day).period().parent()));
    months.dedup();
    let (before, mut activity) = (before.unwrap_or(Uuid::max()), Vec::new());
    for month in months.into_iter().filter(|month| *month <= month_of(before)) {
        if activity.len() < limit {
            activity.extend(store.activity(month, before, limit - activity.len()).await?);
        }
    }
    let next_cursor = activity.last().filter(|_| activity.len() == limit).map(|last| last.id);
    activity.retain(|record| record.state != State::Unchanged);
    Ok(ActivityPage { activity, next_cursor })
}

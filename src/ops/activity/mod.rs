//! The activity log. A change is recorded before it starts, so one whose process dies is listed too.

mod action;
mod grants;
mod latest;
pub mod pending;
pub mod search;
mod settle;
pub mod subjects;
mod upkeep;

use std::time::Duration;

pub use action::Action;
pub use upkeep::keep_up;
use uuid::Uuid;

use self::subjects::{Salts, Subject};
use super::words::{count, thousands};
use crate::ports::{Result, Store};
use crate::primitives::{EventId, PlayerId, Time};
use crate::wire::activity::{Activity, SentTo, State, Via};

/// As the table's own time to live.
const KEPT_FOR: Duration = Duration::from_secs(400 * 86_400);

/// An entry of the activity log. Its summary must hold no player's id, and no text that a person typed, because
/// erasure does not reach this log.
pub struct AuditEntry {
    action: Action,
    summary: String,
    grant_id: Option<String>,
    /// What a search finds it by. A grant's players are added later, from the grants topic.
    subjects: Vec<Subject>,
}

impl AuditEntry {
    pub fn new(action: Action, summary: impl Into<String>) -> Self {
        Self { action, summary: summary.into(), grant_id: None, subjects: Vec::new() }
    }

    /// `round` is the grant's id on the grants topic, of which only a hash is stored.
    pub fn of_grant(self, round: &EventId, grant_id: Option<String>) -> Self {
        Self { grant_id, subjects: vec![Subject::Grant(round.clone())], ..self }
    }

    pub fn erasure(players: &[PlayerId]) -> Self {
        let summary = format!("Erased {}", count(thousands(players.len()), "player"));
        Self { subjects: players.iter().cloned().map(Subject::Player).collect(), ..Self::new(Action::Erasure, summary) }
    }

    pub fn export(player: &PlayerId) -> Self {
        let subjects = vec![Subject::Player(player.clone())];
        Self { subjects, ..Self::new(Action::Export, "Exported all that is held on 1 player") }
    }

    /// `what` is such as "entries".
    pub fn export_of_all(what: &str) -> Self {
        Self {
            subjects: vec![Subject::EveryPlayer],
            ..Self::new(Action::Export, format!("Exported the {what} of all players"))
        }
    }

    pub async fn start<S: Store>(self, store: &S, author: &str, via: Via, at: Time) -> Result<Started<S>> {
        let record = self.save(store, Uuid::now_v7(), MadeBy { author, via, at }, State::Started).await?;
        Ok(Started { store: store.clone(), record })
    }

    /// The index is written first, so that there is no record which a search misses.
    async fn save<S: Store>(self, store: &S, id: Uuid, origin: MadeBy<'_>, state: State) -> Result<Activity> {
        let mut grant_hash = None;
        if !self.subjects.is_empty() {
            let salts = Salts::read(store).await?;
            salts.index(store, id, &self.subjects).await?;
            let grant = self.subjects.iter().find(|subject| matches!(subject, Subject::Grant(_)));
            grant_hash = grant.map(|grant| salts.hash(grant));
        }
        let record = Activity {
            id,
            at: origin.at,
            author: origin.author.into(),
            via: origin.via,
            action: self.action.code().into(),
            summary: self.summary,
            grant_id: self.grant_id,
            grant_hash,
            state,
            sent_to: None,
        };
        store.save_activity(&record).await?;
        Ok(record)
    }
}

struct MadeBy<'a> {
    author: &'a str,
    via: Via,
    at: Time,
}

/// How work that did not fail came out.
pub enum Ending {
    Done,
    /// It had been done before.
    Unchanged,
    /// It is in Kafka, and no instance is known to have applied it yet.
    Pending(Option<SentTo>),
}

impl From<bool> for Ending {
    /// From whether the work changed anything.
    fn from(changed: bool) -> Self {
        if changed { Self::Done } else { Self::Unchanged }
    }
}

pub struct Started<S> {
    store: S,
    record: Activity,
}

impl<S: Store> Started<S> {
    /// `None` if the work failed. If this write fails, the record stays as started.
    pub async fn end(self, ending: Option<Ending>) {
        let (state, sent_to) = match ending {
            None => (State::Failed, None),
            Some(Ending::Done) => (State::Done, None),
            Some(Ending::Unchanged) => (State::Unchanged, None),
            Some(Ending::Pending(sent_to)) => (State::Pending, sent_to),
        };
        self.store.save_activity(&Activity { state, sent_to, ..self.record }).await.ok();
    }
}

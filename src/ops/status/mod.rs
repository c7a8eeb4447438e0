//! Whether all is well, from Kafka and Cassandra alone, so that it works with no instance running.

mod apply;
mod backlog;
mod sources;
mod standby;

use std::collections::BTreeMap;
use std::time::Duration;

pub use apply::ApplyStatus;
use backlog::Backlog;
use futures::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;
pub use standby::StandbyStatus;

use super::curve::view::ScheduledView;
use super::dead_letters;
use super::dead_letters::{LetterFilter, OpenCount};
use crate::control::journal::Journal;
use crate::control::{Home, curves, held, journal};
use crate::curves::Curves;
use crate::ports::{Fault, LastEvent, Log, Result, SourceOffsets, Store};
use crate::primitives::Time;
use crate::route::Feed;
use crate::wire::journal::Loss;

const TOO_FAR_BEHIND: Duration = Duration::from_secs(60);
/// A scheduled change starts within a fifth of this, and clocks differ.
const OVERDUE: Duration = Duration::from_secs(10);

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Status {
    pub ok: bool,
    pub findings: Vec<Finding>,
    pub curve_version: Option<u32>,
    pub scheduled_change: Option<ScheduledView>,
    pub open_dead_letters: Option<usize>,
    pub apply: Option<ApplyStatus>,
    /// `None` if the keyspace has replicas in one datacenter alone.
    pub standby: Option<StandbyStatus>,
    pub sources: Vec<SourceStatus>,
    /// Oldest first. These are settled, and so no findings.
    pub accepted_losses: Vec<Loss>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: &'static str,
    pub problem: String,
    pub action: &'static str,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct SourceStatus {
    pub name: String,
    pub reachable: bool,
    #[serde(flatten)]
    pub backlog: Backlog,
    pub last_heard: Option<Time>,
    /// From event time to arrival, for the last event.
    pub lateness_seconds: Option<f64>,
}

impl Finding {
    pub fn of_settings(problem: String) -> Self {
        Self { code: "settings", problem, action: "change it on the server: until then, XP can be lost unseen" }
    }
}

impl Status {
    fn find(&mut self, code: &'static str, problem: String, action: &'static str) {
        if !self.findings.iter().any(|finding| finding.problem == problem) {
            self.findings.push(Finding { code, problem, action });
        }
    }

    /// A server that fails is one more finding, and the rest is still reported.
    fn or_find<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let find = |fault: Fault| match fault {
            Fault::Invalid(problem) => self.find("blocked", problem, "no partition can go on until this is mended"),
            fault => self.find("unavailable", fault.to_string(), "bring it back; input waits in Kafka"),
        };
        outcome.map_err(find).ok()
    }

    fn check_curves(&mut self, curves: &Curves, now: Time) {
        self.curve_version = curves.current().map(|current| current.version);
        self.scheduled_change = ScheduledView::of(curves);
        if let Some(at) = self.scheduled_change.as_ref().map(|change| change.at).filter(|at| now.since(*at) > OVERDUE) {
            let problem = format!("the change of curve that was scheduled for {at} has not been made");
            self.find("curve_due", problem, "start `xpledger run`, or withdraw it with `curve cancel`");
        }
        for version in curves.versions_owing_a_grant() {
            let problem = format!("levels are down until the grant keep-levels-v{version} is applied");
            self.find("curve_due", problem, "wait: a running instance sends it, or its log says why not");
        }
    }

    fn check_source(
        &mut self,
        name: &str,
        reading: Result<sources::Reading>,
        heard: Option<&LastEvent>,
        journal: &Journal,
        held: Option<&SourceOffsets>,
    ) {
        let mut source = SourceStatus { name: name.to_owned(), reachable: reading.is_ok(), ..SourceStatus::default() };
        if let Some(heard) = heard {
            source.last_heard = Some(heard.arrived_at);
            source.lateness_seconds = Some(heard.arrived_at.since(heard.event_time).as_secs_f64());
        }
        match reading {
            Ok(reading) => {
                source.backlog = reading.backlog.clone();
                self.check_backlog(&format!("source {name}"), &reading.backlog);
                self.findings.extend(reading.findings(name, journal, held));
            }
            Err(fault) => {
                let action = "restore the link before the source's retention runs out; late matches count in full";
                self.find("source_unreachable", format!("source {name}: {fault}"), action);
            }
        }
        self.sources.push(source);
    }

    fn find_letters(&mut self, count: usize, expiry: Option<Time>) {
        let expiry = expiry.map(|time| format!("; the oldest expires after {time}")).unwrap_or_default();
        let problem = format!("open dead letters: {count}{expiry}");
        self.find("dead_letters", problem, "run `dead-letters list`, then retry or dismiss them");
    }

    fn check_backlog(&mut self, what: &str, backlog: &Backlog) {
        let Backlog { lag, behind_seconds, age_is_unknown, .. } = *backlog;
        if age_is_unknown || behind_seconds > TOO_FAR_BEHIND.as_secs_f64() {
            let problem = if age_is_unknown {
                format!(
                    "{what} is {lag} records and at least {behind_seconds:.0} s behind (their writer's clock is ahead)"
                )
            } else {
                format!("{what} is {lag} records and {behind_seconds:.0} s behind")
            };
            match &backlog.open_transaction {
                Some(start) => {
                    let action =
                        "have its producer commit or abort; `kafka-transactions.sh describe-producers` names it";
                    self.find(
                        "open_transaction",
                        format!("{problem}, because a transaction is open at {start}"),
                        action,
                    );
                }
                None => self.find("behind", problem, "see whether the lag falls; if not, read the instances' logs"),
            }
        }
    }
}

pub async fn status<L: Log, S: Store>(home: &Home<L>, store: Result<S>, feeds: &[Feed<L>]) -> Status {
    let mut status = Status::default();
    let current = match current_home(home, store.as_ref().ok()).await {
        // Anything else that was found here would be out of date, and its advice harmful.
        Err(Fault::Fatal(problem)) => {
            status.find("not_home", problem, "run status with the configuration of the new home");
            return status;
        }
        // If Kafka is down, that is found below.
        current => current.ok(),
    };
    let home = current.as_ref().unwrap_or(home);
    let sources: Vec<_> = feeds.iter().map(|feed| sources::read(home, feed)).collect();
    let ours = home.names.topics(home.partitions).map(|(topic, _)| topic.to_owned());
    let (sources, curves, letters, journal, concerns) = futures::join!(
        join_all(sources),
        curves::read(home),
        dead_letters::count(home, store.as_ref().ok(), &LetterFilter::NONE),
        Journal::on_topic(home),
        home.log.concerns(&ours, true)
    );
    let kafka_answers = curves.is_ok();
    if let Some(curves) = status.or_find(curves) {
        status.check_curves(&curves, home.now());
    }
    let letters = if kafka_answers { status.or_find(letters) } else { None };
    status.open_dead_letters = letters.map(|open| open.letters);

    let mut journal = if kafka_answers { status.or_find(journal).unwrap_or_default() } else { Journal::default() };
    if kafka_answers {
        let concerns = status.or_find(concerns);
        status.findings.extend(concerns.into_iter().flatten().map(Finding::of_settings));
    }

    let mut heard = BTreeMap::new();
    let mut held = None;
    if let Some(store) = status.or_find(store) {
        let concerns = status.or_find(store.concerns().await);
        status.findings.extend(concerns.into_iter().flatten().map(Finding::of_settings));
        heard = status.or_find(store.last_events().await).unwrap_or_default();
        journal.facts.extend(status.or_find(store.facts().await).unwrap_or_default());
        held = match status.or_find(store.id().await) {
            Some(Some(id)) => status.or_find(held::last_noted(&store, id).await),
            Some(None) => Some(SourceOffsets::new()),
            None => None,
        };
        for notice in status.or_find(store.notices().await).unwrap_or_default() {
            status.find("yielded", notice.problem, "mend the cause; the instance tries again by itself");
        }
        let standby = standby::judge(&store, home.now(), &mut status).await;
        status.standby = status.or_find(standby).flatten();
        if kafka_answers {
            let applying = apply::judge(home, &store, &mut status).await;
            status.apply = status.or_find(applying);
        }
    }

    status.accepted_losses = journal.losses();

    for (feed, reading) in feeds.iter().zip(sources) {
        let name = &feed.source.name;
        status.check_source(name, reading, heard.get(name), &journal, held.as_ref());
    }
    if let Some(OpenCount { letters: count @ 1.., oldest }) = letters {
        status.find_letters(count, oldest.zip(home.log.retention()).map(|(oldest, kept)| oldest.after(kept)));
    }
    status.ok = status.findings.is_empty();
    status
}

/// The standby's facts may reach a former home before its own journal has them.
async fn current_home<L: Log, S: Store>(home: &Home<L>, store: Option<&S>) -> Result<Home<L>> {
    let current = journal::current(home).await?;
    if let Some(store) = store
        && let Ok(copy) = Journal::copy(store).await
        && copy.last_move().is_some()
    {
        copy.check_home(&home.topics_found().await?)?;
    }
    Ok(current)
}

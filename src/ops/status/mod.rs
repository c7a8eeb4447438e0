//! Whether all is well, from Kafka and Cassandra alone, so that it works with no instance running.

mod apply;
mod backlog;
mod curves;
mod findings;
mod sources;
mod standby;

pub use apply::ApplyStatus;
pub use findings::Finding;
use findings::Findings;
use futures::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;
use sources::SourceRecords;
pub use sources::SourceStatus;
pub use standby::StandbyStatus;

use super::curve::view::ScheduledView;
use super::dead_letters::{self, LetterFilter, OpenCount};
use super::level_ups::pause;
use super::traffic::{self, RecentTraffic};
use crate::control::journal::Journal;
use crate::control::{self, Home, held, journal};
use crate::ports::{Fault, Log, Result, SourceOffsets, Store, TopicKind};
use crate::route::Feed;
use crate::wire::journal::{Loss, Pause};

const APPLY_KEEPS_UP_WITHIN_SECONDS: f64 = 60.0;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Status {
    pub ok: bool,
    pub findings: Vec<Finding>,
    pub curve_version: Option<u32>,
    /// The first of `scheduled_changes`.
    pub scheduled_change: Option<ScheduledView>,
    pub scheduled_changes: Vec<ScheduledView>,
    /// Level-ups are paused while there is one.
    pub pauses: Vec<Pause>,
    pub open_dead_letters: Option<usize>,
    pub apply: Option<ApplyStatus>,
    /// `None` if the keyspace has replicas in one datacenter alone.
    pub standby: Option<StandbyStatus>,
    pub sources: Vec<SourceStatus>,
    /// Oldest first. These are settled, and so no findings.
    pub accepted_losses: Vec<Loss>,
}

/// A server that fails is one more finding, and the rest is still reported.
pub async fn status<L: Log, S: Store>(home: &Home<L>, store: Result<S>, feeds: &[Feed<L>]) -> Status {
    let mut status = Status::default();
    let mut findings = Findings::default();
    let current = match current_home(home, store.as_ref().ok()).await {
        // Anything else that was found here would be out of date, and its advice harmful.
        Err(Fault::Fatal(problem)) => {
            findings.add("not_home", problem, "run status with the configuration of the new home");
            return Status { findings: findings.0, ..status };
        }
        // If Kafka is down, that is found below.
        current => current.ok(),
    };
    let home = current.as_ref().unwrap_or(home);
    let source_reads: Vec<_> = feeds.iter().map(|feed| sources::read(home, feed)).collect();
    let our_topics = home.names.topics(home.partitions).map(|(topic, _)| topic.to_owned());
    let (source_views, curves, letters, journal, concerns) = futures::join!(
        join_all(source_reads),
        control::curves::read(home),
        Box::pin(dead_letters::count(home, store.as_ref().ok(), &LetterFilter::NONE)),
        Journal::on_topic(home),
        home.log.concerns(&our_topics, TopicKind::Ours)
    );

    // If the curves cannot be read, the other reads of the home would only report the same outage in other words.
    let kafka_answers = curves.is_ok();
    let mut known = SourceRecords::default();
    let mut open_letters = None;
    let mut traffic = RecentTraffic::default();
    if let Some(curves) = findings.unless_failed(curves) {
        status.curve_version = curves.current().map(|current| current.version);
        status.scheduled_changes = ScheduledView::all(&curves);
        status.scheduled_change = status.scheduled_changes.first().cloned();
        curves::check(&curves, home.now(), &mut findings);
        open_letters = findings.unless_failed(letters);
        known.journal = findings.unless_failed(journal).unwrap_or_default();
        findings.add_settings(concerns);
    }

    if let Some(store) = findings.unless_failed(store) {
        findings.add_settings(store.concerns().await);
        known.last_events = findings.unless_failed(store.last_events().await).unwrap_or_default();
        traffic = findings.unless_failed(traffic::read(&store, home.now()).await).unwrap_or_default();
        known.journal.facts.extend(findings.unless_failed(store.facts().await).unwrap_or_default());
        known.held = findings.unless_failed(held_offsets(&store).await);
        for notice in findings.unless_failed(store.notices().await).unwrap_or_default() {
            findings.add("yielded", notice.problem, "mend the cause; the instance tries again by itself");
        }
        let standby = standby::check(&store, home.now(), &mut findings).await;
        status.standby = findings.unless_failed(standby).flatten();
        if kafka_answers {
            let applying = apply::check(home, &store, status.curve_version, &mut findings).await;
            status.apply = findings.unless_failed(applying);
        }
    }

    status.pauses = known.journal.open_pauses().into_iter().cloned().collect();
    for open in &status.pauses {
        findings.add("paused", pause::describe(open), pause::way_out(open));
    }
    status.accepted_losses = known.journal.losses();
    for (feed, view) in feeds.iter().zip(source_views) {
        status.sources.push(sources::check(&feed.source.name, view, &known, &mut findings));
    }
    if status.apply.as_ref().is_some_and(|apply| apply.backlog.behind_seconds < APPLY_KEEPS_UP_WITHIN_SECONDS) {
        for source in &mut status.sources {
            sources::check_for_silence(source, &traffic, home.now(), &mut findings);
        }
    }
    if let Some(open) = open_letters {
        status.open_dead_letters = Some(open.letters);
        check_letters(home, open, &mut findings);
    }
    Status { ok: findings.0.is_empty(), findings: findings.0, ..status }
}

fn check_letters<L: Log>(home: &Home<L>, open: OpenCount, findings: &mut Findings) {
    if open.letters == 0 {
        return;
    }
    let mut problem = format!("open dead letters: {}", open.letters);
    if let Some((oldest, retention)) = open.oldest.zip(home.log.retention()) {
        problem += &format!("; the oldest expires after {}", oldest.after(retention));
    }
    findings.add("dead_letters", problem, "run `dead-letters list`, then retry or dismiss them");
}

async fn held_offsets<S: Store>(store: &S) -> Result<SourceOffsets> {
    match store.id().await? {
        Some(store_id) => held::last_noted(store, store_id).await,
        None => Ok(SourceOffsets::new()),
    }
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

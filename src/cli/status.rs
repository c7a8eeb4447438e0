//! `status`.

use anyhow::Result;

use super::app::App;
use super::backend::Backend;
use super::output::{or_dash, plain, table};
use super::verdict::Verdict;
use crate::ops::status;
use crate::ops::status::{ApplyStatus, Finding, SourceStatus, StandbyStatus, Status};
use crate::ops::words::span;
use crate::wire::journal::Loss;

pub async fn run(app: &App<impl Backend>) -> Result<Verdict> {
    let (store, concerns) = app.backend.open_store_or_explain(&app.config).await;
    let mut status = status::status(&app.home, store, &app.feeds()).await;
    status.findings.extend(concerns.into_iter().map(Finding::of_settings));
    status.ok &= status.findings.is_empty();
    app.out.report(&status, || describe(&status))?;
    Ok(Verdict::fine_if(status.ok))
}

fn describe(status: &Status) -> String {
    let row = |SourceStatus { name, reachable, backlog, last_heard, lateness_seconds, .. }: &SourceStatus| {
        let lag = reachable.then_some(backlog.lag);
        let behind = reachable.then(|| span(backlog.behind_seconds));
        let state = match lag {
            None => "cut off",
            Some(0) => "up to date",
            Some(_) => "catching up",
        };
        [
            name.clone(),
            state.to_owned(),
            or_dash(lag),
            or_dash(behind),
            or_dash(*last_heard),
            or_dash(lateness_seconds.map(span)),
        ]
    };
    let mut lines = vec![
        table(["source", "state", ">lag", ">behind", "last heard", ">late by"], status.sources.iter().map(row)),
        String::new(),
    ];
    if let Some(ApplyStatus { partitions, partitions_owned, states, backlog, recovery_due, curve_walk_due, .. }) =
        &status.apply
    {
        lines.push(format!(
            "apply: {partitions_owned} of {partitions} partitions owned, lag {}, recovery due {recovery_due}",
            backlog.lag
        ));
        let states: Vec<String> =
            states.iter().filter(|(_, count)| **count > 0).map(|(state, count)| format!("{count} {state}")).collect();
        lines.extend((!states.is_empty()).then(|| format!("partitions: {}", states.join(", "))));
        lines.extend(curve_walk_due.then(|| "curve: still being announced".to_owned()));
    }
    if let Some(ApplyStatus { partitions, partitions_with_progress: filled @ 1.., .. }) = &status.apply {
        lines.push(format!("progress topic: filled for {filled} of {partitions} partitions"));
    }
    lines.extend(
        status.apply.as_ref().map(|_| status.standby.as_ref().map_or("standby: none".into(), describe_standby)),
    );
    for Loss { at, author, lost } in &status.accepted_losses {
        lines.push(plain(&format!("loss accepted by {author} at {at}: {}", lost.join("; "))));
    }
    lines.extend(status.scheduled_changes.iter().map(super::curve::describe_scheduled));
    lines.push(format!(
        "curve version: {}\nopen dead letters: {}\n",
        or_dash(status.curve_version),
        or_dash(status.open_dead_letters)
    ));
    lines.extend(
        status
            .findings
            .iter()
            .map(|finding| format!("PROBLEM  {}\n         {}", plain(&finding.problem), finding.action)),
    );
    lines.extend(status.ok.then(|| "All is well.".to_owned()));
    lines.join("\n")
}

fn describe_standby(StandbyStatus { datacenters, behind_seconds, whole_until }: &StandbyStatus) -> String {
    let behind = behind_seconds.map_or("not asked yet".into(), |behind| format!("{} behind", span(behind)));
    plain(&format!("standby: {}, {behind}; a take-over would read again from {whole_until}", datacenters.join(", ")))
}

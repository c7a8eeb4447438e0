//! The overview: whether all is well, and the latest level-ups.

use std::time::Duration;

use maud::{Markup, html};

use super::widgets::{
    Tone, badge, capitalized, card, for_an_engineer, heading, later, name, notice, table, tiles, time,
};
use super::{LETTERS, LEVEL_UPS, curves, level_ups, traffic};
use crate::ops::status::{Finding, SourceStatus, Status};
use crate::ops::words::{count, span, thousands};
use crate::primitives::Time;
use crate::wire::input::Source;

/// A source that has sent nothing for this long is not shown as up to date, though nothing may be wrong.
const IDLE_AFTER: Duration = Duration::from_secs(600);

pub fn page() -> Markup {
    html! {
        (heading("Overview", "Whether every match is being counted. Times are in UTC.", html! {}))
        (later("/console/parts/status", "Checking that all is well", Some(10)))
        (card("Throughput and lateness", later(traffic::PART, "Reading the traffic", Some(30))))
        (level_ups::latest())
    }
}

pub fn status(status: &Status, now: Time) -> Markup {
    let or_unknown = |figure: Option<String>| figure.unwrap_or("unknown".into());
    let standby = status.standby.as_ref().map(|standby| or_unknown(standby.behind_seconds.map(span)));
    let apply = status.apply.as_ref();
    let datacenters = status.sources.iter().filter(|source| source.name != Source::GRANTS);
    html! {
        div.verdict.good[status.ok].warn[!status.ok] {
            p.soft.checked { "Checked at " (now.to_string().get(11..19).unwrap_or_default()) }
            @if status.ok {
                h2 { "All is well" } p { "No XP is missing, and no level-up is held back." }
            } @else {
                h2 { (count(status.findings.len(), "thing")) @if status.findings.len() == 1 { " needs" } @else { " need" } " attention" }
                ul { @for each in &status.findings { (finding(each)) } }
            }
        }
        @for scheduled in &status.scheduled_changes { (curves::scheduled(scheduled, html! { a.button href=(curves::link_to_change(scheduled)) { "Open it" } })) }
        @for loss in &status.accepted_losses {
            (notice(Tone::Plain, html! { (loss.author) " accepted a loss on " (time(loss.at)) ": " (loss.lost.join("; ")) }))
        }
        (tiles([
            ("curve version", or_unknown(status.curve_version.map(thousands))),
            ("partitions at work", or_unknown(apply.map(|apply| format!("{} of {}", apply.partitions_owned, apply.partitions)))),
            ("open dead letters", or_unknown(status.open_dead_letters.map(thousands))),
            (if standby.is_some() { "standby is behind by" } else { "standby region" }, or_unknown(standby.or(apply.map(|_| "none".into())))),
        ]))
        (card("Datacenters", table(
            &["Datacenter", "State", ">Matches waiting", ">Oldest has waited", ">Last match", ">It arrived late by"],
            html! { @for source in datacenters { (datacenter(source, now)) } },
        )))
    }
}

/// What a finding means to somebody who does not run the servers.
fn headline(code: &str) -> &'static str {
    match code {
        "dead_letters" => "Some matches were refused, and their XP is not counted",
        "paused" => "Level-ups are paused, so no reward is paid",
        "unavailable" => "A server is not answering",
        "source_quiet" => "A datacenter has gone quiet",
        "source_unreachable" | "no_topic" => "Matches from one place are not arriving",
        "no_owner" | "blocked" | "yielded" | "moving" => "Some XP is not being counted now",
        "behind" | "open_transaction" => "XP is being counted late",
        "recovering" | "walking" | "replay_due" | "gap" => "Totals may be low, or level-ups held back",
        "records_lost" | "former_home" => "Some XP may be missing",
        "curve_due" => "A change of curves is not finished",
        "standby" => "The standby region is behind",
        _ => "Something is set up wrongly",
    }
}

fn finding(Finding { code, problem, action }: &Finding) -> Markup {
    let problem = html! { p.soft { (capitalized(problem)) "." } };
    let action = html! {
        p { @for (index, part) in capitalized(action).split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } "." }
    };
    html! {
        li {
            strong { (headline(code)) }
            @match *code {
                "dead_letters" => { (problem) p { "Look at each, and then retry or dismiss it. " a href=(LETTERS.path) { "Open the dead letters" } } }
                "paused" => { (problem) p { "XP is counted meanwhile. " a href=(LEVEL_UPS.path) { "Open the level-ups" } } }
                "source_quiet" => { (problem) (action) }
                _ => { p { "Tell whoever is on call." } (for_an_engineer(html! { (problem) (action) })) }
            }
        }
    }
}

fn datacenter(
    SourceStatus { name: source, reachable, backlog, last_heard, lateness_seconds, quiet }: &SourceStatus,
    now: Time,
) -> Markup {
    let or_dash = |text: Option<String>| text.unwrap_or("–".into());
    // A busy datacenter always has a few matches on their way.
    let state = match (reachable, backlog.behind_seconds < 5.0) {
        (false, _) => badge(Tone::Bad, "cut off"),
        (true, true) if *quiet => badge(Tone::Warn, "gone quiet"),
        (true, true) if last_heard.is_none_or(|heard| now.since(heard) > IDLE_AFTER) => badge(Tone::Plain, "idle"),
        (true, true) => badge(Tone::Good, "up to date"),
        (true, false) => badge(Tone::Warn, "catching up"),
    };
    html! {
        tr {
            th scope="row" { (name(source)) }
            td { (state) }
            td.n { (or_dash(reachable.then(|| thousands(backlog.lag)))) }
            td.n { (or_dash(reachable.then(|| span(backlog.behind_seconds)))) }
            td.n { (or_dash(last_heard.map(|heard| format!("{} ago", span(now.since(heard).as_secs_f64()))))) }
            td.n { (or_dash(lateness_seconds.map(span))) }
        }
    }
}

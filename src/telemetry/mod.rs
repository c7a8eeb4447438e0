//! One function for each thing that happens, which emits both its metric and its log line.
//! Only `build` comes from input, and `builds.rs` bounds it. `source` is a name from the configuration, and the other
//! labels are enums.
//! No log line holds a player's id, because an erasure could not reach it.

mod builds;
pub mod health;
pub mod pulse;
mod setup;
mod throttle;

use std::fmt::Display;
use std::time::{Duration, Instant};

use metrics::{counter, gauge, histogram};
pub use setup::{LogFormat, Metrics, start_logging};
use tracing::{debug, error, info, warn};

use crate::ledger::{Cause, Kind, News, Tally};
use crate::primitives::Time;
use crate::wire::Reason;
use crate::wire::dead_letter::DeadLetter;

/// Makes a source's counters exist, so that their first rise is seen as one.
pub fn source_started(source: &str) {
    routed(source, &[], 0, Time::MIN);
    applied(source, "", Tally::default());
    dropped_for_erased(source, 0);
    for reason in Reason::ALL {
        counter!("xpledger_dead_letters_total", "source" => source.to_owned(), "reason" => reason.code()).increment(0);
    }
}

pub fn routed(source: &str, event_times: &[Time], skipped: u64, now: Time) {
    let source = [("source", source.to_owned())];
    counter!("xpledger_events_total", &source).increment(event_times.len() as u64);
    counter!("xpledger_events_skipped_total", &source).increment(skipped);
    let lateness = histogram!("xpledger_event_lateness_seconds", &source);
    event_times.iter().for_each(|time| lateness.record(now.since(*time)));
    if let Some(last) = event_times.last() {
        gauge!("xpledger_source_lateness_seconds", &source).set(now.since(*last));
        gauge!("xpledger_source_last_heard_timestamp_seconds", &source).set(now.since(Time::MIN));
    }
}

/// The letter's message may quote the input, and so a player's id. `dead-letters list --id` shows it.
pub fn dead_letter(DeadLetter { id, source, reason, topic, partition, offset, .. }: &DeadLetter) {
    counter!("xpledger_dead_letters_total", "source" => source.clone(), "reason" => reason.clone()).increment(1);
    if let Some(unlogged) = throttle::allow("dead letter", &format!("{source} {reason}")) {
        warn!(source, reason, place = format!("{topic}[{partition}]"), offset, id, unlogged, "dead letter");
    }
}

/// What a source's consumer sees of its cluster. `lag` is `None` while it is not known.
pub fn source_seen(source: &str, connected: bool, lag: Option<i64>, open_transaction: Duration) {
    let source = [("source", source.to_owned())];
    gauge!("xpledger_source_connected", &source).set(u8::from(connected));
    gauge!("xpledger_source_open_transaction_seconds", &source).set(open_transaction);
    if let Some(lag) = lag {
        gauge!("xpledger_source_lag_records", &source).set(lag as f64);
    }
}

/// After a server's restart.
pub fn rewound(partitions: usize, lost_level_ups: usize) {
    if partitions > 0 {
        info!(partitions, lost_level_ups, "a server has stopped or restarted, so the last records are applied again");
    }
}

pub fn apply_lag(records: i64) {
    gauge!("xpledger_apply_lag_records").set(records as f64);
}

pub fn applied(source: &str, build: &str, tally: Tally) {
    // A command's items have no source, and no entries.
    if source.is_empty() {
        return;
    }
    if !build.is_empty() {
        builds::BUILDS.lock().add(build, tally, Instant::now());
    }
    let source = [("source", source.to_owned())];
    counter!("xpledger_out_of_season_entries_total", &source).increment(tally.out_of_season);
    counter!("xpledger_entries_total", &source).increment(tally.fresh);
    counter!("xpledger_xp_total", &source).increment(tally.xp);
    counter!("xpledger_duplicates_total", &source).increment(tally.duplicates);
    counter!("xpledger_conflicts_total", &source).increment(tally.conflicts);
    counter!("xpledger_late_entries_total", &source).increment(tally.late);
}

pub fn dropped_for_erased(source: &str, entries: u64) {
    counter!("xpledger_erased_entries_total", "source" => source.to_owned()).increment(entries);
}

pub fn erased_players(count: usize) {
    gauge!("xpledger_erased_players").set(count as f64);
}

pub fn announced<'a>(news: impl Iterator<Item = &'a News>, now: Time) {
    let delay = histogram!("xpledger_match_to_level_up_seconds");
    let mut counts = [("match", 0), ("grant", 0), ("curve_change", 0), ("repair", 0)];
    let mut revoked = 0;
    for news in news {
        let climb = match news {
            News::Climb(climb) => climb,
            News::Revocation(revocation) => {
                revoked += revocation.levels().count() as u64;
                continue;
            }
        };
        let cause = match climb.cause {
            Cause::Event(Kind::Match | Kind::OutOfSeason, _) => {
                delay.record(now.since(climb.event_time));
                0
            }
            Cause::Event(Kind::Grant, _) => 1,
            Cause::CurveChange => 2,
            Cause::Owed => 3,
        };
        counts[cause].1 += climb.levels.clone().count() as u64;
    }
    for (cause, count) in counts {
        counter!("xpledger_level_ups_total", "cause" => cause).increment(count);
    }
    counter!("xpledger_levels_revoked_total").increment(revoked);
}

pub fn recovered(partitions: usize, to_refill: i64) {
    info!(partitions, to_refill, "applying");
}

/// This instance's by-player partitions.
#[derive(Default)]
pub struct Owned {
    /// How many are in each state.
    pub states: Vec<(&'static str, usize)>,
    /// How many store entries.
    pub applying: usize,
    pub to_refill: i64,
    pub curve_walk_due: bool,
}

pub fn owning(owned: &Owned) {
    for (state, count) in &owned.states {
        gauge!("xpledger_partition_states", "state" => *state).set(*count as f64);
    }
    gauge!("xpledger_owned_partitions").set(owned.applying as f64);
    gauge!("xpledger_recovery_due_records").set(owned.to_refill as f64);
    gauge!("xpledger_curve_walk_due").set(u8::from(owned.curve_walk_due));
}

pub fn gaps_open(partitions: usize, new: &[String]) {
    gauge!("xpledger_replay_due_partitions").set(partitions as f64);
    for problem in new {
        error!(problem, "a gap is open, so level-ups are held back: run status");
    }
}

pub fn paused(is_paused: bool) {
    gauge!("xpledger_level_ups_paused").set(u8::from(is_paused));
}

pub fn arranged(partitions: u32, undrained_homes: usize) {
    gauge!("xpledger_partitions").set(partitions);
    gauge!("xpledger_undrained_homes").set(undrained_homes as f64);
}

/// `unrepaired_from` is the start of the outages that no repair has followed.
pub fn standby_seen(behind: Duration, unrepaired_from: Option<Time>) {
    gauge!("xpledger_standby_repair_due").set(u8::from(unrepaired_from.is_some()));
    gauge!("xpledger_standby_behind_seconds").set(behind);
}

pub fn blocked(partition: &impl Display, cause: &str) {
    if let Some(unlogged) = throttle::allow("blocked", "") {
        error!(%partition, cause, unlogged, "a partition is blocked");
    }
}

pub fn yielding(part: &str, cause: &str) {
    error!(part, cause, "yielding: this instance leaves the group, so that others can take its partitions");
}

pub fn yielded(part: &'static str, yielded: bool) {
    gauge!("xpledger_yielded", "part" => part).set(u8::from(yielded));
}

pub fn chore_failed(chore: &'static str, cause: &impl Display) {
    debug!(chore, cause = cause.to_string(), "a chore failed, and will be done again");
}

pub fn curve_in_use(version: u32) {
    gauge!("xpledger_curve_version").set(version);
    info!(version, "using curve");
}

/// `overdue` is a scheduled change that has missed its time, or whose grant has yet to be sent.
pub fn schedule_seen(overdue: bool) {
    gauge!("xpledger_curve_change_due").set(u8::from(overdue));
}

pub fn levels_not_kept(cause: &impl Display) {
    if let Some(unlogged) = throttle::allow("keep levels", "") {
        warn!(cause = cause.to_string(), unlogged, "a scheduled change's grant could not be sent");
    }
}

pub fn cache_size(bytes: usize) {
    gauge!("xpledger_cache_bytes").set(bytes as f64);
}

pub fn foreign_record(message: &str) {
    counter!("xpledger_foreign_records_total").increment(1);
    if let Some(unlogged) = throttle::allow("foreign", "") {
        warn!(unlogged, "passing over: {message}");
    }
}

pub fn rebalanced(part: &'static str) {
    counter!("xpledger_rebalances_total", "part" => part).increment(1);
}

pub fn interrupted(why: &impl Display) {
    debug!("starting afresh: {why}");
}

pub fn request(server: &'static str, operation: &'static str, took: Duration) {
    histogram!("xpledger_request_seconds", "server" => server, "operation" => operation).record(took);
}

pub fn retrying(server: &'static str, cause: &str) {
    counter!("xpledger_retries_total", "server" => server).increment(1);
    if let Some(unlogged) = throttle::allow("retry", server) {
        warn!(server, cause, unlogged, "retrying");
    }
}

/// Trouble that the Kafka client is already dealing with by itself.
pub fn client_trouble(brokers: &str, cause: &str) {
    if let Some(unlogged) = throttle::allow("client", brokers) {
        warn!(brokers, cause, unlogged, "trouble with Kafka");
    }
}

pub fn server_probed(server: &'static str, up: bool) {
    gauge!("xpledger_server_up", "server" => server).set(u8::from(up));
}

pub fn http_served(route: &str, status: u16, took: Duration) {
    histogram!("xpledger_http_request_seconds", "route" => route.to_owned(), "status" => status.to_string())
        .record(took);
}

/// `cause` is one of a few fixed sentences, each of which is throttled by itself.
pub fn http_overloaded(cause: &str) {
    if let Some(unlogged) = throttle::allow("overloaded", cause) {
        warn!(cause, unlogged, "HTTP is overloaded");
    }
}

pub fn tokens_guessed(client: std::net::IpAddr) {
    if let Some(unlogged) = throttle::allow("guesses", "") {
        warn!(%client, unlogged, "a client keeps sending wrong tokens, and is being slowed");
    }
}

pub fn read_failed(cause: &impl Display) {
    if let Some(unlogged) = throttle::allow("read", "") {
        warn!(cause = cause.to_string(), unlogged, "a read failed");
    }
}

//! Where logs and metrics go.

use std::io::{IsTerminal, stderr};

use metrics::{describe_counter, describe_gauge, describe_histogram};
use metrics_exporter_prometheus::{BuildError, Matcher, PrometheusBuilder, PrometheusHandle};
use serde::Deserialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// The drivers' own lines repeat ours without a rate limit, so only `RUST_LOG` turns them on.
pub fn start_logging(format: LogFormat, level: LevelFilter) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("xpledger={level}")));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).with_target(false);
    match format {
        LogFormat::Text => logs.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}

#[derive(Clone)]
pub struct Metrics {
    recorded: PrometheusHandle,
    deployment: String,
}

impl Metrics {
    /// Every series has the deployment's name as a label, so that several deployments can share a Prometheus.
    pub fn start(deployment: &str, partitions: u32) -> Result<Self, BuildError> {
        let requests = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];
        let delays = [0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 21_600.0, 86_400.0, 604_800.0];
        let handle = PrometheusBuilder::new()
            .add_global_label("deployment", deployment)
            .set_buckets(&delays)?
            .set_buckets_for_metric(Matcher::Suffix("request_seconds".into()), &requests)?
            .install_recorder()?;
        describe();
        for server in ["kafka", "cassandra"] {
            metrics::counter!("xpledger_retries_total", "server" => server).increment(0);
        }
        metrics::counter!("xpledger_foreign_records_total").increment(0);
        metrics::gauge!("xpledger_replay_due_partitions").increment(0);
        metrics::gauge!("xpledger_partitions").set(partitions);
        Ok(Self { recorded: handle, deployment: deployment.to_owned() })
    }

    pub fn render(&self) -> String {
        self.recorded.render() + &super::builds::BUILDS.lock().render(&self.deployment)
    }

    /// Folds samples into their buckets. Unless this is called often, they pile up.
    pub fn tidy(&self) {
        self.recorded.run_upkeep();
    }
}

fn describe() {
    describe_counter!("xpledger_events_total", "Matches and grant messages accepted, repeats included.");
    describe_counter!("xpledger_events_skipped_total", "Matches from before count_from.");
    describe_counter!("xpledger_dead_letters_total", "Messages refused.");
    describe_counter!("xpledger_entries_total", "Awards counted.");
    describe_counter!("xpledger_xp_total", "XP that those awards gave, without what grants took back.");
    describe_counter!("xpledger_duplicates_total", "Awards that were in the ledger already.");
    describe_counter!("xpledger_conflicts_total", "Copies of an award with another time or amount.");
    describe_counter!("xpledger_late_entries_total", "Awards that arrived behind their player's rollup.");
    describe_counter!("xpledger_erased_entries_total", "Awards that were dropped, because their player is erased.");
    describe_counter!("xpledger_level_ups_total", "Level-ups committed.");
    describe_counter!("xpledger_levels_revoked_total", "Revocations committed.");
    describe_counter!(
        "xpledger_out_of_season_entries_total",
        "Awards that were stored and not counted, being out of season."
    );
    describe_gauge!("xpledger_level_ups_paused", "1 while level-ups are paused.");
    describe_counter!("xpledger_foreign_records_total", "Records of internal topics that xpledger did not write.");
    describe_counter!("xpledger_rebalances_total", "Assignments received.");
    describe_counter!("xpledger_retries_total", "Calls to a server that failed and were tried again.");
    describe_gauge!("xpledger_source_connected", "1 if the source's cluster answers, whether or not it has records.");
    describe_gauge!("xpledger_source_lag_records", "Records of a source that this instance has yet to route.");
    describe_gauge!(
        "xpledger_source_open_transaction_seconds",
        "How long a producer's open transaction has held a source up."
    );
    describe_gauge!("xpledger_source_lateness_seconds", "From event time to arrival, for the source's last event.");
    describe_gauge!("xpledger_source_last_heard_timestamp_seconds", "When the source's last event arrived.");
    describe_gauge!("xpledger_apply_lag_records", "By-player records that this instance has yet to apply.");
    describe_gauge!("xpledger_partitions", "By-player partitions in all.");
    describe_gauge!("xpledger_owned_partitions", "By-player partitions that this instance is applying.");
    describe_gauge!("xpledger_recovery_due_records", "Committed by-player records that are not yet back in the store.");
    describe_gauge!("xpledger_replay_due_partitions", "Partitions that announce nothing, because a gap is open.");
    describe_gauge!("xpledger_undrained_homes", "Former homes whose last awards have yet to be fetched.");
    describe_gauge!("xpledger_standby_behind_seconds", "How long a standby has taken no write, or 0 without one.");
    describe_gauge!("xpledger_standby_repair_due", "1 from a standby's outage until a person confirms its repair.");
    describe_gauge!("xpledger_partition_states", "This instance's by-player partitions in each state.");
    describe_gauge!("xpledger_yielded", "1 while this instance has left a group because it could make no progress.");
    describe_gauge!("xpledger_curve_version", "The curve in use.");
    describe_gauge!("xpledger_curve_walk_due", "1 while a new curve has not been announced to every player.");
    describe_gauge!("xpledger_curve_change_due", "1 while a scheduled change of curve, or its grant, is due.");
    describe_gauge!("xpledger_erased_players", "Players who have been erased.");
    describe_gauge!("xpledger_cache_bytes", "Estimated size of the cache of players.");
    describe_gauge!("xpledger_server_up", "1 if the server answered the last probe.");
    describe_histogram!("xpledger_event_lateness_seconds", "From event time to arrival.");
    describe_histogram!("xpledger_match_to_level_up_seconds", "From the end of a match to the commit of its level-up.");
    describe_histogram!("xpledger_request_seconds", "Calls to Kafka and Cassandra.");
    describe_histogram!("xpledger_http_request_seconds", "HTTP requests.");
}

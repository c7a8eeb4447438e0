//! How long topics keep their records.

use std::time::Duration;

use rdkafka::admin::{AdminOptions, AlterConfig, ConfigResource, ConfigSource, ResourceSpecifier};

use super::admin::setting;
use super::cluster::{Kafka, TIMEOUT};
use crate::ports::{Fault, Names, Result, Server};
use crate::retry::RetryPolicy;

/// Kafka deletes whole segments, so a record outlives the retention by as long as its segment was open.
const SEGMENT_AT_MOST: Duration = Duration::from_secs(86_400);
const SEGMENT_AT_LEAST: Duration = Duration::from_secs(60);

impl Kafka {
    pub(super) async fn set_retention(&self, names: &Names) -> Result<()> {
        let Some(retention) = self.cluster.retention else { return Ok(()) };
        let wanted = [("retention.ms", retention), ("segment.ms", retention.clamp(SEGMENT_AT_LEAST, SEGMENT_AT_MOST))];
        let wanted = wanted.map(|(key, time)| (key, time.as_millis().to_string()));
        let is_set = |found: &ConfigResource| wanted.iter().all(|(key, value)| setting(found, key) == Some(value));
        for topic in names.with_player_ids() {
            let found = self.settings_of(topic).await?;
            if is_set(&found) {
                continue;
            }
            // This request resets every setting that it leaves out.
            let own = found.entries.iter().filter(|entry| entry.source == ConfigSource::DynamicTopic);
            let own = own.filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?)));
            let entries = own.chain(wanted.iter().map(|(key, value)| (*key, value.as_str()))).collect();
            let change = [AlterConfig { specifier: ResourceSpecifier::Topic(topic), entries }];
            let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
            for result in self.admin()?.alter_configs(&change, &options).await.map_err(|error| self.fault(error))? {
                let settings = wanted.each_ref().map(|(key, value)| format!("{key}={value}")).join(" and ");
                let fix = format!("allow the Kafka user AlterConfigs on it, or set {settings}");
                result.map_err(|(_, error)| Fault::Fatal(format!("cannot change topic {topic} ({error}): {fix}")))?;
            }
            // Brokers hear of the change a moment after the controller has made it.
            let not_yet = || Fault::Unavailable(Server::Kafka, format!("topic {topic} has not taken its retention"));
            let has_changed = || async { is_set(&self.settings_of(topic).await?).then_some(()).ok_or_else(not_yet) };
            RetryPolicy::BRIEF.retry(has_changed).await?;
        }
        Ok(())
    }

    pub(super) async fn find_lifetime(&self, topic: &str) -> Result<Option<Duration>> {
        let found = self.settings_of(topic).await?;
        let time = |key: &str| setting(&found, key)?.parse().ok().map(Duration::from_millis);
        let deletes = setting(&found, "cleanup.policy").is_none_or(|policy| policy.contains("delete"));
        let retention = time("retention.ms").filter(|_| deletes);
        Ok(retention.map(|retention| retention.saturating_add(time("segment.ms").unwrap_or_default())))
    }
}

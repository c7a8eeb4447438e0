//! How long topics keep their records.

use std::time::Duration;

use super::admin::setting;
use super::cluster::{Kafka, TIMEOUT};
use super::native;
use crate::ports::{Fault, Names, Result, Server};
use crate::retry::RetryPolicy;

/// Kafka deletes whole segments, so a record outlives the retention by as long as its segment was open.
const SEGMENT_AT_MOST: Duration = Duration::from_secs(86_400);
const SEGMENT_AT_LEAST: Duration = Duration::from_secs(60);

impl Kafka {
    pub(super) async fn set_retention(&self, names: &Names) -> Result<()> {
        let Some(retention) = self.cluster.retention else { return Ok(()) };
        let _admin = self.admin()?;
        for topic in names.with_player_ids() {
            if let Some(reason) = self.set_time(topic, "retention.ms", retention).await? {
                let fix =
                    format!("allow the Kafka user AlterConfigs on it, or set retention.ms={}", retention.as_millis());
                return Err(Fault::Fatal(format!("cannot change topic {topic} ({reason}): {fix}")));
            }
            // A hosted cluster may keep this one to itself. `find_lifetime` goes by the real value.
            self.set_time(topic, "segment.ms", retention.clamp(SEGMENT_AT_LEAST, SEGMENT_AT_MOST)).await?;
        }
        Ok(())
    }

    /// Returns the broker's reason if it refuses.
    async fn set_time(&self, topic: &str, key: &'static str, time: Duration) -> Result<Option<String>> {
        let millis = time.as_millis().to_string();
        let is_set = || async { Ok::<_, Fault>(setting(&self.settings_of(topic).await?, key) == Some(&millis)) };
        if is_set().await? {
            return Ok(None);
        }
        let name = topic.to_owned();
        let value = millis.clone();
        let change = move |reader: &_| native::set_topic_setting(reader, &name, key, &value, TIMEOUT);
        let refusal = self.ask(None, format!("topic {topic}"), change).await?;
        if refusal.is_none() {
            // Brokers hear of the change a moment after the controller has made it.
            let not_yet = || Fault::Unavailable(Server::Kafka, format!("topic {topic} has not taken its {key}"));
            RetryPolicy::BRIEF.retry(|| async { is_set().await?.then_some(()).ok_or_else(not_yet) }).await?;
        }
        Ok(refusal)
    }

    pub(super) async fn find_lifetime(&self, topic: &str) -> Result<Option<Duration>> {
        let found = self.settings_of(topic).await?;
        let time = |key: &str| setting(&found, key)?.parse().ok().map(Duration::from_millis);
        let deletes = setting(&found, "cleanup.policy").is_none_or(|policy| policy.contains("delete"));
        let retention = time("retention.ms").filter(|_| deletes);
        Ok(retention.map(|retention| retention.saturating_add(time("segment.ms").unwrap_or_default())))
    }
}

//! The real settings of topics, which a studio often makes beforehand, held against what the promises need.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::admin::{AdminOptions, ResourceSpecifier};
use rdkafka::consumer::Consumer;

use super::cluster::{Kafka, TIMEOUT};
use crate::config::SAFE_REPLICAS;
use crate::ports::{Names, Result, TopicKind};

/// The largest record that is written: a dead letter that holds 900 KiB of a message.
const LARGEST_RECORD: i64 = 1_000_000;
/// A source that keeps its records for less leaves no time to mend an outage.
const SHORTEST_RETENTION_MS: i64 = 3_600_000;

struct Topic<'a> {
    name: &'a str,
    /// Empty if the Kafka user may not read them.
    settings: BTreeMap<String, String>,
    /// Of the partition that has the fewest.
    replicas: i64,
    /// Those that are up, which is all that metadata lists.
    brokers: i64,
    /// What `kafka.retention` asks of it.
    retention: Option<Duration>,
}

impl Kafka {
    pub(super) async fn find_concerns(&self, topics: &[String], kind: TopicKind) -> Result<Vec<String>> {
        if topics.is_empty() {
            return Ok(Vec::new());
        }
        let wanted: Vec<_> = topics.iter().map(|name| ResourceSpecifier::Topic(name)).collect();
        let admin = self.admin()?;
        let described = admin.describe_configs(&wanted, &AdminOptions::new().request_timeout(Some(TIMEOUT))).await;
        let mut concerns = Vec::new();
        for (name, described) in topics.iter().zip(described.map_err(|error| self.fault(error))?) {
            let entries = described.into_iter().flat_map(|described| described.entries);
            let settings = entries.filter_map(|entry| Some((entry.name, entry.value?))).collect();
            let topic = name.clone();
            let counts = self.ask(None, format!("topic {name}"), move |reader| {
                let metadata = reader.fetch_metadata(Some(&topic), TIMEOUT)?;
                let replicas = metadata
                    .topics()
                    .iter()
                    .flat_map(|topic| topic.partitions())
                    .map(|partition| partition.replicas().len());
                Ok((replicas.min(), metadata.brokers().len()))
            });
            if let (Some(replicas), brokers) = counts.await? {
                let replicas = replicas as i64;
                let brokers = brokers as i64;
                let names = Names::new(name.split('.').next().unwrap_or(""));
                let kind = if kind == TopicKind::Ours && *name == names.progress { TopicKind::Compacted } else { kind };
                let holds_ids = kind == TopicKind::Ours && names.with_player_ids().contains(&name.as_str());
                let retention = self.cluster.retention.filter(|_| holds_ids);
                concerns.extend(Topic { name, settings, replicas, brokers, retention }.concerns(kind));
            }
        }
        Ok(concerns)
    }
}

impl Topic<'_> {
    fn concerns(&self, kind: TopicKind) -> Vec<String> {
        let ours = kind != TopicKind::Source;
        let Self { name, replicas, brokers, .. } = *self;
        let text = |key: &str| self.settings.get(key).map_or("", String::as_str);
        let number = |key: &str| text(key).parse::<i64>().ok();
        let mut found = Vec::new();
        let mut check = |is_wrong: bool, key: &str, cost: &str, fix: &str| {
            if is_wrong {
                found.push(format!("topic {name} has {key}={}, so {cost}: set {key}={fix}", text(key)));
            }
        };
        let cost = if ours {
            "it loses records that recovery needs"
        } else {
            "it is compacted, and matches with one key vanish unread"
        };
        let policy = text("cleanup.policy");
        match kind {
            TopicKind::Compacted => {
                check(policy.contains("delete"), "cleanup.policy", "it forgets idle players", "compact")
            }
            TopicKind::Ours | TopicKind::Source => check(policy.contains("compact"), "cleanup.policy", cost, "delete"),
        }

        let key = "unclean.leader.election.enable";
        let lost = "a failed broker can take acknowledged records with it";
        check(replicas > 1 && text(key) == "true", key, lost, "false");
        let in_sync = number("min.insync.replicas");
        check(replicas >= 3 && in_sync == Some(1), "min.insync.replicas", lost, "2");
        let stops =
            format!("nothing can be written unless more than {} of its {replicas} replicas are up", replicas - 1);
        check(ours && replicas >= 3 && in_sync >= Some(replicas), "min.insync.replicas", &stops, "2");

        let is_small = number("max.message.bytes").is_some_and(|bytes| bytes < LARGEST_RECORD);
        check(ours && is_small, "max.message.bytes", "a large record would stop its writer", "1048588");
        let configured = self.retention.map(|retention| retention.as_millis().to_string());
        if let Some(millis) = &configured {
            let differs = number("retention.ms").is_some() && text("retention.ms") != millis;
            check(differs, "retention.ms", "it does not follow kafka.retention", &format!("{millis}, as init does"));
        }
        if kind == TopicKind::Compacted {
            return found;
        }
        let must_be_unlimited: &[&str] =
            if configured.is_some() { &["retention.bytes"] } else { &["retention.ms", "retention.bytes"] };
        for key in must_be_unlimited {
            // A studio may cut the by-player topic to the age of its oldest backup.
            let expires = number(key).is_some_and(|limit| limit >= 0) && !Names::is_by_player(name);
            check(ours && expires, key, "it forgets records that are needed for ever", "-1");
        }
        let is_short = number("retention.ms").is_some_and(|millis| (0..SHORTEST_RETENTION_MS).contains(&millis));
        let is_input = !ours || Names::is_by_player(name);
        check(is_input && is_short, "retention.ms", "records expire during a short outage", "604800000, or more");

        if ours && replicas == 1 && brokers >= SAFE_REPLICAS.into() {
            found.push(format!("topic {name} has one replica on {brokers} brokers, so a lost broker loses records: give it {SAFE_REPLICAS}"));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ports::TopicKind::{Ours, Source};

    fn concerns(name: &str, kind: TopicKind, replicas: i64, setting: &str) -> Vec<String> {
        let settings =
            setting.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).into_iter().collect();
        let found = Topic { name, settings, replicas, brokers: 3, retention: None }.concerns(kind);
        found.iter().map(|concern| concern.rsplit(": ").next().unwrap().to_owned()).collect()
    }

    #[test]
    fn each_setting_that_can_lose_xp_is_named_with_its_fix_and_no_other_is() {
        for (name, kind, replicas, setting, wanted) in [
            ("matches", Source, 3, "cleanup.policy=compact,delete", Some("set cleanup.policy=delete")),
            ("matches", Source, 3, "retention.ms=60000", Some("set retention.ms=604800000, or more")),
            ("matches", Source, 3, "retention.ms=604800000", None),
            ("matches", Source, 3, "max.message.bytes=1000", None),
            (
                "matches",
                Source,
                3,
                "unclean.leader.election.enable=true",
                Some("set unclean.leader.election.enable=false"),
            ),
            ("matches", Source, 1, "unclean.leader.election.enable=true", None),
            ("xp.grants", Ours, 3, "min.insync.replicas=1", Some("set min.insync.replicas=2")),
            ("xp.grants", Ours, 3, "min.insync.replicas=2", None),
            ("xp.grants", Ours, 3, "min.insync.replicas=3", Some("set min.insync.replicas=2")),
            ("xp.grants", Ours, 3, "max.message.bytes=100000", Some("set max.message.bytes=1048588")),
            ("xp.grants", Ours, 1, "", Some("give it 3")),
            ("xp.dead-letter", Ours, 3, "retention.ms=604800000", Some("set retention.ms=-1")),
            ("xp.by-player", Ours, 3, "retention.ms=604800000", None),
        ] {
            assert_eq!(concerns(name, kind, replicas, setting), Vec::from_iter(wanted), "{name} {setting}");
        }
    }
}

//! Creating topics, and checking that they are still as `init` made them.

use rdkafka::admin::{AdminOptions, ConfigResource, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::cluster::{Kafka, TIMEOUT};
use super::errors::{self, lacks_permission};
use super::offsets::committed_offsets;
use crate::config::SAFE_REPLICAS;
use crate::ports::{Fault, Names, Result, TopicKind, TopicPartition};
use crate::wire::journal::id_from_name;

const KEPT_FOR_EVER: [(&str, &str); 3] =
    [("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
/// The lag bounds how long an erased player's records outlast their tombstones: a week.
const COMPACTED: [(&str, &str); 2] = [("cleanup.policy", "compact"), ("max.compaction.lag.ms", "604800000")];
const IN_SYNC: &str = "min.insync.replicas";
const UNCLEAN: &str = "unclean.leader.election.enable";
/// The settings that each try at creating topics leaves out, since a hosted cluster may forbid either. Whether the
/// cluster's own values will do is then for `concerns` to say.
const TRIES: [&[&str]; 4] = [&[], &[IN_SYNC], &[UNCLEAN], &[IN_SYNC, UNCLEAN]];
const LARGEST_BATCH: (&str, &str) = ("max.message.bytes", "1048588");

impl Kafka {
    /// How many replicas a new topic gets.
    pub async fn replicas(&self) -> Result<u32> {
        let brokers = self
            .ask(None, "its brokers".into(), |reader| Ok(reader.fetch_metadata(None, TIMEOUT)?.brokers().len() as u32));
        Ok(self.cluster.replicas.unwrap_or(brokers.await?.min(SAFE_REPLICAS)))
    }

    pub(super) async fn create_missing(&self, topics: &[(&str, u32)], kind: TopicKind) -> Result<Vec<String>> {
        let replicas = self.replicas().await?;
        let mut settings = vec![(IN_SYNC, if replicas >= 3 { "2" } else { "1" }), (UNCLEAN, "false")];
        match kind {
            TopicKind::Ours => settings.extend(KEPT_FOR_EVER.into_iter().chain([LARGEST_BATCH])),
            TopicKind::Compacted => settings.extend(COMPACTED.into_iter().chain([LARGEST_BATCH])),
            TopicKind::Source => {}
        }
        let mut created = Vec::new();
        let mut refusal = None;
        for left_out in TRIES {
            let mut missing = Vec::new();
            for &(name, partitions) in topics {
                if self.partitions(name).await? == 0 {
                    let mut topic = NewTopic::new(name, partitions as i32, TopicReplication::Fixed(replicas as i32));
                    topic.config.extend(settings.iter().filter(|(key, _)| !left_out.contains(key)));
                    missing.push(topic);
                }
            }
            refusal = self.create(&missing, &mut created).await?;
            if !matches!(refusal, Some((_, RDKafkaErrorCode::InvalidConfig | RDKafkaErrorCode::PolicyViolation))) {
                break;
            }
        }
        refusal.map_or(Ok(created), |(name, error)| Err(Fault::Fatal(format!("cannot create topic {name}: {error}"))))
    }

    /// Returns the first topic that is refused, and why.
    async fn create(
        &self,
        topics: &[NewTopic<'_>],
        created: &mut Vec<String>,
    ) -> Result<Option<(String, RDKafkaErrorCode)>> {
        if topics.is_empty() {
            return Ok(None);
        }
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT * 5)).operation_timeout(Some(TIMEOUT * 4));
        let mut refusal = None;
        for result in self.admin()?.create_topics(topics, &options).await.map_err(|error| self.fault(error))? {
            match result {
                Ok(name) => created.push(name),
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err(refused) => refusal = refusal.or(Some(refused)),
            }
        }
        Ok(refusal)
    }

    pub(super) async fn add_partitions(&self, topic: &str, partitions: u32) -> Result<()> {
        if self.partitions(topic).await? >= partitions {
            return Ok(());
        }
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT * 5)).operation_timeout(Some(TIMEOUT * 4));
        let results =
            self.admin()?.create_partitions(&[NewPartitions::new(topic, partitions as usize)], &options).await;
        match results.map_err(|error| self.fault(error))?.pop() {
            // Somebody else has just added them.
            None | Some(Ok(_) | Err((_, RDKafkaErrorCode::InvalidPartitions))) => Ok(()),
            Some(Err((_, RDKafkaErrorCode::TopicAuthorizationFailed))) => {
                Err(lacks_permission(&format!("Alter on topic {topic}")))
            }
            Some(Err((_, error))) => Err(Fault::Fatal(format!("cannot add partitions to topic {topic}: {error}"))),
        }
    }

    /// Every player's partition must exist, and the topics that are the record may forget only as configured.
    pub(super) async fn check_ours(&self, names: &Names, partitions: u32) -> Result<()> {
        for (name, wanted) in names.topics(partitions) {
            match self.partitions(name).await? {
                0 => return Err(Fault::Fatal(format!("topic {name} does not exist: run init"))),
                // Partitions that were added later are left empty. The progress topic never grows.
                found if found < wanted && name != names.progress => {
                    let fix = "set kafka.partitions back, and raise it only after `repartition`";
                    return Err(Fault::Fatal(format!("topic {name} has {found} partitions, not {wanted}: {fix}")));
                }
                _ => {}
            }
        }
        // Kafka fences a transaction's offsets from 2.5 on, and no request tells its version. Ids came in 2.8.
        let ids = self.find_topic_ids(vec![names.by_player.clone()]).await?;
        if ids.iter().any(|(name, id)| *id == id_from_name(name)) {
            return Err(Fault::Fatal(
                "this Kafka cluster gives topics no ids, so it may not fence a replaced instance either, and level-ups \
                 could repeat: upgrade it, and its inter.broker.protocol.version, to 2.8 or later"
                    .into(),
            ));
        }
        // Held, so that one client asks about them all.
        let _admin = self.admin()?;
        let policy = self.settings_of(&names.progress).await?;
        if let Some(found) = setting(&policy, "cleanup.policy").filter(|found| *found != "compact") {
            let problem = format!("topic {} has cleanup.policy={found}, and would forget idle players", names.progress);
            return Err(Fault::Fatal(format!("{problem}: set cleanup.policy=compact")));
        }
        for name in [
            &names.level_up,
            &names.revoked,
            &names.curves,
            &names.grants,
            &names.journal,
            &names.erasures,
            &names.by_player,
        ] {
            let settings = self.settings_of(name).await?;
            let holds_ids = names.with_player_ids().contains(&name.as_str());
            for (key, wanted) in KEPT_FOR_EVER {
                let found = setting(&settings, key).unwrap_or(wanted);
                let is_time = key == "retention.ms" && holds_ids;
                // A studio may cut the by-player topic to the age of its oldest backup.
                let is_free = (*name == names.by_player && key != "cleanup.policy")
                    || (is_time && self.cluster.retention.is_some());
                if found != wanted && !is_free {
                    let problem = format!("topic {name} has {key}={found}, and would lose records that recovery needs");
                    let other_fix = if is_time { ", or kafka.retention if that is meant" } else { "" };
                    return Err(Fault::Fatal(format!("{problem}: set {key}={wanted}{other_fix}")));
                }
            }
        }
        Ok(())
    }

    pub(super) async fn settings_of(&self, topic: &str) -> Result<ConfigResource> {
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let described = self.admin()?.describe_configs(&[ResourceSpecifier::Topic(topic)], &options).await;
        let described = described.map_err(|error| self.fault(error))?.into_iter().flatten();
        let described = described.into_iter().find(|described| !described.entries.is_empty());
        described.ok_or_else(|| lacks_permission(&format!("DescribeConfigs on topic {topic}")))
    }

    /// Fails only for a missing permission. Any other error may be that of offsets behind an open transaction, and
    /// those are for recovery to wait for.
    pub async fn check_group(&self, group: &str, topic: &str) -> Result<()> {
        let partitions = [TopicPartition::new(topic, 0)];
        let error_code = self.ask(Some(group), format!("group {group}"), move |reader| {
            Ok(committed_offsets(reader, &partitions).err().as_ref().and_then(errors::code))
        });
        match error_code.await {
            Ok(Some(RDKafkaErrorCode::GroupAuthorizationFailed)) => {
                Err(lacks_permission(&format!("Read on group {group}")))
            }
            _ => Ok(()),
        }
    }

    async fn partitions(&self, topic: &str) -> Result<u32> {
        let name = topic.to_owned();
        let count = self.ask(None, format!("topic {topic}"), move |reader| {
            let metadata = reader.fetch_metadata(Some(&name), TIMEOUT)?;
            let Some(found) = metadata.topics().first() else { return Ok(Some(0)) };
            match found.error().map(RDKafkaErrorCode::from) {
                None | Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(Some(found.partitions().len() as u32)),
                Some(RDKafkaErrorCode::TopicAuthorizationFailed) => Ok(None),
                Some(error) => Err(KafkaError::MetadataFetch(error)),
            }
        });
        count.await?.ok_or_else(|| lacks_permission(&format!("Read, Write and DescribeConfigs on topic {topic}")))
    }
}

pub(super) fn setting<'a>(found: &'a ConfigResource, key: &str) -> Option<&'a str> {
    found.get(key)?.value.as_deref()
}

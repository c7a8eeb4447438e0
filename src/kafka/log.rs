//! The port's calls. Sending is done here, and the rest is handed on to the file of its subject.

use std::time::{Duration, Instant};

use futures::future::join_all;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::FutureRecord;

use super::cluster::{Kafka, TIMEOUT};
use super::settings::Readers;
use super::{admin, member, scan, transaction};
use crate::ports::{
    Extents, Log, Names, Offset, Offsets, Outgoing, Result, TopicEpochs, TopicIds, TopicKind, TopicPartition,
};
use crate::primitives::Time;
use crate::telemetry;

impl Log for Kafka {
    type Member = member::GroupMember;
    type Scan = scan::TopicScan;
    type Transactor = transaction::Transactions;

    async fn send(&self, records: &[Outgoing]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let is_internal = records.iter().all(|record| Names::is_by_player(&record.partition.topic));
        let producer = self.producer(if is_internal { Readers::OnlyXpledger } else { Readers::Anybody })?;
        let started = Instant::now();
        let mut deliveries = Vec::with_capacity(records.len());
        for record in records {
            let mut outgoing = FutureRecord::to(&record.partition.topic).partition(record.partition.number);
            outgoing.payload = record.payload();
            outgoing.key = Some(record.key.as_str()).filter(|key| !key.is_empty());
            let add = |headers: OwnedHeaders, (key, value): &(String, String)| {
                headers.insert(Header { key, value: Some(value) })
            };
            outgoing.headers =
                (!record.headers.is_empty()).then(|| record.headers.iter().fold(OwnedHeaders::new(), add));
            deliveries.push(producer.send(outgoing, TIMEOUT));
        }
        for (record, delivery) in records.iter().zip(join_all(deliveries).await) {
            delivery
                .map_err(|(error, _)| self.failed(&error, format_args!("writing to {}: {error}", record.partition)))?;
        }
        telemetry::request("kafka", "send", started.elapsed());
        Ok(())
    }

    async fn extents(&self, topics: &[String]) -> Result<Extents> {
        self.find_extents(None, topics).await
    }

    async fn topic_ids(&self, topics: &[String]) -> Result<TopicIds> {
        self.find_topic_ids(topics.to_vec()).await
    }

    async fn epochs(&self, topics: &[String]) -> Result<TopicEpochs> {
        self.find_epochs(topics).await
    }

    async fn create_topics(&self, topics: &[(&str, u32)], kind: TopicKind) -> Result<Vec<String>> {
        self.create_missing(topics, kind).await
    }

    async fn grow_topic(&self, topic: &str, partitions: u32) -> Result<()> {
        self.add_partitions(topic, partitions).await
    }

    fn retention(&self) -> Option<Duration> {
        self.cluster.retention
    }

    async fn apply_retention(&self, names: &Names) -> Result<()> {
        self.set_retention(names).await
    }

    async fn lifetime(&self, topic: &str) -> Result<Option<Duration>> {
        self.find_lifetime(topic).await
    }

    async fn largest_batch(&self, topic: &str) -> Result<Option<usize>> {
        let settings = self.settings_of(topic).await?;
        Ok(admin::setting(&settings, "max.message.bytes").and_then(|bytes| bytes.parse().ok()))
    }

    async fn check_topics(&self, names: &Names, partitions: u32) -> Result<()> {
        self.check_ours(names, partitions).await
    }

    async fn concerns(&self, topics: &[String], kind: TopicKind) -> Result<Vec<String>> {
        self.find_concerns(topics, kind).await
    }

    async fn open_transactions(&self, extents: &Extents) -> Result<Vec<(TopicPartition, Offset, Time)>> {
        self.find_open_transactions(extents).await
    }

    async fn end(&self, partition: &TopicPartition) -> Result<Offset> {
        self.find_end(partition.clone()).await
    }

    async fn since(&self, extents: Extents, time: Time) -> Result<Extents> {
        self.cut_extents(extents, time).await
    }

    async fn committed(&self, group: &str, partitions: &[TopicPartition]) -> Result<Offsets> {
        self.find_committed(group, partitions.to_vec()).await
    }

    fn scan(&self, extents: &Extents) -> Result<Self::Scan> {
        scan::TopicScan::start(self, extents)
    }

    fn join(&self, group: &str, topics: &[String]) -> Result<Self::Member> {
        member::GroupMember::join(self, group, topics)
    }

    async fn transactor(&self, id: &str, timeout: Duration) -> Result<Self::Transactor> {
        transaction::Transactions::start(self, id, timeout).await
    }
}

//! librdkafka's mock broker, on loopback.

use std::time::Duration;

use rdkafka::error::KafkaError;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use super::cluster::Kafka;
use crate::ports::{
    Call, Extents, Log, Names, Offset, Offsets, Outgoing, Result, TopicEpochs, TopicIds, TopicKind, TopicPartition,
};
use crate::primitives::Time;

/// It neither fences nor aborts, and keeps about 5 MB a partition: enough for a demo, and no evidence of anything.
pub struct Mock(MockCluster<'static, DefaultProducerContext>);

impl Mock {
    pub fn start() -> Result<Self, KafkaError> {
        MockCluster::new(1).map(Self)
    }

    pub fn create_topic(&self, name: &str, partitions: u32) -> Result<(), KafkaError> {
        self.0.create_topic(name, partitions as i32, 1)
    }

    pub fn brokers(&self) -> String {
        self.0.bootstrap_servers()
    }
}

/// The real adapter on the mock broker. The mock never answers a question about a topic's settings, so those are
/// answered here: its topics have none.
#[derive(Clone)]
pub struct MockLog(pub Kafka);

macro_rules! as_on_kafka {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> $result {
            self.0.$name($($argument),*)
        })*
    };
}

impl Log for MockLog {
    type Member = <Kafka as Log>::Member;
    type Scan = <Kafka as Log>::Scan;
    type Transactor = <Kafka as Log>::Transactor;

    async fn lifetime(&self, _: &str) -> Result<Option<Duration>> {
        Ok(None)
    }

    async fn check_topics(&self, _: &Names, _: u32) -> Result<()> {
        Ok(())
    }

    async fn concerns(&self, _: &[String], _: TopicKind) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    as_on_kafka! {
        fn send(records: &[Outgoing]) -> impl Call<()>;
        fn extents(topics: &[String]) -> impl Call<Extents>;
        fn topic_ids(topics: &[String]) -> impl Call<TopicIds>;
        fn epochs(topics: &[String]) -> impl Call<TopicEpochs>;
        fn create_topics(topics: &[(&str, u32)], kind: TopicKind) -> impl Call<Vec<String>>;
        fn grow_topic(topic: &str, partitions: u32) -> impl Call<()>;
        fn retention() -> Option<Duration>;
        fn apply_retention(names: &Names) -> impl Call<()>;
        fn open_transactions(extents: &Extents) -> impl Call<Vec<(TopicPartition, Offset, Time)>>;
        fn end(partition: &TopicPartition) -> impl Call<Offset>;
        fn since(extents: Extents, time: Time) -> impl Call<Extents>;
        fn committed(group: &str, partitions: &[TopicPartition]) -> impl Call<Offsets>;
        fn scan(extents: &Extents) -> Result<Self::Scan>;
        fn join(group: &str, topics: &[String]) -> Result<Self::Member>;
        fn transactor(id: &str, timeout: Duration) -> impl Call<Self::Transactor>;
    }
}

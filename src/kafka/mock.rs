//! librdkafka's mock broker, on loopback.

use rdkafka::error::KafkaError;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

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

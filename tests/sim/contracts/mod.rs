//! One contract for each port, which the twins and the real adapters must both pass.

mod letters;
mod log;
#[allow(dead_code)]
#[path = "../../support/repository.rs"]
mod repository;
#[allow(dead_code)]
#[path = "../../support/servers.rs"]
mod servers;
mod store;
#[allow(dead_code)]
#[path = "../../support/wait.rs"]
mod wait;

use xpledger::cassandra::{Cassandra, Connection};
use xpledger::config;
use xpledger::config::Cluster;
use xpledger::kafka::Kafka;
use xpledger::memory::Memory;
use xpledger::ports::{Log, TopicKind};

use crate::link::Weather;
use crate::log::TwinLog;
use crate::store::TwinStore;

#[tokio::test(start_paused = true)]
async fn the_twin_of_kafka_keeps_the_contract() {
    let twin = TwinLog { broker: Default::default(), link: Weather::new(1).link(), wire: None };
    log::TOPICS.iter().for_each(|topic| twin.broker.get().create(&format!("xp.{topic}"), 2));
    log::contract(&twin, "xp").await;
}

#[test]
fn kafka_keeps_the_contract() {
    let host = servers::host();
    let name = servers::unique_name();
    servers::block_on(async {
        let cluster = Cluster { brokers: format!("{host}:9092"), ..Cluster::default() };
        let kafka = Kafka::new(&cluster, &name, None).unwrap();
        let topics = log::TOPICS.map(|topic| format!("{name}.{topic}"));
        kafka.create_topics(&topics.each_ref().map(|topic| (topic.as_str(), 2)), TopicKind::Ours).await.unwrap();
        log::until(async || kafka.extents(&topics).await.ok().filter(|found| found.len() == 2 * topics.len())).await;
        log::contract(&kafka, &name).await;
    });
    servers::remove(&host, &name);
}

#[tokio::test(start_paused = true)]
async fn the_memory_store_and_the_twin_of_cassandra_keep_the_contract() {
    store::contract(&Memory::default()).await;
    store::contract(&TwinStore { keyspace: Default::default(), link: Weather::new(1).link() }).await;
}

#[test]
fn cassandra_keeps_the_contract() {
    let host = servers::host();
    let name = servers::unique_name();
    servers::block_on(async {
        let db = Connection::open(&config::CassandraSection { nodes: vec![host.clone()], ..Default::default() }, &name)
            .await
            .unwrap();
        db.migrate(1).await.unwrap();
        store::contract(&Cassandra::open(db).await.unwrap()).await;
    });
    servers::remove(&host, &name);
}

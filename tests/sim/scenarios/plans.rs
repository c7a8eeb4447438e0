//! What is executed is what was planned, whatever has happened while a person was deciding.

use xpledger::control::journal::{Journal, identify};
use xpledger::ops::export::{self, Completeness, Exported};
use xpledger::ops::repartition::{self, RepartitionError};
use xpledger::ops::skip;
use xpledger::wire::journal::Fact;

use super::*;
use crate::operator::author;

#[tokio::test(start_paused = true)]
async fn a_repartition_is_refused_if_a_higher_count_came_after_its_plan() {
    let world = running(0).await;
    world.settle().await;
    let deployment = world.process().deployment();
    let plan = repartition::plan(&deployment, PARTITIONS + 1).await.unwrap();
    assert_eq!(world.process().repartition(PARTITIONS + 2).await, Ok(true));
    let refused = repartition::execute(&deployment, &plan, &author(), &|_, _| ()).await;
    assert!(
        matches!(refused, Err(RepartitionError::Overtaken { present }) if present == PARTITIONS + 2),
        "{refused:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_repartition_and_an_export_fail_if_the_store_was_replaced_after_their_plans() {
    let world = running(0).await;
    world.settle().await;
    let deployment = world.process().deployment();
    let raise = repartition::plan(&deployment, PARTITIONS + 1).await.unwrap();
    let mut exports = Vec::new();
    for completeness in [Completeness::Required, Completeness::NotChecked] {
        exports.push(export::plan(&deployment, Exported::AllTotals, completeness).await.unwrap());
    }
    world.lose_store().await;
    world.settle().await;

    let refused = repartition::execute(&deployment, &raise, &author(), &|_, _| ()).await;
    assert!(matches!(refused, Err(RepartitionError::NotLive)), "{refused:?}");
    for plan in &exports {
        let failed = export::execute(&deployment, plan, &author(), async { anyhow::Ok(()) }).await.unwrap_err();
        assert!(failed.to_string().contains("the keyspace was replaced"), "{failed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_skip_leaves_the_same_offset_of_a_topic_that_was_made_again_after_its_plan() {
    let world = World::new(1, &[10]).await;
    let deployment = world.process().deployment();
    let partition = TopicPartition::new("xp.by-player", 0);
    let planned_topic = deployment.home.topic_id(&partition.topic).await.unwrap();
    world.produce(&partition.topic, partition.number, b"\x79xpledger\x08\x63".into());
    let plan = skip::plan(&deployment, partition.clone(), 0).await.unwrap();
    world.broker.get().delete(&partition.topic);
    world.init(Curve::default(), false).await;
    assert_ne!(deployment.home.topic_id(&partition.topic).await.unwrap(), planned_topic);

    skip::execute(&deployment, &plan, &author()).await.unwrap();
    let facts = Journal::on_topic(&deployment.home).await.unwrap().facts;
    let skips = Vec::from_iter(facts.into_iter().filter(|fact| matches!(fact, Fact::Skipped { .. })));
    assert_eq!(skips, [Fact::Skipped { partition: identify(&partition, planned_topic), offset: 0 }]);
}

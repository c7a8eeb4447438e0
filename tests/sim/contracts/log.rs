use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use xpledger::ports::*;
use xpledger::primitives::Time;

use super::servers::DEADLINE;

pub const TOPICS: [&str; 4] = ["plain", "in", "out", "fenced"];
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn contract<L: Log>(log: &L, name: &str) {
    let [plain, input, output, fenced] = TOPICS.map(|topic| format!("{name}.{topic}"));
    what_is_sent_is_scanned_in_order(log, &plain).await;
    a_generation_commits_until_the_next_rebalance(log, &input, &output).await;
    a_new_transactor_fences_the_old(log, &fenced).await;
    a_topic_grows_and_never_shrinks(log, &fenced).await;
    each_topic_has_an_id_that_lasts(log, [plain, input, format!("{name}.missing")]).await;
}

pub async fn until<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let attempts = async {
        loop {
            match attempt().await {
                Some(found) => return found,
                None => sleep(Duration::from_millis(20)).await,
            }
        }
    };
    timeout(DEADLINE, attempts).await.expect("timed out")
}

async fn a_topic_grows_and_never_shrinks<L: Log>(log: &L, topic: &str) {
    for count in [3, 3, 1] {
        log.grow_topic(topic, count).await.unwrap();
        until(async || log.extents(&[topic.into()]).await.ok().filter(|found| found.len() == 3)).await;
    }
}

fn records(topic: &str, partition: i32, values: &[&str]) -> Vec<Outgoing> {
    values
        .iter()
        .map(|value| Outgoing::new(TopicPartition::new(topic, partition), "key", value.as_bytes().into()))
        .collect()
}

async fn scanned<L: Log>(log: &L, extents: &Extents) -> Vec<String> {
    let mut scan = log.scan(extents).unwrap();
    let mut values = Vec::new();
    while let Some(chunk) = scan.next().await.unwrap() {
        assert!(chunk.records.iter().all(|record| record.key == b"key"));
        values.extend(chunk.records.into_iter().map(|record| String::from_utf8(record.value).unwrap()));
    }
    values
}

async fn everything<L: Log>(log: &L, topic: &str) -> Vec<String> {
    scanned(log, &log.extents(&[topic.into()]).await.unwrap()).await
}

async fn what_is_sent_is_scanned_in_order<L: Log>(log: &L, topic: &str) {
    let first = TopicPartition::new(topic, 0);
    let second = TopicPartition::new(topic, 1);
    log.send(&records(topic, 0, &["a", "", "c"])).await.unwrap();
    let extents = log.extents(&[topic.into(), format!("{topic}.missing")]).await.unwrap();
    assert_eq!(extents, [(first.clone(), 0..3), (second.clone(), 0..0)].into());
    assert_eq!(log.end(&first).await, Ok(3));
    assert_eq!(scanned(log, &extents).await, ["a", "", "c"]);
    assert_eq!(scanned(log, &[(first.clone(), 1..2)].into()).await, [""]);
    assert_eq!(log.since(extents.clone(), Time::from_millis(1)).await.unwrap(), extents);
    assert_eq!(log.since(extents, Time::MAX).await.unwrap(), [(first, 3..3), (second, 0..0)].into());
}

/// Polls until the member holds this many partitions. No record may come before `read_from`.
async fn holds<M: Member>(member: &mut M, count: usize) -> Option<(Vec<TopicPartition>, M::Generation)> {
    match member.poll(1 << 20, Duration::from_millis(50)).await {
        Ok(chunk) => assert_eq!(chunk.records, []),
        Err(fault) => assert_eq!(fault, Fault::Interrupted(Interruption::Rebalanced)),
    }
    member.assignment().filter(|(partitions, _)| partitions.len() == count)
}

async fn a_generation_commits_until_the_next_rebalance<L: Log>(log: &L, input: &str, output: &str) {
    let group = format!("{input}.group");
    let partition = TopicPartition::new(input, 0);
    let committed = async || log.committed(&group, std::slice::from_ref(&partition)).await.unwrap();
    let offsets = |offset| BTreeMap::from([(partition.clone(), Committed { offset, metadata: "note".into() })]);
    log.send(&records(input, 0, &["a", "b"])).await.unwrap();
    let mut first = log.join(&group, &[input.into()]).unwrap();
    let (_, generation) = until(async || holds(&mut first, 2).await).await;
    assert_eq!(committed().await, BTreeMap::new());

    first.read_from(&[(partition.clone(), 1)].into()).await.unwrap();
    let chunk = until(async || {
        first.poll(1 << 20, Duration::from_millis(50)).await.ok().filter(|chunk| !chunk.records.is_empty())
    })
    .await;
    assert_eq!((&chunk.records[0].value[..], chunk.records[0].offset, chunk.positions[&partition]), (&b"b"[..], 1, 2));
    assert!(!chunk.full);
    first.commit(&offsets(2)).await.unwrap();
    assert_eq!(committed().await, offsets(2));

    let transactor = log.transactor(&group, TRANSACTION_TIMEOUT).await.unwrap();
    let transactor = transactor.send_ahead(records(output, 1, &["x"])).await.unwrap();
    let (transactor, ends) =
        transactor.commit(records(output, 1, &["y"]), Some((&generation, &offsets(1)))).await.unwrap();
    assert_eq!(ends, [(TopicPartition::new(output, 1), 2)].into());
    assert_eq!(committed().await, offsets(1));

    let mut second = log.join(&group, &[input.into()]).unwrap();
    let (one, other) = until(async || holds(&mut second, 1).await.zip(holds(&mut first, 1).await)).await;
    assert_ne!(one.0, other.0);
    assert!(transactor.commit(records(output, 1, &["stale"]), Some((&generation, &offsets(2)))).await.is_err());
    let transactor = log.transactor(&group, TRANSACTION_TIMEOUT).await.unwrap();
    assert_eq!(committed().await, offsets(1));
    transactor.commit(records(output, 1, &["z"]), Some((&other.1, &offsets(2)))).await.unwrap();
    assert_eq!(everything(log, output).await, ["x", "y", "z"]);

    second.leave().await;
    until(async || holds(&mut first, 2).await).await;
    first.leave().await;
}

async fn each_topic_has_an_id_that_lasts<L: Log>(log: &L, topics: [String; 3]) {
    let ids = log.topic_ids(&topics).await.unwrap();
    assert_eq!(ids.len(), 2, "a topic that does not exist is left out");
    assert_ne!(ids[&topics[0]], ids[&topics[1]]);
    assert_eq!(log.create_topics(&[(&topics[0], 2)], TopicKind::Ours).await.unwrap(), [""; 0]);
    assert_eq!(log.topic_ids(&topics).await.unwrap(), ids);
    assert_eq!(log.epochs(&topics).await.unwrap(), ids.into_keys().map(|topic| (topic, 0)).collect());
}

async fn a_new_transactor_fences_the_old<L: Log>(log: &L, topic: &str) {
    let old = log.transactor(topic, TRANSACTION_TIMEOUT).await.unwrap();
    let new = log.transactor(topic, TRANSACTION_TIMEOUT).await.unwrap();
    assert!(old.commit(records(topic, 0, &["old"]), None).await.is_err());
    new.commit(records(topic, 0, &["new"]), None).await.unwrap();
    // The marker takes an offset, and a scan gets past it.
    until(async || (log.end(&TopicPartition::new(topic, 0)).await == Ok(2)).then_some(())).await;
    assert_eq!(everything(log, topic).await, ["new"]);
}

use prost::Message;
use xpledger::group::poller::Poller;
use xpledger::ledger::PlayerLimits;
use xpledger::ops::dead_letters;
use xpledger::ports::{Log, Member};

use super::*;
use crate::world::match_ended;

/// A player who is not in Ana's partition.
const OTHER: &str = "di";

async fn reasons(world: &World) -> Vec<String> {
    let deployment = world.process().deployment();
    let list = dead_letters::list(&deployment, &Default::default(), 0..100, 0).await.unwrap();
    list.dead_letters.into_iter().map(|listed| listed.letter.reason).collect()
}

fn announced(world: &World) -> Vec<String> {
    BTreeSet::from_iter(world.level_ups().into_iter().map(|up| up.player_id)).into_iter().collect()
}

#[tokio::test(start_paused = true)]
async fn a_share_past_a_limit_is_one_dead_letter_and_everyone_else_goes_on() {
    let world = World::new(1, &[10]).await;
    world.start_route();
    world.start_apply(Limits {
        player: PlayerLimits { minis: 2, events_in_a_day: 3, ..Default::default() },
        ..limits(0)
    });
    for (id, mini, day) in
        [("a", "gnoll", 1), ("b", "imp", 1), ("c", "orc", 1), ("d", "gnoll", 1), ("e", "gnoll", 1), ("f", "gnoll", 2)]
    {
        world.play(id, at(&format!("2026-01-0{day}")), &[("ana", mini, 1), (&format!("rival-{id}"), "gnoll", 10)]);
    }
    world.settle().await;
    world.process().replay(false).await.unwrap();
    assert_eq!((world.total().await, world.levels()), (3, vec![2; 6]));
    assert_eq!(reasons(&world).await[..2], ["too_many_minis", "too_many_entries"]);
    assert_eq!(world.findings().await, ["dead_letters"]);
}

#[tokio::test(start_paused = true)]
async fn a_match_that_is_sent_to_the_grants_topic_too_counts_once() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 7).await;
    world.produce("xp.grants", 0, match_ended("m", at("2026-01-01"), &[("ana", "gnoll", 7)]).encode_to_vec());
    world.settle().await;
    assert_eq!((world.total().await, reasons(&world).await), (7, vec!["match_and_grant".into()]));
}

#[tokio::test(start_paused = true)]
async fn data_that_cassandra_refuses_blocks_its_own_partition_until_it_is_taken() {
    let world = running(1 << 20).await;
    *world.keyspace.poisoned.lock().unwrap() = Some(ana());
    world.play("m", at("2026-01-01"), &[("ana", "gnoll", 10), (OTHER, "gnoll", 10)]);
    world.settle().await;
    assert_eq!((announced(&world), world.findings().await), (vec![OTHER.into()], vec!["blocked"]));
    *world.keyspace.poisoned.lock().unwrap() = None;
    until(async || announced(&world).len() == 2 && world.findings().await.is_empty()).await;
}

#[tokio::test(start_paused = true)]
async fn a_record_that_was_polled_and_not_applied_is_polled_again() {
    let world = World::new(1, &[10]).await;
    world.produce(MATCHES, 0, vec![1]);
    let mut member = world.process().home.log.join("group", &[MATCHES.into()]).unwrap();
    until(async || member.poll(0, Duration::ZERO).await.is_ok()).await;
    let mut poller = Poller::new(&mut member);
    for (position, wanted) in [(0, 1), (0, 1), (1, 0)] {
        poller.read([(TopicPartition::new(MATCHES, 0), position)].into()).await.unwrap();
        assert_eq!(poller.poll(1, Duration::ZERO).await.unwrap().records.len(), wanted);
    }
}

#[tokio::test(start_paused = true)]
async fn a_foreign_record_is_passed_over_and_one_of_a_newer_format_blocks_until_it_is_skipped() {
    let world = running(1 << 20).await;
    let partition = TopicPartition::new("xp.by-player", ana().partition(PARTITIONS));
    for value in [&b"hello"[..], b"\x08\x02\x12\x03abc", b"\x79xpledger\x08\x63"] {
        world.produce(&partition.topic, partition.number, value.into());
    }
    world.play("m", at("2026-01-01"), &[("ana", "gnoll", 10), (OTHER, "gnoll", 10)]);
    world.settle().await;
    let findings = world.process().status().await.findings;
    assert!(findings[0].problem.starts_with(&format!("{partition} is blocked at offset 2")), "{findings:?}");
    assert_eq!(announced(&world), [OTHER]);

    assert!(world.process().skip(&partition, 1).await.is_err());
    world.process().skip(&partition, 2).await.unwrap();
    until(async || world.findings().await == ["replay_due"]).await;
    world.process().replay(false).await.unwrap();
    assert_eq!((announced(&world).len(), world.findings().await), (2, vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_cannot_write_names_the_cause_and_yields_to_one_that_can() {
    let world = running(1 << 20).await;
    world.settle().await;
    world.instances.lock().unwrap().iter().for_each(|(link, _)| link.refused.store(true, Relaxed));
    world.start_apply(limits(0));
    world.play("m", at("2026-01-01"), &[("ana", "gnoll", 10), (OTHER, "gnoll", 10)]);
    until(async || announced(&world).len() == 2 && world.findings().await == ["yielded"]).await;
    assert!(world.process().status().await.findings[0].problem.ends_with("the clock is ahead"));
}

#[tokio::test(start_paused = true)]
async fn an_owner_that_waits_for_cassandra_is_not_evicted() {
    let world = running(1 << 20).await;
    world.settle().await;
    let generation = || world.broker.get().groups["xp.apply"].generation;
    let before = generation();
    let over_at = Instant::now() + crate::world::TIMING.stall_timeout / 2;
    world.weather.get().outage = Some((xpledger::ports::Server::Cassandra, over_at));
    world.win("m", at("2026-01-01"), 10).await;
    assert_eq!((generation(), world.levels()), (before, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_times_out_is_tried_again_in_smaller_pieces() {
    let world = World::new(1, &[1; 200]).await;
    world.broker.get().record_takes = limits(0).transaction_timeout / 30;
    world.start_route();
    world.start_apply(limits(0));
    world.win("m", at("2026-01-01"), 200).await;
    assert_eq!(world.levels(), Vec::from_iter(2..=201));
}

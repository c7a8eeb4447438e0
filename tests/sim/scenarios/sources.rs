use prost::Message;

use super::*;
use crate::world::{MATCHES, match_ended};

#[tokio::test(start_paused = true)]
async fn a_source_is_heard_from_when_it_sends_and_not_when_it_is_replayed() {
    let world = running(1 << 20).await;
    let Process { home, store, feeds } = world.process();
    world.win("m", at("2026-01-01"), 1).await;
    let heard = store.last_events().await.unwrap();
    assert_eq!(heard["eu"].event_time, at("2026-01-01"));
    let plans = [(&feeds[1], replay::plan(&feeds[1], None).await.unwrap())];
    replay::run(&home, &store, &plans, true, &|_, _| ()).await.unwrap();
    assert_eq!(store.last_events().await.unwrap(), heard);
}

#[tokio::test(start_paused = true)]
async fn matches_before_count_from_are_skipped_and_counted_as_such() {
    let world = World::new(1, &[10]).await;
    let Process { home, feeds: [_, mut feed], .. } = world.process();
    feed.source.count_from = Some(at("2025-12-02"));
    for day in ["2025-11-30", "2025-12-01", "2025-12-02"] {
        world.play(day, at(day), &[("ana", "gnoll", 1)]);
    }
    let replayed = replay::resend(&home, &feed, &replay::plan(&feed, None).await.unwrap(), &|_, _| ()).await.unwrap();
    assert_eq!((replayed.skipped, replayed.accepted), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn checkpoints_and_source_offsets_move_under_load_that_never_pauses() {
    let world = running(1 << 20).await;
    world.settle().await;
    for number in 0..3000 {
        world.play(&format!("m{number}"), at("2026-01-01"), &[("ana", "gnoll", 0)]);
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    let Process { store, .. } = world.process();
    let routed = world.broker.get().groups["xp.route.eu"].offsets[&TopicPartition::new("matches", 0)].offset;
    let checkpoints = store.checkpoints(loader(&store).store_id().await.unwrap()).await.unwrap();
    assert!(routed > 2000, "{routed}");
    assert!(checkpoints.values().all(|checkpoint| checkpoint.saved_at.millis() > START_MS + 1500), "{checkpoints:?}");
}

#[tokio::test(start_paused = true)]
async fn source_records_deleted_unread_are_reported_and_the_rest_count() {
    let world = running(1 << 20).await;
    world.win("read", at("2026-01-01"), 1).await;
    world.kill_instances();
    for (id, xp) in [("lost", 2), ("lost too", 2), ("kept", 4)] {
        world.play(id, at("2026-01-01"), &[("ana", "gnoll", xp)]);
    }
    world.broker.get().partitions.get_mut(&TopicPartition::new("matches", 0)).unwrap().start = 3;
    world.settle().await;
    assert_eq!(world.total().await, 5);
    let cluster = world.broker.get();
    let told: Vec<_> = cluster.committed_records("xp.dead-letter").map(|letter| letter.headers[1].1.clone()).collect();
    assert_eq!(told, ["offsets 1 to 2 of matches[0] were deleted before they were read"]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_whose_partitions_are_fetched_unevenly_has_no_late_entry() {
    let world = World::new(1, &[10]).await;
    for day in 0..200 {
        let message =
            match_ended(&format!("m{day}"), Time::from_millis(START_MS - (200 - day) * DAY_MS), &[("ana", "gnoll", 1)]);
        world.produce(MATCHES, i32::from(day % 4 == 0), message.encode_to_vec());
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    world.weather.get().odds.backlog = 1.0;
    world.start_route();
    world.start_apply(Limits::with_cache(1 << 20));
    world.come_to_rest().await;
    let late = world.keyspace.memory.tables().ledger[&ana()].values().filter(|row| row.late).count();
    assert_eq!((late, world.total().await), (0, 200));
}

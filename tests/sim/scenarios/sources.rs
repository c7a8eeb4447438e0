use prost::Message;
use xpledger::ports::{Log, Server};

use super::*;
use crate::world::match_ended;

#[tokio::test(start_paused = true)]
async fn a_source_is_heard_from_when_it_sends_and_not_when_it_is_replayed() {
    let world = running(1 << 20).await;
    let Process { store, .. } = world.process();
    world.win("m", at("2026-01-01"), 1).await;
    let heard = store.last_events().await.unwrap();
    assert_eq!(heard["eu"].event_time, at("2026-01-01"));
    world.process().replay(false).await.unwrap();
    assert_eq!(store.last_events().await.unwrap(), heard);
}

#[tokio::test(start_paused = true)]
async fn matches_before_count_from_are_skipped_and_counted_as_such() {
    let world = World::new(1, &[10]).await;
    world.start_apply(limits(0));
    let mut process = world.process();
    process.feeds[1].source.count_from = Some(at("2025-12-02"));
    for day in ["2025-11-30", "2025-12-01", "2025-12-02"] {
        world.play(day, at(day), &[("ana", "gnoll", 1)]);
    }
    let replayed = &process.replay(false).await.unwrap().sources[1];
    assert_eq!((replayed.skipped, replayed.accepted), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn checkpoints_and_source_offsets_move_under_load_that_never_pauses() {
    let world = running(1 << 20).await;
    world.settle().await;
    for number in 0..3000 {
        world.play(&format!("m{number}"), at("2026-01-01"), &[("ana", "gnoll", 0)]);
        sleep(Duration::from_millis(1)).await;
    }
    let Process { store, .. } = world.process();
    let routed = world.broker.get().groups["xp.route.eu"].offsets[&TopicPartition::new("matches", 0)].offset;
    let checkpoints = store.checkpoints(loader(&store).store_id().await.unwrap()).await.unwrap();
    assert!(routed > 2000, "{routed}");
    assert!(checkpoints.values().all(|checkpoint| checkpoint.saved_at.millis() > START_MS + 1500), "{checkpoints:?}");
}

#[tokio::test(start_paused = true)]
async fn source_records_deleted_unread_are_reported_and_the_rest_count() {
    for (offsets_expire_too, outage) in [(false, 0), (true, 0), (true, 2)] {
        let world = running(1 << 20).await;
        world.win("read", at("2026-01-01"), 1).await;
        let is_noted = |(source, ..): &(String, _, _), offset: &i64| source == "eu" && *offset == 1;
        until(async || {
            world.keyspace.memory.tables().source_offsets.values().flatten().any(|(key, offset)| is_noted(key, offset))
        })
        .await;
        world.kill_instances();
        for (id, xp) in [("lost", 2), ("lost too", 2), ("kept", 4)] {
            world.play(id, at("2026-01-01"), &[("ana", "gnoll", xp)]);
        }
        world.broker.get().expire_records(MATCHES, |_, _| Some(3));
        world.broker.get().groups.get_mut("xp.route.eu").unwrap().offsets.retain(|_, _| !offsets_expire_too);
        world.weather.get().outage = Some((Server::Cassandra, Instant::now() + Duration::from_secs(outage)));
        assert_eq!(world.findings().await.contains(&"records_lost"), outage == 0, "status does not guess");
        world.settle().await;
        assert_eq!((world.total().await, world.findings().await), (5, vec!["dead_letters"]));
        let cluster = world.broker.get();
        let told = Vec::from_iter(cluster.committed_records("xp.dead-letter").map(|letter| &letter.headers[1].1));
        assert_eq!(told, ["offsets 1 to 2 of matches[0] were deleted before they were read"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_is_made_again_under_route_is_read_from_its_start() {
    let world = running(1 << 20).await;
    world.play_daily(10).await;
    world.broker.get().delete(MATCHES);
    world.broker.get().create(MATCHES, 2);
    (0..25).for_each(|number| world.play(&format!("n{number}"), at("2026-01-01"), &[("ana", "gnoll", 1)]));
    until(async || world.total().await == 35).await;
}

#[tokio::test(start_paused = true)]
async fn a_backlog_whose_partitions_are_fetched_unevenly_has_no_late_entry() {
    let world = World::new(1, &[10]).await;
    for day in 0..200 {
        let message =
            match_ended(&format!("m{day}"), Time::from_millis(START_MS - (200 - day) * DAY_MS), &[("ana", "gnoll", 1)]);
        world.produce(MATCHES, i32::from(day % 4 == 0), message.encode_to_vec());
        sleep(Duration::from_millis(1)).await;
    }
    world.weather.get().odds.backlog = 1.0;
    world.start_route();
    world.start_apply(limits(1 << 20));
    world.come_to_rest().await;
    let late = world.keyspace.memory.tables().ledger[&ana()].values().filter(|row| row.late).count();
    assert_eq!((late, world.total().await), (0, 200));
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_route_does_not_trust_the_offset_of_an_earlier_topic() {
    let world = running(1 << 20).await;
    world.win("old", at("2026-01-01"), 1).await;
    let Process { home, feeds, .. } = world.process();
    let partitions = feeds[1].log.extents(&[MATCHES.into()]).await.unwrap().len();
    world.broker.get().delete(MATCHES);
    world.broker.get().create(MATCHES, partitions as u32);
    world.play("new", at("2026-01-02"), &[("ana", "gnoll", 2)]);
    xpledger::ops::wait::routed(&home, &feeds[1], &|_, _| ()).await.unwrap();
    let parcels = home.extents(&home.names.by_player).await.unwrap();
    assert_eq!(parcels.values().map(|extent| extent.end).sum::<i64>(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_behind_a_slow_link_is_a_finding_however_slow_that_is() {
    let world = World::new(1, &[10]).await;
    world.start_apply(limits(0));
    world.play("waiting", at("2026-01-01"), &[("ana", "gnoll", 1)]);
    sleep(Duration::from_secs(61)).await;
    for (seconds, finding) in [(0, "behind"), (5, "behind"), (25, "source_unreachable")] {
        world.broker.get().scan_takes = Duration::from_secs(seconds);
        assert_eq!(world.findings().await, [finding], "at {seconds} s for a chunk");
    }
}

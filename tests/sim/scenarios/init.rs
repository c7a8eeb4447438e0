//! `init` on servers that fail a call.

use xpledger::control::journal::Journal;
use xpledger::ops::init::{self, KeyspaceState};
use xpledger::primitives::StoreId;

use super::*;
use crate::link::{Weather, now};
use crate::operator::{as_fault, author};

/// Runs `init` once for each call that it makes, in a world of its own, and that call times out.
async fn time_out_each_call(before: impl AsyncFn() -> (World, KeyspaceState), check: impl AsyncFn(&World)) {
    for call in 0.. {
        let (world, keyspace) = before().await;
        let link = world.weather.link();
        link.calls_before_timeout.store(call, Relaxed);
        let mut deployment = world.process_on(link.clone()).deployment();
        deployment.sources[0].source.count_from = Some(now());
        let plan = init::plan(&Curve::new(&[10]).unwrap().into(), keyspace, StoreId::from_u128(1)).unwrap();
        let outcome = init::execute(&deployment, &plan, &author()).await;
        assert_eq!(outcome.map(|done| done.curve_version).map_err(as_fault), Ok(1), "call {call}");
        check(&world).await;
        if link.calls_before_timeout.load(Relaxed) >= 0 {
            assert!(call > 20, "it made only {call} calls");
            return;
        }
    }
}

/// Ana has won 5 XP, and Bo is erased. No instance runs.
async fn played() -> World {
    let world = running(0).await;
    world.play("m", at("2026-01-01T12:00:00Z"), &[("ana", "gnoll", 5), ("bo", "gnoll", 5)]);
    world.settle().await;
    world.process().erase("bo").await.unwrap();
    world.settle().await;
    world.switch(false);
    world
}

async fn ana_has_her_xp(world: &World) {
    world.switch(true);
    world.settle().await;
    assert_eq!((world.total().await, world.findings().await), (5, vec![]));
    world.switch(false);
}

#[tokio::test(start_paused = true)]
async fn a_first_init_rides_out_the_timeout_of_any_call() {
    let bare = async || (World::bare(Weather::new(1), "eu"), KeyspaceState::Intact);
    let is_set_up = async |world: &World| {
        let Process { home, store, .. } = world.process();
        assert!(store.id().await.unwrap().is_some());
        assert!(!Journal::on_topic(&home).await.unwrap().open_pauses().is_empty());
    };
    time_out_each_call(bare, is_set_up).await;
}

#[tokio::test(start_paused = true)]
async fn a_repeated_init_rides_out_the_timeout_of_any_call() {
    time_out_each_call(async || (played().await, KeyspaceState::Intact), ana_has_her_xp).await;
}

#[tokio::test(start_paused = true)]
async fn an_init_after_a_restore_rides_out_the_timeout_of_any_call() {
    let restored = async || (played().await, KeyspaceState::Restored { snapshot_at: Some(now()) });
    time_out_each_call(restored, ana_has_her_xp).await;
}

//! The grant that a change of curves owes when it is to keep levels.

use xpledger::ops::curve::change::Changed;

use super::*;
use crate::link::{Link, now};

impl Process {
    async fn keep_levels_under(self, steps: &[i64]) -> Result<Changed> {
        self.change_curves(Curve::new(steps).unwrap().into(), true, None).await
    }
}

impl World {
    fn versions(&self) -> usize {
        self.broker.get().committed_records("xp.curves").filter(|record| is_a_change(&record.value)).count()
    }
}

fn is_a_change(value: &[u8]) -> bool {
    matches!(xpledger::wire::curve::decode(value), Ok(xpledger::curves::CurveRecord::Change { .. }))
}

/// With ana at level 3.
async fn played_in() -> World {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 25).await;
    world
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_sheet_sends_no_grant_for_a_change_that_owes_none() {
    let world = played_in().await;
    world.apply_curve(&[20, 20]).await;
    assert!(!world.process().keep_levels_under(&[20, 20]).await.unwrap().did_anything());
    world.settle().await;
    assert_eq!(world.total().await, 25);
}

#[tokio::test(start_paused = true)]
async fn a_command_that_is_killed_part_way_changes_nothing_or_is_finished_by_an_instance() {
    for step in (0..).step_by(23) {
        let world = played_in().await;
        let link = Link { steps_left: std::sync::Arc::new(step.into()), ..world.weather.link() };
        let ended = link.dead.run_until_cancelled(world.process_on(link.clone()).keep_levels_under(&[20, 20])).await;
        let is_told = world.findings().await.contains(&"curve_due");
        let wanted = if world.versions() == 2 { 40 } else { 25 };
        assert!(is_told || world.total().await == wanted, "levels are down in silence after step {step}");
        world.settle().await;
        assert_eq!((world.total().await, world.findings().await), (wanted, vec![]), "killed at step {step}");
        if let Some(ended) = ended {
            assert_eq!(ended.unwrap().kept_levels().map(|kept| (kept.sent, kept.xp)), Some((true, 15)));
            return;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_changed_while_apply_is_stopped() {
    let world = played_in().await;
    world.switch(false);
    let refused = world.process().keep_levels_under(&[20, 20]).await.map(drop).unwrap_err();
    assert!(refused.to_string().contains("no instance is applying"), "{refused}");
    assert_eq!(world.versions(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_grant_that_nobody_routes_is_no_success_and_two_that_are_owed_both_hold_the_level() {
    let world = World::new(1, &[10, 10, 10]).await;
    world.play("m", at("2026-01-01"), &[("ana", "gnoll", 25)]);
    world.start_apply(limits(0));
    world.process().replay(false).await.unwrap();
    let failed = world.process().keep_levels_under(&[20, 20]).await.map(drop).unwrap_err();
    assert!(failed.to_string().contains("no instance is routing"), "{failed}");
    assert!(world.findings().await.contains(&"curve_due"));

    world.process().change_curves(Curve::new(&[30, 30]).unwrap().into(), true, Some(1000)).await.unwrap();
    sleep(Duration::from_secs(5)).await;
    world.start_route();
    world.settle().await;
    assert_eq!(world.total().await, 60);
}

#[tokio::test(start_paused = true)]
async fn a_level_that_was_won_on_a_clock_that_is_ahead_is_kept() {
    let world = played_in().await;
    world.win("ahead", now().after(Duration::from_secs(59 * 60)), 5).await;
    world.process().keep_levels_under(&[20, 20, 20]).await.unwrap();
    world.settle().await;
    assert_eq!(world.total().await, 60);
}

#[tokio::test(start_paused = true)]
async fn a_grant_that_cannot_be_sent_is_worked_out_less_and_less_often_and_the_command_finishes_it() {
    let world = played_in().await;
    world.keyspace.cost.listed.store(0, Relaxed);
    // So slow that the grant's transaction always times out.
    world.broker.get().record_takes = Duration::from_secs(2);
    world.process().change_curves(Curve::new(&[20, 20]).unwrap().into(), true, Some(1000)).await.unwrap();
    sleep(Duration::from_secs(20 * 60)).await;
    let scans = world.keyspace.cost.listed.load(Relaxed);
    assert!((2..=12).contains(&scans), "{scans} scans");

    world.broker.get().record_takes = Duration::ZERO;
    assert!(world.process().keep_levels_under(&[20, 20]).await.unwrap().did_anything());
    assert_eq!((world.total().await, world.findings().await), (40, vec![]));
}

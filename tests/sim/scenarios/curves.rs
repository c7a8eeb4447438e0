use std::sync::Arc;

use xpledger::curves::CurveEdit;
use xpledger::ops::curve::{ChangeError, cancel, change};

use xpledger::primitives::CurveName;

use super::*;
use crate::operator::author;

/// The curve `rare`, with a reward at level 2, for these minis.
fn rare(steps: &[i64], minis: Option<&str>) -> CurveEdit {
    let curve = Curve::new(steps).unwrap().with_rewards([(2, "hat".into())]);
    let rules = minis.map(|minis| {
        Arc::new([(minis.parse().unwrap(), "rare".parse::<CurveName>().unwrap().into())].into_iter().collect())
    });
    CurveEdit { curves: [("rare".parse().unwrap(), Some(curve.into()))].into(), rules }
}

impl World {
    async fn change(&self, edit: CurveEdit, keep_levels: bool, after_ms: Option<i64>) -> Result<u32> {
        self.process().change_curves(edit, keep_levels, after_ms).await.map(|changed| changed.version)
    }

    fn version(&self) -> u32 {
        self.keyspace.memory.tables().curves.current().unwrap().version
    }
}

#[tokio::test(start_paused = true)]
async fn a_mini_that_moves_gets_its_new_levels_and_rewards_and_no_other_does() {
    let world = running(1 << 20).await;
    world.play("m", at("2026-01-01"), &[("ana", "gnoll", 9), ("ana", "pilot", 9)]);
    world.settle().await;
    world.change(rare(&[4, 4], Some("gn*")), false, None).await.unwrap();
    world.settle().await;
    let told: Vec<_> = world
        .level_ups()
        .into_iter()
        .map(|up| format!("{} {} {} {}", up.mini_id, up.level, up.curve, up.reward))
        .collect();
    assert_eq!(told, ["gnoll 2 rare hat", "gnoll 3 rare "]);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_can_raise_no_level_needs_no_walk_and_its_rollback_does() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 9).await;
    let listed = || world.keyspace.cost.listed.swap(0, Relaxed);
    listed();
    for edit in [rare(&[1], None), rare(&[20, 20], Some("gnoll")), Curve::new(&[10, 11]).unwrap().into()] {
        world.change(edit, false, None).await.unwrap();
        world.settle().await;
    }
    world.win("n", at("2026-01-01"), 2).await;
    assert_eq!((listed(), world.checkpoint().curve_walked, world.levels()), (0, 4, vec![]));
    world.change(CurveEdit { rules: Some(Arc::default()), ..CurveEdit::default() }, false, None).await.unwrap();
    world.settle().await;
    assert_eq!((listed(), world.levels()), (1, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_scheduled_change_is_made_once_within_two_seconds_on_top_of_what_came_meanwhile() {
    let world = running(1 << 20).await;
    (0..2).for_each(|_| world.start_apply(limits(0)));
    world.win("m", at("2026-01-01"), 9).await;
    let due = Instant::now() + Duration::from_secs(30);
    assert_eq!(world.change(rare(&[4], Some("gnoll")), false, Some(30_000)).await, Ok(1));
    world.apply_curve(&[7]).await;
    world.kill_instances();
    until(async || world.version() > 2).await;
    assert!((due..due + Duration::from_secs(2)).contains(&Instant::now()));
    world.settle().await;
    let set = world.keyspace.memory.tables().curves.current().unwrap().set.clone();
    assert_eq!(["gnoll", "pilot"].map(|mini| set.of(&mini.parse().unwrap()).steps()), [[4], [7]]);
    assert_eq!(world.version(), 3);
}

#[tokio::test(start_paused = true)]
async fn changes_that_fell_due_while_nothing_ran_are_made_in_the_order_of_their_times() {
    let world = World::new(1, &[10]).await;
    for (step, after_ms) in [(5, 2000), (4, 1000), (6, 3000)] {
        world.change(rare(&[step], Some("gnoll")), false, Some(after_ms)).await.unwrap();
    }
    until(async || crate::link::now() > Time::from_millis(START_MS + 5000)).await;
    world.start(None, limits(0));
    world.settle().await;
    let curves = world.keyspace.memory.tables().curves.clone();
    let steps = curves.versions().iter().flat_map(|version| version.set.of(&"gnoll".parse().unwrap()).steps());
    assert_eq!(Vec::from_iter(steps), [10, 4, 5, 6]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_change_stays_cancelled_when_the_topic_is_restored_and_a_waiting_one_comes_back() {
    let world = running(1 << 20).await;
    world.change(rare(&[1], Some("*")), false, Some(1000)).await.unwrap();
    assert!(world.process().cancel_curves().await.unwrap());
    world.change(Curve::new(&[7]).unwrap().into(), false, Some(20_000)).await.unwrap();
    sleep(Duration::from_secs(5)).await;
    world.broker.get().delete("xp.curves");
    world.init(Curve::default(), false).await;
    until(async || world.version() > 1).await;
    assert_eq!(*world.keyspace.memory.tables().curves.current().unwrap().set, Curve::new(&[7]).unwrap().into());
}

#[tokio::test(start_paused = true)]
async fn status_tells_of_a_scheduled_change_until_it_is_made_and_its_levels_are_kept() {
    let world = World::new(1, &[10, 10, 10]).await;
    world.play("m", at("2026-01-01"), &[("ana", "gnoll", 25)]);
    world.start_apply(limits(0));
    world.process().replay(false).await.unwrap();
    world.change(Curve::new(&[20, 20]).unwrap().into(), true, Some(5000)).await.unwrap();
    assert!(!world.findings().await.contains(&"curve_due"));
    // The grant cannot be worked out while an earlier one waits for Route.
    world.send_grant("waits", 0, Paid::Nothing).await.unwrap();
    until(async || world.findings().await.contains(&"curve_due")).await;
    assert_eq!((world.version(), world.total().await), (2, 25));
    world.start_route();
    world.settle().await;
    assert_eq!((world.total().await, world.levels(), world.findings().await), (40, vec![2, 3], vec![]));
}

#[tokio::test(start_paused = true)]
async fn status_tells_of_a_scheduled_change_that_no_instance_has_made() {
    let world = World::new(1, &[10]).await;
    world.change(Curve::new(&[7]).unwrap().into(), false, Some(1000)).await.unwrap();
    until(async || world.findings().await.contains(&"curve_due")).await;
    world.start_route();
    until(async || world.version() == 2).await;
}

#[tokio::test(start_paused = true)]
async fn a_change_that_is_overtaken_after_its_checks_is_neither_made_nor_left_scheduled() {
    for after_ms in [None, Some(3_600_000)] {
        let world = running(0).await;
        let deployment = world.process().deployment();
        let request = world.process().curve_request(rare(&[1], None), false, after_ms).await.unwrap();
        let plan = change::plan(&deployment, request, &|_, _| ()).await.unwrap();
        assert_eq!(world.change(rare(&[2], None), false, None).await, Ok(2));
        assert!(matches!(
            change::execute(&deployment, &plan, &author(), &|_, _| ()).await,
            Err(ChangeError::Overtaken)
        ));
        assert_eq!((world.version(), world.keyspace.memory.tables().curves.scheduled().len()), (2, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_leaves_a_change_that_was_scheduled_after_its_plan() {
    let world = running(0).await;
    let deployment = world.process().deployment();
    let plan_of_nothing = cancel::plan(&deployment, Default::default()).await.unwrap();
    world.change(rare(&[1], None), false, Some(3_600_000)).await.unwrap();
    let plan_of_the_first = cancel::plan(&deployment, Default::default()).await.unwrap();
    assert!(world.process().cancel_curves().await.unwrap());
    world.change(rare(&[2], None), false, Some(3_600_000)).await.unwrap();

    for plan in [plan_of_nothing, plan_of_the_first] {
        cancel::execute(&deployment, &plan, &author()).await.unwrap();
        let scheduled = world.keyspace.memory.tables().curves.scheduled().first().cloned();
        assert_eq!(scheduled.unwrap().change.edit, rare(&[2], None));
    }
}

#[tokio::test(start_paused = true)]
async fn the_repeat_of_a_scheduling_fails_if_the_change_was_cancelled_after_its_plan() {
    let world = running(0).await;
    let deployment = world.process().deployment();
    let request = async || {
        let request = world.process().curve_request(rare(&[1], None), false, None).await.unwrap();
        change::ChangeRequest { at: Some(at("2999-01-01")), ..request }
    };
    let first = change::plan(&deployment, request().await, &|_, _| ()).await.unwrap();
    change::execute(&deployment, &first, &author(), &|_, _| ()).await.unwrap();
    let repeat = change::plan(&deployment, request().await, &|_, _| ()).await.unwrap();
    assert!(world.process().cancel_curves().await.unwrap());
    assert!(matches!(change::execute(&deployment, &repeat, &author(), &|_, _| ()).await, Err(ChangeError::Overtaken)));
}

#[tokio::test(start_paused = true)]
async fn an_idle_player_gets_the_levels_of_an_easier_curve_from_an_owner_that_hears_of_it_late() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 9).await;
    // The owner is in a poll that began under the old curve.
    world.apply_curve(&[4, 4]).await;
    world.settle().await;
    assert_eq!(world.levels(), [2, 3]);
}

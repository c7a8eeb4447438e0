use xpledger::ops::grant::correction::{self, CorrectionKind, CorrectionPlan, CorrectionRequest};
use xpledger::ops::grant::plan_token::PlanToken;
use xpledger::ops::grant::{GrantError, Terms};
use xpledger::ops::{Author, IfUnrecorded};
use xpledger::wire::activity::Via;

use super::*;
use crate::link::Link;

/// Kills the command after this many steps, runs it twice more, and wants the total to be `wanted` each time. Returns
/// the killed process's link.
async fn kill_and_run_again<F>(command: &impl Fn(Process) -> F, steps: i64, wanted: i64) -> Link
where
    F: Future<Output = Result<()>>,
{
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 15).await;
    world.grant("gift", 7, Paid::Nothing).await;
    let link = Link { steps_left: std::sync::Arc::new(steps.into()), ..world.weather.link() };
    link.dead.run_until_cancelled(command(world.process_on(link.clone()))).await;
    for _ in 0..2 {
        command(world.process()).await.unwrap();
        world.settle().await;
        assert_eq!(world.total().await, wanted, "killed at step {steps}");
    }
    assert_eq!(world.broker.get().committed_records("xp.grants").count(), 2, "killed at step {steps}");
    // Or they would run on beside the next world's.
    world.switch(false);
    link
}

/// Every run is the same up to the kill, and a read leaves nothing behind. So killing the command just before and just
/// after each of its writes covers every step. Returns how many steps it has.
async fn at_every_step<F: Future<Output = Result<()>>>(command: impl Fn(Process) -> F, wanted: i64) -> i64 {
    let whole_run = kill_and_run_again(&command, i64::MAX, wanted).await;
    let steps_left_at_writes = whole_run.steps_left_at_writes.lock().unwrap().clone();
    assert!(steps_left_at_writes.len() >= 3, "a transaction takes a fence, its records and a commit");
    for (earlier_writes, steps_left) in steps_left_at_writes.into_iter().enumerate() {
        let steps_taken = i64::MAX - steps_left;
        for (steps, writes) in [(steps_taken - 1, earlier_writes), (steps_taken, earlier_writes + 1)] {
            let killed = kill_and_run_again(&command, steps, wanted).await;
            assert!(killed.dead.is_cancelled());
            assert_eq!(killed.steps_left_at_writes.lock().unwrap().len(), writes, "killed at step {steps}");
        }
    }
    i64::MAX - whole_run.steps_left.load(Relaxed)
}

#[tokio::test(start_paused = true)]
async fn an_adjustment_that_is_killed_at_any_step_and_run_again_corrects_once() {
    assert!(at_every_step(|process| process.adjust("half".into(), "0.5".into()), 7 + 7).await > 50);
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_is_killed_at_any_step_and_run_again_takes_back_once() {
    assert!(at_every_step(|process| process.undo("gift".into()), 15).await > 50);
}

#[tokio::test(start_paused = true)]
async fn an_adjustment_follows_stragglers_and_lower_copies_and_its_undo_takes_back_every_round() {
    let world = running(1 << 20).await;
    let adjust = async || {
        world.process().adjust("tenth".into(), "0.1".into()).await?;
        world.settle().await;
        Result::<_>::Ok(world.total().await)
    };
    world.win("a", at("2026-01-01"), 39).await;
    assert_eq!(adjust().await, Ok(3));
    world.win("b", at("2025-12-01"), 19).await;
    assert_eq!(adjust().await, Ok(4));
    world.win("a", at("2026-01-01T10:00:00Z"), 20).await;
    assert_eq!(adjust().await, Ok(3));
    let other_terms = world.process().adjust("tenth".into(), "0.2".into()).await;
    assert!(other_terms.unwrap_err().to_string().contains("was used before, for something else"));
    world.process().undo("tenth".into()).await.unwrap();
    world.settle().await;
    assert_eq!(world.total().await, 39);
    assert!(adjust().await.unwrap_err().to_string().contains("tenth was undone by undo:tenth"));
}

#[tokio::test(start_paused = true)]
async fn corrections_refuse_incomplete_totals_and_a_topic_that_has_lost_their_rounds() {
    let world = running(1 << 20).await;
    world.win("a", at("2026-01-01"), 10).await;
    let adjust = async || world.process().adjust("half".into(), "0.5".into()).await.map_err(|fault| fault.to_string());
    adjust().await.unwrap();
    world.settle().await;
    world.broker.get().delete("xp.grants");
    world.init(Curve::default(), false).await;
    assert!(adjust().await.unwrap_err().contains("the totals are incomplete"));
    world.process().replay(true).await.unwrap();
    world.win("b", at("2026-01-01"), 10).await;
    assert!(adjust().await.unwrap_err().contains("the id half is taken"));
    assert_eq!(world.total().await, 15);
}

#[tokio::test(start_paused = true)]
async fn of_two_overlapping_adjustments_that_are_worked_out_at_once_only_one_is_sent() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 100).await;
    let tenth = |id: &str| world.process().adjust(id.into(), "0.1".into());
    let (one, other) = futures::join!(tenth("one"), tenth("other"));
    world.settle().await;
    assert_eq!((world.total().await, one.is_ok()), (10, other.is_err()));

    let sent = if one.is_ok() { "one" } else { "other" };
    world.process().undo(sent.into()).await.unwrap();
    tenth("third").await.unwrap();
    let brought_back = world.process().undo(format!("undo:{sent}")).await.unwrap_err();
    assert!(brought_back.to_string().contains("make a new adjustment"), "{brought_back}");
    world.settle().await;
    assert_eq!(world.total().await, 10);
}

/// The home and its standby, after an adjustment to a tenth.
async fn adjusted_in_the_first_of_two_regions() -> (World, World) {
    let (eu, us) = crate::regions::two(1, &[10, 10, 10]).await;
    for region in [&eu, &us] {
        region.start_route();
        region.start_apply(limits(1 << 20));
    }
    eu.play("first", at("2025-12-01"), &[("ana", "gnoll", 100), ("bo", "gnoll", 100)]);
    eu.settle().await;
    eu.process().adjust("tenth".into(), "0.1".into()).await.unwrap();
    eu.settle().await;
    (eu, us)
}

#[tokio::test(start_paused = true)]
async fn an_adjustment_follows_its_stragglers_through_a_move_and_back_without_naming_an_erased_player() {
    let (eu, us) = adjusted_in_the_first_of_two_regions().await;
    eu.process().erase("bo").await.unwrap();
    for (home, straggler, wanted) in [(&us, "second", 15), (&eu, "third", 20)] {
        assert_eq!(home.process().take_over(None, true).await, Ok(Some(true)));
        home.switch(true);
        home.win(straggler, at("2025-12-01"), 50).await;
        home.process().adjust("tenth".into(), "0.1".into()).await.unwrap();
        home.settle().await;
        assert_eq!(home.total().await, wanted);
        let overlap = home.process().adjust("half".into(), "0.5".into()).await.unwrap_err();
        assert!(overlap.to_string().contains("overlaps the adjustment tenth"), "{overlap}");
    }
    let names_bo = |value: &[u8]| xpledger::wire::search::names(value, Some("bo"), None);
    assert!(!us.broker.get().committed_records("xp.grants").any(|record| names_bo(&record.value)));
    eu.process().undo("tenth".into()).await.unwrap();
    eu.settle().await;
    assert_eq!(eu.total().await, 200);
}

#[tokio::test(start_paused = true)]
async fn no_match_of_a_lost_home_is_adjusted_until_that_home_is_drained() {
    let (eu, us) = adjusted_in_the_first_of_two_regions().await;
    eu.switch(false);
    us.wire().get().is_cut = true;
    assert_eq!(us.process().take_over(None, false).await, Ok(Some(false)));
    us.switch(true);
    us.win("second", at("2025-12-01"), 50).await;
    let refused = us.process().adjust("again".into(), "0.1".into()).await.unwrap_err();
    assert!(refused.to_string().contains("former home"), "{refused}");

    us.wire().get().is_cut = false;
    us.process().replay(false).await.unwrap();
    us.process().adjust("tenth".into(), "0.1".into()).await.unwrap();
    us.settle().await;
    assert_eq!(us.total().await, 15);
}

#[tokio::test(start_paused = true)]
async fn an_adjustment_whose_players_are_all_erased_can_be_undone_to_make_way_for_another() {
    let world = running(1 << 20).await;
    world.play("first", at("2026-01-01"), &[("bo", "gnoll", 100)]);
    world.settle().await;
    world.process().adjust("tenth".into(), "0.1".into()).await.unwrap();
    world.process().erase("bo").await.unwrap();
    world.win("second", at("2026-01-01"), 100).await;
    world.process().undo("tenth".into()).await.unwrap();
    world.process().adjust("half".into(), "0.5".into()).await.unwrap();
    world.settle().await;
    assert_eq!(world.total().await, 50);
}

fn doubling() -> CorrectionKind {
    let terms = Terms { factor: "2".parse().unwrap(), filter: Default::default() };
    CorrectionKind::Adjustment { id: "double".parse().unwrap(), terms }
}

/// A match for each of 101 players, and the plan to double them, with the token that its dry run shows.
async fn shown_for_101_players() -> (World, CorrectionPlan, PlanToken) {
    let world = running(1 << 20).await;
    for number in 0..101 {
        world.play(&format!("m-{number}"), at("2026-01-01"), &[(&format!("p-{number}"), "gnoll", 4)]);
    }
    world.settle().await;
    let deployment = world.process().deployment();
    let request = CorrectionRequest { kind: doubling(), reason: String::new(), shown: None };
    let plan = correction::plan(&deployment, request, &|_, _| ()).await.unwrap();
    let shown = correction::preview(&deployment, &plan, &|_, _| ()).await.unwrap();
    assert_eq!(shown.summary.players, 101);
    sleep(Duration::from_secs(1)).await;
    (world, plan, shown.plan.parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn an_adjustment_that_is_confirmed_for_101_players_goes_to_101() {
    let (world, plan, _) = shown_for_101_players().await;
    world.win("straggler", at("2026-01-01"), 4).await;
    let author = Author { name: String::new(), via: Via::Route, if_unrecorded: IfUnrecorded::Refuse };
    let done = correction::execute(&world.process().deployment(), plan, &author, &Default::default()).await.unwrap();
    world.settle().await;
    assert_eq!((done.summary.sent, done.summary.players, world.total().await), (true, 101, 4));
}

#[tokio::test(start_paused = true)]
async fn a_later_request_sends_the_plan_of_its_dry_run_once_and_the_next_round_has_the_straggler() {
    let (world, _, token) = shown_for_101_players().await;
    world.win("straggler", at("2026-01-01"), 4).await;
    let done = world.process().correct(doubling(), Some(token)).await.unwrap().summary;
    assert_eq!((done.sent, done.players), (true, 101));
    let second_click = world.process().correct(doubling(), Some(token)).await.unwrap().summary;
    world.settle().await;
    assert_eq!((second_click.sent, second_click.sent_before, world.total().await), (false, true, 4));

    assert_eq!(world.process().correct(doubling(), None).await.unwrap().summary.players, 1);
    assert!(world.process().correct(doubling(), Some(token)).await.is_err(), "it would take the second round back");
    world.settle().await;
    assert_eq!(world.total().await, 8);
}

#[tokio::test(start_paused = true)]
async fn a_plan_whose_rows_have_changed_since_its_dry_run_is_refused() {
    let (world, _, token) = shown_for_101_players().await;
    // A lower copy takes the place of an entry that the plan was based on.
    world.play("m-7", at("2026-01-01T10:00:00Z"), &[("p-7", "gnoll", 1)]);
    world.settle().await;
    let request = CorrectionRequest { kind: doubling(), reason: String::new(), shown: Some(token) };
    let refused = correction::plan(&world.process().deployment(), request, &|_, _| ()).await;
    assert_eq!(refused.err(), Some(GrantError::PlanChanged));
}

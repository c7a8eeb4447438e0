use super::*;
use crate::link::Link;

/// Runs the command once for each of its steps, and kills it at that step. Returns how many it has.
async fn at_every_step<F: Future<Output = Outcome<()>>>(command: impl Fn(Process) -> F, wanted: i64) -> i64 {
    for step in 0.. {
        let world = running(1 << 20).await;
        world.win("m", at("2026-01-01"), 15).await;
        world.grant("gift", 7, Paid::Nothing).await;
        let link = Link { steps_left: std::sync::Arc::new(step.into()), ..world.weather.link() };
        let ended = link.dead.run_until_cancelled(command(world.process_on(link.clone()))).await;
        for _ in 0..2 {
            command(world.process()).await.unwrap();
            world.settle().await;
            assert_eq!(world.total().await, wanted, "killed at step {step}");
        }
        assert_eq!(world.broker.get().committed_records("xp.grants").count(), 2, "killed at step {step}");
        if ended.is_some() {
            return step;
        }
    }
    unreachable!()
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
        Outcome::Ok(world.total().await)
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

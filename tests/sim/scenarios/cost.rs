use super::*;

#[tokio::test(start_paused = true)]
async fn a_walk_that_is_done_is_not_done_again_by_a_successor() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 9).await;
    world.apply_curve(&[4, 4, 4]).await;
    world.settle().await;
    world.cost();
    world.kill_instances();
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    assert_eq!(world.cost(), [0; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_new_player_costs_one_read_and_a_cached_one_none() {
    for (cache_bytes, reads_again) in [(1 << 20, 0), (0, 2)] {
        let world = running(cache_bytes).await;
        world.win("a", at("2026-01-01T12:00:00Z"), 1).await;
        assert_eq!(world.cost(), [1, 0, 1, 1]);
        world.win("b", at("2026-01-01T13:00:00Z"), 1).await;
        assert_eq!(world.cost()[0], reads_again);
        world.win("b", at("2026-01-01T13:00:00Z"), 1).await;
        assert_eq!(world.cost()[2], 0, "a duplicate writes nothing");
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_and_a_late_entry_cost_no_more_requests_after_three_years_than_after_a_week() {
    let mut costs = Vec::new();
    for days in [7, 3 * 365] {
        let world = running(0).await;
        world.play_daily(days).await;
        world.cost();
        assert_eq!(world.total().await, days);
        let read = world.cost();
        world.win("late", Time::from_millis(START_MS - 6 * DAY_MS), 1).await;
        let [reads, rows_read, writes, rows_written] = world.cost();
        assert!(rows_read < 60, "at most a month of days, a year of months and the years, not {rows_read} rows");
        costs.push((read[0], reads, writes, rows_written));
    }
    assert_eq!(costs[0], costs[1]);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_holds_a_bounded_number_of_level_ups_and_an_idle_owner_makes_none() {
    let world = World::new(1, &[1; 7]).await;
    world.start_route();
    world.start_apply(Limits { level_ups_at_once: 3, ..Limits::with_cache(0) });
    world.win("m", at("2026-01-01"), 7).await;
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    assert_eq!((world.levels().len(), world.broker.get().transactions_begun()), (7, 3));
}

#[tokio::test(start_paused = true)]
async fn a_replay_of_what_the_ledger_holds_writes_nothing() {
    let world = running(0).await;
    world.play_daily(40).await;
    world.cost();
    let Process { home, store, feeds } = world.process();
    let plans = [(&feeds[1], replay::plan(&feeds[1], None).await.unwrap())];
    assert_eq!(replay::run(&home, &store, &plans, true, &|_, _| ()).await.unwrap()[0].accepted, 40);
    assert_eq!(world.cost()[2..], [0, 0]);
}

//! Short stories on the twins, each with one visible outcome.

use std::sync::atomic::Ordering::Relaxed;

use super::link::START_MS;
use super::world::{Process, World};
use crate::ledger::{Curve, CurveChange, Day, Period, PlayerId, Sum, Time, Write};
use crate::ops::grant::{self, Amount, Grant, Paid};
use crate::ops::verify::{Flaw, Verifier};
use crate::ops::{curve, loader, players, read, replay};
use crate::pipeline::owner::Limits;
use crate::pipeline::ports::{Outgoing, Place, Store};
use crate::wire::v1::Cause;

const DAY_MS: i64 = 86_400_000;

fn at(text: &str) -> Time {
    text.parse().unwrap()
}

fn ana() -> PlayerId {
    "ana".parse().unwrap()
}

async fn running(cache_bytes: usize) -> World {
    let world = World::new(1, &[10, 10, 10]).await;
    world.start_route();
    world.start_apply(Limits::with_cache(cache_bytes));
    world
}

impl World {
    async fn win(&self, id: &str, time: Time, xp: i32) {
        self.play(id, time, &[("ana", "gnoll", xp)]);
        self.settle().await;
    }

    async fn grant(&self, id: &str, xp: i64, paid: Paid) {
        let amounts = [((ana(), "gnoll".parse().unwrap()), Amount { xp, paid })].into();
        let grant = Grant { id: id.parse().unwrap(), reason: String::new(), author: String::new(), amounts };
        grant::send(&self.process().home, &grant, &Curve::new(&[10, 10, 10]).unwrap()).await.unwrap();
        self.settle().await;
    }

    async fn apply_curve(&self, steps: &[i64]) {
        let process = self.process();
        let change = CurveChange { curve: Curve::new(steps).unwrap(), ..CurveChange::default() };
        curve::apply(&process.home, &process.store, &change).await.unwrap();
    }

    async fn total(&self) -> i64 {
        let (store, curves) = (self.process().store, self.keyspace.memory.tables().curves.clone());
        read::player(&loader(&store), &curves, ana(), None).await.unwrap().minis[0].total_xp
    }

    fn levels(&self) -> Vec<u32> {
        self.level_ups().iter().map(|up| up.level).collect()
    }

    /// Requests and rows, read and written, since the last call.
    fn cost(&self) -> [usize; 4] {
        let cost = &self.keyspace.cost;
        [&cost.reads, &cost.rows_read, &cost.writes, &cost.rows_written].map(|count| count.swap(0, Relaxed))
    }

    async fn play_daily(&self, days: i64) {
        for day in (1..=days).rev() {
            self.play(&format!("m{day}"), Time::from_millis(START_MS - day * DAY_MS), &[("ana", "gnoll", 1)]);
        }
        self.settle().await;
    }

    async fn verify(&self, repair: bool) -> Vec<(Flaw, bool)> {
        let (process, mut found) = (self.process(), Vec::new());
        let verifier = Verifier { home: &process.home, store: &process.store, repair, progress: &|_, _| () };
        verifier.run(None, &mut |finding| found.push((finding.kind, finding.repaired))).await.unwrap();
        found.dedup();
        found
    }

    fn rollup_cutoff(&self) -> Day {
        self.keyspace.memory.tables().sums[&ana()].0.rollup.cutoff
    }
}

#[tokio::test(start_paused = true)]
async fn a_match_behind_the_rollup_counts_once_and_gives_its_level() {
    let world = running(1 << 20).await;
    world.win("first", at("2025-12-01T14:00:00Z"), 7).await;
    let process = world.process();
    players::roll_up(&process.home, &process.store, at("2025-12-02").day(), &|_, _| ()).await.unwrap();
    world.settle().await;
    assert_eq!(world.rollup_cutoff(), at("2025-12-02").day());
    for _ in 0..2 {
        world.win("late", at("2025-12-01T23:59:00Z"), 3).await;
    }
    assert_eq!((world.total().await, world.levels()), (10, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_level_lost_and_regained_across_a_crash_is_announced_once() {
    let world = running(1 << 20).await;
    world.grant("up", 12, Paid::Nothing).await;
    world.kill_instances();
    world.grant("down", -5, Paid::Nothing).await;
    world.grant("up again", 5, Paid::Nothing).await;
    assert_eq!((world.total().await, world.levels()), (12, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn imported_levels_are_not_paid_again_and_later_ones_are() {
    let world = running(1 << 20).await;
    world.grant("opening", 25, Paid::AsEarned).await;
    assert_eq!(world.levels(), [0; 0]);
    world.win("m", at("2026-01-02"), 5).await;
    assert_eq!(world.levels(), [4]);
}

#[tokio::test(start_paused = true)]
async fn each_level_names_the_match_that_won_it_even_in_one_batch() {
    let world = World::new(1, &[10, 10, 10]).await;
    for (id, xp) in [("a", 9), ("b", 1), ("b", 1), ("c", 9), ("d", 15), ("e", 1)] {
        world.play(id, at("2026-01-01"), &[("ana", "gnoll", xp)]);
    }
    world.start_route();
    world.start_apply(Limits::with_cache(1 << 20));
    world.settle().await;
    let told: Vec<_> = world.level_ups().into_iter().map(|up| (up.level, up.source_id, up.total_xp)).collect();
    assert_eq!(told, [(2, "b".into(), 10), (3, "d".into(), 34), (4, "d".into(), 34)]);
}

#[tokio::test(start_paused = true)]
async fn an_easier_curve_is_the_cause_whether_or_not_the_player_plays() {
    for plays in [false, true] {
        let world = running(1 << 20).await;
        world.win("m", at("2026-01-01"), 9).await;
        world.kill_instances();
        world.apply_curve(&[4, 4, 4]).await;
        if plays {
            world.play("n", at("2026-01-01"), &[("ana", "gnoll", 3)]);
        }
        world.settle().await;
        let told: Vec<_> = world.level_ups().iter().map(|up| (up.level, up.cause(), up.curve_version)).collect();
        let all = [(2, Cause::CurveChange, 2), (3, Cause::CurveChange, 2), (4, Cause::Match, 2)];
        assert_eq!(told, all[..2 + usize::from(plays)]);
    }
}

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
async fn verify_finds_and_mends_lost_sums_and_marks_without_announcing_again() {
    let world = running(1 << 20).await;
    world.play_daily(15).await;
    assert_eq!(world.verify(false).await, []);
    {
        let mut tables = world.keyspace.memory.tables();
        let (head, tree) = tables.sums.get_mut(&ana()).unwrap();
        tree.0.remove(&Period(20_251_220));
        (head.rollup.sum, head.marks) = (Sum::default(), Default::default());
    }
    let flaws = [Flaw::WrongSum, Flaw::WrongRollup, Flaw::MarkTrails];
    assert_eq!(world.verify(false).await, flaws.map(|flaw| (flaw, false)));
    assert_eq!(world.verify(true).await, flaws.map(|flaw| (flaw, true)));
    assert_eq!(world.verify(false).await, []);
    assert_eq!((world.total().await, world.levels()), (15, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn a_foreign_record_is_passed_over_and_a_newer_one_stops_the_instance() {
    let world = running(1 << 20).await;
    let place = Place::new(&world.names.by_player, ana().partition(super::world::PARTITIONS));
    let append = |value: &[u8]| world.broker.get().append(Outgoing::new(place.clone(), "", value.to_vec()), None);
    append(b"hello");
    world.win("m", at("2026-01-01"), 10).await;
    assert_eq!(world.levels(), [2]);

    let offset = append(&[8, 2]) - 1;
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert!(world.errors.lock().unwrap()[0].ends_with("upgrade xpledger"));
    assert_eq!(world.broker.get().groups["xp.apply"].offsets[&place].offset, offset);
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_past_the_end_of_either_topic_asks_for_init_after_restore() {
    for topic in ["xp.by-player", "xp.level-up"] {
        let world = running(1 << 20).await;
        world.win("m", at("2026-01-01"), 10).await;
        world.kill_instances();
        world.broker.get().create(topic, super::world::PARTITIONS);
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        assert!(world.errors.lock().unwrap()[0].ends_with("run init --after-restore"), "{topic}");
    }
}

#[tokio::test(start_paused = true)]
async fn source_records_deleted_unread_are_reported_and_the_rest_count() {
    let world = running(1 << 20).await;
    world.win("read", at("2026-01-01"), 1).await;
    world.kill_instances();
    for (id, xp) in [("lost", 2), ("lost too", 2), ("kept", 4)] {
        world.play(id, at("2026-01-01"), &[("ana", "gnoll", xp)]);
    }
    world.broker.get().partitions.get_mut(&Place::new("matches", 0)).unwrap().start = 3;
    world.settle().await;
    assert_eq!(world.total().await, 5);
    let cluster = world.broker.get();
    let told: Vec<_> = cluster.committed_records("xp.dead-letter").map(|letter| letter.headers[1].1.clone()).collect();
    assert_eq!(told, ["offsets 1 to 2 of matches[0] were deleted before they were read"]);
}

#[tokio::test(start_paused = true)]
async fn input_that_retention_took_from_a_lost_keyspace_is_a_gap() {
    let world = running(1 << 20).await;
    world.win("m", at("2026-01-01"), 1).await;
    let partition = ana().partition(super::world::PARTITIONS);
    world.broker.get().partitions.get_mut(&Place::new("xp.by-player", partition)).unwrap().start = 1;
    world.kill_instances();
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert!(world.keyspace.memory.tables().gaps.is_empty(), "the store holds all that was deleted");

    world.drop_keyspace();
    world.init(Curve::default(), false).await;
    world.settle().await;
    let gaps: Vec<_> =
        world.keyspace.memory.tables().gaps.values().flatten().map(|(at, gap)| (*at, gap.clone())).collect();
    assert_eq!(gaps, [(partition, 0..1)]);
}

#[tokio::test(start_paused = true)]
async fn a_zombies_rollup_from_before_a_gap_does_not_outlive_the_replay_that_closes_it() {
    let world = running(1 << 20).await;
    let Process { home, store, feeds } = world.process();
    world.win("first", at("2025-12-01"), 1).await;
    players::roll_up(&home, &store, at("2025-12-05").day(), &|_, _| ()).await.unwrap();
    world.settle().await;
    let stale = Write { rollup: Some(loader(&store).head(&ana()).await.unwrap().rollup), ..Write::default() };
    world.win("late", at("2025-12-02"), 2).await;

    world.cut_applied_input();
    world.drop_keyspace();
    world.init(Curve::default(), false).await;
    world.settle().await;
    let plans = [(&feeds[1], replay::plan(&feeds[1], None).await.unwrap())];
    replay::run(&home, &store, &plans, true, &|_, _| ()).await.unwrap();
    store.write(&[(ana(), stale)]).await.unwrap();
    assert_eq!(world.total().await, 3);
    assert_eq!(world.keyspace.memory.tables().gaps.values().flatten().count(), 0);
}

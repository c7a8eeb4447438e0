use std::sync::Arc;

use xpledger::ledger::{Award, Change, Event, Item, Kind, Origin, Row, Work};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_match_behind_the_rollup_counts_once_and_gives_its_level() {
    let world = running(1 << 20).await;
    world.win("first", at("2025-12-01T14:00:00Z"), 7).await;
    let process = world.process();
    process.roll_up(at("2025-12-02").day()).await.unwrap();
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
    world.start_apply(limits(1 << 20));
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
async fn a_successor_names_the_match_that_won_each_level_though_all_were_stored_already() {
    let world = running(1 << 20).await;
    world.settle().await;
    // No transaction can commit, and the matches are stored all the same.
    world.broker.get().record_takes = Duration::from_secs(60);
    for (id, xp) in [("a", 9), ("b", 1), ("c", 9), ("d", 15), ("e", 1)] {
        world.play(id, at("2026-01-01"), &[("ana", "gnoll", xp)]);
    }
    until(async || world.keyspace.memory.tables().ledger.get(&ana()).is_some_and(|rows| rows.len() == 5)).await;
    assert_eq!(world.levels(), [0; 0]);
    world.broker.get().record_takes = Duration::ZERO;
    world.kill_instances();
    world.settle().await;
    let told: Vec<_> = world.level_ups().into_iter().map(|up| (up.level, up.source_id, up.total_xp)).collect();
    assert_eq!(told, [(2, "b".into(), 10), (3, "d".into(), 34), (4, "d".into(), 34)]);
}

/// What a zombie stores for Ana's matches, each given with its id, its time, and the totals before and after it.
pub fn stored_ahead(world: &World, matches: [(&str, &str, i64, i64); 2]) -> Write {
    let origin = Arc::new(Origin { arrived_at: world.process().home.now(), ..Origin::default() });
    let rows = matches.map(|(id, time, before, after)| {
        let event = match_of(id, time, after - before);
        Row { event, origin: origin.clone(), late: false, changes: vec![Change { before, after }] }
    });
    Write { rows: rows.to_vec(), ..Write::default() }
}

pub fn match_of(id: &str, time: &str, xp: i64) -> Event {
    let awards = vec![Award { mini: "gnoll".parse().unwrap(), xp, paid_level: 0 }];
    Event::new(at(time), Kind::Match, id.parse().unwrap(), awards)
}

pub fn appending(player: PlayerId, (event, origin): (Event, Arc<Origin>)) -> Item {
    Item { player, cutoff: Day::default(), work: Work::Append(event, origin) }
}

impl World {
    /// Puts these in Ana's present partition, without Route.
    pub async fn tell_owner(&self, events: impl IntoIterator<Item = (Event, Arc<Origin>)>) {
        owners::tell_owners(&self.home(), events.into_iter().map(|event| appending(ana(), event))).await.unwrap();
    }
}

/// Gives the owner the same matches, and returns what each level-up names.
pub async fn named_for(world: &World, write: Write) -> Vec<(String, i64)> {
    world.tell_owner(write.rows.into_iter().map(|row| (row.event, row.origin))).await;
    world.settle().await;
    world.level_ups().into_iter().map(|up| (up.source_id, up.total_xp)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_late_match_that_a_zombie_has_stored_ahead_keeps_the_level_that_it_won() {
    let world = running(1 << 20).await;
    world.win("first", at("2026-01-01T12:00:00Z"), 0).await;
    let write = stored_ahead(&world, [("on time", "2026-01-01T13:00:00Z", 0, 9), ("late", "2025-12-01", 9, 10)]);
    world.keyspace.memory.write(&[(ana(), write.clone())]).await.unwrap();
    assert_eq!(named_for(&world, write).await, [("late".into(), 10)]);
}

#[tokio::test(start_paused = true)]
async fn a_level_names_its_match_though_a_zombie_wrote_between_two_pages_of_the_tail() {
    // With the second match and without the first, the level would seem won by the first, or by neither.
    for (after_first, after_second) in [(7, 10), (6, 11)] {
        let world = running(0).await;
        for hour in 10..15 {
            world.win(&format!("m{hour}"), at(&format!("2026-01-01T{hour}:00:00Z")), 1).await;
        }
        let first = ("first", "2026-01-01T09:00:00Z", 5, after_first);
        let write = stored_ahead(&world, [first, ("second", "2026-01-01T15:00:00Z", after_first, after_second)]);
        *world.keyspace.between_pages.lock().unwrap() = Some((ana(), write.clone()));
        assert_eq!(named_for(&world, write).await, [("second".into(), after_second)]);
        assert!(world.keyspace.between_pages.lock().unwrap().is_none(), "the tail was read in one page");
    }
}

#[tokio::test(start_paused = true)]
async fn a_foreign_level_up_with_a_wrong_id_silences_nothing() {
    let world = running(1 << 20).await;
    let foreign = xpledger::wire::v1::LevelUp {
        id: "x".into(),
        player_id: "ana".into(),
        mini_id: "gnoll".into(),
        level: 9,
        ..Default::default()
    };
    world.produce("xp.level-up", ana().partition(PARTITIONS), prost::Message::encode_to_vec(&foreign));
    world.hand_over().await;
    world.win("m", at("2026-01-01"), 10).await;
    assert_eq!(world.levels(), [9, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_late_match_counts_wherever_its_first_owner_died_in_the_write() {
    for stored_the_sums in [false, true] {
        let world = running(0).await;
        world.win("first", at("2025-12-01T14:00:00Z"), 1).await;
        world.win("rolls it up", at("2025-12-03T14:00:00Z"), 2).await;
        let (head_before, sums_before) = world.keyspace.memory.tables().sums[&ana()].clone();
        world.win("late", at("2025-12-01T23:59:00Z"), 4).await;

        // An owner writes the row, then the sums, then the rollup. This one died before the rollup.
        world.switch(false);
        {
            let mut tables = world.keyspace.memory.tables();
            let (head, sums) = tables.sums.get_mut(&ana()).unwrap();
            head.rollup = head_before.rollup;
            if !stored_the_sums {
                *sums = sums_before;
            }
        }
        assert_eq!(world.total().await, 3);

        // Its successor meets the match as a duplicate.
        world.switch(true);
        world.win("late", at("2025-12-01T23:59:00Z"), 4).await;
        assert_eq!(world.total().await, 7, "stored the sums: {stored_the_sums}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_match_counts_in_a_batch_that_also_advances_the_cutoff() {
    let world = running(0).await;
    world.win("first", at("2025-12-01T14:00:00Z"), 1).await;
    world.win("rolls it up", at("2025-12-03T14:00:00Z"), 2).await;
    let late = appending(ana(), (match_of("late", "2025-12-01T23:59:00Z", 4), Default::default()));
    let cutoff = at("2025-12-09").day();
    owners::tell_owners(&world.home(), [Item { cutoff, ..late }].into_iter()).await.unwrap();
    world.settle().await;
    assert_eq!((world.rollup_cutoff(), world.total().await), (cutoff, 7));
}

#[tokio::test(start_paused = true)]
async fn the_lower_of_two_copies_with_one_time_counts_in_either_order() {
    for amounts in [[3, 7], [7, 3]] {
        let world = running(0).await;
        for xp in amounts {
            world.win("m", at("2026-01-02"), xp).await;
        }
        assert_eq!(world.total().await, 3, "{amounts:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_level_is_announced_once_though_the_first_write_of_its_mark_failed() {
    let world = running(1 << 20).await;
    world.keyspace.fails_next_marks.store(true, Relaxed);
    world.win("first", at("2026-01-01"), 10).await;
    assert!(!world.keyspace.fails_next_marks.load(Relaxed), "no mark was written");
    world.hand_over().await;
    world.win("second", at("2026-01-01"), 10).await;
    assert_eq!(world.levels(), [2, 3]);
}

use xpledger::ledger::{Change, CopyRule, Event, Origin, Row};
use xpledger::ops::history::{self, HistoryQuery};

use super::levels::match_of;
use super::*;

const FIRST: &str = "2025-12-01T23:59:50Z";
const RETRY: &str = "2025-12-02T00:00:20Z";

impl World {
    /// Each of Ana's entries as its day of the month, its XP, and whether it counts.
    async fn lines(&self) -> Vec<(i32, i64, bool)> {
        let query = HistoryQuery { limit: 100, ..HistoryQuery::default() };
        let page = history::page(&loader(&self.process().store), &ana(), &query).await.unwrap();
        assert!(page.entries.iter().all(|line| line.arrived_at > Time::MIN), "a line has no origin");
        page.entries.iter().map(|line| (line.event_time.day().period().0 % 100, line.xp, line.counted)).collect()
    }

    /// What the match route says that match `m` did to each mini.
    async fn changes(&self, ended_at: &str) -> Vec<Change> {
        let store = self.process().store;
        let id = "m".parse().unwrap();
        read::match_changes(&loader(&store), &ana(), &id, at(ended_at).day()).await.unwrap().into_values().collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_midnight_counts_once_in_either_order_and_through_every_recovery() {
    for times in [[FIRST, RETRY], [RETRY, FIRST]] {
        for cache_bytes in [0, 1 << 20] {
            let world = running(cache_bytes).await;
            world.win("m", at(times[0]), 15).await;
            // This rolls both days up.
            world.win("later", at("2025-12-10"), 0).await;
            world.hand_over().await;
            world.win("m", at(times[1]), 15).await;
            let check = async || {
                assert_eq!((world.total().await, world.levels()), (15, vec![2]));
                assert_eq!(world.lines().await, [(1, 15, true), (2, 15, false), (10, 0, true)]);
                assert_eq!(world.changes(RETRY).await, [Change { before: 0, after: 15 }]);
                assert_eq!(world.verify(false).await, [(FlawKind::Conflict, false)]);
            };
            check().await;
            world.process().replay(false).await.unwrap();
            world.settle().await;
            check().await;
            world.lose_store().await;
            check().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_mini_of_a_match_takes_its_lowest_amount_from_whichever_day_has_it() {
    let world = running(1 << 20).await;
    world.play("m", at(FIRST), &[("ana", "gnoll", 5), ("ana", "pilot", 2)]);
    world.settle().await;
    world.play("m", at("2025-12-15T23:59:59Z"), &[("ana", "gnoll", 4), ("ana", "pilot", 3)]);
    world.settle().await;
    assert_eq!(world.lines().await, [(1, 5, false), (1, 2, true), (15, 4, true), (15, 3, false)]);
    assert_eq!(world.changes(FIRST).await, [4, 2].map(|after| Change { before: 0, after }));
    assert_eq!(world.total().await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_copy_past_the_window_counts_again_and_is_reported() {
    let world = running(1 << 20).await;
    world.win("m", at(FIRST), 4).await;
    world.win("m", at("2025-12-16"), 4).await;
    assert_eq!((world.total().await, world.verify(false).await), (8, vec![(FlawKind::Restamped, false)]));
}

#[tokio::test(start_paused = true)]
async fn a_successor_supersedes_what_an_owner_that_stored_only_the_lower_copy_left() {
    let world = running(1 << 20).await;
    world.win("m", at(FIRST), 9).await;
    let origin = std::sync::Arc::new(Origin { arrived_at: world.process().home.now(), ..Origin::default() });
    let lower = match_of("m", RETRY, 4);
    let changes = vec![Change { before: 9, after: 4 }];
    let row = Row { event: lower.clone(), origin: origin.clone(), late: false, changes };
    world.keyspace.memory.write(&[(ana(), Write { rows: vec![row], ..Write::default() })]).await.unwrap();
    world.hand_over().await;
    world.tell_owner([(lower, origin)]).await;
    world.settle().await;
    assert_eq!((world.total().await, world.levels()), (4, vec![]));
}

#[tokio::test(start_paused = true)]
async fn copies_that_came_under_the_released_rule_keep_counting_twice_and_a_new_one_does_not_count() {
    let world = running(1 << 20).await;
    let released = |time| (Event { rule: CopyRule::SameDay, ..match_of("m", time, 4) }, Default::default());
    world.tell_owner([released(FIRST), released(RETRY)]).await;
    world.settle().await;
    assert_eq!(world.total().await, 8);
    // As a replay of the source brings them.
    for time in [FIRST, RETRY, "2025-12-03"] {
        world.win("m", at(time), 4).await;
        assert_eq!(world.total().await, 8);
    }
    world.lose_store().await;
    assert_eq!(world.total().await, 8);
}

#[tokio::test(start_paused = true)]
async fn a_rollup_without_ids_has_its_days_read_instead() {
    let world = running(0).await;
    world.win("m", at(FIRST), 4).await;
    world.win("later", at("2025-12-10"), 1).await;
    world.keyspace.memory.tables().sums.get_mut(&ana()).unwrap().0.recent_ids = Default::default();
    world.win("m", at("2025-12-10"), 4).await;
    assert_eq!(world.total().await, 5);
}

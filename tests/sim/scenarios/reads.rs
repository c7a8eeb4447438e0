use xpledger::ledger::{Award, Event, Kind, Origin, Row};
use xpledger::ops::history::{HistoryQuery, Line};
use xpledger::ops::scan::{EntryFilter, LedgerScan};
use xpledger::ops::{history, timeline};
use xpledger::ports::{Order, Token};

use super::*;

async fn store(world: &World, player: &str, rows: impl IntoIterator<Item = (i64, String, i64)>, arrived_at: i64) {
    let origin = std::sync::Arc::new(Origin { arrived_at: Time::from_millis(arrived_at), ..Origin::default() });
    let row = |(time, id, xp): (i64, String, i64)| {
        let awards = vec![Award { mini: "gnoll".parse().unwrap(), xp, paid_level: 0 }];
        let event = Event::new(Time::from_millis(time), Kind::Match, id.parse().unwrap(), awards);
        Row { event, origin: origin.clone(), late: false, changes: Vec::new() }
    };
    let write = Write { rows: rows.into_iter().map(row).collect(), ..Write::default() };
    world.keyspace.memory.write(&[(player.parse().unwrap(), write)]).await.unwrap();
}

fn brief(line: &Line) -> (i64, String, bool, bool) {
    (line.event_time.millis(), line.source_id.to_string(), line.counted, line.conflict)
}

#[tokio::test(start_paused = true)]
async fn pages_of_a_large_day_cost_linear_time_in_both_directions_and_still_show_its_copies() {
    const ROWS: i64 = 1500;
    let world = World::new(1, &[10]).await;
    let day = (0..ROWS).map(|row| (DAY_MS + row / 3, format!("m{row:04}"), 2));
    let others = [(5, "early", 1), (2 * DAY_MS - 1, "m0700", 1), (2 * DAY_MS, "next", 1)];
    store(&world, "ana", day.chain(others.map(|(time, id, xp)| (time, id.into(), xp))), 0).await;
    let twin = world.process().store;
    let mut both = Vec::new();
    for order in [Order::OldestFirst, Order::NewestFirst] {
        let mut query = HistoryQuery { order, limit: 100, ..HistoryQuery::default() };
        let mut lines = Vec::new();
        world.cost();
        loop {
            let page = history::page(&loader(&twin), &ana(), &query).await.unwrap();
            lines.extend(page.entries.iter().map(brief));
            let Some(cursor) = page.next_cursor else { break };
            query.after = Some(cursor.parse().unwrap());
        }
        // The day itself, its first reading, and one more for each page that has a copy.
        assert!(world.cost()[1] < 5 * ROWS as usize);
        both.push(lines);
    }
    both[1].reverse();
    assert_eq!(both[0], both[1]);
    assert!(both[0].is_sorted() && both[0].len() == ROWS as usize + 3);
    let copies = Vec::from_iter(both[0].iter().filter(|line| line.3).map(|line| (line.1.as_str(), line.2)));
    assert_eq!(copies, [("m0700", false), ("m0700", true)]);
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_arrives_between_two_pages_is_not_shown_as_counted() {
    let world = World::new(1, &[10]).await;
    store(&world, "ana", (0..1000).map(|row| (row, format!("m{row}"), 1)), 0).await;
    let twin = world.process().store;
    let mut query = HistoryQuery { limit: 999, ..HistoryQuery::default() };
    query.after = history::page(&loader(&twin), &ana(), &query).await.unwrap().next_cursor.unwrap().parse().ok();
    store(&world, "ana", [(5000, "m0".into(), 1)], 1).await;
    let rest = history::page(&loader(&twin), &ana(), &query).await.unwrap().entries;
    assert_eq!(
        Vec::from_iter(rest.iter().map(brief)),
        [(999, "m999".into(), true, false), (5000, "m0".into(), false, true)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_scan_judges_each_day_whole_across_pages_and_ends_each_player_once() {
    let world = World::new(1, &[10]).await;
    for player in 0..150 {
        let rows = (0..9).map(|row| (row * DAY_MS / 6, format!("m{}", row % 5), 9 - row));
        store(&world, &format!("p{player}"), rows, 0).await;
    }
    let twin = world.process().store;
    let filter = EntryFilter { until: Some(Time::from_millis(DAY_MS / 2)), ..EntryFilter::default() };
    let mut scan = LedgerScan::start(&twin, &filter, Token::MIN..=Token::MAX).await.unwrap();
    let mut xp = 0;
    let mut ends = 0;
    while let Some(found) = scan.next().await.unwrap() {
        xp += found.iter().flat_map(|day| &day.lines).filter(|line| line.counted).map(|line| line.xp).sum::<i64>();
        ends += found.iter().filter(|day| day.is_last).count();
    }
    // m0 has a lower copy later in its day, outside the filter.
    assert_eq!((xp, ends), (150 * (8 + 7), 150));
}

#[tokio::test(start_paused = true)]
async fn a_timeline_goes_by_the_day_and_then_by_the_month_and_reads_no_old_entry() {
    let world = running(1 << 20).await;
    let read = async |mini: Option<&str>| {
        let store = world.process().store;
        let mini = mini.map(|mini| mini.parse().unwrap());
        let points = timeline::read(&loader(&store), &ana(), mini.as_ref()).await.unwrap().points;
        Vec::from_iter(
            points.iter().map(|point| format!("{} {} {}", point.from.day().period(), point.xp, point.total_xp)),
        )
    };
    assert_eq!(read(None).await, [""; 0]);
    for (id, time, xp) in [
        ("a", "2025-11-30", 1),
        ("b", "2025-12-30", 2),
        ("c", "2025-12-31T12:00:00Z", 9),
        ("c", "2025-12-31T13:00:00Z", 4),
    ] {
        world.play(id, at(time), &[("ana", "gnoll", xp), ("ana", "pilot", 10)]);
    }
    world.settle().await;
    assert_eq!(read(Some("gnoll")).await, ["2025-11-30 1 1", "2025-12-30 2 3", "2025-12-31 4 7"]);
    (1..=28)
        .for_each(|day| world.play(&format!("old-{day}"), at(&format!("2016-02-{day:02}")), &[("ana", "gnoll", 1)]));
    world.settle().await;
    world.cost();
    assert_eq!(read(None).await, ["2016-02-01 28 28", "2025-11-01 11 39", "2025-12-01 26 65"]);
    assert!(world.cost()[1] < 12);
}

#[tokio::test(start_paused = true)]
async fn a_timeline_shows_xp_that_was_taken_back_beside_greater_gains_for_its_latest_entries() {
    let world = running(1 << 20).await;
    let day = |date: &str, entries: &[(&str, i64)]| {
        let event = |(id, xp): &(&str, i64)| {
            let awards = vec![Award { mini: "gnoll".parse().unwrap(), xp: *xp, paid_level: 0 }];
            (Event::new(at(date), Kind::Grant, id.parse().unwrap(), awards), Default::default())
        };
        Vec::from_iter(entries.iter().map(event))
    };
    let days = [
        day("2025-01-05", &[("a", 9), ("b", -2)]),
        day("2025-12-20", &[("c", 9), ("d", -3), ("d", -3), ("e", -1), ("e", -2)]),
        day("2026-01-02", &[("f", 5), ("g", -1)]),
    ];
    world.tell_owner(days.into_iter().flatten()).await;
    world.win("rolls up", at("2026-01-02"), 0).await;
    let points = timeline::read(&loader(&world.process().store), &ana(), None).await.unwrap().points;
    let points = Vec::from_iter(points.iter().map(|point| (point.xp, point.xp_taken_back)));
    assert_eq!(points, [(7, None), (4, Some(5)), (4, Some(1))]);
}

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::FutureExt;
use proptest::prelude::*;
use uuid::Uuid;
use xpledger::curves::*;
use xpledger::ledger::*;
use xpledger::memory::Memory;
use xpledger::ports::LedgerStore;
use xpledger::primitives::*;
use xpledger::retry::RetryPolicy;
use xpledger::store::load::Loader;

/// An event's id, its hour from 2025-11-28, a mini and XP.
type Copy = (u8, i64, u8, i64);

const GENERATION: RollupGeneration = RollupGeneration(Uuid::from_u128(2));

fn ana() -> PlayerId {
    "ana".parse().unwrap()
}

fn item(&(id, hour, mini, xp): &Copy) -> Item {
    let time = Time::from_millis("2025-11-28".parse::<Time>().unwrap().millis() + hour * 3_600_000);
    let awards = vec![Award { mini: mini.to_string().parse().unwrap(), xp, paid_level: 0 }];
    let event = Event { time, kind: Kind::Grant, id: id.to_string().parse().unwrap(), awards };
    Item {
        player: ana(),
        cutoff: time.due_cutoff(Duration::from_secs(3600)),
        work: Work::Append(event, Default::default()),
    }
}

fn share(copies: &[Copy]) -> Share {
    Share { items: copies.iter().map(item).collect(), ..Share::default() }
}

/// One batch, with nothing in the store.
fn step(player: Player, copies: &[Copy]) -> Judged {
    player.plan(&share(copies), GENERATION).admit(&[], SumTree::default(), PlayerLimits::default()).judge(
        &ana(),
        None,
        &[],
    )
}

/// Applies batches to a player who is loaded afresh for each, and returns what a reader then sees.
fn applied(copies: &[Copy], batch: usize) -> (BTreeMap<String, i64>, Tally) {
    let store = Memory::default();
    let mut tally = Tally::default();
    let loader = Loader { store: &store, retry_policy: RetryPolicy::None };
    let apply = async {
        for share in copies.chunks(batch).map(share) {
            let planned = loader.player(&ana()).await.unwrap().plan(&share, GENERATION);
            let mut unread = Vec::new();
            for span in planned.unread() {
                unread.extend(loader.events(&ana(), span).await.unwrap());
            }
            let tree = loader.sums(&ana(), &planned.branches()).await.unwrap();
            let Judged { player, write, fates, .. } =
                planned.admit(&unread, tree, PlayerLimits::default()).judge(&ana(), None, &[]);
            store.write(&[(ana(), write)]).await.unwrap();
            let events = share.items.iter().map(|item| item.work.event().unwrap());
            events.zip(&fates).for_each(|(event, fate)| tally.add(event, fate));
            assert_eq!(player.totals(), loader.player(&ana()).await.unwrap().totals(), "the owner and a reader agree");
        }
        loader.player(&ana()).await.unwrap().totals()
    };
    let totals = apply.now_or_never().unwrap();
    (totals.minis.iter().map(|(mini, balance)| (mini.to_string(), balance.xp)).collect(), tally)
}

fn naive(copies: &[Copy]) -> BTreeMap<String, i64> {
    let mut lowest = BTreeMap::new();
    for &(id, hour, mini, xp) in copies {
        lowest.entry((mini, id, hour / 24)).and_modify(|lowest: &mut i64| *lowest = xp.min(*lowest)).or_insert(xp);
    }
    let mut totals = BTreeMap::new();
    lowest.into_iter().for_each(|((mini, ..), xp)| *totals.entry(mini.to_string()).or_default() += xp);
    totals
}

/// Few ids and amounts, so that copies meet; hours around the ends of a month and of a year.
fn copies() -> impl Strategy<Value = Vec<Copy>> {
    prop::collection::vec(
        (0..5_u8, prop_oneof![46..50_i64, 70..74_i64, 812..820_i64, 0..2000_i64], 0..2_u8, -2..3_i64),
        1..30,
    )
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn any_order_duplication_and_lateness_give_the_same_totals(
        (copies, twice_shuffled) in copies().prop_flat_map(|copies| (Just(copies.clone()), Just(copies.repeat(2)).prop_shuffle())),
        batch in 1..10_usize,
    ) {
        let mut in_order = copies.clone();
        in_order.sort_by_key(|copy| copy.1);
        prop_assert_eq!(applied(&in_order, 1).0, naive(&copies));
        prop_assert_eq!(applied(&twice_shuffled, batch).0, naive(&copies));
    }

    #[test]
    fn every_entry_is_fresh_a_conflict_or_a_duplicate(copies in copies(), batch in 1..10_usize) {
let mut distinct = BTreeSet::new();
let mut counted = BTreeSet::new();
let mut latest = 0;
let mut late = 0;
        let mut xp = 0;
        for copy @ &(id, hour, mini, amount) in &copies {
            latest = hour.max(latest);
            late += u64::from(distinct.insert(copy) && hour / 24 < (latest - 1).div_euclid(24));
            xp += if counted.insert((id, hour / 24, mini)) { amount.max(0) as u64 } else { 0 };
        }
let all = copies.len() as u64;
let distinct = distinct.len() as u64;
let fresh = counted.len() as u64;
        prop_assert_eq!(applied(&copies, batch).1, Tally { fresh, conflicts: distinct - fresh, duplicates: all - distinct, late, xp });
    }

    #[test]
    fn sums_go_far_past_32_bits(count in 1..200_u8, sign in prop_oneof![Just(-1), Just(1)]) {
        let copies: Vec<Copy> = (0..count).map(|id| (id, i64::from(id) * 7, 0, sign * MAX_XP)).collect();
        prop_assert_eq!(applied(&copies, 16).0["0"], sign * MAX_XP * i64::from(count));
    }
}

#[test]
fn a_sum_stops_at_the_end_of_its_range_and_never_wraps() {
    for end in [i64::MIN, i64::MAX] {
        assert_eq!(applied(&[(0, 0, 0, end), (1, 0, 0, end), (2, 900, 0, end)], 2).0["0"], end);
    }
}

#[test]
fn the_estimate_of_memory_follows_what_a_player_holds() {
    let bytes = |events: u8, minis: u8| {
        step(Player::default(), &Vec::from_iter((0..events).map(|id| (id, 12, id % minis, 1)))).player.bytes()
    };
    assert!((256..1024).contains(&Player::default().bytes()));
    assert!((100 * 150..100 * 250).contains(&(bytes(200, 1) - bytes(100, 1))), "150 to 250 bytes for an entry");
    assert!((99 * 35..99 * 70).contains(&(bytes(100, 100) - bytes(100, 1))), "35 to 70 bytes for a mini");
}

#[test]
fn the_estimate_of_a_write_counts_every_text_and_amount() {
    let Judged { write, .. } = step(Player::default(), &[(0, 12, 0, 1), (1, 60, 0, 1)]);
    // Two rows with an id each; the sums of a day, a month and a year; and the rollup.
    assert_eq!(write.bytes(), 2 + 6 * (80 + "0".len() + 16));
}

#[test]
fn a_book_lists_the_copies_of_an_award_with_the_one_that_counts_first() {
    let event = |copy| match item(&copy).work {
        Work::Append(event, _) => event,
        _ => unreachable!(),
    };
    let events = [(0, 1, 1, 5), (0, 2, 1, 3), (0, 1, 0, 1), (0, 1, 2, 1), (1, 1, 1, 1)].map(event);
    let book: Book = events.iter().collect();
    let copies = book.copies(&events[0], &events[0].awards[0]);
    assert_eq!(Vec::from_iter(copies.iter().map(|copy| copy.award.xp)), [3, 5]);
}

#[test]
fn a_plan_reads_only_what_the_player_lacks() {
    let mut player = Player::default();
    let mut reads = |hour: i64| {
        let share = share(&[(0, hour, 0, 1)]);
        let planned = std::mem::take(&mut player).plan(&share, GENERATION);
        let spans = planned.unread().len();
        let reads_sums = !planned.branches().is_empty();
        let judged = planned.admit(&[], SumTree::default(), PlayerLimits::default()).judge(&ana(), None, &[]);
        player = judged.player;
        (spans, reads_sums, judged.write.rollup.is_some())
    };
    assert_eq!(reads(12), (0, false, true), "a new player");
    assert_eq!(reads(13), (0, false, false), "the same day");
    assert_eq!(reads(60), (0, false, true), "a later day, with no sums so far");
    assert_eq!(reads(14), (0, true, true), "late, in the day just summed");
    assert_eq!(reads(61), (0, false, false), "on time again");
    assert_eq!(reads(15), (1, true, true), "late again");
}

#[test]
fn the_first_write_in_a_generation_includes_a_rollup_that_beats_those_of_earlier_ones() {
    let written = |loaded: u128, hour: i64| {
        let cutoff = item(&(0, 12, 0, 1)).cutoff;
        let rollup = Rollup { generation: RollupGeneration(Uuid::from_u128(loaded)), cutoff, sum: Sum::default() };
        let Judged { write, .. } = step(Player::new(Head { rollup, ..Head::default() }, &[]), &[(0, hour, 0, 1)]);
        write.rollup.map(|rollup| rollup.generation.0.as_u128())
    };
    assert_eq!([1, 2, 3].map(|loaded| written(loaded, 12)), [Some(2), None, None]);
    assert_eq!(written(3, 60), Some(3), "an owner whose generation is behind can still roll up");
}

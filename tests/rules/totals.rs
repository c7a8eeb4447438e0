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
    let event = Event::new(time, Kind::Grant, id.to_string().parse().unwrap(), awards);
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
    player.plan(&share(copies), GENERATION).admit(SumTree::default(), PlayerLimits::default()).judge(&ana(), None, &[])
}

/// Where each batch gets its player from.
#[derive(Clone, Copy, Debug)]
enum Source {
    Store,
    Cache,
}

fn sources() -> impl Strategy<Value = Source> {
    prop_oneof![Just(Source::Store), Just(Source::Cache)]
}

/// Applies batches, and returns what a reader then sees.
fn applied(copies: &[Copy], batch: usize, source: Source) -> (BTreeMap<String, i64>, Tally) {
    let store = Memory::default();
    let mut tally = Tally::default();
    let loader = Loader { store: &store, retry_policy: RetryPolicy::None };
    let mut minis = MiniNumbers::default();
    let mut packed = minis.pack(&Player::default());
    let apply = async {
        for share in copies.chunks(batch).map(share) {
            let player = match source {
                Source::Store => loader.player_to_apply(&ana()).await.unwrap(),
                Source::Cache => minis.unpack(&packed).unwrap(),
            };
            let mut planned = player.plan(&share, GENERATION);
            for span in planned.unread() {
                loader.each_day(&ana(), span, |events| planned.add_day(events)).await.unwrap();
            }
            let tree = loader.sums(&ana(), &planned.branches()).await.unwrap();
            let admitted = planned.admit(tree, PlayerLimits::default());
            assert!(!admitted.overtaken);
            let Judged { player, write, fates, .. } = admitted.judge(&ana(), None, &[]);
            store.write(&[(ana(), write)]).await.unwrap();
            share.events().zip(&fates).for_each(|(event, fate)| tally.add(event, fate));
            assert_eq!(player.totals(), loader.player(&ana()).await.unwrap().totals(), "the owner and a reader agree");
            packed = minis.pack(&player);
        }
        let totals = loader.player(&ana()).await.unwrap().totals();
        let mut from_rows = Sum::default();
        let add_day = |events: &[Event]| from_rows.add(events.iter().collect::<Book>().sum());
        loader.each_day(&ana(), Time::MIN..Time::MAX, add_day).await.unwrap();
        assert_eq!(totals, from_rows, "each day's sum follows from that day's rows");
        let rollup = loader.head(&ana()).await.unwrap().rollup;
        assert!(store.sums(&ana(), None).await.unwrap().adds_up_to(&rollup));
        totals
    };
    let totals = apply.now_or_never().unwrap();
    (totals.minis.iter().map(|(mini, balance)| (mini.to_string(), balance.xp)).collect(), tally)
}

fn are_copies(&(id, hour, mini, _): &Copy, &(other_id, other_hour, other_mini, _): &Copy) -> bool {
    (id, mini) == (other_id, other_mini) && (hour / 24 - other_hour / 24).abs() <= 14
}

fn naive(copies: &[Copy]) -> BTreeMap<String, i64> {
    let mut totals = BTreeMap::new();
    for copy @ &(_, hour, mini, xp) in BTreeSet::from_iter(copies) {
        let has_a_lower_copy = copies.iter().any(|other| are_copies(copy, other) && (other.3, other.1) < (xp, hour));
        *totals.entry(mini.to_string()).or_default() += if has_a_lower_copy { 0 } else { xp };
    }
    totals
}

/// Few ids and amounts, so that copies meet; hours around the ends of a month, of a year and of the window.
fn copies() -> impl Strategy<Value = Vec<Copy>> {
    prop::collection::vec(
        (
            0..5_u8,
            prop_oneof![46..50_i64, 70..74_i64, 382..386_i64, 406..410_i64, 812..820_i64, 0..2000_i64],
            0..2_u8,
            -2..3_i64,
        ),
        1..30,
    )
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn any_order_duplication_and_lateness_give_the_same_totals(
        (copies, twice_shuffled) in copies().prop_flat_map(|copies| (Just(copies.clone()), Just(copies.repeat(2)).prop_shuffle())),
        batch in 1..10_usize,
        source in sources(),
    ) {
        let mut in_order = copies.clone();
        in_order.sort_by_key(|copy| copy.1);
        prop_assert_eq!(applied(&in_order, 1, source).0, naive(&copies));
        prop_assert_eq!(applied(&twice_shuffled, batch, source).0, naive(&copies));
    }

    #[test]
    fn every_entry_is_fresh_a_conflict_or_a_duplicate(copies in copies(), batch in 1..10_usize, source in sources()) {
        let mut wanted = Tally::default();
        let mut latest = 0;
        for (index, copy @ &(_, hour, mini, _)) in copies.iter().enumerate() {
            let earlier = &copies[..index];
            latest = hour.max(latest);
            if earlier.contains(copy) {
                wanted.duplicates += 1;
                continue;
            }
            if earlier.iter().any(|other| are_copies(copy, other)) {
                wanted.conflicts += 1;
            } else {
                wanted.fresh += 1;
            }
            wanted.late += u64::from(hour / 24 < (latest - 1).div_euclid(24));
            let total = |copies: &[Copy]| naive(copies).get(&mini.to_string()).copied().unwrap_or(0);
            wanted.xp += (total(&copies[..=index]) - total(earlier)).max(0) as u64;
        }
        prop_assert_eq!(applied(&copies, batch, source).1, wanted);
    }

    #[test]
    fn sums_go_far_past_32_bits(count in 1..200_u8, sign in prop_oneof![Just(-1), Just(1)]) {
        let copies: Vec<Copy> = (0..count).map(|id| (id, i64::from(id) * 7, 0, sign * MAX_XP)).collect();
        prop_assert_eq!(applied(&copies, 16, Source::Cache).0["0"], sign * MAX_XP * i64::from(count));
    }
}

#[test]
fn a_sum_stops_at_the_end_of_its_range_and_never_wraps() {
    for end in [i64::MIN, i64::MAX] {
        assert_eq!(applied(&[(0, 0, 0, end), (1, 0, 0, end), (2, 900, 0, end)], 2, Source::Store).0["0"], end);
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
    // Two rows with an id each; the sum of a day; and the rollup, with the hash of one id.
    assert_eq!(write.bytes(), 2 + 4 * (80 + "0".len() + 16) + 4);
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
fn a_plan_reads_only_what_the_packed_player_lacks() {
    let mut minis = MiniNumbers::default();
    let mut packed = minis.pack(&Player::default());
    let mut reads = |id: u8, hour: i64| {
        let share = share(&[(id, hour, 0, 1)]);
        let planned = minis.unpack(&packed).unwrap().plan(&share, GENERATION);
        let spans = planned.unread().len();
        let reads_sums = !planned.branches().is_empty();
        let judged = planned.admit(SumTree::default(), PlayerLimits::default()).judge(&ana(), None, &[]);
        packed = minis.pack(&judged.player);
        (spans, reads_sums, judged.write.rollup.is_some())
    };
    assert_eq!(reads(0, 84), (0, false, true), "a new player, on the first of a month");
    assert_eq!(reads(1, 85), (0, false, false), "the same day");
    assert_eq!(reads(2, 108), (0, false, true), "the next day");
    assert_eq!(reads(3, 132), (0, false, true), "the day after, which adds to the last rollup");
    assert_eq!(reads(3, 132), (1, false, false), "an id that is known");
    assert_eq!(reads(4, 109), (1, true, true), "late");
    assert_eq!(reads(5, 110), (0, true, true), "late in the same day");
    assert_eq!(reads(6, 133), (0, false, false), "on time again");
    assert_eq!(reads(7, 900), (0, true, true), "another month");
}

#[test]
fn a_packed_player_with_forty_minis_and_a_fortnight_of_play_takes_a_few_hundred_bytes() {
    let copies: Vec<Copy> = (0..70).map(|id| (id, 84 + i64::from(id) * 5, id % 40, 90)).collect();
    let Judged { player, .. } = step(Player::default(), &copies[..69]);
    let packed = MiniNumbers::default().pack(&step(player, &copies[69..]).player);
    assert!(packed.len() < 500, "{} bytes", packed.len());
}

#[test]
fn minis_past_the_last_number_are_spelled_out() {
    let award = |mini: usize| Award { mini: format!("{mini:06}").parse().unwrap(), xp: mini as i64, paid_level: 2 };
    let event = Event::new(Time::MIN, Kind::Grant, "g".parse().unwrap(), (0..70_000).map(award).collect());
    let marks = Marks([("069999".parse().unwrap(), Mark { round: 2, level: 7 })].into());
    let player = Player::new(Head { marks, ..Head::default() }, &[event]);
    let mut minis = MiniNumbers::default();
    let packed = minis.pack(&player);
    let unpacked = minis.unpack(&packed).unwrap();
    assert_eq!((unpacked.totals(), &unpacked.marks), (player.totals(), &player.marks));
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

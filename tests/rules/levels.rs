use proptest::prelude::*;
use xpledger::curves::*;
use xpledger::ledger::*;
use xpledger::ops::curve::impact::{Impact, Levels, Preview, xp_to_keep_level};
use xpledger::primitives::*;

fn steps() -> impl Strategy<Value = Vec<i64>> {
    prop::collection::vec(1..20_i64, 1..12)
}

fn climbs_of(judged: Judged) -> impl Iterator<Item = Climb> {
    judged.news.into_iter().filter_map(|news| if let News::Climb(climb) = news { Some(climb) } else { None })
}

/// Spends the total one step at a time.
fn naive(steps: &[i64], total: i64) -> Progress {
    let mut left = total;
    for (level, step) in (1..).zip(steps) {
        if left < *step {
            return Progress { level, xp_into_level: left.max(0), xp_to_next_level: Some(step - left) };
        }
        left -= step;
    }
    Progress { level: steps.len() as Level + 1, xp_into_level: left, xp_to_next_level: None }
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn levels_are_right_at_every_threshold_below_zero_and_past_the_top(steps in steps()) {
        let curve = Curve::new(&steps).unwrap();
        prop_assert_eq!(&curve.steps(), &steps);
        for total in (-3..steps.iter().sum::<i64>() + 3).chain([-MAX_XP, i64::MAX]) {
            prop_assert_eq!(curve.progress(total), naive(&steps, total));
        }
        prop_assert_eq!(curve.progress(i64::MIN).level, 1);
    }

    #[test]
    fn keeping_a_level_takes_exactly_the_xp_that_is_missing(old in steps(), new in steps(), total in -5..150_i64) {
        let wanted = naive(&old, total).level.min(new.len() as Level + 1);
        let least = (0..).find(|xp| naive(&new, total + xp).level >= wanted).filter(|xp| *xp > 0);
        prop_assert_eq!(xp_to_keep_level(total, &Curve::new(&old).unwrap(), &Curve::new(&new).unwrap()), least);
    }
}

#[test]
fn a_curve_has_bounds() {
    for good in [vec![], vec![MAX_XP], vec![1; MAX_LEVELS]] {
        assert_eq!(Curve::new(&good).unwrap().steps(), good);
    }
    for bad in [vec![1, 0], vec![5, -1], vec![MAX_XP, 1], vec![i64::MAX; 2], vec![1; MAX_LEVELS + 1]] {
        assert!(Curve::new(&bad).is_err(), "{bad:?}");
    }
    assert_eq!(Curve::default().steps(), [1, 3, 6, 10, 20, 35, 60, 100, 160, 250]);
}

#[test]
fn a_preview_counts_minis_and_leaves_out_levels_already_announced() {
    let old = Curve::new(&[10, 10, 10]).unwrap().into();
    let new = Curve::new(&[2, 3, 40]).unwrap().into();
    let minis = [("gains", 6), ("was told", 7), ("keeps", 25), ("loses", 31)];
    let minis = minis.map(|(mini, xp)| (mini.parse().unwrap(), Balance { xp, paid_level: 0 }));
    let marks = Marks(
        [("was told", 2), ("keeps", 3), ("loses", 4)]
            .map(|(mini, level)| (mini.parse().unwrap(), Mark::in_first_round(level)))
            .into(),
    );
    let mut preview = Preview::of(&new, Levels::MayFall);
    preview.add_player(&Sum { entries: 4, minis: minis.into() }, &marks, &old, &new);

    let times = |n: u64| Impact {
        moved: 0,
        minis: 4 * n,
        gain: 2 * n,
        keep: n,
        lose: n,
        level_ups: 3 * n,
        levels_to_revoke: n,
        kept_by_grant: 0,
        keep_levels_xp: 14 * n as i64,
        levels: Default::default(),
    };
    let spread = |preview: &Preview| {
        preview.all.levels.iter().map(|(level, minis)| (*level, minis.before, minis.after)).collect::<Vec<_>>()
    };
    assert_eq!(spread(&preview), [(1, 2, 0), (3, 1, 4), (4, 1, 0)]);
    assert_eq!(Impact { levels: Default::default(), ..preview.all.clone() }, times(1));
    let estimate = preview.scaled_from(0.1);
    assert_eq!(spread(&estimate), [(1, 20, 0), (3, 10, 40), (4, 10, 0)]);
    assert_eq!((estimate.players, &estimate.curves[&CurveName::DEFAULT]), (10, &estimate.all));
    assert_eq!(Impact { levels: Default::default(), ..estimate.all }, times(10));
}

#[test]
fn a_level_up_id_is_the_published_one_and_is_unambiguous() {
    let id = |player: &str, mini: &str, level| {
        level_up_id(&player.parse().unwrap(), &mini.parse().unwrap(), Mark::in_first_round(level)).to_string()
    };
    assert_eq!(id("p-1", "gnoll-brute", 3), "94d75266-3f59-5835-8513-22c887aae623");
    assert_ne!(id("a:1:b", "c", 2), id("a", "b:1:c", 2));
    let namespace = "6f1d3c0a-8f5b-4f0e-9a57-2c4b7e9d1a63".parse().unwrap();
    let won_again = level_up_id(&"p-1".parse().unwrap(), &"m".parse().unwrap(), Mark { round: 2, level: 3 });
    assert_eq!(won_again, uuid::Uuid::new_v5(&namespace, b"3:p-1:1:m:3:2"));
}

#[test]
fn levels_that_a_new_curve_gave_before_a_match_are_owed_to_the_curve() {
    let player: PlayerId = "ana".parse().unwrap();
    let mini: MiniId = "gnoll".parse().unwrap();
    let win = |id: &str, xp| {
        let awards = vec![Award { mini: mini.clone(), xp, paid_level: 0 }];
        let event = Event::new(Time::MIN, Kind::Match, id.parse().unwrap(), awards);
        Item { player: player.clone(), cutoff: Day::default(), work: Work::Append(event, Default::default()) }
    };
    let set = CurveSet::from(Curve::new(&[4, 4]).unwrap()).into();
    let current = CurveVersion { version: 2, set, ..Default::default() };
    let climbs = |curve_is_new, xp| {
        let share = Share { items: vec![win("a", 5), win("b", xp)], committed_items: 1, ..Share::default() };
        let admitted = Player::default()
            .plan(&share, RollupGeneration::default())
            .admit(SumTree::default(), PlayerLimits::default());
        let judge = Judge {
            curves: &current,
            curve_is_new,
            is_paused: false,
            earlier_input: EarlierInput::Same,
            stored_totals: StoredTotals::Trusted,
            now: Time::MIN,
        };
        let climbs = climbs_of(admitted.judge(&player, Some(judge), &[]));
        Vec::from_iter(climbs.map(|climb| (climb.levels, climb.cause)))
    };
    let by_match = || Cause::Event(Kind::Match, "b".parse().unwrap());
    assert_eq!(climbs(true, 3), [(2..=2, Cause::CurveChange), (3..=3, by_match())]);
    assert_eq!(climbs(true, 1), [(2..=2, Cause::CurveChange)]);
    assert_eq!(climbs(false, 3), [(2..=2, Cause::Owed), (3..=3, by_match())]);
}

#[test]
fn a_duplicate_wins_what_its_row_says_unless_that_was_never_judged() {
    let player: PlayerId = "ana".parse().unwrap();
    let awards = vec![Award { mini: "gnoll".parse().unwrap(), xp: 1, paid_level: 0 }];
    let event = Event::new(Time::MIN, Kind::Match, "m".parse().unwrap(), awards);
    let item =
        Item { player: player.clone(), cutoff: Day::default(), work: Work::Append(event.clone(), Default::default()) };
    let share = Share { items: vec![item], ..Share::default() };
    let curve = CurveVersion::default();
    let admit = |player: Player| {
        player.plan(&share, RollupGeneration::default()).admit(SumTree::default(), PlayerLimits::default())
    };
    let judge = Judge {
        curves: &curve,
        curve_is_new: false,
        is_paused: false,
        earlier_input: EarlierInput::Same,
        stored_totals: StoredTotals::Trusted,
        now: Time::MIN,
    };
    let causes = |was_judged: bool| {
        let mut rows = admit(Player::default()).judge(&player, was_judged.then_some(judge), &[]).write.rows;
        let again = admit(Player::new(Head::default(), std::slice::from_ref(&event)));
        rows.truncate(again.rows_to_read(&judge).len());
        Vec::from_iter(climbs_of(again.judge(&player, Some(judge), &rows)).map(|climb| climb.cause))
    };
    assert_eq!(causes(true), [Cause::Event(Kind::Match, event.id.clone())]);
    assert_eq!(causes(false), [Cause::Owed]);
}

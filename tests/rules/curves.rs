use std::sync::Arc;

use proptest::prelude::*;
use xpledger::curves::*;
use xpledger::ledger::*;
use xpledger::primitives::*;

/// Every text of up to three of these letters. The last two share their first byte.
fn minis() -> Vec<MiniId> {
    let letters = ["", "a", "b", "é", "è"];
    let texts = letters
        .iter()
        .flat_map(|one| letters.iter().flat_map(move |two| letters.map(|three| [one, two, three].concat())));
    texts.filter_map(|text| text.parse().ok()).collect()
}

fn sets() -> impl Strategy<Value = (CurveSet, Vec<(String, usize)>)> {
    let curves = prop::collection::vec(prop::collection::vec(1..3_i64, 1..3), 3);
    (curves, prop::collection::btree_map("[aéè]{0,2}\\*|[aé]{1,2}", 0..3_usize, 0..6)).prop_map(|(curves, rules)| {
        let name = |index: usize| ["default", "one", "two"][index].parse::<CurveName>().unwrap();
        let curves =
            curves.iter().enumerate().map(|(index, steps)| (name(index), Some(Curve::new(steps).unwrap().into())));
        let assigned = rules.iter().map(|(minis, index)| (minis.parse().unwrap(), name(*index).into())).collect();
        let edit = CurveEdit { curves: curves.collect(), rules: Some(Arc::new(assigned)) };
        (CurveSet::default().edited(&edit).unwrap(), rules.into_iter().collect())
    })
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn an_exact_id_beats_a_prefix_and_a_longer_prefix_a_shorter((set, rules) in sets()) {
        for mini in minis() {
            let rank = |rule: &str| match rule.strip_suffix('*') {
                Some(prefix) => mini.as_str().starts_with(prefix).then_some(prefix.len()),
                None => (rule == mini.as_str()).then_some(usize::MAX),
            };
            let best = rules.iter().filter_map(|(rule, curve)| Some((rank(rule)?, *curve))).max();
            prop_assert_eq!(set.named_of(&mini).0.as_str(), ["default", "one", "two"][best.map_or(0, |best| best.1)]);
        }
    }

    #[test]
    fn a_set_is_easier_exactly_if_some_mini_at_some_total_gains_a_level((old, _) in sets(), (new, _) in sets()) {
        let gains = |mini: &MiniId| (0..6).any(|total| new.of(mini).level(total) > old.of(mini).level(total));
        prop_assert_eq!(new.is_easier_somewhere_than(&old), minis().iter().any(gains));
        prop_assert_eq!(old.edited(&old.edit_to(&new)).unwrap(), new);
    }
}

fn change(edit: CurveEdit, applied_at: i64) -> CurveChange {
    CurveChange { edit, applied_at: Time::from_millis(applied_at), ..Default::default() }
}

fn step(step: i64) -> CurveEdit {
    Curve::new(&[step]).unwrap().into()
}

#[test]
fn a_version_is_a_place_among_the_records_that_change_the_curves() {
    let records = [(1, 10, Some(1)), (9, 11, Some(1)), (1, 12, None), (2, 20, None), (1, 30, Some(3))];
    let record = |(xp, at, only_as_version)| CurveRecord::Change { change: change(step(xp), at), only_as_version };
    let curves: Curves = records.into_iter().map(record).collect();
    let steps =
        [0, 1, 2, 3, 4].map(|version| curves.version(version).map(|found| found.set.of(&minis()[0]).steps()[0]));
    assert_eq!(steps, [None, Some(1), Some(2), Some(1), None]);
    let in_force = [0, 19, 20, 29, 30].map(|time| curves.in_force_at(Time::from_millis(time)).unwrap().version);
    assert_eq!(in_force, [1, 1, 2, 2, 3]);
    assert_eq!(Vec::from_iter(curves.versions().iter().map(|version| version.last_easier)), [1, 1, 3]);
}

#[test]
fn a_scheduled_change_starts_once_and_nothing_takes_its_curve_away_meanwhile() {
    let rare: CurveName = "rare".parse().unwrap();
    let with = |curve: Option<Curve>| CurveEdit { curves: [(rare.clone(), curve.map(Arc::new))].into(), rules: None };
    let now = |edit| CurveRecord::Change { change: change(edit, 0), only_as_version: None };
    let rules = Some(Arc::new([("*".parse().unwrap(), rare.clone().into())].into_iter().collect()));
    let schedule = |number| {
        let edit = CurveEdit { rules: rules.clone(), ..CurveEdit::default() };
        CurveRecord::Schedule(Scheduled {
            number,
            replaces: None,
            change: CurveChange { keep_levels: true, ..change(edit, 50) },
        })
    };
    let start = |number| CurveRecord::Start { number, at: Time::from_millis(51) };
    let mut curves = Curves::default();
    for (record, counts) in [
        (now(step(1)), true),
        (schedule(1), false),
        (now(with(Some(Curve::default()))), true),
        (schedule(1), true),
        (schedule(3), false),
        (now(with(None)), false),
        (CurveRecord::Cancel { number: 1 }, true),
        (start(1), false),
        (schedule(1), false),
        (schedule(2), true),
        (start(2), true),
        (start(2), false),
        (CurveRecord::Cancel { number: 2 }, false),
    ] {
        let before = curves.records().len();
        curves.push(record.clone());
        assert_eq!(curves.records().len() > before, counts, "{record:?}");
    }
    assert_eq!((curves.current().unwrap().applied_at.millis(), curves.versions_owing_a_grant()), (51, &[3].into()));
    assert_eq!(Curves::from_iter([curves.records(), curves.records()].concat()), curves);
}

#[test]
fn scheduled_changes_start_in_the_order_of_their_times_and_none_loses_a_curve_that_it_needs() {
    let rare: CurveName = "rare".parse().unwrap();
    let adds = CurveEdit { curves: [(rare.clone(), Some(Curve::default().into()))].into(), rules: None };
    let uses = CurveEdit {
        rules: Some(Arc::new([("*".parse().unwrap(), rare.into())].into_iter().collect())),
        ..CurveEdit::default()
    };
    let schedule = |number, edit: &CurveEdit, at, replaces| {
        CurveRecord::Schedule(Scheduled { number, change: change(edit.clone(), at), replaces })
    };
    let start = |number| CurveRecord::Start { number, at: Time::from_millis(99) };
    let mut curves = Curves::from_iter([CurveRecord::Change { change: change(step(1), 0), only_as_version: None }]);
    for (record, waiting) in [
        (schedule(1, &adds, 50, None), vec![1]),
        (schedule(2, &uses, 40, None), vec![1]),
        (schedule(2, &uses, 60, None), vec![1, 2]),
        (schedule(3, &step(2), 10, None), vec![3, 1, 2]),
        (CurveRecord::Cancel { number: 1 }, vec![3, 1, 2]),
        (schedule(4, &adds, 70, Some(1)), vec![3, 1, 2]),
        (schedule(4, &adds, 5, Some(1)), vec![4, 3, 2]),
        (start(2), vec![4, 3, 2]),
        (start(4), vec![3, 2]),
        (CurveRecord::Cancel { number: 3 }, vec![2]),
        (start(2), vec![]),
    ] {
        curves.push(record.clone());
        assert_eq!(Vec::from_iter(curves.scheduled().iter().map(|scheduled| scheduled.number)), waiting, "{record:?}");
    }
    assert_eq!(curves.current().unwrap().set.named_of(&minis()[0]).0.as_str(), "rare");
}

#[test]
fn a_repeating_step_is_the_curve_written_out_as_far_as_the_limits_allow() {
    let repeating = Curve::new(&[3, 5]).unwrap().with_rewards([(2, "gold".into())]).with_repeat(true);
    let written_out = Curve::new(&[&[3][..], &[5; MAX_LEVELS - 1]].concat()).unwrap();
    for total in [i64::MIN, 0, 2, 3, 8, 12, 13, 49_997, 49_998, 50_003, i64::MAX] {
        assert_eq!(repeating.progress(total), written_out.progress(total), "{total}");
    }
    assert_eq!([1, 2, 3, 10_001, 10_002].map(|level| repeating.reward(level)), ["", "gold", "gold", "gold", ""]);
    assert!(
        !repeating.is_easier_somewhere_than(&written_out)
            && repeating.is_easier_somewhere_than(&Curve::new(&[3, 5]).unwrap())
    );
    let steep = Curve::new(&[MAX_XP / 3]).unwrap().with_repeat(true);
    assert_eq!((steep.top_level(), steep.start_of(Level::MAX)), (4, MAX_XP / 3 * 3));
    assert_eq!(
        Curve::new(&[]).unwrap().with_repeat(true).progress(7),
        Progress { level: 1, xp_into_level: 7, xp_to_next_level: None }
    );
}

#[test]
fn two_edits_of_one_curve_merge_unless_they_change_one_cell() {
    let set =
        |steps: &[i64], reward: &str| CurveSet::from(Curve::new(steps).unwrap().with_rewards([(2, reward.into())]));
    let base = set(&[1, 2, 3], "hat");
    let merged = |theirs: CurveSet, ours: CurveSet| {
        let (edit, clashes) = merge(&base, &theirs, &ours.whole_edit());
        let told =
            clashes.iter().map(|clash| format!("{}: {}, {}, {}", clash.cell, clash.was, clash.theirs, clash.ours));
        (theirs.edited(&edit).unwrap(), Vec::from_iter(told))
    };
    assert_eq!(merged(set(&[9, 2, 3], "cape"), set(&[1, 2, 8, 4], "hat")), (set(&[9, 2, 8, 4], "cape"), vec![]));
    assert_eq!(
        merged(set(&[9, 7, 3], "hat"), set(&[5, 2, 3], "")),
        (set(&[5, 7, 3], ""), vec!["the step of level 1 on default: 1, 9, 5".into()])
    );
    let (kept, clashes) = merged(set(&[1, 2], "hat"), set(&[1, 2, 3, 4], "hat"));
    assert_eq!(kept, set(&[1, 2, 3, 4], "hat"));
    assert_eq!(clashes, ["the curve default: up to level 4, at 6 XP, up to level 3, at 3 XP, up to level 5, at 10 XP"]);
}

#[test]
fn a_match_has_its_effect_in_the_order_of_event_times_and_only_its_lowest_copy_counts() {
    let event = |time, id: &str, xp| {
        let awards = vec![Award { mini: minis()[0].clone(), xp, paid_level: 0 }];
        Event::new(Time::from_millis(time), Kind::Match, id.parse().unwrap(), awards)
    };
    let before = Sum { entries: 1, minis: [(minis()[0].clone(), Balance { xp: 100, paid_level: 0 })].into() };
    let day = [event(1, "a", 9), event(2, "b", 20), event(2, "b", 20), event(3, "a", 5), event(4, "c", 0)];
    let effect = |id: &str| {
        match_effect(&before, &day, &id.parse().unwrap()).into_values().map(|it| (it.before, it.after)).next()
    };
    assert_eq!(["b", "a", "c", "d"].map(effect), [Some((100, 120)), Some((120, 125)), Some((125, 125)), None]);
}

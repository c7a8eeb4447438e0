use std::collections::BTreeMap;

use uuid::Uuid;
use xpledger::curves::*;
use xpledger::ledger::*;
use xpledger::ledger::{LAST_ROUND, Mark};
use xpledger::ops::loader;
use xpledger::ops::players::Players;
use xpledger::ports::*;
use xpledger::primitives::*;
use xpledger::wire::activity::Activity;
use xpledger::wire::announcement::PerOutput;
use xpledger::wire::journal::Fact;

pub async fn contract<S: Store>(store: &S) {
    an_id_replaces_only_the_one_that_was_read(store).await;
    a_store_with_one_datacenter_is_its_own_home_and_keeps_the_contact(store).await;
    the_ledger_is_a_set_in_order_of_time(store).await;
    the_greater_sum_rollup_and_mark_win_in_any_order(store).await;
    the_largest_writes_are_taken(store).await;
    every_player_is_listed_once(store).await;
    players_are_listed_under_their_tokens(store).await;
    of_two_sums_that_cover_as_much_a_correction_wins_or_else_the_greater_bytes(store).await;
    checkpoints_and_source_offsets_belong_to_one_store_id(store).await;
    the_outbox_keeps_each_transactions_level_ups_until_it_is_trimmed(store).await;
    the_furthest_read_of_each_epoch_is_kept(store).await;
    facts_grants_and_notices_come_back(store).await;
    the_latest_runs_of_a_key_come_first_and_once(store).await;
    curves_and_sources_come_back(store).await;
    super::letters::contract(store).await;
    activity_comes_back_by_month_newest_first(store).await;
    activity_is_found_by_its_subjects_newest_first(store).await;
    only_the_session_that_was_ended_has_ended(store).await;
    an_erased_player_is_gone_and_no_later_write_shows(store).await;
    of_two_equal_rollups_the_one_with_more_ids_keeps_them(store).await;
    a_marker_supersedes_a_row_for_good_and_leaves_its_other_columns(store).await;
    short_tails_come_whole_and_a_long_one_whole_or_not_at_all(store).await;
}

async fn an_id_replaces_only_the_one_that_was_read<S: Store>(store: &S) {
    assert_eq!(store.id().await, Ok(None));
    for (id, old, wanted) in [(1, None, 1), (2, None, 1), (3, Some(2), 1), (4, Some(1), 4)] {
        store.give_id(StoreId::from_u128(id), old.map(StoreId::from_u128), 2).await.unwrap();
        assert_eq!(store.id().await, Ok(Some(StoreId::from_u128(wanted))));
    }
}

async fn a_store_with_one_datacenter_is_its_own_home_and_keeps_the_contact<S: Store>(store: &S) {
    assert_eq!(store.home_datacenter().await.unwrap().as_deref(), Some(store.datacenter()));
    assert_eq!((store.standbys().await, store.reach_standbys().await), (Ok(vec![]), Ok(())));
    assert_eq!(store.contact().await, Ok(Contact::default()));
    let [one, two, three] = [1, 2, 3].map(Time::from_millis);
    let away =
        Contact { reached_at: Some(one), missed: Some((two, three)), outage: Some((one, three)), repaired_at: None };
    store.save_repair(two).await.unwrap();
    for contact in [away, Contact::default()] {
        store.save_contact(contact).await.unwrap();
        assert_eq!(store.contact().await, Ok(Contact { repaired_at: Some(two), ..contact }));
    }
}

fn row(time: i64, id: &str, awards: &[(&str, i64, Level)]) -> Row {
    let awards = awards.iter().map(|&(mini, xp, paid_level)| Award { mini: mini.parse().unwrap(), xp, paid_level });
    let event = Event::new(Time::from_millis(time), Kind::Grant, id.parse().unwrap(), awards.collect());
    let origin = Origin {
        arrived_at: Time::from_millis(7),
        reason: "it's ?; --".into(),
        author: "é".into(),
        build: "412".into(),
        ..Default::default()
    };
    let changes = event.awards.iter().map(|award| Change { before: -5, after: award.xp - 5 }).collect();
    Row { event, origin: origin.into(), late: time % 2 == 0, changes }
}

async fn append<S: Store>(store: &S, player: &PlayerId, rows: &[Row]) {
    store.write(&[(player.clone(), Write { rows: rows.to_vec(), ..Write::default() })]).await.unwrap();
}

async fn the_ledger_is_a_set_in_order_of_time<S: Store>(store: &S) {
    let player = "a/b 'é'".parse().unwrap();
    let rows = [
        row(1, "z", &[("m", -1, 0), ("n", 2, 3)]),
        row(2, "a", &[("m", 1, 0)]),
        row(2, "a", &[("m", 2, 0)]),
        row(3, "a", &[("m", 1, 0)]),
    ];
    append(store, &player, &rows[2..]).await;
    append(store, &player, &rows).await;
    for (span, rows) in [(Time::MIN..Time::MAX, &rows[..]), (Time::from_millis(2)..Time::from_millis(3), &rows[1..3])] {
        assert_eq!(store.rows(&player, span.clone(), None).await.unwrap().items, rows);
        let events = loader(store).events(&player, span).await.unwrap();
        assert_eq!(events, Vec::from_iter(rows.iter().map(|row| row.event.clone())));
    }
    let key = (Time::from_millis(2), Kind::Grant, "a".into());
    assert_eq!(store.rows_from(&player, &key, Order::OldestFirst, None).await.unwrap().items, rows[1..]);
    let back = store.rows_from(&player, &key, Order::NewestFirst, None).await.unwrap().items;
    assert_eq!(Vec::from_iter(back.into_iter().rev()), rows[..3]);
    let (token, _) = store.players(Token::MIN, 1).await.unwrap().players[0];
    for (tokens, span, wanted) in [
        (token..=token, Time::MIN..Time::MAX, &rows[..]),
        (Token::MIN..=Token::MAX, Time::from_millis(2)..Time::from_millis(3), &rows[1..3]),
        (Token::MIN..=token - 1, Time::MIN..Time::MAX, &[]),
        (token + 1..=Token::MAX, Time::MIN..Time::MAX, &[]),
    ] {
        let found = store.rows_of_all(tokens, span, None).await.unwrap().items;
        assert_eq!(found, Vec::from_iter(wanted.iter().map(|row| (player.clone(), row.clone()))));
    }
    assert_eq!(store.heads(&[player], ReadFor::Totals).await.unwrap(), []);
}

async fn the_greater_sum_rollup_and_mark_win_in_any_order<S: Store>(store: &S) {
    let mini: MiniId = "m".parse().unwrap();
    let sum = |entries, xp| Sum { entries, minis: [(mini.clone(), Balance { xp, paid_level: 2 })].into() };
    let write = |store, day, sum: Sum| Write {
        rows: Vec::new(),
        corrects: false,
        recent_ids: ids_of(day, &[&sum.entries.to_string()]),
        sums: [20_260_302, 202_603, 2026].map(|period| (Period(period), sum.clone())).into(),
        rollup: Some(Rollup {
            generation: RollupGeneration(StoreId::from_u128(store)),
            cutoff: Day::from_number(day),
            sum,
        }),
    };
    let writes = [
        (write(2, 20_515, sum(9, 50)), 4),
        (write(2, 20_516, sum(1, 70)), 11),
        (write(2, 20_516, sum(2, -3)), 2),
        (write(1, 20_517, sum(3, 5)), 3),
    ];
    for (name, order) in [("up", [0, 1, 2, 3]), ("down", [3, 2, 1, 0])] {
        let player: PlayerId = name.parse().unwrap();
        // The mark of a later round wins, though its level is lower.
        let marks = |rank: u32| Marks([(mini.clone(), Mark { round: rank / 10, level: rank % 10 })].into());
        for (write, level) in order.map(|index| &writes[index]) {
            store.write(&[(player.clone(), write.clone())]).await.unwrap();
            store.raise_marks(&[(&player, &marks(*level))]).await.unwrap();
        }
        let Write { rollup, recent_ids, .. } = writes[2].0.clone();
        let head = Head { rollup: rollup.unwrap(), marks: marks(11), recent_ids };
        let players = [player.clone(), "nobody".parse().unwrap()];
        assert_eq!(store.heads(&players, ReadFor::Apply).await.unwrap(), [(player.clone(), head.clone())]);
        assert_eq!(loader(store).head(&player).await.unwrap(), Head { recent_ids: PastIds::default(), ..head });
        assert_eq!(store.sums(&player, None).await.unwrap().0, writes[0].0.sums.iter().cloned().collect());
        let some = store.sums(&player, Some(&[Period::ALL, Period(202_603)].into())).await.unwrap();
        assert_eq!(Vec::from_iter(some.0.into_keys()), [Period(2026), Period(20_260_302)]);
    }
}

fn ids_of(day: i32, ids: &[&str]) -> PastIds {
    let ids: Vec<EventId> = ids.iter().map(|id| id.parse().unwrap()).collect();
    PastIds([(Day::from_number(day), ids.iter().collect())].into())
}

async fn of_two_equal_rollups_the_one_with_more_ids_keeps_them<S: Store>(store: &S) {
    let rollup = Some(Rollup { cutoff: Day::from_number(9), ..Rollup::default() });
    let writes = [&["z"][..], &["a", "b"]].map(|ids| Write {
        rollup: rollup.clone(),
        recent_ids: ids_of(8, ids),
        ..Write::default()
    });
    for (name, order) in [("more ids last", [0, 1]), ("more ids first", [1, 0])] {
        let player: PlayerId = name.parse().unwrap();
        for index in order {
            store.write(&[(player.clone(), writes[index].clone())]).await.unwrap();
        }
        assert_eq!(store.heads(&[player], ReadFor::Apply).await.unwrap()[0].1.recent_ids, writes[1].recent_ids);
    }
}

async fn a_marker_supersedes_a_row_for_good_and_leaves_its_other_columns<S: Store>(store: &S) {
    let stored = row(1, "a", &[("m", 1, 0)]);
    let superseded = Event { is_superseded: true, ..stored.event.clone() };
    let marker = Row::marker(Event { rule: CopyRule::SameDay, ..superseded.clone() });
    for (name, rows) in [("marked last", [&stored, &marker]), ("marked first", [&marker, &stored])] {
        let player: PlayerId = name.parse().unwrap();
        for row in rows {
            append(store, &player, std::slice::from_ref(row)).await;
        }
        let found = loader(store).rows(&player, Time::MIN..Time::MAX).await.unwrap();
        assert_eq!(found, [Row { event: superseded.clone(), ..stored.clone() }]);
    }
}

async fn short_tails_come_whole_and_a_long_one_whole_or_not_at_all<S: Store>(store: &S) {
    let players = ["short", "long", "idle"].map(|name| name.parse::<PlayerId>().unwrap());
    let rows: Vec<Row> = (0..150).map(|time| row(time, "a", &[("m", 1, 0)])).collect();
    let events = |rows: &[Row]| Vec::from_iter(rows.iter().map(|row| row.event.clone()));
    append(store, &players[0], &rows[..3]).await;
    append(store, &players[1], &rows).await;
    let mut tails = store.short_tails(&players, Time::from_millis(1)).await.unwrap();
    assert!(tails.remove(&players[1]).is_none_or(|tail| tail == events(&rows[1..])));
    assert_eq!(tails, [(players[0].clone(), events(&rows[1..3])), (players[2].clone(), Vec::new())].into());
}

async fn the_largest_writes_are_taken<S: Store>(store: &S) {
    let player: PlayerId = "p".repeat(256).parse().unwrap();
    let minis: Vec<String> = (0..1000).map(|n| format!("{n:0256}")).collect();
    let mut rows = vec![row(0, &"e".repeat(256), &minis.iter().map(|mini| (mini.as_str(), 1, 9)).collect::<Vec<_>>())];
    rows.extend((1..2500).map(|time| row(time, &time.to_string(), &[("m", 1, 0)])));
    append(store, &player, &rows).await;
    let stored = loader(store).events(&player, Time::MIN..Time::MAX).await.unwrap();
    assert_eq!(stored.iter().collect::<Book>().sum(), rows.iter().map(|row| &row.event).collect::<Book>().sum());

    let marks = Marks(minis.iter().map(|mini| (mini.parse().unwrap(), Mark::in_first_round(2))).collect());
    store.raise_marks(&[(&player, &marks)]).await.unwrap();
    assert_eq!(loader(store).head(&player).await.unwrap().marks, marks);
}

async fn every_player_is_listed_once<S: Store>(store: &S) {
    let write = Write { rows: vec![row(1, "a", &[("m", 1, 0)])], ..Write::default() };
    store.write(&["1", "2", "3", "4", "5"].map(|player| (player.parse().unwrap(), write.clone()))).await.unwrap();
    let mut listed = Vec::new();
    let mut from = Some(Token::MIN);
    while let Some(token) = from {
        let page = store.players(token, 3).await.unwrap();
        assert!(page.players.len() <= 3);
        listed.extend(page.players);
        from = page.next;
    }
    assert!(listed.len() == 7 && listed.is_sorted_by(|player, next| player.0 < next.0), "{listed:?}");
    assert_eq!(store.players(listed[5].0, 9).await.unwrap().players, listed[5..]);
    let sample = Players::new(store, Some(2)).next().await.unwrap().unwrap();
    assert_eq!(sample, [listed[0].1.clone(), listed[1].1.clone()]);
}

async fn of_two_sums_that_cover_as_much_a_correction_wins_or_else_the_greater_bytes<S: Store>(store: &S) {
    let player: PlayerId = "ties".parse().unwrap();
    let write = |entries, xp, corrects| {
        let sum = Sum { entries, minis: [("m".parse().unwrap(), Balance { xp, paid_level: 0 })].into() };
        let rollup = Rollup {
            generation: RollupGeneration(StoreId::from_u128(1)),
            cutoff: Day::from_number(20_515),
            sum: sum.clone(),
        };
        Write { sums: vec![(Period(2026), sum)], rollup: Some(rollup), corrects, ..Write::default() }
    };
    for (entries, xp, corrects, wanted) in
        [(2, 7, false, 7), (2, 5, false, 7), (2, -1, false, -1), (2, 3, true, 3), (2, 9, false, 3), (3, 1, false, 1)]
    {
        store.write(&[(player.clone(), write(entries, xp, corrects))]).await.unwrap();
        let Write { sums, rollup, .. } = write(entries, wanted, false);
        assert_eq!(store.sums(&player, None).await.unwrap().0, sums.into_iter().collect());
        assert_eq!(Some(loader(store).head(&player).await.unwrap().rollup), rollup);
    }
}

async fn checkpoints_and_source_offsets_belong_to_one_store_id<S: Store>(store: &S) {
    let [ours, other, topic, closing] = [1, 2, 3, 4].map(StoreId::from_u128);
    let checkpoint = Checkpoint {
        topics: Some((topic, other)),
        input: 1,
        refill_to: 2,
        marked: PerOutput { level_up: 3, revoked: 15 },
        revoked_topic: closing,
        progress_walked: Some(other),
        curve_walked: 4,
        closings_walked: [closing].into(),
        walk: Some((topic, -6)),
        saved_at: Time::from_millis(5),
        report: Some(OwnerReport { state: StateName::Blocked, cause: "why".into(), at: Time::from_millis(7) }),
        old_gap: None,
        incarnation: Some(Incarnation { kafka: 8, cassandra: store.nodes().await.unwrap() }),
        durable: DurablePoint {
            input: 9,
            marked: PerOutput { level_up: 10, revoked: 16 },
            progress_walked: Some(topic),
            last_read: Some(read_at(11)),
            epoch: 12,
            partitions: 13,
        },
        check_sums_to: 14,
    };
    let later =
        Checkpoint { closings_walked: [].into(), walk: None, durable: DurablePoint::default(), ..checkpoint.clone() };
    for checkpoints in [checkpoint, later].map(|checkpoint| BTreeMap::from([(0, checkpoint)])) {
        store.save_checkpoints(ours, &checkpoints).await.unwrap();
        assert_eq!(store.checkpoints(ours).await.unwrap(), checkpoints);
    }
    let reached = |offset| SourceOffsets::from([(("eu".into(), topic, 1), offset)]);
    for (offset, wanted) in [(9, 9), (8, 9), (Offset::MAX, Offset::MAX), (10, Offset::MAX)] {
        store.save_source_offsets(ours, &reached(offset)).await.unwrap();
        assert_eq!(store.source_offsets(ours).await.unwrap(), reached(wanted));
    }
    assert!(
        store.checkpoints(other).await.unwrap().is_empty() && store.source_offsets(other).await.unwrap().is_empty()
    );
}

async fn players_are_listed_under_their_tokens<S: Store>(store: &S) {
    store
        .write(&[(
            "zoë 玩家".parse().unwrap(),
            Write { rows: vec![row(1, "m", &[("gnoll", 1, 0)])], ..Write::default() },
        )])
        .await
        .unwrap();
    let listed = store.players(Token::MIN, 1000).await.unwrap().players;
    assert!(listed.len() > 1 && listed.iter().all(|(token, player)| store.token(player) == Ok(*token)));
}

fn read_at(offset: Offset) -> Fingerprint {
    Fingerprint { offset, stamped_at: Time::from_millis(100 - offset) }
}

async fn the_outbox_keeps_each_transactions_level_ups_until_it_is_trimmed<S: Store>(store: &S) {
    let [ours, other, topic] = [1, 2, 3].map(StoreId::from_u128);
    let small = OutboxEntry { end: 2, epoch: 1, messages: vec![(-1, vec![1]), (7, vec![2])] };
    let largest = |first: u16| {
        let level_ups =
            (first..).take(OutboxEntry::MOST_MESSAGES).map(|number| (number.into(), number.to_be_bytes().repeat(1000)));
        ((topic, 0), OutboxEntry { end: 20_003, epoch: 0, messages: level_ups.collect() })
    };
    let mut entries = Vec::from_iter((0..50).map(largest));
    entries.extend([((topic, 0), small.clone()), ((topic, 1), small.clone())]);
    store.save_outbox(ours, &entries).await.unwrap();
    let found = store.outbox(ours, (topic, 0), 1).await.unwrap();
    assert_eq!((found.len(), &found[0]), (51, &small), "entries with one end do not replace each other");
    assert!(entries.iter().all(|(_, entry)| found.contains(entry)));
    store.trim_outbox(ours, &[((topic, 0), 20_003), ((topic, 1), 1)]).await.unwrap();
    assert_eq!(store.outbox(ours, (topic, 1), 0).await, Ok(vec![small]));
    for (id, partition, past) in [(ours, 0, 0), (ours, 1, 2), (other, 1, 0)] {
        assert_eq!(store.outbox(id, (topic, partition), past).await, Ok(vec![]));
    }
}

async fn the_furthest_read_of_each_epoch_is_kept<S: Store>(store: &S) {
    let [ours, topic] = [1, 3].map(StoreId::from_u128);
    for (epoch, offset) in [(1, 9), (1, 8), (2, 5), (4, 6)] {
        store.save_last_reads(ours, epoch, &[((topic, 0), read_at(offset))]).await.unwrap();
    }
    assert_eq!(store.last_reads(ours, (topic, 0), 1..=3).await, Ok(vec![read_at(9), read_at(5)]));
    assert_eq!(store.last_reads(ours, (topic, 1), 1..=3).await, Ok(vec![]));
}

async fn the_latest_runs_of_a_key_come_first_and_once<S: Store>(store: &S) {
    let [ours, other, unused] = [1, 2, 3].map(StoreId::from_u128);
    let run = |partition, start, end| GrantRun { partition, start, end };
    // More than one request holds.
    let many = Vec::from_iter((0..500).map(|start| (other, run(0, start, start + 1))));
    store.save_grant_runs(&many).await.unwrap();
    let runs = [run(0, 5, 6), run(1, 0, 1), run(0, 5, 9), run(0, 10, 11), run(0, 5, 6)];
    store.save_grant_runs(&runs.map(|run| (ours, run))).await.unwrap();
    assert_eq!(store.grant_runs(ours, 10).await, Ok(vec![run(1, 0, 1), run(0, 10, 11), run(0, 5, 9), run(0, 5, 6)]));
    assert_eq!(store.grant_runs(ours, 1).await, Ok(vec![run(1, 0, 1)]));
    assert_eq!(store.grant_runs(other, 1000).await.unwrap().len(), 500);
    assert_eq!(store.grant_runs(unused, 10).await, Ok(vec![]));
}

async fn facts_grants_and_notices_come_back<S: Store>(store: &S) {
    let facts = [Fact::Partitions { count: 2 }, Fact::Topic { name: "it's".into(), id: StoreId::max() }];
    store.save_facts(&facts[1..]).await.unwrap();
    store.save_facts(&facts).await.unwrap();
    assert_eq!(store.facts().await.unwrap(), facts.into());

    let [ours, other]: [EventId; 2] = ["g", "h"].map(|id| id.parse().unwrap());
    let parts = [1, u128::MAX].map(|amounts| GrantPart { amounts, paid_levels: 3 });
    store.save_grant_parts(&[0, 1, 1].map(|index| (ours.clone(), parts[index]))).await.unwrap();
    assert_eq!(store.grant_parts(&ours).await.unwrap(), parts.into());
    assert_eq!(store.grant_parts(&other).await.unwrap(), [].into());

    let notice = |instance: &str, problem: &str| Notice { instance: instance.into(), problem: problem.into() };
    for (instance, problem) in [("a", "clock"), ("b", "clock"), ("a", "")] {
        store.save_notice(&notice(instance, problem)).await.unwrap();
    }
    assert_eq!(store.notices().await.unwrap(), [notice("b", "clock")]);
}

async fn curves_and_sources_come_back<S: Store>(store: &S) {
    let change =
        |edit| CurveChange { edit, author: "a".into(), applied_at: Time::from_millis(9), ..Default::default() };
    let rewarded = Curve::new(&[1; 8000]).unwrap().with_rewards((1..8000).map(|level| (level, "é".repeat(512).into())));
    let edits = [Curve::new(&[1, 2]).unwrap(), rewarded, Curve::new(&[1; MAX_LEVELS]).unwrap()].map(CurveEdit::from);
    let mut curves = Curves::default();
    for edit in edits {
        curves.push(CurveRecord::Change { change: change(edit), only_as_version: None });
        store.save_curves(&curves).await.unwrap();
        assert_eq!(store.curves().await.unwrap(), curves);
    }
    let keeping_levels = |steps| CurveChange { keep_levels: true, ..change(Curve::new(steps).unwrap().into()) };
    curves.push(CurveRecord::Change { change: keeping_levels(&[5]), only_as_version: None });
    curves.push(CurveRecord::Schedule(Scheduled { number: 1, replaces: None, change: keeping_levels(&[6]) }));
    store.save_curves(&curves).await.unwrap();
    store.save_curves(&curves.records()[..1].iter().cloned().collect()).await.unwrap();
    assert_eq!(store.curves().await.unwrap(), curves);

    let heard = |arrived_at| LastEvent { arrived_at: Time::from_millis(arrived_at), event_time: Time::from_millis(1) };
    store.save_last_event("eu", heard(9)).await.unwrap();
    store.save_last_event("eu", heard(8)).await.unwrap();
    assert_eq!(store.last_events().await.unwrap(), [("eu".into(), heard(9))].into());

    let period = Time::from_millis(300_000);
    let arrivals = |awards, seconds| Arrivals { awards, lateness: std::time::Duration::from_secs(seconds) };
    for (writer, counted) in [(1, arrivals(5, 2)), (1, arrivals(3, 1)), (2, arrivals(4, 7))] {
        store.save_traffic(Uuid::from_u128(writer), period, "eu", counted).await.unwrap();
    }
    assert_eq!(store.traffic(period.day()).await.unwrap(), [((period, "eu".into()), arrivals(9, 7))].into());
    assert_eq!(store.traffic(period.day().plus(1)).await.unwrap(), [].into());
}

async fn an_erased_player_is_gone_and_no_later_write_shows<S: Store>(store: &S) {
    let player: PlayerId = "leaver".parse().unwrap();
    let marks = Marks([("m".parse().unwrap(), Mark { round: LAST_ROUND, level: 10_001 })].into());
    let [erasure, other] = [1, 2].map(|salt| Erasure::of(&player, StoreId::from_u128(salt)));
    let sum = Sum { entries: i64::from(i32::MAX), ..Sum::default() };
    let rollup = Rollup { generation: RollupGeneration(StoreId::max()), cutoff: Time::MAX.day(), sum: sum.clone() };
    let write = Write {
        recent_ids: ids_of(0, &["a"]),
        rows: vec![row(1, "a", &[("m", 1, 0)])],
        sums: vec![(Period(2026), sum)],
        rollup: Some(rollup),
        corrects: true,
    };
    let writes_and_is_listed = async || {
        store.write(&[(player.clone(), write.clone())]).await.unwrap();
        store.raise_marks(&[(&player, &marks)]).await.unwrap();
        let pages = [store.players(Token::MIN, 99).await, store.players_with_heads(Token::MIN, 99).await];
        pages.map(|page| page.unwrap().players.iter().any(|(_, listed)| *listed == player))
    };
    assert_eq!((writes_and_is_listed().await, store.tombstones_last_until(erasure).await), ([true; 2], Ok(None)));
    store.erase(&[(player.clone(), erasure)]).await.unwrap();
    assert_eq!(writes_and_is_listed().await, [false; 2]);
    assert!(store.tombstones_last_until(erasure).await.unwrap().is_some());

    store.save_erasures(&[other]).await.unwrap();
    let mut saved = store.erasures(None).await.unwrap().items;
    saved.sort();
    assert_eq!(saved, [erasure, other]);
}

async fn activity_is_found_by_its_subjects_newest_first<S: Store>(store: &S) {
    let [ana, bo, old, new] = [1, 2, 0x0a, 0xa0].map(Uuid::from_u128);
    store.index_activity(new, &[ana]).await.unwrap();
    store.index_activity(old, &[ana, bo]).await.unwrap();
    assert_eq!(store.activity_about(ana, Uuid::max(), 9).await, Ok(vec![new, old]));
    assert_eq!(store.activity_about(ana, Uuid::max(), 1).await, Ok(vec![new]));
    assert_eq!(store.activity_about(ana, new, 9).await, Ok(vec![old]));
    assert_eq!(store.activity_about(bo, Uuid::max(), 9).await, Ok(vec![old]));

    let salts = [3, 4].map(Uuid::from_u128);
    for salt in salts {
        store.save_activity_salt(salt).await.unwrap();
    }
    assert_eq!(store.activity_salts().await, Ok(salts.into()));
}

async fn only_the_session_that_was_ended_has_ended<S: Store>(store: &S) {
    let [ended, other] = [1, 2].map(Uuid::from_u128);
    store.end_session(ended).await.unwrap();
    assert_eq!(store.has_session_ended(ended).await, Ok(true));
    assert_eq!(store.has_session_ended(other).await, Ok(false));
}

async fn activity_comes_back_by_month_newest_first<S: Store>(store: &S) {
    let record = |time: &str, state: &str| {
        let at: Time = time.parse().unwrap();
        let id = uuid::Builder::from_unix_timestamp_millis(at.millis() as u64, &[0; 10]).into_uuid();
        let stored = serde_json::json!({
            "id": id, "at": at, "author": "", "via": "command", "action": "grant", "summary": "", "state": state,
        });
        Activity::decode(&stored.to_string()).unwrap()
    };
    let replaced = record("2026-03-02", "started");
    let march = [record("2026-03-02", "done"), record("2026-03-01", "failed")];
    let november = record("2025-11-30", "started");
    for activity in [&replaced, &march[0], &march[1], &november] {
        store.save_activity(activity).await.unwrap();
    }
    assert_eq!(store.activity(Period(202603), Uuid::max(), 9).await.unwrap(), march);
    assert_eq!(store.activity(Period(202603), Uuid::max(), 1).await.unwrap(), march[..1]);
    assert_eq!(store.activity(Period(202603), march[0].id, 9).await.unwrap(), march[1..]);
    assert_eq!(store.activity_record(november.id).await, Ok(Some(november)));
    assert_eq!(store.activity_record(Uuid::nil()).await, Ok(None));
}

//! Shares that Apply refuses. Each is one dead letter, and holds up nobody else.

use crate::prelude::*;

/// The source of each open letter, all of which must have this reason.
#[track_caller]
fn letters(xp: &Deployment, reason: &str) -> Vec<String> {
    let listed = &xp.json("dead-letters list")["dead_letters"];
    assert!(column(listed, "reason").iter().all(|found| found == reason), "{:?}", column(listed, "reason"));
    column(listed, "source")
}

/// The same match, with 1 XP for bo as well.
fn with_bo(mut game: MatchEnded) -> MatchEnded {
    game.awards.push(award("bo", "gnoll", 1));
    game
}

/// What counts of a match whose share for this player is refused.
fn without(player: &str, game: &MatchEnded) -> MatchEnded {
    let awards = game.awards.iter().filter(|award| award.player_id != player).cloned().collect();
    MatchEnded { awards, ..game.clone() }
}

#[test]
fn a_player_has_at_most_10_000_minis_and_past_that_only_their_own_share_is_refused() {
    let [list, dismiss] = runbook("A player past a limit");
    let xp = Deployment::new();
    let instance = xp.start();
    let flood: Vec<_> =
        (0..64).map(|index| with_bo(hoard(&format!("m-{index}"), "ana", index * 999..(index + 1) * 999))).collect();
    let fits = hoard("the last that fit", "ana", 9990..10_000);
    let one_too_many = with_bo(hoard("one too many", "ana", 9999..10_001));
    let held = played("a mini that is held", MONDAY + 2 * DAY, hoard("", "ana", 0..1).awards);
    let others = season("p", 100, 40, MONDAY..MONDAY + DAY);
    xp.play_in_order(&[&flood[..], &[fits.clone(), one_too_many.clone(), held.clone()], &others].concat());

    let mut counted = [&flood[..10], &[fits, held], &others].concat();
    counted.extend(flood[10..].iter().chain([&one_too_many]).map(|game| without("ana", game)));
    xp.expect(&instance, &counted);
    assert_eq!(letters(&xp, "too_many_minis"), ["eu"; 55]);
    assert_eq!(xp.findings(), ["dead_letters"]);
    xp.refuses("dead-letters retry", &["0 accepted and closed, 55 still open"]);
    assert_eq!(xp.json(&list)["open"], 55);
    assert_eq!(xp.json(&dismiss)["dismissed"], 55);
    xp.ok("status");
}

#[test]
fn a_player_has_at_most_300_000_entries_in_a_day_and_the_next_day_counts_again() {
    let xp = Deployment::new();
    let instance = xp.start();
    let awards: Vec<_> = (0..1000).map(|mini| award("ana", &mini.to_string(), i32::from(mini == 0))).collect();
    let full: Vec<_> = (0..300).map(|index| played(&format!("m-{index}"), MONDAY + index, awards.clone())).collect();
    let one_too_many = with_bo(win("one too many", "ana", 7));
    let next_day = played("the next day", MONDAY + DAY, vec![award("ana", "0", 1)]);
    // A repeat of what has counted is a duplicate, even at the limit.
    xp.play_in_order(&[&full[..], &[one_too_many.clone(), full[0].clone(), next_day.clone()]].concat());

    xp.expect(&instance, &[&full[..], &[without("ana", &one_too_many), next_day]].concat());
    assert_eq!(letters(&xp, "too_many_entries"), ["eu"]);
}

#[test]
#[ignore = "slow"]
fn a_bot_counts_100_000_matches_in_a_day_and_neither_it_nor_anyone_else_is_read_again_as_it_goes_on() {
    const SENT: i64 = 400_000;
    let xp = Deployment::new();
    let instance = xp.start();
    let bot = |index: i64| played(&format!("bot-{index:030}"), MONDAY + index / 5, vec![award("bot", "gnoll", 1)]);
    let mut players = (0..100).map(|index| format!("p-{index}"));
    let neighbour = players.find(|id| partition_of(id, PARTITIONS) == partition_of("bot", PARTITIONS)).unwrap();
    let mut wins = Vec::new();
    // The neighbour shares the bot's partition, so its XP shows that all before it is applied.
    let mut play = |mut matches: Vec<MatchEnded>| {
        wins.push(win(&format!("win-{}", wins.len()), &neighbour, 1));
        matches.extend(wins.last().cloned());
        xp.play_in_order(&matches);
        instance.reaches(&totals(&wins));
    };
    (0..4).for_each(|part| play((part * SENT / 4..(part + 1) * SENT / 4).map(bot).collect()));

    // HTTP reads go to Cassandra too, so these are waited for by the count of entries.
    let reads = || instance.metric("xpledger_request_seconds_count{server=\"cassandra\",operation=\"read_rows\"}");
    let before = reads();
    for index in SENT..SENT + 3 {
        let entries = instance.metric("xpledger_entries_total");
        xp.play_in_order(&[bot(index), win(&format!("later-{index}"), &neighbour, 1)]);
        wait_for("the neighbour's entry", || instance.metric("xpledger_entries_total") > entries);
    }
    assert!(before > 0.0);
    assert_eq!(reads(), before, "reads of the ledger");
    xp.settle();
    instance.expect(&totals([&win("all that count", "bot", 100_000), &win("seven wins", &neighbour, 7)]));
    assert_eq!(xp.json("dead-letters list --reason too_many_entries --limit 0")["open"], SENT + 3 - 100_000);
}

#[test]
fn a_match_that_is_also_sent_as_a_grant_counts_once_whichever_comes_first() {
    let xp = Deployment::new();
    let instance = xp.start();
    let producer = Producer::new(&xp.host);
    let matches = [win("m-1", "ana", 5), win("m-2", "bo", 5)];
    // A grant has the same fields as a match.
    for (game, topics) in matches.iter().zip([["eu.match-end", "grants"], ["grants", "eu.match-end"]]) {
        for topic in topics {
            producer.play_in_order(&xp.topic(topic), std::slice::from_ref(game));
            xp.settle();
        }
    }
    xp.expect(&instance, &matches);
    assert_eq!(letters(&xp, "match_and_grant"), ["grants", "eu"]);

    // Only the id is the same, so this is a grant of its own.
    producer.play_in_order(&xp.topic("grants"), &[played("m-1", MONDAY + 1, vec![award("ana", "gnoll", 2)])]);
    xp.expect(&instance, &[win("m-1 and its namesake", "ana", 7), matches[1].clone()]);
    assert_eq!(letters(&xp, "match_and_grant").len(), 2);
}

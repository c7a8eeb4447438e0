//! A level-up names the match that won it.

use std::collections::HashMap;

use crate::prelude::*;

/// For each level, the id and the time of the match that crossed it, and the total that the match left.
fn winners(in_order: &[MatchEnded]) -> HashMap<Reached, (String, i64, i64)> {
    let mut totals = Totals::new();
    let mut winners = HashMap::new();
    for game in in_order {
        for Award { player_id, mini_id, xp, .. } in &game.awards {
            let total = totals.entry((player_id.clone(), mini_id.clone())).or_default();
            let held = level(&DEFAULT_CURVE, *total);
            *total += i64::from(*xp);
            for level in held + 1..=level(&DEFAULT_CURVE, *total) {
                let winner = (game.match_id.clone(), game.ended_at.unwrap().seconds, *total);
                winners.insert((player_id.clone(), mini_id.clone(), level), winner);
            }
        }
    }
    winners
}

/// Kills an owner in each backlog, once some of it is stored.
fn each_level_up_names_its_match_after_kills(backlogs: &[Vec<MatchEnded>]) {
    let xp = Deployment::new();
    let _route = xp.start_with("run --only route");
    for backlog in backlogs {
        xp.play_in_order(backlog);
        xp.wait_until_routed();
        let killed = xp.start_with("run --only apply");
        let players: Vec<_> = backlog[..10].iter().map(|game| format!("'{}'", game.awards[0].player_id)).collect();
        let stored = format!(
            "SELECT player FROM {{name}}.ledger WHERE player IN ({}) AND event_time >= {} LIMIT 1",
            players.join(", "),
            backlog[0].ended_at.unwrap().seconds * 1000
        );
        wait_for("entries to be stored", || xp.cql(&stored).into_rows_result().unwrap().rows_num() > 0);
        killed.signal("KILL");
    }
    let matches = backlogs.concat();
    xp.expect(&xp.start(), &matches);

    let winners = winners(&matches);
    let level_ups = xp.level_ups();
    let is_wrong = |up: &&LevelUp| {
        let named = (up.source_id.clone(), up.event_time.unwrap().seconds, up.total_xp);
        up.cause() != Cause::Match || winners[&(up.player_id.clone(), up.mini_id.clone(), up.level)] != named
    };
    let wrong: Vec<_> = level_ups.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{} of {} name another match, such as {:?}", wrong.len(), level_ups.len(), wrong[0]);
}

#[test]
fn after_kills_in_one_days_backlog_each_level_up_names_the_match_that_won_it() {
    let hour = |hour: i64| season("p", 2000, 300, MONDAY + hour * 3600..MONDAY + (hour + 1) * 3600);
    each_level_up_names_its_match_after_kills(&[hour(0), hour(1)]);
}

#[test]
fn after_kills_in_a_backlog_of_many_days_each_level_up_names_the_match_that_won_it() {
    let month = |month: i64| season("p", 2000, 300, MONDAY + month * 30 * DAY..MONDAY + (month + 1) * 30 * DAY);
    each_level_up_names_its_match_after_kills(&[month(0), month(1)]);
}

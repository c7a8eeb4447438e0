//! Kafka holds an erased player's records, and no command, route or page gives them out.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::guards::PAGES;
use crate::prelude::*;

const LEAVER: &str = "leaver-7f3a";
/// Only the leaver has it, so it shows their XP where their id may rightly stand, as in the answer to a question
/// about them.
const THEIR_MINI: &str = "heirloom";

/// Every command that can print something of a player. `WHO` is tried as the leaver and as another player.
const COMMANDS: [&str; 29] = [
    "tail",
    "tail --player WHO",
    "show WHO",
    "history WHO",
    "export entries",
    "export totals",
    "export player WHO",
    "rollup --wait",
    "verify",
    "curve preview steep.csv",
    "grant --player WHO --mini gnoll --xp 9 --id new --reason r --dry-run",
    "import again.csv --id new --dry-run",
    "adjust --factor 2 --since 2026-03-02 --until 2026-03-03 --id double --reason r --dry-run",
    "grants list",
    "grants show shared",
    "grants show double",
    "grants show refund-WHO",
    "grants undo shared --reason r --dry-run",
    "level-ups revoke --all --id all --reason r --dry-run",
    "erase WHO --check",
    "erase WHO --dry-run",
    "dead-letters list",
    "dead-letters list --player WHO",
    "dead-letters retry",
    "activity",
    "activity --player WHO",
    "status",
    "replay",
    "init",
];
/// These read nothing of any player.
const OTHER_COMMANDS: [&str; 8] = ["standby", "demo", "run", "send", "repartition", "skip", "completions", "help"];

fn together(id: &str, xp: i32) -> MatchEnded {
    played(id, MONDAY, vec![award(LEAVER, THEIR_MINI, xp), award("stayer", "gnoll", xp)])
}

/// The leaver is in matches, level-ups, grants of every kind, and dead letters in every format.
fn leave_traces(xp: &Deployment) {
    xp.play(&[together("m-1", 5), together("too-high", 200)]);
    let awards = json!([
        { "player_id": LEAVER, "mini_id": THEIR_MINI, "xp": -1 },
        { "player_id": "stayer", "mini_id": "gnoll", "xp": 77 },
    ]);
    for refused in [
        json!({ "match_id": "negative", "ended_at": "2026-03-02T00:00:00Z", "mvp": LEAVER, "awards": awards })
            .to_string(),
        json!({ "match_id": "untimely", "ended_at": LEAVER, "awards": awards }).to_string(),
        format!(r#"{{"match_id":"cut","awards":[{{"player_id":"{LEAVER}","#),
    ] {
        xp.produce("us.match-end", refused);
    }
    xp.write("shared.csv", &format!("player,mini,xp\n{LEAVER},{THEIR_MINI},3\nstayer,gnoll,4"));
    xp.ok("grant shared.csv --id shared --reason outage");
    xp.ok(&format!("grant --player {LEAVER} --mini {THEIR_MINI} --xp 2 --id refund-{LEAVER} --reason 'for {LEAVER}'"));
    xp.ok(&format!("grants undo refund-{LEAVER} --reason mistake"));
    xp.settle();
    xp.ok("adjust --factor 2 --since 2026-03-02 --until 2026-03-03 --id double --reason r");
    xp.write("again.csv", &format!("player,mini,xp\n{LEAVER},{THEIR_MINI},3\nnewcomer,gnoll,4"));
    xp.write("steep.csv", "level,xp_to_next\n1,100");
}

/// `asked` is the command or the request, with `WHO` for a player.
fn assert_hidden(asked: &str, answer: impl Fn(&str) -> String) {
    let players: &[&str] = if asked.contains("WHO") { &[LEAVER, "stayer"] } else { &["stayer"] };
    let encoded = regex::Regex::new(r#""value_base64":"([^"]*)""#).unwrap();
    for who in players {
        let asked = asked.replace("WHO", who);
        let mut answer = answer(&asked).replace("%2D", "-");
        let decoded =
            Vec::from_iter(encoded.captures_iter(&answer).flat_map(|found| BASE64_STANDARD.decode(&found[1]).unwrap()));
        answer += &String::from_utf8_lossy(&decoded);
        assert!(!answer.contains(THEIR_MINI), "{asked}: {answer}");
        assert!(asked.contains(LEAVER) || !answer.contains(LEAVER), "{asked}: {answer}");
    }
}

#[test]
fn no_command_route_or_page_shows_an_erased_player() {
    let mut xp = Deployment::with_staff("");
    xp.env.insert("XPLEDGER_SOURCE__EU__MAX_AWARD_XP", "100".into());
    let instance = xp.start_ready("run");
    leave_traces(&xp);
    let read = |path: &str| instance.ask("viewer", path, &Value::Null).1;
    for path in ["/v1/grants/shared", "/v1/grants", "/v1/dead-letters", "/v1/activity", "/v1/level-ups"] {
        assert_says(&read(path).to_string(), &[LEAVER]);
    }
    let plan = xp.json(&format!("erase {LEAVER} typo --dry-run"));
    assert_eq!([&plan["known_players"], &plan["unknown_players"]], [&json!([LEAVER]), &json!(["typo"])]);
    assert_says(&xp.ok("tail"), &[LEAVER]);
    xp.ok(&format!("erase {LEAVER}"));

    every_command_hides_them(&xp);
    every_route_and_page_hides_them(&instance);
    assert!(!instance.log().contains(LEAVER));

    let remains = xp.json(&format!("erase {LEAVER} --check"));
    assert_eq!(column(&remains["topics"], "records")[3..5], ["4", "4"], "the grants and the dead letters");
    let shared = read("/v1/grants/shared");
    assert_eq!(["players", "erased_players", "xp_added"].map(|key| &shared[key]), [1, 1, 4]);
    assert_eq!(column(&read(&format!("/v1/activity?player={LEAVER}&action=grant"))["activity"], "id"), [""; 0]);
    let preview = format!("grant --player {LEAVER} --mini gnoll --xp 500 --id more --reason r --dry-run");
    assert_says(&xp.ok(&preview), &["1 erased player", "no reward", "0 XP added", "level-ups to announce: 0"]);

    // The other player's share of each letter can still be read, and retried.
    assert_eq!(read("/v1/dead-letters?player=stayer&source=eu")["open"], 1);
    assert_says(
        &instance.text_as("viewer", "get", "/console/parts/dead-letters", "").1,
        &["stayer  gnoll  200 XP", "77"],
    );
    xp.env.remove("XPLEDGER_SOURCE__EU__MAX_AWARD_XP");
    xp.ok("dead-letters retry --source eu");
    xp.settle();
    assert_eq!(xp.json("show stayer")["minis"][0]["total_xp"], 5 + 5 + 4 + 200);

    // Cassandra's copy of the erasures stands in for a topic that has lost them.
    instance.stop();
    xp.expire("erasures");
    assert_hidden("tail", |command| xp.ok(command));
}

fn every_command_hides_them(xp: &Deployment) {
    let help = xp.ok("--help");
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().map_while(|line| line.split_whitespace().next());
    let tried = COMMANDS.map(|command| command.split(' ').next().unwrap());
    assert_eq!(BTreeSet::from_iter(listed), tried.into_iter().chain(OTHER_COMMANDS).collect());
    let run = |command: &str| {
        let output = xp.run(command);
        assert_ne!(output.status.code(), Some(2), "{command}: {}", text(&output));
        text(&output)
    };
    let in_both_forms = COMMANDS.iter().flat_map(|command| [command.to_string(), format!("{command} --json")]);
    let commands = Vec::from_iter(in_both_forms.chain(["grants show shared --csv".to_owned()]));
    // A command spends most of its time waiting for the servers.
    std::thread::scope(|scope| {
        for some in commands.chunks(commands.len().div_ceil(4)) {
            scope.spawn(|| some.iter().for_each(|command| assert_hidden(command, run)));
        }
    });
}

fn every_route_and_page_hides_them(instance: &Instance) {
    let cookie = sign_in(instance, "admin");
    let ask = |method: &str, path: &str, body: &str| {
        // With this, the reply to a POST holds the dialog's HTML too.
        let headers = [("cookie", cookie.as_str()), JSON, ("accept", "application/x-ndjson")];
        let reply = instance.request(method, path, &headers, body);
        assert!([200, 404].contains(&reply.status().as_u16()), "{path}: {reply:?}");
        assert!(
            method == "get" || path == "/v1/players" || reply.body().contains(r#""status":200"#),
            "{path}: {reply:?}"
        );
        reply.into_body()
    };
    let mut paths = Vec::from_iter(PAGES.map(|page| format!("/console{}", page.replace("ID", "WHO"))));
    paths.retain(|page| !page.contains("compare") && !page.contains("name="));
    paths
        .extend(["/grant?id=shared", "/grant?id=double", "/activity?player=WHO"].map(|page| format!("/console{page}")));
    paths.extend(["/v1/dead-letters?player=WHO", "/v1/activity?player=WHO"].map(String::from));
    for (route, operations) in instance.get("/openapi.json").1["paths"].as_object().unwrap() {
        if operations.get("get").is_some() {
            paths.extend(paths_of(route));
        }
        if let Some(body) = operations.get("post").and_then(|_| body_of(route)) {
            assert_hidden(&body.to_string(), |body| ask("post", route, body));
        }
    }
    for path in paths {
        assert_hidden(&path, |path| ask("get", path, ""));
    }
}

fn paths_of(route: &str) -> Vec<String> {
    match route {
        "/v1/players" => vec![format!("{route}?id=WHO")],
        "/v1/player-export" => vec![format!("{route}?player=WHO")],
        "/v1/players/{id}/matches/{match_id}" => vec!["/v1/players/WHO/matches/m-1?ended_at=2026-03-02".into()],
        "/v1/curves/versions/{id}" => vec![route.replace("{id}", "1")],
        "/v1/grants/{id}" => ["shared", "double", "refund-WHO"].map(|id| route.replace("{id}", id)).into(),
        _ => vec![route.replace("{id}", "WHO")],
    }
}

/// `None` for a route that reads nothing of any player.
fn body_of(route: &str) -> Option<Value> {
    let mut body = match route {
        "/v1/session" | "/v1/curves/cancel" | "/v1/curve-sheets" | "/v1/level-ups/pause" | "/v1/level-ups/resume" => {
            return None;
        }
        "/v1/players" => return Some(json!({ "id": ["WHO"] })),
        "/v1/level-ups/revoke" => json!({ "id": "all", "reason": "r", "all": true }),
        "/v1/erasures/check" => return Some(json!({ "player": "WHO" })),
        "/v1/dead-letters/retry" => return Some(json!({ "filter": {} })),
        "/v1/dead-letters/dismiss" => json!({ "filter": {} }),
        "/v1/erasures" => json!({ "players": ["WHO"] }),
        "/v1/grants" => {
            json!({ "id": "g", "reason": "r", "awards": [{ "player_id": "WHO", "mini_id": "gnoll", "xp": 9 }] })
        }
        "/v1/grant-sheets" => json!({ "id": "g", "reason": "r", "sheet": { "text": "player,mini,xp\nWHO,gnoll,9" } }),
        "/v1/undos" => json!({ "grant_id": "shared", "reason": "r" }),
        "/v1/adjustments" => {
            json!({ "id": "double", "reason": "r", "factor": "2", "since": "2026-03-02", "until": "2026-03-03" })
        }
        "/v1/curves" => json!({ "based_on": 1, "curves": { "text": "level,xp_to_next\n1,100" } }),
        "/v1/curves/rollback" => json!({ "based_on": 1, "to": 1 }),
        _ => panic!("give {route} a body here, so that its reply is searched"),
    };
    body["dry_run"] = true.into();
    Some(body)
}

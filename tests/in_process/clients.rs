//! What ordinary clients send, and what their generators need.

use std::collections::BTreeSet;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::prelude::*;

#[test]
fn every_operation_has_a_name_and_a_section_and_the_game_servers_holds_only_reads() {
    let document: Value = serde_json::from_str(&file("schemas/openapi.json")).unwrap();
    let operations =
        document["paths"].as_object().unwrap().values().flat_map(|path| path.as_object().unwrap().values());
    let mut names = BTreeSet::new();
    for operation in operations {
        assert!(names.insert(operation["operationId"].as_str().unwrap()), "{operation}");
        assert_eq!(operation["tags"] == json!(["game"]), operation["security"] == json!([{}, { "bearer": [] }]));
    }
    assert!(!document.to_string().contains(r#""schema":true"#));
}

#[test]
fn times_and_long_ids_are_read_as_clients_send_them() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&[played("m", MONDAY, vec![award("ana", "gnoll", 3)])]);
    xp.settle();
    for zoned in ["2026-03-02T14:00:00%2B0000", "2026-03-02T15:00:00%2B01", "2026-03-02T14:00Z"] {
        assert_eq!(instance.get(&format!("/v1/players/ana/matches/m?ended_at={zoned}")).0, 200, "{zoned}");
    }
    let (status, refusal) = instance.get("/v1/players/ana/matches/m?ended_at=2026-03-02T15:00:00+01:00");
    assert_eq!(status, 400);
    assert_says(&refusal.to_string(), &["write the + as %2B"]);

    let ids = |letters: usize| Vec::from_iter((100..200).map(|number| format!("{number}{}", "é".repeat(letters))));
    let query = Vec::from_iter(ids(100).iter().map(|id| format!("id={}", utf8_percent_encode(id, NON_ALPHANUMERIC))));
    assert_eq!(column(&instance.get(&format!("/v1/players?{}", query.join("&"))).1["players"], "player_id"), ids(100));
    let reply = instance.request("post", "/v1/players", &[], &json!({ "id": ids(126) }).to_string());
    assert_eq!(column(&serde_json::from_str::<Value>(reply.body()).unwrap()["players"], "player_id"), ids(126));
}

#[test]
fn our_own_sheets_go_back_in_and_every_exported_time_has_its_milliseconds() {
    let xp = Deployment::new();
    let _instance = xp.start();
    let players = ["-Nabc_9", "@vip", "'=x", "1.0"];
    xp.play(&[played("m", MONDAY, players.map(|player| award(player, "+mini", 3)).into())]);
    xp.settle();
    assert_says(&xp.ok("export entries"), &["'@vip,2026-03-02T", ":00.000Z,match"]);
    xp.ok("adjust --factor 2 --since 2026-03-02 --until 2026-03-03 --id double --reason r");
    xp.write("again.csv", &xp.ok("grants show double --csv"));
    let preview = xp.json("grant again.csv --id again --reason r --dry-run");
    assert_eq!((&preview["same_rows_as"], &preview["effect"]["new_players"]), (&json!(["double"]), &json!(0)));
}

#[test]
fn a_huge_row_is_refused_within_a_small_memory() {
    let xp = Deployment::new();
    xp.write("commas.csv", &format!("player,mini,xp\n{}", ",".repeat(30_000_000)));
    let mut capped = std::process::Command::new("prlimit");
    capped.args([
        "--data=400000000",
        env!("CARGO_BIN_EXE_xpledger"),
        "grant",
        "commas.csv",
        "--id",
        "g",
        "--reason",
        "r",
    ]);
    let refusal = capped.env("MIMALLOC_ARENA_RESERVE", "32MiB").current_dir(&xp.folder).output().unwrap();
    assert_says(&text(&refusal), &["row 2 has more than 16384 cells"]);
}

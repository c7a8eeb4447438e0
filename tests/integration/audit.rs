//! The questions that an auditor asks of the activity log, and changes that wait for an instance.

use xpledger::wire::activity::{month_of, time_of};

use crate::prelude::*;

/// Newest first.
fn lines(instance: &Instance, query: &str, keys: &[&str]) -> Vec<String> {
    let (status, page) = instance.ask("viewer", &format!("/v1/activity?{query}"), &Value::Null);
    assert_eq!((status, &page["warnings"]), (200, &json!([])), "{page}");
    let columns = Vec::from_iter(keys.iter().map(|key| column(&page["activity"], key)));
    let line = |row: usize| Vec::from_iter(columns.iter().map(|column| column[row].as_str())).join(" | ");
    (0..columns[0].len()).map(line).collect()
}

fn from_a_tool(xp: &Deployment, id: &str, player: &str, amount: i32) {
    let grant = json!({
        "grant_id": id, "granted_at": "2026-03-02T10:00:00Z", "author": "shop", "reason": "bought",
        "awards": [{ "player_id": player, "mini_id": "gnoll", "xp": amount }],
    });
    Producer::new(&xp.host).raw(&xp.topic("grants"), 0, Some(grant.to_string().as_bytes()));
}

#[test]
fn an_auditor_finds_who_gave_changed_exported_and_erased_what() {
    let xp = Deployment::with_staff("max_grant_xp = 1000");
    let instance = xp.start_ready("run");
    xp.ok("grant --player 12 --mini gnoll --xp 5 --id ticket-3127 --reason 'lost match' --author ana@studio.example");
    xp.ok("grant --player bo-4e1 --mini gnoll --xp 6 --id refund-bo-4e1 --reason 'for bo-4e1' --author di");
    from_a_tool(&xp, "order-a", "12", 7);
    from_a_tool(&xp, "order-b", "12", 5000);
    xp.settle();
    let of_twelve = || lines(&instance, "player=12", &["author", "via", "grant_id", "reason", "player_xp", "state"]);
    wait_for("the grants to be settled", || !of_twelve().concat().contains("pending"));
    assert_eq!(
        of_twelve(),
        [
            "shop | topic | order-b | bought | null | failed",
            "shop | topic | order-a | bought | 7 | done",
            "ana@studio.example | command | ticket-3127 | lost match | 5 | done",
        ]
    );

    xp.write("quick.csv", "level,xp_to_next\n1,1");
    xp.ok("curve apply quick.csv --author eve");
    xp.ok("curve rollback 1 --author eve");
    let of_eve = lines(&instance, "author=EVE", &["summary"]);
    assert!(of_eve.len() == 2 && of_eve.iter().all(|summary| summary.contains("(default)")), "{of_eve:?}");

    let export = instance.ask("viewer", "/v1/players/12/export", &Value::Null).1.to_string();
    assert!(export.contains("lost match") && !export.contains("studio.example"), "{export}");
    xp.ok("export player bo-4e1 --author officer");
    xp.ok("export totals --author analyst");
    xp.ok("erase bo-4e1 --author officer");
    let who_did = |query: &str| lines(&instance, query, &["author", "action"]);
    assert_eq!(who_did("player=bo-4e1"), ["officer | erasure", "analyst | export", "officer | export"]);
    assert_eq!(who_did("player=12&action=export"), ["analyst | export", "the-viewer | export"]);
    let times = lines(&instance, "", &["at"]);
    assert_eq!(who_did(&format!("since={}&until={}", times[2], times[0])), ["analyst | export", "officer | export"]);
    assert_eq!(column(&xp.json("activity --action erasure")["activity"], "author"), ["officer"]);
    for table in ["activity", "activity_by_subject"] {
        let rows = xp.cql(&format!("SELECT JSON * FROM {{name}}.{table}")).into_rows_result().unwrap();
        for row in rows.rows::<(String,)>().unwrap().map(|row| row.unwrap().0) {
            assert!(!row.contains("bo-4e1") && !row.contains("ticket-3127"), "{row}");
        }
    }

    a_record_from_before_the_index_gets_its_grant_back(&xp, &instance);
    xp.expire("grants");
    let of_twelve = lines(&instance, "player=12&action=grant&author=shop", &["grant_id", "reason", "state"]);
    assert_eq!(of_twelve, ["order-b | null | failed", "order-a | null | done"]);
}

/// As schema 6 stored it: with no hash, and without an id in which a player's occurs.
fn a_record_from_before_the_index_gets_its_grant_back(xp: &Deployment, instance: &Instance) {
    let id = uuid::Uuid::now_v7();
    let at = time_of(id);
    let record = json!({
        "id": id, "at": at, "author": "shop", "via": "console", "action": "grant", "summary": "Sent a grant",
        "grant_id": null, "state": "done",
    });
    let month = month_of(id).0;
    xp.cql(&format!("INSERT INTO {{name}}.activity (month, id, record) VALUES ({month}, '{id}', '{record}')"));
    from_a_tool(xp, "case-345", "34", 1);
    assert_eq!(lines(instance, "player=34&action=grant", &["id", "grant_id"]), [format!("{id} | case-345")]);
}

#[test]
#[ignore = "slow"]
fn what_is_sent_while_no_instance_applies_is_pending_and_then_done() {
    let mut xp = Deployment::with_staff("");
    xp.env.insert("XPLEDGER_SOURCE__EU__MAX_AWARD_XP", "100".into());
    let strict = xp.start();
    xp.play(&[win("m1", "ana", 5), win("m2", "bo", 5), win("big", "di", 500)]);
    xp.settle();
    strict.stop();
    xp.env.remove("XPLEDGER_SOURCE__EU__MAX_AWARD_XP");
    let reader = xp.start_ready("run --only http");
    let cookie = sign_in(&reader, "admin");
    let in_the_console = |route: &str, body: Value| {
        let headers = [("cookie", cookie.as_str()), JSON, ("accept", "application/x-ndjson")];
        let reply = reader.request("post", route, &headers, &body.to_string()).into_body();
        let last: Value = serde_json::from_str(reply.lines().last().unwrap()).unwrap();
        assert_eq!(last["body"]["pending"], true, "{last}");
        assert_says(last["html"].as_str().unwrap(), &["It is pending"]);
        last["status"].clone()
    };
    let awards = json!([{ "player_id": "di", "mini_id": "gnoll", "xp": 1 }]);
    assert_eq!(in_the_console("/v1/grants", json!({ "id": "one", "reason": "r", "awards": awards })), 201);
    assert_eq!(in_the_console("/v1/dead-letters/retry", json!({ "filter": {} })), 200);
    assert_says(&xp.ok("grant --player di --mini gnoll --xp 2 --id two --reason r"), &["it is pending"]);
    // More than one round of them, all of which must be sent.
    let many = Vec::from_iter((0..10_000).map(|number| format!("a-{number}")));
    xp.write("leavers.csv", &format!("player\n{}\nana", many.join("\n")));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let erased = xp.run("erase --file leavers.csv");
            assert!(erased.status.success() && !text(&erased).contains("not in the activity log"), "{}", text(&erased));
            assert_says(&text(&erased), &["is pending", "no instance is applying"]);
        });
        assert_eq!(in_the_console("/v1/erasures", json!({ "players": ["bo"] })), 202);
    });
    assert_eq!(lines(&reader, "", &["state"]), ["pending"; 5]);

    // The instance settles them, with nobody reading the log.
    let _instance = xp.start();
    wait_for("them to be done", || {
        let rows = xp.cql("SELECT record FROM {name}.activity").into_rows_result().unwrap();
        rows.rows::<(String,)>().unwrap().all(|row| row.unwrap().0.contains(r#""state":"done""#))
    });
    assert_eq!(lines(&reader, "", &["state"]), ["done"; 5]);
    assert_eq!(column(&xp.json("show di")["minis"], "total_xp"), ["503"]);
    assert_eq!(["ana", "bo"].map(|player| xp.json(&format!("erase {player} --check"))["erased"].clone()), [true; 2]);
}

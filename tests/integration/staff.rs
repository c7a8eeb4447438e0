//! The routes for a studio's staff, as a tool would use them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::prelude::*;

/// Holds every reply to the OpenAPI document, and notes the routes that have succeeded.
struct Client<'a> {
    instance: &'a Instance,
    document: Value,
    used: RefCell<BTreeSet<(String, String)>>,
}

impl<'a> Client<'a> {
    fn new(instance: &'a Instance) -> Self {
        Self { document: instance.get("/openapi.json").1, instance, used: RefCell::default() }
    }

    /// In `path`, an id stands in braces.
    #[track_caller]
    fn expect(&self, status: u16, role: &str, path: &str, body: Value) -> Value {
        let (got, reply) = self.instance.ask(role, &path.replace(['{', '}'], ""), &body);
        assert_eq!(got, status, "{path}: {reply}");
        let route = regex::Regex::new(r"\{.*\}").unwrap().replace(path.split('?').next().unwrap(), "{id}");
        let method = if body.is_null() { "get" } else { "post" };
        conforms(&self.document, (method, &route), status, &reply);
        self.used.borrow_mut().extend((status < 300).then(|| (method.into(), route.into())));
        reply
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.expect(200, "viewer", path, Value::Null)
    }

    #[track_caller]
    fn refused(&self, status: u16, path: &str, body: Value, wanted: &str) {
        assert_says(self.expect(status, "admin", path, body)["error"]["message"].as_str().unwrap(), &[wanted]);
    }
}

fn grant(id: &str, player: &str, xp: i64) -> Value {
    json!({ "id": id, "reason": format!("for {player}"), "awards": [{ "player_id": player, "mini_id": "gnoll", "xp": xp }] })
}

fn with(mut body: Value, key: &str, value: impl Into<Value>) -> Value {
    body[key] = value.into();
    body
}

fn total(xp: &Deployment, player: &str) -> Value {
    xp.settle();
    xp.json(&format!("show {player}"))["minis"][0]["total_xp"].clone()
}

#[test]
fn every_route_does_what_its_command_does_and_is_in_the_activity_log() {
    let xp = Deployment::with_staff("max_grant_xp = 1000");
    let instance = xp.start_ready("run");
    let client = Client::new(&instance);
    xp.play(&[
        win("m1", "ana-77", 4),
        played("m2", MONDAY + 2 * DAY, vec![award("ana-77", "gnoll", 6)]),
        win("bad", "bo", -1),
    ]);
    xp.settle_marks();
    grants_are_paid_once(&xp, &client);
    corrections_are_made_once(&xp, &client);
    no_designer_overwrites_another(&xp, &client);

    assert_eq!(column(&client.get("/v1/status")["findings"], "code"), ["dead_letters"]);
    assert_eq!(column(&client.get("/v1/dead-letters?player=bo")["dead_letters"], "reason"), ["negative_xp"]);
    let all = json!({ "filter": {} });
    assert_eq!(client.expect(200, "support", "/v1/dead-letters/retry", all.clone())["still_open"], 1);
    let shown = client.expect(200, "support", "/v1/dead-letters/dismiss", with(all.clone(), "dry_run", true));
    assert_eq!([&shown["open"], &shown["dismissed"]], [1, 0]);
    xp.play(&[win("arrives during the question", "cy", -1)]);
    xp.settle();
    let confirmed = with(all, "as_of", shown["as_of"].clone());
    assert_eq!(client.expect(200, "support", "/v1/dead-letters/dismiss", confirmed)["dismissed"], 1);
    assert_eq!(client.get("/v1/dead-letters?player=cy")["open"], 1);

    let sheet = json!({ "name": "new", "sheet": { "text": "level,total_xp\n2,5" } });
    assert_eq!(client.expect(200, "designer", "/v1/curve-sheets", sheet)["top_level"], 2);
    wait_for("the traffic", || client.get("/v1/traffic")["sources"]["grants"][0]["awards"].as_u64() > Some(0));
    client.expect(200, "support", "/v1/level-ups/pause", json!({ "reason": "r" }));
    let revocation = json!({ "player": "cy", "id": "none", "reason": "r", "dry_run": true });
    assert_eq!(client.expect(200, "support", "/v1/level-ups/revoke", revocation)["levels"], 0);
    assert_eq!(client.expect(200, "support", "/v1/level-ups/resume", json!({}))["resumed"], true);
    assert_eq!(client.get("/v1/player-export?player=..")["player_id"], "..");

    let timeline = client.get("/v1/players/{ana-77}/timeline");
    assert_eq!(timeline["points"].as_array().unwrap().last().unwrap()["total_xp"], total(&xp, "ana-77"));
    assert_eq!(client.get("/v1/players/{ana-77}/export")["entries"], xp.json("export player ana-77")["entries"]);
    assert!(client.get("/v1/level-ups").to_string().contains("ana-77"));
    xp.ok("grant --player ana-77 --mini gnoll --xp 1 --id refund-ana-77 --reason ana-77 --author on-call");
    assert_eq!(client.expect(200, "admin", "/v1/erasures", json!({ "players": ["ana-77"] }))["unknown"], 0);
    assert_eq!(client.expect(200, "admin", "/v1/erasures/check", json!({ "player": "ana-77" }))["in_cassandra"], false);
    assert!(!client.get("/v1/level-ups").to_string().contains("ana-77"));

    let activity = client.get("/v1/activity")["activity"].clone();
    let lines = activity.as_array().unwrap().iter().rev();
    let lines =
        lines.map(|record| ["author", "via", "action", "state"].map(|key| record[key].as_str().unwrap()).join(" "));
    let wanted = [
        "the-support route grant done",
        "the-admin route grant failed",
        "the-support route grant done",
        "the-support route undo done",
        "the-support route adjustment done",
        "the-designer route curve_change done",
        "the-designer route curve_schedule done",
        "the-designer route curve_cancel done",
        "the-designer route curve_rollback done",
        "the-support route dead_letters_dismiss done",
        "the-support route pause done",
        "the-support route resume done",
        "the-viewer route export done",
        "the-viewer route export done",
        "tester command export done",
        "on-call command grant done",
        "the-admin route erasure done",
    ];
    assert_eq!(Vec::from_iter(lines), wanted);
    let stored = xp.cql("SELECT record FROM {name}.activity").into_rows_result().unwrap();
    assert!(stored.rows::<(String,)>().unwrap().all(|row| !row.unwrap().0.contains("ana-77")));
    assert_eq!(
        client.used.into_inner(),
        NEEDS.iter().map(|(method, route, _)| (method.to_string(), route.to_string())).collect()
    );
}

fn grants_are_paid_once(xp: &Deployment, client: &Client) {
    let ticket = grant("ticket", "ana-77", 10);
    assert_eq!(
        client.expect(200, "support", "/v1/grants", with(ticket.clone(), "dry_run", true))["effect"]["level_ups"],
        1
    );
    let clicks = std::thread::scope(|scope| {
        let instance = client.instance;
        [(); 3]
            .map(|()| scope.spawn(|| instance.ask("support", "/v1/grants", &ticket).0))
            .map(|click| click.join().unwrap())
    });
    assert_eq!(clicks.map(u32::from).iter().sum::<u32>(), 201 + 200 + 200, "{clicks:?}");
    client.expect(200, "support", "/v1/grants", ticket.clone());
    client.refused(409, "/v1/grants", grant("ticket", "ana-77", 11), "other rows");
    client.refused(422, "/v1/grants", grant("huge", "ana-77", 1001), "max_grant_xp is 1000");
    client.refused(400, "/v1/grants", grant("huge", "ana-77", i64::MIN), "awards[0].xp");
    client.refused(400, "/v1/grants", grant("blank", " ", 1), "awards[0].player_id");
    client.refused(400, "/v1/grants", with(ticket.clone(), "author", "somebody else"), "author");
    client.refused(400, "/v1/grants", with(ticket.clone(), "reason", "x".repeat(1025)), "reason");
    client.refused(400, "/v1/grants?dry_run=true", grant("other", "ana-77", 1), "in the body");
    assert_eq!(total(xp, "ana-77"), 20);

    let sheet =
        |text: &str| json!({ "id": "outage", "reason": "r", "sheet": { "base64": BASE64_STANDARD.encode(text) } });
    client.refused(422, "/v1/grant-sheets", sheet("player,mini,xp\nbo,gnoll,many"), "row 2, column xp");
    let sent = client.expect(201, "support", "/v1/grant-sheets", sheet("Player;Mini;XP;note\r\nbo;gnoll;7;x"));
    assert_says(&sent["warnings"].to_string(), &["note"]);
    assert_eq!(column(&client.get("/v1/grants")["grants"], "author"), ["the-support"; 2]);
    assert_eq!(
        client.get("/v1/grants/{outage}")["awards"],
        json!([{ "player_id": "bo", "mini_id": "gnoll", "xp": 7 }])
    );
    client.refused(404, "/v1/grants/{none}", Value::Null, "no grant none");
}

fn corrections_are_made_once(xp: &Deployment, client: &Client) {
    let adjustment =
        json!({ "id": "double", "reason": "r", "factor": "2", "since": "2026-03-02", "until": "2026-03-03" });
    for (route, body) in
        [("/v1/undos", json!({ "grant_id": "ticket", "reason": "r" })), ("/v1/adjustments", adjustment.clone())]
    {
        assert_eq!(client.expect(200, "support", route, with(body.clone(), "dry_run", true))["sent"], false);
        client.expect(201, "support", route, body.clone());
        assert_eq!(client.expect(200, "support", route, body)["sent_before"], true);
    }
    client.refused(409, "/v1/adjustments", with(adjustment, "factor", "3"), "used before");
    assert_eq!(total(xp, "ana-77"), 14);
}

fn no_designer_overwrites_another(xp: &Deployment, client: &Client) {
    let change = |based_on: u32, step: u32| json!({ "based_on": based_on, "curves": { "text": format!("level,xp_to_next\n1,{step}") } });
    assert_eq!(client.expect(200, "designer", "/v1/curves", with(change(1, 8), "dry_run", true))["effect"]["lose"], 2);
    for changed in [true, false] {
        let reply = client.expect(200, "designer", "/v1/curves", change(1, 8));
        assert_eq!((&reply["version"], &reply["changed"]), (&json!(2), &json!(changed)));
    }
    client.refused(409, "/v1/curves", change(1, 9), "the-designer has made version 2 since you read version 1");
    client.refused(409, "/v1/curves", with(change(1, 9), "at", "2999-01-01"), "has made version 2");
    client.refused(422, "/v1/curves", with(change(2, 9), "at", "2001-01-01"), "has passed");
    client.expect(200, "designer", "/v1/curves", with(change(2, 9), "at", "2999-01-01"));
    client.refused(409, "/v1/curves", change(2, 10), "would overwrite it");
    client.refused(409, "/v1/curves/cancel", json!({ "at": "2998-01-01" }), "2999");
    assert_eq!(client.expect(200, "designer", "/v1/curves/cancel", json!({ "at": "2999-01-01" }))["cancelled"], true);
    client.expect(200, "designer", "/v1/curves/rollback", json!({ "based_on": 2, "to": 1 }));
    assert_eq!(
        column(&client.get("/v1/curves/versions")["versions"], "author"),
        ["tester", "the-designer", "the-designer"]
    );
    assert_eq!(client.get("/v1/curves/versions/{1}")["curves"], xp.json("curve show --all")["curves"]);
}

/// Sends the request, and returns once the job has reported that it is under way.
fn start_job(instance: &Instance, body: &str) -> TcpStream {
    let mut socket = TcpStream::connect(&instance.http).unwrap();
    let token = token("admin");
    let head =
        format!("Authorization: Bearer {token}\r\nAccept: application/x-ndjson\r\nContent-Length: {}", body.len());
    write!(socket, "POST /v1/erasures HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    assert!(BufReader::new(&socket).lines().any(|line| line.unwrap().contains(r#""doing":"erasing""#)));
    socket
}

/// An erasure waits for an owner, and there is none at first.
#[test]
fn jobs_are_bounded_outlive_their_clients_and_can_be_started_again_when_their_instance_dies() {
    let xp = Deployment::with_staff("");
    let first = xp.start_ready("run --only http");
    let erasure = |number: usize| json!({ "players": [format!("p{number}")] });
    let large = format!("{}{}", erasure(0), " ".repeat(1 << 20));
    start_job(&first, &large);
    assert_eq!(first.text_as("admin", "post", "/v1/erasures", &large).0, 503);
    (1..4).for_each(|number| drop(start_job(&first, &erasure(number).to_string())));
    assert_eq!(first.ask("admin", "/v1/erasures", &erasure(4)).1["error"]["code"], "overloaded");
    assert_eq!(
        [
            first.ask("viewer", "/v1/players/ana", &Value::Null).0,
            first.ask("support", "/v1/grants", &grant("g", "ana", 1)).0
        ],
        [200, 201]
    );
    drop(first);

    let second = xp.start_ready("run");
    let states = || column(&second.ask("viewer", "/v1/activity", &Value::Null).1["activity"], "state");
    wait_for("the grant to be applied", || states() == ["done", "started", "started", "started", "started"]);
    let headers = [("authorization", &*format!("Bearer {}", token("admin"))), ("accept", "application/x-ndjson")];
    let lines = second.request("post", "/v1/erasures", &headers, &erasure(0).to_string()).into_body();
    let last: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!((&last["status"], &last["body"]["players"]), (&json!(200), &json!(1)));
    assert_eq!(xp.json("erase p0 --check")["erased"], true);

    xp.cql("DROP TABLE {name}.activity");
    assert_eq!(second.ask("support", "/v1/grants", &grant("unrecorded", "ana", 1)).1["error"]["code"], "unavailable");
    assert_eq!(column(&xp.json("grants list")["grants"], "id"), ["g"]);
}

#[test]
fn the_manuals_user_and_request_work() {
    let page = std::fs::read_to_string(root().join("docs/console.md")).unwrap();
    let user = page.split("```toml").nth(1).unwrap().split("token_file").next().unwrap();
    let mut xp = Deployment::configured(&host(), user);
    xp.env.insert("XPLEDGER_HTTP__USER__SUPPORT_DESK__TOKEN", token("support"));
    xp.ok("init");
    let instance = xp.start_ready("run");
    let request = page.lines().find(|line| line.starts_with("curl")).unwrap();
    let variables = [("TOKEN", token("support")), ("ADDRESS", instance.http.clone()), ("no_proxy", "*".into())];
    succeeds(std::process::Command::new("sh").args(["-c", request]).envs(variables));
    assert_eq!(
        (total(&xp, "p-1"), &xp.json("grants list")["grants"][0]["author"]),
        (json!(50), &json!("support-desk"))
    );
}

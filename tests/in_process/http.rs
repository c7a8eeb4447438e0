//! The routes for game servers.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::prelude::*;

const ID: &str = "a/b zoë?";

const ENCODED: &str = "a%2Fb%20zo%C3%AB%3F";

#[test]
fn replies_are_as_the_openapi_document_says() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&[win("top", ID, 1000), played("m", MONDAY + DAY, vec![award(ID, "pilot", 1), award(ID, "troll", 2)])]);
    xp.write("minis.csv", "mini,curve\ntroll,default");
    xp.ok("curve apply --minis minis.csv --at 2999-01-01");
    xp.settle();
    let (_, document) = instance.get("/openapi.json");
    let mut routes = BTreeSet::from(["/metrics", "/openapi.json"]);
    for (route, query, status) in [
        ("/v1/players/{id}", "", 200),
        ("/v1/players/{id}", "?as_of=2026-03-02T12:00:00%2B02:00", 200),
        ("/v1/players/{id}", "?as_of=yesterday", 400),
        ("/v1/players/{id}", "?asof=2026-03-02", 400),
        ("/v1/players/{id}/history", "?limit=2&since=2026-03-01&until=2026-04-01", 200),
        ("/v1/players/{id}/history", "?cursor=x", 400),
        ("/v1/players/{id}/history", "?limit=1001", 400),
        ("/v1/players/{id}/history", "?order=newest", 200),
        ("/v1/players/{id}/matches/{match_id}", "?ended_at=2026-03-02&wait=1s", 200),
        ("/v1/players/{id}/matches/{match_id}", "?ended_at=2026-03-03", 404),
        ("/v1/players/{id}/matches/{match_id}", "?ended_at=2026-03-02&wait=11s", 400),
        ("/v1/players/{id}/matches/{match_id}", "", 400),
        ("/v1/players", "?id=a%2Fb%20zo%C3%AB%3F&id=nobody&mini=gnoll", 200),
        ("/v1/players", "", 400),
        ("/v1/curve", "", 200),
        ("/v1/curves", "", 200),
        ("/healthz", "", 200),
        ("/readyz", "", 200),
    ] {
        let (got, body) = instance.get(&(route.replace("{id}", ENCODED).replace("{match_id}", "top") + query));
        assert_eq!(got, status, "{route}{query}: {body}");
        conforms(&document, ("get", route), status, &body);
        routes.insert(route);
    }
    let for_anyone =
        |(_, path): &(&String, &Value)| path["get"].is_object() && path["get"]["security"][0]["bearer"].is_null();
    assert_eq!(
        routes,
        document["paths"].as_object().unwrap().iter().filter(for_anyone).map(|(route, _)| route.as_str()).collect()
    );

    let player = instance.get(&format!("/v1/players/{ENCODED}")).1;
    assert_eq!((&player["player_id"], &player["minis"][0]["xp_to_next_level"]), (&json!(ID), &Value::Null));
    assert_eq!(
        column(&instance.get(&format!("/v1/players/{ENCODED}?as_of=2026-03-02T23:00:00Z")).1["minis"], "mini_id"),
        ["gnoll"]
    );
    assert_eq!(
        instance.get("/v1/players/nobody"),
        (200, json!({ "player_id": "nobody", "curve_version": 1, "minis": [] }))
    );
    for (path, code) in [("/v1/players/%20", "bad_request"), ("/v1/players/%FF", "bad_request"), ("/v2", "not_found")] {
        assert_eq!(instance.get(path).1["error"]["code"], code);
    }

    let page = |query: &str| instance.get(&format!("/v1/players/{ENCODED}/history?{query}")).1;
    let first = page("limit=2");
    let second = page(&format!("limit=2&cursor={}", first["next_cursor"].as_str().unwrap()));
    assert_eq!([&first, &second].map(|page| column(&page["entries"], "mini_id")).concat(), ["gnoll", "pilot", "troll"]);
    assert_eq!(second["next_cursor"], Value::Null);
    assert_eq!(column(&page("mini=pilot")["entries"], "datacenter"), ["eu"]);
}

#[test]
fn a_token_guards_the_player_routes_and_requests_are_bounded() {
    let mut xp = Deployment::new();
    xp.env.insert("XPLEDGER_HTTP__TOKEN", "hunter2".into());
    let instance = xp.start_with("run --only http");
    wait_for("readiness", || instance.get("/readyz").0 == 200);
    for path in [
        "/v1/players/ana",
        "/v1/players/ana/history",
        "/v1/players?id=ana",
        "/v1/players/ana/matches/m?ended_at=2026-03-02",
    ] {
        let allowed = if path.contains("matches") { 404 } else { 200 };
        let with = |token: &str| {
            instance
                .agent
                .get(format!("http://{}{path}", instance.http))
                .header("Authorization", token)
                .call()
                .unwrap()
                .status()
        };
        assert_eq!([with("Bearer hunter2"), with("Bearer hunter"), with("hunter2")], [allowed, 401, 401]);
        assert_eq!(instance.get(path).1["error"]["code"], "unauthorized");
    }
    assert!(!instance.log().contains("hunter2"));

    let reply = |request: &str| {
        let mut stream = TcpStream::connect(&instance.http).unwrap();
        let mut reply = Vec::new();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let ended = stream.read_to_end(&mut reply);
        assert!(!ended.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock), "the connection stays open");
        String::from_utf8(reply).unwrap()
    };
    assert_says(&reply(&format!("GET /healthz HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(200_000))), &[" 431 "]);
    assert!(!reply("GET /healthz HTT").contains(" 200 "));
}

#[test]
fn every_amount_of_xp_is_64_bits_in_the_openapi_document() {
    let document = std::fs::read_to_string(root().join("schemas/openapi.json")).unwrap();
    let field = regex::Regex::new(r#""\w*xp\w*": \{[^{}]*"integer"[^{}]*\}"#).unwrap();
    let amounts: Vec<&str> = field.find_iter(&document).map(|found| found.as_str()).collect();
    assert!(amounts.len() > 10 && amounts.iter().all(|field| field.contains("\"int64\"")), "{amounts:#?}");
}

#[test]
fn an_instance_that_applies_nothing_waits_for_a_match_and_gives_it_in_the_ledgers_order() {
    let xp = Deployment::new();
    let _applier = xp.start();
    let reader = xp.start_with("run --only http");
    xp.play(&[win("first", "ana", 9), played("last", MONDAY + 3 * DAY, vec![award("ana", "gnoll", 100)])]);
    xp.settle();
    wait_for("readiness", || reader.get("/readyz").0 == 200);
    let path = "/v1/players/ana/matches/m%2F9?ended_at=2026-03-02T00:00:05Z";
    for wait in ["", "&wait=100ms"] {
        let (status, body) = reader.get(&format!("{path}{wait}"));
        assert_eq!((status, &body["error"]["code"]), (404, &json!("not_applied")));
    }
    let reply = std::thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let mut reply = (404, Value::Null);
            wait_for("the match", || {
                reply = reader.get(&format!("{path}&wait=10s"));
                reply.0 != 404
            });
            reply.1
        });
        xp.play(&[played("m/9", MONDAY + 5, vec![award("ana", "gnoll", 3), award("bo", "gnoll", 1)])]);
        waiter.join().unwrap()
    });
    let wanted = json!([{
        "mini_id": "gnoll", "curve": "default", "xp": 3, "rewards": [{ "level": 4, "reward": "" }],
        "before": { "total_xp": 9, "level": 3, "xp_into_level": 5, "xp_to_next_level": 1 },
        "after": { "total_xp": 12, "level": 4, "xp_into_level": 2, "xp_to_next_level": 8 },
    }]);
    assert_eq!((&reply["match_id"], &reply["minis"]), (&json!("m/9"), &wanted));
    let last = reader.get("/v1/players/ana/matches/last?ended_at=2026-03-05T10:00:00Z").1;
    assert_eq!(last["minis"][0]["before"]["total_xp"], 12);
}

#[test]
fn the_openapi_document_in_the_repository_is_current() {
    let served = Deployment::new().start_with("run --only http").text("/openapi.json").1;
    let file = root().join("schemas/openapi.json");
    if std::env::var_os("WRITE_OPENAPI").is_some() {
        std::fs::write(&file, &served).unwrap();
    }
    let advice = "run WRITE_OPENAPI=1 cargo test --test in_process is_current";
    assert!(served == std::fs::read_to_string(file).unwrap(), "{advice}");
}

use std::collections::BTreeSet;
use std::io::{Read, Write};

use crate::prelude::*;

const ID: &str = "a/b zoë?";
const ENCODED: &str = "a%2Fb%20zo%C3%AB%3F";

/// Holds a reply to the document's schema for it, with no field left undescribed.
fn conforms(document: &Value, route: &str, status: u16, body: &Value) {
    let response = &document["paths"][route]["get"]["responses"][status.to_string()];
    let response = response["$ref"].as_str().map_or(response, |target| document.pointer(&target[1..]).unwrap());
    let mut schema = response["content"]["application/json"]["schema"].clone();
    assert!(schema.is_object(), "{route} does not describe {status}");
    schema["components"] = json!({ "schemas": document["components"]["schemas"] });
    let closed = schema.to_string().replace("\"properties\":", "\"additionalProperties\":false,\"properties\":");
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    compiler.add_resource("urn:reply", serde_json::from_str(&closed).unwrap()).unwrap();
    let index = compiler.compile("urn:reply", &mut schemas).unwrap();
    schemas.validate(body, index).unwrap_or_else(|error| panic!("{route}: {error:#}"));
}

#[test]
fn replies_are_as_the_openapi_document_says() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&[win("top", ID, 1000), played("m", MONDAY + DAY, vec![award(ID, "pilot", 1), award(ID, "troll", 2)])]);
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
        ("/v1/curve", "", 200),
        ("/healthz", "", 200),
        ("/readyz", "", 200),
    ] {
        let (got, body) = instance.get(&(route.replace("{id}", ENCODED) + query));
        assert_eq!(got, status, "{route}{query}: {body}");
        conforms(&document, route, status, &body);
        routes.insert(route);
    }
    assert_eq!(routes, document["paths"].as_object().unwrap().keys().map(String::as_str).collect());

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

    xp.cql("DROP TABLE {name}.ledger");
    let (status, body) = instance.get(&format!("/v1/players/{ENCODED}"));
    assert_eq!(status, 503);
    conforms(&document, "/v1/players/{id}", status, &body);
}

#[test]
fn a_token_guards_the_player_routes_and_requests_are_bounded() {
    let mut xp = Deployment::new();
    xp.env.insert("XPLEDGER_HTTP__TOKEN", "hunter2".into());
    let instance = xp.start_with("run --only http");
    wait_for("readiness", || instance.get("/readyz").0 == 200);
    for path in ["/v1/players/ana", "/v1/players/ana/history"] {
        let with = |token: &str| {
            instance
                .agent
                .get(format!("http://{}{path}", instance.http))
                .header("Authorization", token)
                .call()
                .unwrap()
                .status()
        };
        assert_eq!([with("Bearer hunter2"), with("Bearer hunter"), with("hunter2")], [200, 401, 401]);
        assert_eq!(instance.get(path).1["error"]["code"], "unauthorized");
    }
    assert!(!instance.log().contains("hunter2"));

    let reply = |request: &str| {
        let (mut stream, mut reply) = (std::net::TcpStream::connect(&instance.http).unwrap(), Vec::new());
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let ended = stream.read_to_end(&mut reply);
        assert!(!ended.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock), "the connection stays open");
        String::from_utf8(reply).unwrap()
    };
    assert_says(&reply(&format!("GET /healthz HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(40_000))), &[" 431 "]);
    assert!(!reply("GET /healthz HTT").contains(" 200 "));
}

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::prelude::*;

const ID: &str = "a/b zoë?";
const ENCODED: &str = "a%2Fb%20zo%C3%AB%3F";

/// Holds a reply to the document's schema for it, with no field left undescribed.
pub fn conforms(document: &Value, (method, route): (&str, &str), status: u16, body: &Value) {
    let response = &document["paths"][route][method]["responses"][status.to_string()];
    let mut schema = response["content"]["application/json"]["schema"].clone();
    assert!(schema.is_object(), "{route} does not describe {status}");
    schema["components"] = json!({ "schemas": document["components"]["schemas"] });
    let closed = schema.to_string().replace("\"properties\":", "\"additionalProperties\":false,\"properties\":");
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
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

    let served = instance.text("/openapi.json").1;
    let file = root().join("schemas/openapi.json");
    if std::env::var_os("WRITE_OPENAPI").is_some() {
        std::fs::write(&file, &served).unwrap();
    }
    assert!(served == std::fs::read_to_string(file).unwrap(), "run with WRITE_OPENAPI=1 to write schemas/openapi.json");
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
    conforms(&document, ("get", "/v1/players/{id}"), status, &body);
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
    assert_says(&reply(&format!("GET /healthz HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(80_000))), &[" 431 "]);
    assert!(!reply("GET /healthz HTT").contains(" 200 "));
}

#[test]
fn every_amount_of_xp_is_64_bits_in_the_openapi_document() {
    let document = std::fs::read_to_string(root().join("schemas/openapi.json")).unwrap();
    let field = regex::Regex::new(r#""\w*xp\w*": \{[^{}]*"integer"[^{}]*\}"#).unwrap();
    let amounts: Vec<&str> = field.find_iter(&document).map(|found| found.as_str()).collect();
    assert!(amounts.len() > 10 && amounts.iter().all(|field| field.contains("\"int64\"")), "{amounts:#?}");
}

/// Starts the program under a limit on open files, such as `-Sn 1024`.
fn start_under_limit(xp: &mut Deployment, limit: &str) -> Instance {
    let program = std::mem::replace(&mut xp.program, "/bin/sh".into());
    let instance = xp.start_with(&format!("-c 'ulimit {limit} && exec \"$0\" \"$@\"' '{}' run", program.display()));
    xp.program = program;
    wait_for("readiness", || instance.get("/readyz").0 == 200);
    instance
}

fn connect(instance: &Instance, requests: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&instance.http).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(requests.as_bytes()).unwrap();
    stream
}

fn is_answered(mut stream: &TcpStream) -> bool {
    let mut start = [0; 12];
    stream.read_exact(&mut start).is_ok() && &start == b"HTTP/1.1 200"
}

fn assert_probes_answer(instance: &Instance) {
    for path in ["/healthz", "/readyz", "/metrics"].repeat(20) {
        assert!(is_answered(&connect(instance, &format!("GET {path} HTTP/1.1\r\n\r\n"))), "{path}");
    }
}

#[test]
fn three_thousand_clients_stay_connected_from_the_usual_limit_on_files() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let mut xp = Deployment::new();
    let instance = start_under_limit(&mut xp, "-Sn 1024");
    let clients: Vec<TcpStream> = (0..3000).map(|_| connect(&instance, "")).collect();
    assert_probes_answer(&instance);
    for mut client in &clients {
        client.write_all(b"GET /v1/curve HTTP/1.1\r\n\r\n").unwrap();
        assert!(is_answered(client));
    }
    assert_probes_answer(&instance);
    assert!(!instance.log().contains("overloaded"));
    instance.stop();
}

#[test]
fn probes_answer_and_xp_counts_when_clients_take_every_place_and_never_read() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let mut xp = Deployment::new();
    let mut instance = start_under_limit(&mut xp, "-n 1024");
    let _idle: Vec<TcpStream> = (0..1100).map(|_| connect(&instance, "GET /v1/curve HTTP/1.1\r\n\r\n")).collect();
    let requests = "GET /openapi.json HTTP/1.1\r\n\r\n".repeat(1000);
    let _deaf: Vec<TcpStream> = (0..10).map(|_| connect(&instance, &requests)).collect();
    assert_probes_answer(&instance);
    assert_says(&instance.log(), &["HTTP is overloaded", "all 512 connections are in use"]);
    let matches = [win("m", "ana", 5)];
    xp.play(&matches);
    // The old agent's connection was the quietest.
    instance.agent = agent();
    xp.expect(&instance, &matches);
}

#[test]
fn the_kubernetes_example_serves_reads_without_kafka_from_the_image_that_is_built() {
    let read = |file: &str| std::fs::read_to_string(root().join("deploy").join(file)).unwrap();
    let manifest = read("kubernetes.yaml");
    let image = concat!("xpledger:", env!("CARGO_PKG_VERSION"));
    assert_says(&read("Dockerfile"), &[&format!("-t {image} ")]);
    assert!(manifest.lines().filter(|line| line.contains("image:")).all(|line| line.ends_with(image)));

    let after = |text: &str, start: &str| text.split(start).nth(1).unwrap().lines().next().unwrap().to_owned();
    let labels = after(manifest.split("kind: Service").nth(1).unwrap(), "selector: ");
    let pods = manifest.split("---").find(|part| part.contains(&format!(" labels: {labels}"))).unwrap();
    assert!(!pods.contains("initContainers"), "init needs Kafka");
    let mut xp = Deployment::new();
    let no_kafka = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    xp.env.insert("XPLEDGER_KAFKA__BROKERS", no_kafka.local_addr().unwrap().to_string());
    let instance = xp.start_with(&after(pods, "xpledger.toml, ").replace([',', ']'], ""));
    wait_for("readiness", || instance.get("/readyz").0 == 200);
    assert_eq!(instance.get("/v1/players/ana").0, 200);
}

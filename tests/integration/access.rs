//! What is open under each way to configure access, how sessions end, and what comes of guessing.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::{CancellationToken, DropGuard};
use xpledger::cassandra::{Cassandra, Connection};
use xpledger::config::Config;
use xpledger::control::{Home, TopologyHistory};
use xpledger::http;
use xpledger::http::{Health, Servers, StaffApi, Users};
use xpledger::kafka::Kafka;
use xpledger::ports::Names;
use xpledger::primitives::Time;
use xpledger::telemetry::Metrics;

use crate::guards::{JSON, sign_in};
use crate::prelude::*;

const ALWAYS_OPEN: [&str; 4] = ["/healthz", "/readyz", "/metrics", "/openapi.json"];
const READS: [&str; 6] = [
    "/v1/players",
    "/v1/players/{id}",
    "/v1/players/{id}/history",
    "/v1/players/{id}/matches/{match_id}",
    "/v1/curve",
    "/v1/curves",
];

#[derive(Clone, Copy, Debug)]
enum Setting {
    BeyondLoopback,
    Token,
    User,
    Proxy,
    Open,
}

/// Every combination of these is a way to configure access.
const SETTINGS: [(Setting, &str); 5] = [
    (Setting::BeyondLoopback, "http.listen = '0.0.0.0:8080'"),
    (Setting::Token, "http.token = 'game'"),
    (Setting::User, "http.user = [{ name = 'boss', role = 'admin', token = 'staff' }]"),
    (Setting::Proxy, "http.user_header = 'X-User'\nhttp.proxy_token = 'proxy'"),
    (Setting::Open, "http.open = true"),
];

/// The shipped routes, in this process and on loopback whatever `http.listen` says, so that a test of
/// listening beyond loopback does not.
fn serve(config: &Config, store: &Cassandra, metrics: &Metrics) -> (String, DropGuard) {
    let clock = || Time::from_millis(MONDAY);
    let home = Home {
        log: Kafka::new(&config.home, &config.name, None).unwrap(),
        names: Names::new(&config.name).into(),
        partitions: config.partitions,
        past: TopologyHistory::default(),
        watcher: Default::default(),
        grace: config.grace,
        clock,
    };
    let grants = xpledger::route::Feed { source: home.names.grants_source(), log: home.log.clone() };
    let servers = Servers { home, grants, sources: Vec::new(), store: Arc::new(OnceLock::from(store.clone())) };
    let stop = CancellationToken::new();
    let api = StaffApi::new(servers, Users::new(&config.http, &config.name, false, clock), stop.clone());
    let router = http::router(Some(api), Health::default(), metrics.clone());
    let address = block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(http::serve(listener, router, stop.clone()));
        address
    });
    (address, stop.drop_guard())
}

#[test]
fn every_route_is_closed_unless_the_configuration_opens_it() {
    let xp = Deployment::new();
    let configured = |text: &str| {
        let servers = xp.env.iter().filter(|(name, _)| !name.starts_with("XPLEDGER_HTTP"));
        Config::parse(text, servers.map(|(name, value)| (name.to_string(), value.clone()))).unwrap()
    };
    let connection = block_on(Connection::open(&configured("").cassandra, &xp.name)).unwrap();
    let store = block_on(Cassandra::open(connection)).unwrap();
    let metrics = Metrics::start(1).unwrap();
    for combination in 0..1 << SETTINGS.len() {
        let has = |setting: Setting| combination & 1 << setting as usize != 0;
        let lines = SETTINGS.iter().filter(|(setting, _)| has(*setting)).map(|(_, line)| *line);
        let text = Vec::from_iter(lines).join("\n");
        let (address, _stop) = serve(&configured(&text), &store, &metrics);
        walk_every_route(&address, has, &text);
    }
}

fn walk_every_route(address: &str, has: impl Fn(Setting) -> bool, config: &str) {
    let client = agent();
    let document = request(&client, address, "get", "/openapi.json", &[], "").into_body();
    let document: Value = serde_json::from_str(&document).unwrap();
    let is_guarded = [Setting::BeyondLoopback, Setting::Token, Setting::User, Setting::Proxy].map(&has).contains(&true);
    let reads_are_open = has(Setting::Open) || !is_guarded;

    // Each caller's headers, and whether it is a user.
    let mut callers = vec![(vec![JSON], false)];
    if has(Setting::Token) {
        callers.push((vec![("authorization", "Bearer game"), JSON], false));
    }
    if has(Setting::User) {
        callers.push((vec![("authorization", "Bearer staff"), JSON], true));
    }
    if has(Setting::User) && has(Setting::Proxy) {
        callers.push((vec![("x-user", "boss"), ("x-proxy-token", "proxy"), JSON], true));
    }
    for (route, operations) in document["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            for (headers, is_a_user) in &callers {
                // Past its guard, a route refuses this parameter or the empty body.
                let path = format!("{}?unknown=1", route.replace(['{', '}'], ""));
                let reply = request(&client, address, method, &path, headers, "{}");
                let has_a_secret = headers.len() > 1;
                let wanted: &[u16] = match (method.as_str(), route.as_str()) {
                    (_, "/readyz") => &[200, 503],
                    ("get", route) if ALWAYS_OPEN.contains(&route) => &[200],
                    ("get", route) if READS.contains(&route) && (reads_are_open || has_a_secret) => &[400],
                    ("get", route) if READS.contains(&route) => &[401],
                    _ if !has(Setting::User) => &[404, 405],
                    ("delete", "/v1/session") => &[200],
                    _ if *is_a_user || route == "/v1/session" => &[400],
                    _ => &[401],
                };
                assert!(wanted.contains(&reply.status().as_u16()), "{method} {route} {headers:?}: {reply:?}\n{config}");
            }
        }
    }
    let player = request(&client, address, "get", "/v1/players/ana", &[], "");
    assert_eq!(player.status(), if reads_are_open { 200 } else { 401 }, "{config}");
    if has(Setting::BeyondLoopback) && config.lines().count() == 1 {
        assert_says(player.body(), &["http.token", "http.open"]);
    }
}

#[test]
fn a_session_ends_everywhere_and_guessing_locks_nobody_out() {
    let xp = Deployment::with_staff("");
    let [one, other] = [(); 2].map(|()| xp.start_ready("run --only http"));
    let statuses = |cookie: &str| {
        let paths = ["/v1/curves/versions", "/v1/players/ana", "/console/activity"];
        [&one, &other]
            .map(|instance| paths.map(|path| instance.request("get", path, &[("cookie", cookie)], "").status()))
    };
    let sign_out = |cookie: &str| one.request("delete", "/v1/session", &[("cookie", cookie), JSON], "");
    let [ended, kept] = [(); 2].map(|()| sign_in(&other, "admin"));
    assert_eq!(statuses(&ended), [[200; 3]; 2]);
    assert_eq!(sign_out(&ended).status(), 200);
    assert_eq!(statuses(&ended), [[401; 3]; 2]);
    assert_eq!(statuses(&kept), [[200; 3]; 2]);

    std::thread::scope(|scope| {
        for guess in 0..100 {
            let body = json!({ "token": format!("guess-{guess}") }).to_string();
            let one = &one;
            scope.spawn(move || assert_eq!(one.request("post", "/v1/session", &[JSON], &body).status(), 401));
        }
        wait_for("the guesser to be noticed", || one.log().contains("is being slowed"));
        assert_eq!(one.ask("viewer", "/v1/players/ana", &Value::Null).0, 200);
        sign_in(&one, "support");
    });
    assert!(!one.log().contains("guess-"));

    // A keyspace that is made again has forgotten the sign-out.
    xp.cql("DROP KEYSPACE {name}");
    let failed = sign_out(&kept);
    assert_eq!(failed.status(), 503);
    assert_says(failed.body(), &["you are not signed out"]);
    assert!(!failed.headers().contains_key("set-cookie"));
    assert_eq!(statuses(&ended), [[503; 3]; 2]);
    xp.ok("init");
    wait_for("the new keyspace", || statuses(&ended) == [[401; 3]; 2]);
}

//! What is open under each way to configure access. On the twins, an instance listens on loopback whatever
//! `http.listen` says.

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

#[test]
fn every_route_is_closed_unless_the_configuration_opens_it() {
    let xp = Deployment::new();
    for combination in 0..1 << SETTINGS.len() {
        let has = |setting: Setting| combination & 1 << setting as usize != 0;
        let lines = SETTINGS.iter().filter(|(setting, _)| has(*setting)).map(|(_, line)| *line);
        let text = Vec::from_iter(lines).join("\n");
        xp.configure(&text);
        let instance = xp.start_ready("run --only http");
        walk_every_route(&instance.http, has, &text);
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
                let is_a_read = (method == "get" && READS.contains(&route.as_str())) || route == "/v1/players";
                let wanted: &[u16] = match (method.as_str(), route.as_str()) {
                    (_, "/readyz") => &[200, 503],
                    ("get", route) if ALWAYS_OPEN.contains(&route) => &[200],
                    _ if is_a_read && (reads_are_open || has_a_secret) => &[400],
                    _ if is_a_read => &[401],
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

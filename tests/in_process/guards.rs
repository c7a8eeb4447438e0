//! Who may do what, and requests that are not what they claim to be.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::prelude::*;

/// So many of the first [`PAGES`].
const PAGES_WITHOUT_USERS_TEXT: usize = 4;
pub const PAGES: [&str; 19] = [
    "",
    "/parts/status",
    "/parts/traffic",
    "/level-ups",
    "/parts/level-ups",
    "/parts/level-up-list?search=ID",
    "/player?id=ID",
    "/player?id=ID&mini=ID",
    "/parts/refused?player=ID",
    "/curves?name=ID",
    "/curves/minis",
    "/curves/versions",
    "/curves/compare?from=2&to=1",
    "/grants?search=ID",
    "/parts/grants",
    "/grant?id=ID",
    "/dead-letters?player=ID",
    "/parts/dead-letters",
    "/activity",
];

fn posts() -> impl Iterator<Item = &'static str> {
    NEEDS.into_iter().filter(|(method, ..)| *method == "post").map(|(_, route, _)| route)
}

fn status(instance: &Instance, method: &str, path: &str, headers: &[(&str, &str)]) -> u16 {
    instance.request(method, &path.replace("{id}", "1"), headers, r#"{"unknown":1}"#).status().as_u16()
}

#[test]
fn every_route_admits_its_roles_alone_by_token_session_or_proxy() {
    let mut xp = Deployment::with_staff("");
    let variables = [
        ("XPLEDGER_HTTP__TOKEN", "game"),
        ("XPLEDGER_HTTP__USER_HEADER", "X-User"),
        ("XPLEDGER_HTTP__PROXY_TOKEN", "proxy"),
    ];
    xp.env.extend(variables.map(|(name, value)| (name, value.to_owned())));
    let [instance, other] = [(); 2].map(|()| xp.start_ready("run --only http"));

    let document = instance.get("/openapi.json").1;
    let described = document["paths"].as_object().unwrap().iter().flat_map(|(route, path)| {
        let operations =
            path.as_object().unwrap().iter().filter(move |(method, _)| route != "/v1/session" || *method == "get");
        operations.map(move |(method, operation)| {
            (method.as_str(), route.as_str(), operation["security"][0]["bearer"][0].as_str())
        })
    });
    let guarded =
        described.filter(|(method, route, role)| (*method != "get" && *route != "/v1/players") || role.is_some());
    assert_eq!(BTreeSet::from_iter(guarded), NEEDS.map(|(method, route, role)| (method, route, Some(role))).into());

    for role in ROLES {
        let bearer = format!("Bearer {}", token(role));
        let cookie = sign_in(&other, role);
        let name = format!("THE-{role}");
        let proofs: [&[(&str, &str)]; 3] = [
            &[("authorization", &bearer)],
            &[("cookie", &cookie), JSON],
            &[("x-user", &name), ("x-proxy-token", "proxy"), JSON],
        ];
        for headers in proofs {
            for (method, route, needed) in NEEDS {
                // Past its guard, a route refuses this parameter or the empty body.
                let wanted = if [role, "viewer"].contains(&needed) || role == "admin" { 400 } else { 403 };
                assert_eq!(
                    status(&instance, method, &format!("{route}?unknown=1"), headers),
                    wanted,
                    "{route} {headers:?}"
                );
            }
            assert_eq!(["/v1/players/ana", "/console"].map(|path| status(&instance, "get", path, headers)), [200; 2]);
        }
    }

    let admin = sign_in(&instance, "admin");
    let viewer = sign_in(&instance, "viewer");
    let promoted = format!("{}.{}", admin.rsplit_once('.').unwrap().0, viewer.rsplit_once('.').unwrap().1);
    let strangers: [&[(&str, &str)]; 7] = [
        &[JSON],
        &[("authorization", "Bearer game")],
        &[("authorization", "Bearer proxy")],
        &[("cookie", &promoted), JSON],
        &[("x-user", "the-admin"), JSON],
        &[("x-user", "the-admin"), ("x-proxy-token", "game"), JSON],
        &[("x-user", "the-admin"), ("x-user", "the-viewer"), ("x-proxy-token", "proxy"), JSON],
    ];
    let pages = PAGES.map(|page| format!("/console{page}"));
    let routes = NEEDS.map(|(method, route, _)| (method, route));
    for headers in strangers {
        // All at once, because each wrong token is held back for a second.
        std::thread::scope(|scope| {
            for (method, path) in routes.into_iter().chain(pages.iter().map(|page| ("get", &**page))) {
                let instance = &instance;
                scope.spawn(move || assert_eq!(status(instance, method, path, headers), 401, "{path} {headers:?}"));
            }
        });
    }
    assert_eq!(status(&instance, "get", "/console", &[("x-user", "stranger"), ("x-proxy-token", "proxy")]), 403);
    assert_eq!(
        strangers[..2].iter().map(|headers| status(&instance, "get", "/v1/players/ana", headers)).collect::<Vec<_>>(),
        [401, 200]
    );
    assert_eq!(instance.request("post", "/v1/session", &[JSON], r#"{"token":"game"}"#).status(), 401);
    assert!(!instance.log().contains("secret-token"));
}

#[test]
fn with_no_user_there_is_no_console_and_no_route_that_writes() {
    let mut xp = Deployment::new();
    xp.env.insert("XPLEDGER_HTTP__TOKEN", "game".into());
    let instance = xp.start_ready("run --only http");
    let others = [("get", "/console"), ("get", "/console/scripts/main.js"), ("post", "/v1/session")];
    for (method, route) in NEEDS.map(|(method, route, _)| (method, route)).into_iter().chain(others) {
        let wanted = if route == "/v1/curves" { 405 } else { 404 };
        assert_eq!(status(&instance, method, route, &[("authorization", "Bearer game"), JSON]), wanted, "{route}");
    }
}

#[test]
fn forged_requests_and_bodies_past_their_limit_are_refused() {
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run --only http");
    let cookie = sign_in(&instance, "admin");
    let ours = format!("http://{}", instance.http);
    for route in posts().chain(["/v1/session"]) {
        for (headers, wanted) in [
            ([("sec-fetch-site", "same-origin"), JSON], 400),
            ([("origin", &ours), JSON], 400),
            ([("sec-fetch-site", "cross-site"), JSON], 403),
            ([("sec-fetch-site", "same-site"), JSON], 403),
            ([("origin", "http://other.example"), JSON], 403),
            ([("origin", "null"), JSON], 403),
            ([("x-user", "the-admin"), ("content-type", "text/plain")], 403),
        ] {
            assert_eq!(
                status(&instance, "post", route, &[&headers[..], &[("cookie", &cookie)]].concat()),
                wanted,
                "{route} {headers:?}"
            );
        }
        assert_eq!(
            first_line(&instance, route, &format!("Content-Length: {}\r\n\r\n", (32 << 20) + 1)),
            "HTTP/1.1 413",
            "{route}"
        );
    }
    let unannounced = format!("Transfer-Encoding: chunked\r\n\r\n100001\r\n{}", " ".repeat(0x10_0001));
    assert_eq!(first_line(&instance, "/v1/grants", &unannounced), "HTTP/1.1 413");
    let sheet = " ".repeat(8 << 20);
    assert_eq!(
        [
            instance.text_as("viewer", "post", "/v1/grant-sheets", &sheet).0,
            instance.text_as("admin", "post", "/v1/grants", &sheet).0
        ],
        [403, 413]
    );
    let without_a_proxy = [("x-user", "the-admin"), ("x-proxy-token", "")];
    assert_eq!(status(&instance, "get", "/v1/status", &without_a_proxy), 401);
}

fn first_line(instance: &Instance, route: &str, rest: &str) -> String {
    let mut socket = TcpStream::connect(&instance.http).unwrap();
    let mut line = [0; 12];
    let token = token("admin");
    write!(
        socket,
        "POST {route} HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n{rest}"
    )
    .unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    socket.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line).into()
}

#[test]
fn markup_in_ids_reasons_and_rewards_stays_text() {
    const MARKUP: &str = "x\"'></textarea><img src=x>&";
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run");
    let cookie = sign_in(&instance, "admin");
    let cell = format!("\"{}\"", MARKUP.replace('"', "\"\""));
    let is_text = |what: &str, html: &str| {
        assert!(html.contains("&lt;img src=x&gt;") && !html.contains("<img src=x"), "{what}: {html}")
    };
    let post = |route: &str, mut body: Value| {
        for dry_run in [true, false] {
            body["dry_run"] = dry_run.into();
            let lines = instance.request(
                "post",
                route,
                &[("cookie", &cookie), JSON, ("accept", "application/x-ndjson")],
                &body.to_string(),
            );
            let last: Value = serde_json::from_str(lines.body().lines().last().unwrap()).unwrap();
            dry_run.then(|| is_text(route, last["html"].as_str().unwrap()));
        }
    };
    let curves = format!("curve,level,xp_to_next,reward\n{cell},1,1,\n{cell},2,,{cell}");
    let minis = format!("mini,curve\n{cell},{cell}");
    post(
        "/v1/curves",
        json!({ "based_on": 1, "note": MARKUP, "curves": { "text": curves }, "minis": { "text": minis } }),
    );
    let awards = json!([{ "player_id": MARKUP, "mini_id": MARKUP, "xp": 5 }]);
    post("/v1/grants", json!({ "id": MARKUP, "reason": MARKUP, "awards": awards }));
    post(
        "/v1/grant-sheets",
        json!({ "id": "bad", "reason": "r", "sheet": { "text": format!("player,mini,xp\na,b,{cell}") } }),
    );
    xp.play(&[MatchEnded { mode: MARKUP.into(), ..win(MARKUP, MARKUP, 1) }, win(MARKUP, MARKUP, -1)]);
    xp.settle();

    let encoded: String = MARKUP.bytes().map(|byte| format!("%{byte:02X}")).collect();
    for page in PAGES.iter().skip(PAGES_WITHOUT_USERS_TEXT).chain(&["/grant?id=noneID"]) {
        let reply =
            instance.request("get", &format!("/console{}", page.replace("ID", &encoded)), &[("cookie", &cookie)], "");
        assert_says(
            reply.headers()["content-security-policy"].to_str().unwrap(),
            &["script-src 'self';", "frame-ancestors 'none'"],
        );
        is_text(page, reply.body());
    }
    post("/v1/erasures", json!({ "players": [MARKUP] }));
}

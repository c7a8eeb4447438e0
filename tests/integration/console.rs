//! What the console needs real servers, or a log of its own, for.

use crate::prelude::*;

#[test]
fn a_proxys_login_page_is_never_shown_or_saved_as_our_answer() {
    let xp = Deployment::with_staff("http.user_header = 'X-User'\nhttp.proxy_token = 'proxy'");
    let instance = xp.start_ready("run");
    xp.wait_until_well();
    browse("sso.py", &instance.http, xp.folder.path());
    assert!(!instance.log().contains("wrong tokens"), "the proxy's own bearer token was taken for a guess");
}

#[test]
fn a_page_says_so_when_the_keyspace_is_gone() {
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run --only http");
    let document = instance.get("/openapi.json").1;

    xp.cql("DROP KEYSPACE {name}");
    let (status, page) = instance.text_as("viewer", "get", "/console/player?id=ana", "");
    assert_eq!(status, 503);
    assert_says(&page, &["This page cannot be shown", "Try again"]);
    assert_says(&instance.text_as("viewer", "get", "/console/parts/status", "").1, &["attention"]);

    let (status, body) = instance.ask("viewer", "/v1/players/ana", &Value::Null);
    assert_eq!(status, 503);
    conforms(&document, ("get", "/v1/players/{id}"), status, &body);
}

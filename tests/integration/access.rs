//! How sessions end, and what comes of guessing.

use crate::prelude::*;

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

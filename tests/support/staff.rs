//! A deployment with a user of each role, and requests from them.

use serde_json::{Value, json};

use super::deployment::{Deployment, Instance, TWO_SOURCES, assert_says};
use super::wait::{saw, wait_for};

pub const ROLES: [&str; 4] = ["viewer", "support", "designer", "admin"];

/// A user's name is `the-ROLE`.
pub fn token(role: &str) -> String {
    format!("secret-token-of-the-{role}")
}

pub fn users() -> String {
    let user = |role| format!("[[http.user]]\nname = 'the-{role}'\nrole = '{role}'\ntoken = '{}'\n", token(role));
    ROLES.map(user).concat()
}

impl Deployment {
    /// After `init`. `more` is put at the top of the configuration.
    pub fn with_staff(more: &str) -> Self {
        let xp = Self::with_config(&format!("{more}\n{TWO_SOURCES}\n{}", users()));
        xp.ok("init");
        xp
    }

    pub fn start_ready(&self, arguments: &str) -> Instance {
        let instance = self.start_with(arguments);
        wait_for("readiness", || instance.get("/readyz").0 == 200);
        instance
    }
}

impl Instance {
    pub fn text_as(&self, role: &str, method: &str, path: &str, body: &str) -> (u16, String) {
        let response = self.request(method, path, &[("authorization", &format!("Bearer {}", token(role)))], body);
        saw(format_args!("{method} {path}: {} {}", response.status(), response.body()));
        (response.status().as_u16(), response.into_body())
    }

    /// A GET if the body is null.
    pub fn ask(&self, role: &str, path: &str, body: &Value) -> (u16, Value) {
        let (status, reply) = self.text_as(role, if body.is_null() { "get" } else { "post" }, path, &body.to_string());
        (status, serde_json::from_str(&reply).unwrap_or_else(|_| panic!("{path}: {status} {reply}")))
    }
}

/// The role that each route needs. It is written out here so that a change of it in the code fails a test.
pub const NEEDS: [(&str, &str, &str); 27] = [
    ("get", "/v1/status", "viewer"),
    ("get", "/v1/traffic", "viewer"),
    ("get", "/v1/player-export", "viewer"),
    ("get", "/v1/level-ups", "viewer"),
    ("get", "/v1/activity", "viewer"),
    ("get", "/v1/players/{id}/timeline", "viewer"),
    ("get", "/v1/players/{id}/export", "viewer"),
    ("get", "/v1/curves/versions", "viewer"),
    ("get", "/v1/curves/versions/{id}", "viewer"),
    ("get", "/v1/grants", "viewer"),
    ("get", "/v1/grants/{id}", "viewer"),
    ("get", "/v1/dead-letters", "viewer"),
    ("post", "/v1/grants", "support"),
    ("post", "/v1/grant-sheets", "support"),
    ("post", "/v1/undos", "support"),
    ("post", "/v1/adjustments", "support"),
    ("post", "/v1/dead-letters/retry", "support"),
    ("post", "/v1/dead-letters/dismiss", "support"),
    ("post", "/v1/level-ups/pause", "support"),
    ("post", "/v1/level-ups/resume", "support"),
    ("post", "/v1/level-ups/revoke", "support"),
    ("post", "/v1/curve-sheets", "designer"),
    ("post", "/v1/curves", "designer"),
    ("post", "/v1/curves/rollback", "designer"),
    ("post", "/v1/curves/cancel", "designer"),
    ("post", "/v1/erasures", "admin"),
    ("post", "/v1/erasures/check", "admin"),
];

pub const JSON: (&str, &str) = ("content-type", "application/json");

pub fn sign_in(instance: &Instance, role: &str) -> String {
    let reply = instance.request("post", "/v1/session", &[JSON], &json!({ "token": token(role) }).to_string());
    let cookie = reply.headers()["set-cookie"].to_str().unwrap();
    assert_says(cookie, &["HttpOnly", "SameSite=Lax"]);
    assert!(!cookie.contains(&token(role)));
    cookie.split(';').next().unwrap().into()
}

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

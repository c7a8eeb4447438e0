//! A deployment with a user of each role, and requests from them.

use serde_json::Value;

use super::deployment::{Deployment, Instance, TWO_SOURCES};
pub use super::requests::request;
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

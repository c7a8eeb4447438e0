//! HTTP requests to an instance, the same on real servers and on the twins.

use std::collections::BTreeSet;

use serde_json::Value;

use super::deployment::Instance;
use super::model::Totals;
use super::wait::{DEADLINE, saw, wait_for};

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(DEADLINE)).build().into()
}

pub fn request(
    agent: &ureq::Agent,
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> ureq::http::Response<String> {
    let request = ureq::http::Request::builder().method(&*method.to_uppercase()).uri(format!("http://{address}{path}"));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = match method {
        "post" => agent.run(request.body(body).unwrap()),
        _ => agent.run(request.body(()).unwrap()),
    };
    response.unwrap().map(|mut body| body.with_config().limit(u64::MAX).read_to_string().unwrap())
}

impl Instance {
    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> ureq::http::Response<String> {
        request(&self.agent, &self.http, method, path, headers, body)
    }

    pub fn text(&self, path: &str) -> (u16, String) {
        let response = self.request("get", path, &[], "");
        saw(format_args!("GET {path}: {} {}", response.status(), response.body()));
        (response.status().as_u16(), response.into_body())
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        let (status, body) = self.text(path);
        (status, serde_json::from_str(&body).unwrap())
    }

    /// Waits for these totals, where the pipeline as a whole cannot come to rest.
    #[track_caller]
    pub fn reaches(&self, wanted: &Totals) {
        wait_for("the totals", || {
            let read = self.totals(wanted.keys().map(|(player, _)| player));
            let differing = wanted.iter().filter(|(key, xp)| read.get(*key) != Some(*xp));
            let differing = differing.map(|(key, xp)| format!("{key:?} has {:?}, not {xp}", read.get(key)));
            saw(format_args!("{} totals of {}: {:?}", read.len(), wanted.len(), Vec::from_iter(differing)));
            read == *wanted
        });
    }

    pub fn totals<'a>(&self, players: impl IntoIterator<Item = &'a String>) -> Totals {
        wait_for("reads to be served", || self.get("/v1/curve").0 == 200);
        let mut totals = Totals::new();
        for player in BTreeSet::from_iter(players) {
            for mini in self.get(&format!("/v1/players/{player}")).1["minis"].as_array().unwrap() {
                totals.insert(
                    (player.clone(), mini["mini_id"].as_str().unwrap().into()),
                    mini["total_xp"].as_i64().unwrap(),
                );
            }
        }
        totals
    }

    #[track_caller]
    pub fn expect(&self, wanted: &Totals) {
        let read = self.totals(wanted.keys().map(|(player, _)| player));
        let first_difference = read.iter().zip(wanted).find(|(read, wanted)| read != wanted);
        assert_eq!((first_difference, read.len()), (None, wanted.len()), "totals read, and wanted");
    }
}

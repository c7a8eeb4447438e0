//! Who is asking, and whether the request is really theirs.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header::AsHeaderName};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use schemars::JsonSchema;
use serde::Serialize;
use subtle::ConstantTimeEq;

use super::error::ApiError;
use crate::config::{Http, Role, User};
use crate::ledger::Time;

pub const SESSION_LASTS: Duration = Duration::from_secs(12 * 3600);
const PROXY_TOKEN: &str = "x-proxy-token";

#[derive(Clone)]
pub struct Users {
    config: Arc<Http>,
    pub deployment: Arc<str>,
    /// As in the demo: whoever is on this machine is an admin.
    is_open: bool,
    clock: fn() -> Time,
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "User")]
pub struct Person {
    pub name: String,
    pub role: Role,
    #[serde(skip)]
    pub proof: Proof,
}

/// A browser sends any of these but a token by itself, whichever site asks it to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    Token,
    Session,
    Proxy,
    Loopback,
}

impl Users {
    pub fn new(config: &Http, deployment: &str, is_open: bool, clock: fn() -> Time) -> Self {
        let is_open = is_open && config.listen.ip().is_loopback();
        Self { config: config.clone().into(), deployment: deployment.into(), is_open, clock }
    }

    pub fn are_any(&self) -> bool {
        self.is_open || !self.config.user.is_empty()
    }

    /// For the routes that `http.token` guards.
    pub fn check_reader(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let has_token =
            self.config.token.as_ref().is_none_or(|token| bearer(headers).is_some_and(|given| same(given, token)));
        let is_user = || self.identify(headers).is_ok_and(|person| person.proof != Proof::Loopback);
        (has_token || is_user()).then_some(()).ok_or(ApiError::Unauthorized)
    }

    pub fn identify(&self, headers: &HeaderMap) -> Result<Person, ApiError> {
        if let Some(user) = bearer(headers).and_then(|token| self.with_token(token)) {
            return Ok(Person::of(user, Proof::Token));
        }
        if let Some(name) = self.vouched_for(headers) {
            let user = self.config.user.iter().find(|user| user.name.to_lowercase() == name.to_lowercase());
            let unknown = || ApiError::Forbidden(format!("{name} has no role here: ask an administrator for one"));
            return user.map(|user| Person::of(user, Proof::Proxy)).ok_or_else(unknown);
        }
        let cookies =
            headers.get_all(COOKIE).into_iter().filter_map(|all| all.to_str().ok()).flat_map(|all| all.split(';'));
        let mut ours = cookies.filter_map(|cookie| cookie.trim().strip_prefix(&self.cookie_name())?.strip_prefix('='));
        let signed_in = ours.find_map(|session| self.in_session(session)).map(|user| Person::of(user, Proof::Session));
        let is_local = self.is_open && !headers.contains_key(AUTHORIZATION) && names_loopback(headers);
        let demo = || is_local.then(|| Person { name: "demo".into(), role: Role::Admin, proof: Proof::Loopback });
        signed_in.or_else(demo).ok_or(ApiError::Unauthorized)
    }

    pub fn with_token(&self, given: &str) -> Option<&User> {
        self.config.user.iter().find(|user| user.token.as_ref().is_some_and(|token| same(given, token)))
    }

    /// A header that is there twice may be the client's own beside the proxy's.
    fn vouched_for<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let (header, token) = self.config.user_header.as_deref().zip(self.config.proxy_token.as_ref())?;
        let is_proxy = same(text(headers, PROXY_TOKEN)?, token) && headers.get_all(header).iter().count() == 1;
        text(headers, header).filter(|_| is_proxy)
    }

    /// Browsers keep cookies by host, and two deployments may share one.
    pub fn cookie_name(&self) -> String {
        format!("xpledger_{}", self.deployment)
    }

    /// It is signed with the user's token, so every instance can check it, and a new token ends it.
    pub fn new_session(&self, user: &User) -> Option<String> {
        self.session(user, (self.clock)().after(SESSION_LASTS).millis())
    }

    fn session(&self, User { name, token, .. }: &User, ends: i64) -> Option<String> {
        let claim = format!("{}.{ends}", BASE64_URL_SAFE_NO_PAD.encode(name));
        let key = PKey::hmac(token.as_ref()?.as_bytes()).ok()?;
        let mut signer = Signer::new(MessageDigest::sha256(), &key).ok()?;
        let signature = signer.sign_oneshot_to_vec(format!("{}.{claim}", self.deployment).as_bytes()).ok()?;
        Some(format!("{claim}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    fn in_session(&self, session: &str) -> Option<&User> {
        let mut parts = session.split('.');
        let (name, ends) = (BASE64_URL_SAFE_NO_PAD.decode(parts.next()?).ok()?, parts.next()?.parse().ok()?);
        let user = self.config.user.iter().find(|user| user.name.as_bytes() == name)?;
        ((self.clock)().millis() < ends && same(session, &self.session(user, ends)?)).then_some(user)
    }
}

impl Person {
    pub fn of(User { name, role, .. }: &User, proof: Proof) -> Self {
        Self { name: name.clone(), role: *role, proof }
    }
}

/// For a request that changes something. A browser says where a request comes from. One too old for that still
/// sends no JSON to another site without asking first, and we never say yes.
pub fn check_not_forged(headers: &HeaderMap, proof: Proof) -> Result<(), ApiError> {
    let is_our_host = |origin: &str| {
        let host = origin.split_once("://").map(|(_, host)| host);
        host.is_some() && [text(headers, HOST), text(headers, "x-forwarded-host")].contains(&host)
    };
    let is_ours = text(headers, "sec-fetch-site")
        .map_or_else(|| text(headers, ORIGIN).is_none_or(is_our_host), |site| site == "same-origin");
    let is_json = text(headers, CONTENT_TYPE).is_some_and(|kind| kind.split(';').next() == Some("application/json"));
    match (is_ours, is_json || proof == Proof::Token) {
        (true, true) => Ok(()),
        (false, _) => Err(ApiError::Forbidden("this request comes from another site".into())),
        (_, false) => {
            Err(ApiError::Forbidden("without a token, a change needs `Content-Type: application/json`".into()))
        }
    }
}

/// Another site can point its own name at 127.0.0.1, and would then count as the same origin.
fn names_loopback(headers: &HeaderMap) -> bool {
    let host = text(headers, HOST).and_then(|host| host.parse::<Authority>().ok());
    host.is_some_and(|host| {
        host.host() == "localhost"
            || host.host().trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    })
}

pub fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

fn same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn users(deployment: &str, token: &str, clock: fn() -> Time) -> Users {
        let user = User { name: "desk".into(), role: Role::Support, token: Some(token.into()), token_file: None };
        Users::new(&Http { user: vec![user], ..Http::default() }, deployment, false, clock)
    }

    #[test]
    fn a_session_holds_only_for_its_time_its_deployment_and_its_token() {
        let first = users("xp", "old", || Time::MIN);
        let session = first.new_session(first.with_token("old").unwrap()).unwrap();
        let others = [
            users("xp", "old", || Time::from_millis(43_199_999)),
            users("xp", "old", || Time::from_millis(43_200_000)),
            users("other", "old", || Time::MIN),
            users("xp", "new", || Time::MIN),
        ];
        assert_eq!(others.map(|users| users.in_session(&session).is_some()), [true, false, false, false]);
        assert!(first.in_session(&session.replace(".43200000.", ".99200000.")).is_none());
    }

    #[test]
    fn the_demo_is_open_only_on_loopback() {
        let open_on = |listen: &str| {
            Users::new(&Http { listen: listen.parse().unwrap(), ..Http::default() }, "xp", true, || Time::MIN)
        };
        let admits = |host: &str| {
            open_on("127.0.0.1:1").identify(&HeaderMap::from_iter([(HOST, host.parse().unwrap())])).is_ok()
        };
        assert_eq!(
            ["localhost:1", "[::1]:1", "127.0.0.1:1", "127.0.0.1.example:1"].map(admits),
            [true, true, true, false]
        );
        assert!(!open_on("0.0.0.0:1").are_any());
    }
}

//! Who is asking, and whether the request is really theirs.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, AsHeaderName, CONTENT_TYPE, COOKIE, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use schemars::JsonSchema;
use serde::Serialize;
use subtle::ConstantTimeEq;
use uuid::Uuid;

use super::cookie::{SESSION_LASTS, Session};
use super::error::ApiError;
use super::guesses::{Attempt, Guesses, Holder};
use super::server::ClientAddress;
use crate::config::{Http, Role, User};
use crate::primitives::{StoreId, Time};

const PROXY_TOKEN: &str = "x-proxy-token";

pub struct Users {
    pub config: Http,
    pub deployment: Arc<str>,
    /// As in the demo: whoever is on this machine is an admin.
    is_open: bool,
    clock: fn() -> Time,
    guesses: Guesses,
}

/// Whom a request's headers show it to be from.
pub enum Caller {
    Nobody,
    /// It has `http.token`.
    GameServer,
    /// The SSO proxy vouches for this name, which no user has.
    Unlisted(String),
    User(Person),
    /// The cookie is genuine. Only the store knows whether its session has ended.
    InSession(Person, Session),
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "User")]
pub struct Person {
    pub name: String,
    pub role: Role,
    #[serde(skip)]
    pub auth_method: AuthMethod,
}

/// A browser sends any of these but a token by itself, whichever site asks it to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AuthMethod {
    Token,
    Session,
    Proxy,
    Loopback,
}

impl Users {
    pub fn new(config: &Http, deployment: &str, is_open: bool, clock: fn() -> Time) -> Self {
        let is_open = is_open && config.listens_on_loopback();
        Self { config: config.clone(), deployment: deployment.into(), is_open, clock, guesses: Guesses::default() }
    }

    pub fn are_any(&self) -> bool {
        self.is_open || !self.config.user.is_empty()
    }

    pub async fn caller(&self, head: &Parts) -> Caller {
        self.checking(head, |check| check.caller(&head.headers)).await
    }

    pub async fn with_token(&self, head: &Parts, token: &str) -> Option<&User> {
        self.checking(head, |check| check.user_with_token(token)).await
    }

    /// That of the request's cookie, whatever else the request carries.
    pub async fn session(&self, head: &Parts) -> Option<Session> {
        self.checking(head, |check| check.session(&head.headers)).await.map(|(_, session)| session)
    }

    /// Every secret is compared within this, so that no route lets a client guess at full speed.
    async fn checking<'a, T>(&'a self, head: &Parts, find: impl FnOnce(&mut SecretCheck<'a>) -> T) -> T {
        let mut check = SecretCheck { users: self, attempt: Attempt::NoSecret };
        let found = find(&mut check);
        let client = head.extensions.get().map_or(Ipv4Addr::UNSPECIFIED.into(), |ClientAddress(address)| *address);
        self.guesses.slow(client, check.attempt).await;
        found
    }

    /// Browsers keep cookies by host, and two deployments may share one.
    pub fn cookie_name(&self) -> String {
        format!("xpledger_{}", self.deployment)
    }

    /// Returns the cookie's value.
    pub fn new_session(&self, user: &User, store: StoreId) -> Option<String> {
        let ends_at = (self.clock)().after(SESSION_LASTS);
        let session = Session { user: user.name.clone(), ends_at, id: Uuid::new_v4(), store };
        session.sign(&self.deployment, user.token.as_ref()?)
    }
}

/// Compares the secrets of one request with ours, and notes what came of it.
struct SecretCheck<'a> {
    users: &'a Users,
    attempt: Attempt,
}

impl<'a> SecretCheck<'a> {
    fn caller(&mut self, headers: &HeaderMap) -> Caller {
        let config = &self.users.config;
        // The proxy comes first, because many pass on a bearer token of their own, which is no guess at ours.
        let vouched_for = self.vouched_for(headers);
        let name = vouched_for.map(str::to_lowercase);
        if let Some(user) = name.and_then(|name| config.user.iter().find(|user| user.name.to_lowercase() == name)) {
            return Caller::User(Person::of(user, AuthMethod::Proxy));
        }
        if let Some(token) = bearer(headers) {
            if config.token.as_ref().is_some_and(|ours| same(token, ours)) {
                self.note(Some(Holder::GameServer));
                return Caller::GameServer;
            }
            if let Some(user) = self.user_with_token(token) {
                return Caller::User(Person::of(user, AuthMethod::Token));
            }
        }
        if let Some(name) = vouched_for {
            return Caller::Unlisted(name.to_owned());
        }
        if let Some((user, session)) = self.session(headers) {
            return Caller::InSession(Person::of(user, AuthMethod::Session), session);
        }
        if self.users.is_open && !headers.contains_key(AUTHORIZATION) && names_loopback(headers) {
            return Caller::User(Person { name: "demo".into(), role: Role::Admin, auth_method: AuthMethod::Loopback });
        }
        Caller::Nobody
    }

    fn user_with_token(&mut self, given: &str) -> Option<&'a User> {
        self.user_who(|user| user.token.as_ref().is_some_and(|token| same(given, token)))
    }

    /// A cookie with a wrong signature is a guess too, at the token that signs it.
    fn session(&mut self, headers: &HeaderMap) -> Option<(&'a User, Session)> {
        let users = self.users;
        let name = users.cookie_name();
        let all = headers.get_all(COOKIE).into_iter().filter_map(|all| all.to_str().ok());
        let mut cookies = all.flat_map(|all| all.split(';'));
        let cookie = cookies.find_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='))?;
        let session = Session::claimed_by(cookie).filter(|session| (users.clock)() < session.ends_at)?;
        let signed_by = |user: &User| session.sign(&users.deployment, user.token.as_ref()?);
        let user = self.user_who(|user| {
            user.name == session.user && signed_by(user).is_some_and(|genuine| same(cookie, &genuine))
        })?;
        Some((user, session))
    }

    fn user_who(&mut self, has_the_secret: impl Fn(&User) -> bool) -> Option<&'a User> {
        let users = &self.users.config.user;
        let place = users.iter().position(has_the_secret);
        self.note(place.map(Holder::User));
        users.get(place?)
    }

    fn vouched_for<'h>(&mut self, headers: &'h HeaderMap) -> Option<&'h str> {
        let config = &self.users.config;
        let (header, token) = config.user_header.as_deref().zip(config.proxy_token.as_ref())?;
        // A header that is there twice may be the client's own beside the proxy's.
        let name = text(headers, header).filter(|_| headers.get_all(header).iter().count() == 1)?;
        let is_proxy = same(text(headers, PROXY_TOKEN)?, token);
        self.note(is_proxy.then_some(Holder::Proxy));
        is_proxy.then_some(name)
    }

    /// `None` is a wrong secret, which a right one beside it does not excuse.
    fn note(&mut self, holder: Option<Holder>) {
        if !matches!(self.attempt, Attempt::Wrong) {
            self.attempt = holder.map_or(Attempt::Wrong, Attempt::Right);
        }
    }
}

impl Person {
    pub fn of(User { name, role, .. }: &User, auth_method: AuthMethod) -> Self {
        Self { name: name.clone(), role: *role, auth_method }
    }
}

/// For a request that changes something. A browser says where a request comes from. One too old for that still
/// sends no JSON to another site without asking first, and we never say yes.
pub fn check_not_forged(headers: &HeaderMap, auth_method: AuthMethod) -> Result<(), ApiError> {
    let is_our_host = |origin: &str| {
        let host = origin.split_once("://").map(|(_, host)| host);
        host.is_some() && [text(headers, HOST), text(headers, "x-forwarded-host")].contains(&host)
    };
    let is_ours = text(headers, "sec-fetch-site")
        .map_or_else(|| text(headers, ORIGIN).is_none_or(is_our_host), |site| site == "same-origin");
    let is_json = text(headers, CONTENT_TYPE).is_some_and(|kind| kind.split(';').next() == Some("application/json"));
    match (is_ours, is_json || auth_method == AuthMethod::Token) {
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
            || host.host().trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

pub fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

fn same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderName;

    use super::*;

    fn users(deployment: &str, token: &str, clock: fn() -> Time) -> Users {
        let user = User { name: "desk".into(), role: Role::Support, token: Some(token.into()), token_file: None };
        Users::new(&Http { user: vec![user], ..Http::default() }, deployment, false, clock)
    }

    fn caller(users: &Users, name: HeaderName, value: &str) -> Caller {
        let headers = HeaderMap::from_iter([(name, value.parse().unwrap())]);
        SecretCheck { users, attempt: Attempt::NoSecret }.caller(&headers)
    }

    #[test]
    fn a_session_holds_only_for_its_time_its_deployment_and_its_token() {
        let first = users("xp", "old", || Time::MIN);
        let session = first.new_session(&first.config.user[0], StoreId::nil()).unwrap();
        let holds = |users: &Users, session: &str| {
            matches!(caller(users, COOKIE, &format!("{}={session}", users.cookie_name())), Caller::InSession(..))
        };
        let others = [
            users("xp", "old", || Time::from_millis(43_199_999)),
            users("xp", "old", || Time::from_millis(43_200_000)),
            users("other", "old", || Time::MIN),
            users("xp", "new", || Time::MIN),
        ];
        assert_eq!(others.map(|users| holds(&users, &session)), [true, false, false, false]);
        assert!(!holds(&first, &session.replace(".43200000.", ".99200000.")));
        assert!(!holds(&first, &session.replace(".43200000.", &format!(".{}.", i64::MAX))));
    }

    #[test]
    fn the_demo_is_open_only_on_loopback() {
        let open_on = |listen: &str| {
            Users::new(&Http { listen: listen.parse().unwrap(), ..Http::default() }, "xp", true, || Time::MIN)
        };
        let admits = |host: &str| matches!(caller(&open_on("127.0.0.1:1"), HOST, host), Caller::User(_));
        assert_eq!(
            ["localhost:1", "[::1]:1", "127.0.0.1:1", "127.0.0.1.example:1"].map(admits),
            [true, true, true, false]
        );
        assert!(!open_on("0.0.0.0:1").are_any());
    }
}

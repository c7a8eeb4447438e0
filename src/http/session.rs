//! Signing in and out. A session is a signed cookie, and no instance keeps anything of it.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, Method};
use axum::response::IntoResponse;
use axum::routing::{delete, post};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::desk::Desk;
use super::endpoint::Endpoint;
use super::error::ApiError;
use super::input::{decode, read_body};
use super::room::Room;
use super::users::{Person, Proof, SESSION_LASTS, Users, check_not_forged, text};

const PATH: &str = "/v1/session";
const MAX_BODY_BYTES: usize = 4096;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SignIn {
    token: String,
}

pub fn endpoints<L, S>(desk: &Arc<Desk<L, S>>) -> Vec<Endpoint> {
    // Anyone may ask, so these have a room of their own.
    let sign_in = Room::new(64, "sign-ins").holds(post(sign_in).with_state(desk.users.clone()), Duration::from_secs(5));
    let sign_out = delete(sign_out).with_state(desk.users.clone());
    vec![
        Endpoint::new(Method::POST, PATH, "Gives a browser a session of 12 hours for a user's token.", sign_in)
            .body::<SignIn>()
            .gives::<Person>()
            .fails(&[401, 403, 503]),
        Endpoint::new(Method::DELETE, PATH, "Has the browser forget its session.", sign_out)
            .gives::<Map<String, Value>>()
            .fails(&[403]),
    ]
}

async fn sign_in(State(users): State<Users>, request: Request) -> Result<impl IntoResponse, ApiError> {
    let (head, body) = request.into_parts();
    check_not_forged(&head.headers, Proof::Session)?;
    let SignIn { token } = decode(&read_body(&head.headers, body, MAX_BODY_BYTES).await?)?;
    let user = users.with_token(&token).ok_or(ApiError::Unauthorized)?;
    let session = users.new_session(user).ok_or(ApiError::Unauthorized)?;
    Ok(([(SET_COOKIE, cookie(&users, &head.headers, &session, SESSION_LASTS))], Json(Person::of(user, Proof::Session))))
}

async fn sign_out(State(users): State<Users>, headers: HeaderMap) -> Result<impl IntoResponse, ApiError> {
    check_not_forged(&headers, Proof::Session)?;
    Ok(([(SET_COOKIE, cookie(&users, &headers, "", Duration::ZERO))], Json(Map::new())))
}

/// TLS ends at a proxy, so only the page's own address tells whether there is any.
fn cookie(users: &Users, headers: &HeaderMap, session: &str, lasts: Duration) -> String {
    let secure = if text(headers, ORIGIN).is_some_and(|origin| origin.starts_with("https:")) { "; Secure" } else { "" };
    format!("{}={session}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", users.cookie_name(), lasts.as_secs())
}

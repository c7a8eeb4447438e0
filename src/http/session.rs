//! Signing in and out. A session is a signed cookie, and the store lists those that have been signed out of.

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

use super::cookie::SESSION_LASTS;
use super::endpoint::Endpoint;
use super::error::ApiError;
use super::input::{decode, read_body};
use super::session_store::{ask_store, store_id};
use super::staff_api::StaffApi;
use super::users::{AuthMethod, Person, Users, check_not_forged, text};
use crate::ports::{Log, Store};

const PATH: &str = "/v1/session";
const MAX_BODY_BYTES: usize = 4096;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SignIn {
    token: String,
}

/// These have no limit on requests at once, because guessers would fill it and keep everybody else out.
/// The limit on connections bounds them.
pub fn endpoints<L: Log, S: Store>(api: &Arc<StaffApi<L, S>>) -> Vec<Endpoint> {
    let sign_in = post(sign_in).with_state(api.clone());
    let sign_out = delete(sign_out).with_state(api.clone());
    vec![
        Endpoint::new(Method::POST, PATH, "Gives a browser a session of 12 hours for a user's token.", sign_in)
            .body::<SignIn>()
            .gives::<Person>()
            .fails(&[401, 403, 503]),
        Endpoint::new(Method::DELETE, PATH, "Ends the browser's session, on every instance.", sign_out)
            .gives::<Map<String, Value>>()
            .fails(&[403, 503]),
    ]
}

async fn sign_in<L: Log, S: Store>(
    State(api): State<Arc<StaffApi<L, S>>>,
    request: Request,
) -> Result<impl IntoResponse, ApiError> {
    let (head, body) = request.into_parts();
    check_not_forged(&head.headers, AuthMethod::Session)?;
    let SignIn { token } = decode(&read_body(&head.headers, body, MAX_BODY_BYTES).await?)?;
    let user = api.users.with_token(&head, token.trim()).await.ok_or(ApiError::Unauthorized)?;
    let store = ask_store("nobody can sign in", async { store_id(api.servers.store()?).await }).await?;
    let session = api.users.new_session(user, store).ok_or(ApiError::Unauthorized)?;
    let cookie = set_cookie(&api.users, &head.headers, &session, SESSION_LASTS);
    Ok(([(SET_COOKIE, cookie)], Json(Person::of(user, AuthMethod::Session))))
}

/// If this fails, the browser keeps its cookie, so that it can try again.
async fn sign_out<L: Log, S: Store>(
    State(api): State<Arc<StaffApi<L, S>>>,
    request: Request,
) -> Result<impl IntoResponse, ApiError> {
    let (head, _) = request.into_parts();
    check_not_forged(&head.headers, AuthMethod::Session)?;
    if let Some(session) = api.users.session(&head).await {
        ask_store("you are not signed out", async { api.servers.store()?.end_session(session.id).await }).await?;
    }
    Ok(([(SET_COOKIE, set_cookie(&api.users, &head.headers, "", Duration::ZERO))], Json(Map::new())))
}

/// TLS ends at a proxy, so only the page's own address tells whether there is any.
fn set_cookie(users: &Users, headers: &HeaderMap, session: &str, lasts: Duration) -> String {
    let secure = if text(headers, ORIGIN).is_some_and(|origin| origin.starts_with("https:")) { "; Secure" } else { "" };
    format!("{}={session}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", users.cookie_name(), lasts.as_secs())
}

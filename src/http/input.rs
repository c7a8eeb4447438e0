//! A request's parameters and its body, within their limits.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request};
use axum::http::header::CONTENT_LENGTH;
use axum::http::{HeaderMap, Uri};
use axum::middleware::Next;
use axum::response::Response;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::error::ApiError;
use super::users::text;

pub const MAX_BODY_BYTES: usize = 32 << 20;
const BODY_WITHIN: Duration = Duration::from_secs(60);
const DISCARD_WITHIN: Duration = Duration::from_secs(5);

/// Reads and drops the body of a request that was refused without it. A connection with a body left in it
/// must be closed, and a client that is still sending would then see a broken pipe in place of the reason.
pub async fn discard_unread(request: Request, next: Next) -> Response {
    if request.body().is_end_stream() || request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
        return next.run(request).await;
    }
    let (head, body) = request.into_parts();
    let unread = Arc::new(Mutex::new(Some(body.into_data_stream())));
    let lent = stream::iter([unread.clone()]).flat_map(|unread| stream::iter(unread.lock().take()).flatten());
    let response = next.run(Request::from_parts(head, Body::from_stream(lent))).await;
    let unread = unread.lock().take();
    timeout(DISCARD_WITHIN, stream::iter(unread).flatten().all(|part| std::future::ready(part.is_ok()))).await.ok();
    response
}

pub async fn read_body(headers: &HeaderMap, body: Body, limit: usize) -> Result<Bytes, ApiError> {
    let length = text(headers, CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
    if length.is_some_and(|length| length > limit as u64) {
        return Err(ApiError::TooLarge(limit));
    }
    let read = timeout(BODY_WITHIN, to_bytes(body, limit)).await;
    read.map_err(|_| ApiError::BadRequest("the body took too long to arrive".into()))?
        .map_err(|_| ApiError::TooLarge(limit))
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    let mut json = serde_json::Deserializer::from_slice(body);
    // The path names the field. A line and a column would only puzzle somebody who has filled in a form.
    let explain = |error: serde_path_to_error::Error<serde_json::Error>| {
        let place = format!(" at line {} column {}", error.inner().line(), error.inner().column());
        let text = error.to_string();
        ApiError::BadRequest(if error.inner().is_data() { text.replace(&place, "") } else { text })
    };
    let value = serde_path_to_error::deserialize(&mut json).map_err(explain)?;
    json.end().map(|()| value).map_err(|error| ApiError::BadRequest(error.to_string()))
}

/// A form sends its blank fields too, which count as left out.
pub fn parameters<T: DeserializeOwned>(uri: &Uri) -> Result<T, ApiError> {
    let given = uri
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(|pair| pair.split_once('=').is_none_or(|(_, value)| !value.is_empty()));
    let uri = format!("/?{}", given.collect::<Vec<_>>().join("&")).parse().unwrap_or_default();
    accepted(Query::try_from_uri(&uri))
}

pub type Parameters<T> = Result<Query<T>, QueryRejection>;

pub fn accepted<T>(parameters: Parameters<T>) -> Result<T, ApiError> {
    parameters.map(|Query(parameters)| parameters).map_err(|error| ApiError::BadRequest(error.body_text()))
}

pub fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, ApiError> {
    text.parse().map_err(|error| ApiError::BadRequest(format!("{name} {error}")))
}

pub fn optional<T: FromStr<Err: Display>>(name: &str, text: Option<String>) -> Result<Option<T>, ApiError> {
    text.map(|text| parse(name, &text)).transpose()
}

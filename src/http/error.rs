//! Errors as JSON with a stable code.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::pipeline::ports::Fault;
use crate::telemetry;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    BadRequest(String),
    #[error("this route needs the header `Authorization: Bearer TOKEN`")]
    Unauthorized,
    #[error("there is no such route; /openapi.json lists them")]
    NotFound,
    #[error("this match is not in the player's ledger on the day of ended_at: it is on its way, or was refused")]
    NotApplied,
    #[error("only GET is served")]
    MethodNotAllowed,
    #[error("too many requests are in progress; try again")]
    Overloaded,
    #[error("Cassandra cannot answer now; try again")]
    Unavailable,
}

impl From<Fault> for ApiError {
    /// The cause names our own servers, so it goes to the log and not to the caller.
    fn from(fault: Fault) -> Self {
        telemetry::read_failed(&fault);
        Self::Unavailable
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let (status, code, header) = match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, "bad_request", None),
            Self::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized", Some((WWW_AUTHENTICATE, "Bearer"))),
            Self::NotFound => (StatusCode::NOT_FOUND, "not_found", None),
            Self::NotApplied => (StatusCode::NOT_FOUND, "not_applied", None),
            Self::MethodNotAllowed => (StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", None),
            Self::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded", Some((RETRY_AFTER, "1"))),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable", Some((RETRY_AFTER, "1"))),
        };
        let mut response =
            (status, Json(json!({ "error": { "code": code, "message": self.to_string() } }))).into_response();
        response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

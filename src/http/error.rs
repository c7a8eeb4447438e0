//! Errors as JSON with a stable code.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::Serialize;

use crate::console::widgets;
use crate::ops::{ErrorKind, Remedy, UseCaseError};
use crate::ports::Fault;
use crate::sheet::SheetError;
use crate::{console, telemetry};

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    BadRequest(String),
    #[error("this route needs the header `Authorization: Bearer TOKEN`")]
    Unauthorized,
    #[error("this instance listens beyond loopback and has no token: set http.token, or http.open to need none")]
    NoTokenConfigured,
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("this match is not in the player's ledger on the day of ended_at: it is on its way, or was refused")]
    NotApplied,
    #[error("this route does not take that method")]
    MethodNotAllowed,
    #[error("{0}")]
    Conflict(String),
    #[error("the body is larger than {0} bytes")]
    TooLarge(usize),
    #[error("{0}")]
    Refused(String),
    #[error("too many requests are in progress; try again")]
    Overloaded,
    #[error("Cassandra cannot answer now; try again")]
    Unavailable,
    /// With what follows from it for a person at the console.
    #[error("Cassandra cannot answer now, so {0}")]
    SessionsUnavailable(&'static str),
    /// As `Unavailable`, for a user, who may know which server it is.
    #[error("this could not be finished, and is safe to try again: {0}")]
    Unfinished(String),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub struct ErrorBody {
    error: Problem,
}

#[derive(Serialize, JsonSchema)]
struct Problem {
    code: Code,
    message: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ErrorCode")]
enum Code {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    NotApplied,
    MethodNotAllowed,
    Conflict,
    TooLarge,
    Refused,
    Overloaded,
    Unavailable,
}

impl From<Fault> for ApiError {
    /// For a game server. The cause names our own servers, so it goes to the log and not to the caller.
    fn from(fault: Fault) -> Self {
        telemetry::read_failed(&fault);
        Self::Unavailable
    }
}

/// The error of a user's request, which says what the command would.
pub struct Failure {
    pub error: ApiError,
    pub remedy: Option<Remedy>,
    /// What the console shows under the message.
    pub detail: Option<Markup>,
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self { error, remedy: None, detail: None }
    }
}

impl<E: UseCaseError> From<E> for Failure {
    fn from(cause: E) -> Self {
        let text = cause.to_string();
        let error = match cause.kind() {
            ErrorKind::NotFound => ApiError::NotFound(text),
            ErrorKind::Conflict => ApiError::Conflict(text),
            ErrorKind::Refused => ApiError::Refused(text),
            ErrorKind::Unfinished => ApiError::Unfinished(text),
        };
        Self { error, remedy: cause.remedy(), detail: None }
    }
}

impl From<SheetError> for Failure {
    fn from(cause: SheetError) -> Self {
        match cause {
            SheetError::TwoTabs(first, second) => Self {
                error: ApiError::Refused(format!("both {first:?} and {second:?} have these columns")),
                remedy: Some(Remedy::NameTab),
                detail: None,
            },
            cause => ApiError::Refused(cause.to_string()).into(),
        }
    }
}

impl Failure {
    pub fn parts(&self) -> (StatusCode, ErrorBody) {
        let (status, mut body) = self.error.parts();
        if let Some(remedy) = self.remedy {
            body.error.message = format!("{}: {remedy}", self.error);
        }
        (status, body)
    }

    pub fn with_detail(self, detail: Markup) -> Self {
        Self { detail: Some(detail), ..self }
    }

    pub fn for_console(&self) -> Markup {
        let may_pass = self.error.parts().0.is_server_error();
        let (message, cause) = match (&self.error, self.remedy) {
            (ApiError::Unfinished(cause), _) => {
                ("this could not be finished, and is safe to try again".into(), Some(cause))
            }
            (error, Some(remedy)) => (format!("{error}: {}", console::remedy::words(remedy)), None),
            (error, None) => (error.to_string(), None),
        };
        html! {
            (widgets::failure(&message, may_pass))
            @if let Some(cause) = cause { (widgets::for_an_engineer(html! { p { (cause) } })) }
            @if let Some(detail) = &self.detail { (detail) }
        }
    }
}

impl ApiError {
    pub fn parts(&self) -> (StatusCode, ErrorBody) {
        let (status, code) = match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, Code::BadRequest),
            Self::Unauthorized | Self::NoTokenConfigured => (StatusCode::UNAUTHORIZED, Code::Unauthorized),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, Code::Forbidden),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, Code::NotFound),
            Self::NotApplied => (StatusCode::NOT_FOUND, Code::NotApplied),
            Self::MethodNotAllowed => (StatusCode::METHOD_NOT_ALLOWED, Code::MethodNotAllowed),
            Self::Conflict(_) => (StatusCode::CONFLICT, Code::Conflict),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, Code::TooLarge),
            Self::Refused(_) => (StatusCode::UNPROCESSABLE_ENTITY, Code::Refused),
            Self::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, Code::Overloaded),
            Self::Unavailable | Self::SessionsUnavailable(_) | Self::Unfinished(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable)
            }
        };
        (status, ErrorBody { error: Problem { code, message: self.to_string() } })
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        Failure::from(self).into_response()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (status, body) = self.parts();
        let header = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let mut response = (status, Json(body)).into_response();
        response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

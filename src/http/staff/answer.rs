//! Turns a function from a request's type to a reply's into a guarded route that describes itself.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use maud::Markup;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::config::Role;
use crate::http::endpoint::{Access, Endpoint};
use crate::http::error::{ApiError, Failure};
use crate::http::input::{MAX_BODY_BYTES, decode, parameters, read_body};
use crate::http::staff_api::{Call, Running, Size, StaffApi};
use crate::http::users::{AuthMethod, text};
use crate::ports::{Log, Store};

const LINES: &str = "application/x-ndjson";
const SMALL_BODY_BYTES: usize = 1 << 20;
const REPORT_EVERY: Duration = Duration::from_millis(250);

/// What has come of a POST, for a program and for a person.
pub struct Answer<T> {
    pub status: StatusCode,
    pub body: T,
    pub html: Markup,
}

impl<T> Answer<T> {
    pub fn new(html: Markup, body: T) -> Self {
        Self { status: StatusCode::OK, body, html }
    }

    pub fn created_if(self, created: bool) -> Self {
        if created { Self { status: StatusCode::CREATED, ..self } } else { self }
    }
}

/// A GET, for any user.
pub fn look<L: Log, S: Store, In: DeserializeOwned + JsonSchema, Out: Serialize + JsonSchema>(
    api: &Arc<StaffApi<L, S>>,
    path: &'static str,
    size: Size,
    work: impl AsyncFn(&Call<L, S>, In) -> Result<Out, Failure> + Copy + Send + Sync + 'static,
    summary: &'static str,
) -> Endpoint {
    let api = api.clone();
    let handler = move |request: Request| async move {
        let mut head = request.into_parts().0;
        let person = api.identify(&head).await?;
        let call = api.admit(person, &mut head, Role::Viewer, size).await?;
        let mut running = call.start(async move |call| {
            let found = work(call, parameters(&head.uri)?).await?;
            Ok(serde_json::to_vec(&found).unwrap_or_default())
        });
        running.outcome().await.map(|json| reply(StatusCode::OK, "application/json", json))
    };
    Endpoint::get(path, summary, get(handler))
        .access(Access::Role(Role::Viewer))
        .query::<In>()
        .gives::<Out>()
        .fails(&[422, 503])
}

/// A POST that needs a role. It writes no audit entry: the use case does, through `Author::record`.
pub fn change<L: Log, S: Store, In: DeserializeOwned + JsonSchema, Out: Serialize + JsonSchema>(
    api: &Arc<StaffApi<L, S>>,
    path: &'static str,
    (role, size): (Role, Size),
    work: impl AsyncFn(&Call<L, S>, In) -> Result<Answer<Out>, Failure> + Copy + Send + Sync + 'static,
    summary: &'static str,
) -> Endpoint {
    let api = api.clone();
    let limit = if size == Size::Job { MAX_BODY_BYTES } else { SMALL_BODY_BYTES };
    let handler = move |request: Request| async move {
        let (mut head, body) = request.into_parts();
        let person = api.identify(&head).await?;
        let call = api.admit(person, &mut head, role, size).await?;
        // Or `?dry_run=true` would be passed over, and the change made.
        if head.uri.query().is_some_and(|query| !query.is_empty()) {
            return Err(ApiError::BadRequest("this route takes no parameters: put them in the body".into()).into());
        }
        let body = read_body(&head.headers, body, limit).await?;
        let is_a_browser = call.person.auth_method != AuthMethod::Token;
        let place = (body.len() > SMALL_BODY_BYTES).then(|| call.api.large_bodies.enter()).transpose()?;
        let mut running = call.start(async move |call| {
            let _place = place;
            let Answer { status, body, html } = work(call, decode(&body)?).await?;
            Ok(Answer { status, body: json!(body), html })
        });
        if text(&head.headers, ACCEPT).is_some_and(|accepted| accepted.contains(LINES)) {
            return Ok(with_progress(running, is_a_browser));
        }
        running.outcome().await.map(|Answer { status, body, .. }| reply(status, "application/json", body.to_string()))
    };
    let endpoint = Endpoint::new(Method::POST, path, summary, post(handler)).access(Access::Role(role)).body::<In>();
    endpoint.reply::<Out>(200, "It is done, was done before, or is a dry run.").fails(&[409, 422, 503])
}

/// The lines also stop a proxy from taking a long job for a dead one.
fn with_progress(running: Running<Answer<Value>>, with_html: bool) -> Response {
    let failed = |error: Failure| {
        let (status, body) = error.parts();
        Answer { status, body: json!(body), html: error.for_console() }
    };
    let lines = futures::stream::unfold(Some(running), move |running| async move {
        let mut running = running?;
        let (line, rest) = match timeout(REPORT_EVERY, running.outcome()).await {
            Ok(outcome) => {
                let Answer { status, body, html } = outcome.unwrap_or_else(failed);
                (
                    json!({ "status": status.as_u16(), "body": body, "html": with_html.then(|| html.into_string()) }),
                    None,
                )
            }
            Err(_) => (json!(*running.step.clone().borrow()), Some(running)),
        };
        Some((Ok::<_, Infallible>(format!("{line}\n")), rest))
    });
    ([("x-accel-buffering", "no")], reply(StatusCode::OK, LINES, Body::from_stream(lines))).into_response()
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let headers = [(CONTENT_TYPE, content_type), (CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (status, headers, body.into()).into_response()
}

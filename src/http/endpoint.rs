//! One route: what serves it, and all that the OpenAPI document says of it.

use axum::Router;
use axum::http::Method;
use axum::routing::MethodRouter;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::error::ErrorBody;
use crate::config::Role;

pub type Describe = fn(&mut SchemaGenerator) -> Schema;

#[derive(Clone)]
pub struct Endpoint {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub access: Access,
    /// An object, with a property for each parameter.
    pub query: Option<Describe>,
    pub body: Option<Describe>,
    pub replies: Vec<Reply>,
    handler: MethodRouter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Open,
    /// `http.token` or any user's, unless reads are open.
    Token,
    Role(Role),
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub means: &'static str,
    pub content_type: &'static str,
    pub schema: Option<Describe>,
}

impl Endpoint {
    pub fn new(method: Method, path: &'static str, summary: &'static str, handler: MethodRouter) -> Self {
        Self { method, path, summary, access: Access::Open, query: None, body: None, replies: Vec::new(), handler }
    }

    pub fn get(path: &'static str, summary: &'static str, handler: MethodRouter) -> Self {
        Self::new(Method::GET, path, summary, handler)
    }

    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// It only describes: the handler does the checking.
    pub fn access(self, access: Access) -> Self {
        let refusals: &[u16] = match access {
            Access::Open => &[],
            Access::Token => &[401],
            Access::Role(_) => &[401, 403],
        };
        Self { access, ..self }.fails(refusals)
    }

    pub fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }.fails(&[400])
    }

    pub fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(T::json_schema), ..self }.fails(&[400, 413])
    }

    pub fn gives<T: JsonSchema>(self) -> Self {
        self.reply::<T>(200, "Success.")
    }

    pub fn reply<T: JsonSchema>(mut self, status: u16, means: &'static str) -> Self {
        let schema: Describe = SchemaGenerator::subschema_for::<T>;
        self.replies.push(Reply { status, means, content_type: "application/json", schema: Some(schema) });
        self
    }

    pub fn gives_other(mut self, content_type: &'static str) -> Self {
        self.replies.push(Reply { status: 200, means: "Success.", content_type, schema: None });
        self
    }

    pub fn fails(self, statuses: &[u16]) -> Self {
        statuses.iter().fold(self, |endpoint, status| endpoint.reply::<ErrorBody>(*status, meaning(*status)))
    }
}

fn meaning(status: u16) -> &'static str {
    match status {
        400 => "bad_request: the message names the parameter or field.",
        401 => "unauthorized: the token is missing or unknown.",
        403 => "forbidden: the role does not allow it, or the request comes from another site.",
        404 => "not_found.",
        409 => "conflict: it clashes with something that was done before, which the message names.",
        413 => "too_large: the body is past its limit.",
        422 => "refused: the message says why, and what to do.",
        _ => "unavailable or overloaded: it is safe to try again.",
    }
}

pub fn router(endpoints: &[Endpoint]) -> Router {
    endpoints.iter().fold(Router::new(), |router, endpoint| router.route(endpoint.path, endpoint.handler.clone()))
}

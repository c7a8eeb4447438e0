//! Serves the console: for each page, reads what the routes would give, and has `console` render it.

mod curves;
mod lists;
mod player;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use maud::{Markup, html};
use serde::de::DeserializeOwned;

use super::error::{ApiError, Failure};
use super::input::parameters;
use super::staff;
use super::staff::Nothing;
use super::staff_api::{Call, Size, StaffApi};
use super::users::AuthMethod;
use crate::config::Role;
use crate::console;
use crate::console::curves::{ASSIGNMENT, UPLOAD, VERSIONS, versions};
use crate::console::{
    ACTIVITY, CURVES, Frame, GRANTS, LETTERS, LEVEL_UPS, OVERVIEW, PLAYERS, Section, grants, letters, level_ups,
    overview, traffic, widgets,
};
use crate::ports::{Log, Store};

/// Nothing comes from another host or from a page's own markup, and no other site may frame a page.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HTML: &str = "text/html; charset=utf-8";

pub fn router<L: Log, S: Store>(api: &Arc<StaffApi<L, S>>) -> Router {
    let file =
        |content_type: &'static str, text: &'static str| get(async move || reply(StatusCode::OK, content_type, text));
    let routes = [
        ("/console/", get(async || Redirect::temporary(OVERVIEW.path))),
        ("/console/style.css", file("text/css", console::STYLE)),
        ("/console/icon.svg", file("image/svg+xml", console::ICON)),
        (OVERVIEW.path, serve(api, Some(OVERVIEW), async |_, _: Nothing| Ok(overview::page()))),
        ("/console/parts/status", serve(api, None, status)),
        (level_ups::LATEST, serve(api, None, lists::latest_level_ups)),
        (level_ups::LIST, serve(api, None, lists::level_up_list)),
        (traffic::PART, serve(api, None, traffic)),
        (PLAYERS.path, serve(api, Some(PLAYERS), player::page)),
        (letters::OF_PLAYER, serve(api, None, player::refused)),
        (CURVES.path, serve(api, Some(CURVES), curves::levels)),
        (ASSIGNMENT, serve(api, Some(CURVES), curves::assignment)),
        (UPLOAD, serve(api, Some(CURVES), curves::upload)),
        (VERSIONS, serve(api, Some(CURVES), curves::all_versions)),
        (versions::COMPARE, serve(api, Some(CURVES), curves::compare)),
        (GRANTS.path, serve(api, Some(GRANTS), lists::grant_forms)),
        (grants::LIST, serve(api, None, lists::past_grants)),
        (grants::ONE, serve(api, Some(GRANTS), lists::one_grant)),
        (LEVEL_UPS.path, serve(api, Some(LEVEL_UPS), lists::pause_and_revoke)),
        (LETTERS.path, serve(api, Some(LETTERS), lists::letter_filter)),
        (letters::LIST, serve(api, None, lists::letter_list)),
        (ACTIVITY.path, serve(api, Some(ACTIVITY), lists::activity_log)),
    ];
    let scripts =
        console::SCRIPTS.map(|(name, text)| (format!("/console/scripts/{name}"), file("text/javascript", text)));
    let all = routes.into_iter().map(|(path, route)| (path.to_owned(), route)).chain(scripts);
    all.fold(Router::new(), |router, (path, route)| router.route(&path, route))
}

/// With no section it is a part, which a page fetches and puts into itself.
fn serve<L: Log, S: Store, In: DeserializeOwned>(
    api: &Arc<StaffApi<L, S>>,
    section: Option<Section>,
    render: impl AsyncFn(&Call<L, S>, In) -> Result<Markup, Failure> + Copy + Send + Sync + 'static,
) -> MethodRouter {
    let api = api.clone();
    get(move |request: Request| async move {
        let mut head = request.into_parts().0;
        let person = match api.identify(&head).await {
            Ok(person) => person,
            Err(error) => return reply(error.parts().0, HTML, turned_away(&error, section).into_string()),
        };
        let rendered = match api.clone().admit(person.clone(), &mut head, Role::Viewer, Size::Quick).await {
            Ok(call) => call.start(async move |call| render(call, parameters(&head.uri)?).await).outcome().await,
            Err(error) => Err(error.into()),
        };
        let status = rendered.as_ref().map_or_else(|error| error.parts().0, |_| StatusCode::OK);
        let mut content = rendered.unwrap_or_else(|error| error.for_console());
        if let Some(section) = section {
            if !status.is_success() {
                content = html! { (widgets::heading(section.title, "This page cannot be shown.", html! {})) (content) };
            }
            let deployment = &api.users.deployment;
            let can_sign_out = person.auth_method == AuthMethod::Session;
            content =
                Frame { deployment, section, user: &person.name, role: person.role, can_sign_out }.around(content);
        }
        reply(status, HTML, content.into_string())
    })
}

fn turned_away(error: &ApiError, section: Option<Section>) -> Markup {
    match (error, section) {
        (ApiError::Unauthorized, Some(_)) => console::sign_in(None),
        (ApiError::Forbidden(problem), Some(_)) => console::sign_in(Some(problem)),
        (_, Some(_)) => console::unavailable(&error.to_string()),
        (_, None) => widgets::failure(&error.to_string(), error.parts().0.is_server_error()),
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: impl IntoResponse) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, body).into_response()
}

async fn status<L: Log, S: Store>(call: &Call<L, S>, nothing: Nothing) -> Result<Markup, Failure> {
    Ok(overview::status(&staff::overview::status(call, nothing).await?, call.home().now()))
}

async fn traffic<L: Log, S: Store>(call: &Call<L, S>, nothing: Nothing) -> Result<Markup, Failure> {
    Ok(traffic::charts(&staff::overview::traffic(call, nothing).await?, call.home().now()))
}

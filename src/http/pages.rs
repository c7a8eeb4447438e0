//! Serves the console: for each page, reads what the routes would give, and has `console` render it.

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
use serde::Deserialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::error::{ApiError, Failure};
use super::input::{parameters, parse};
use super::staff;
use super::staff::Nothing;
use super::staff_api::{Call, Size, StaffApi};
use super::users::AuthMethod;
use crate::config::Role;
use crate::console;
use crate::console::{
    ACTIVITY, CURVES, Frame, GRANTS, LETTERS, LEVEL_UPS, OVERVIEW, PLAYERS, Section, activity, curves, grants, letters,
    overview, player, privacy, versions, widgets,
};
use crate::curves::Curves;
use crate::ops::activity::search::ActivityQuery;
use crate::ops::curve::version_numbered;
use crate::ops::curve::view::ScheduledView;
use crate::ops::dead_letters::LetterFilter;
use crate::ops::grant::past::{self, GrantQuery};
use crate::ops::level_ups::resume;
use crate::ops::privacy::erased::erased_among;
use crate::ops::{history, loader, read, timeline};
use crate::ports::{Log, Order, Store};
use crate::primitives::{CurveName, EventId, MiniId, PlayerId};

/// Nothing comes from another host or from a page's own markup, and no other site may frame a page.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HTML: &str = "text/html; charset=utf-8";
const ENTRIES_SHOWN: usize = 25;

type Page = Result<Markup, Failure>;

pub fn router<L: Log, S: Store>(api: &Arc<StaffApi<L, S>>) -> Router {
    let file =
        |content_type: &'static str, text: &'static str| get(async move || reply(StatusCode::OK, content_type, text));
    let routes = [
        ("/console/", get(async || Redirect::temporary(OVERVIEW.path))),
        ("/console/style.css", file("text/css", console::STYLE)),
        ("/console/script.js", file("text/javascript", console::SCRIPT)),
        ("/console/icon.svg", file("image/svg+xml", console::ICON)),
        (OVERVIEW.path, serve(api, Some(OVERVIEW), async |_, _: Nothing| Ok(overview::page()))),
        ("/console/parts/status", serve(api, None, status)),
        ("/console/parts/level-ups", serve(api, None, level_ups)),
        (PLAYERS.path, serve(api, Some(PLAYERS), one_player)),
        (letters::OF_PLAYER, serve(api, None, refused)),
        (CURVES.path, serve(api, Some(CURVES), levels)),
        (
            curves::ASSIGNMENT,
            serve(api, Some(CURVES), async |call, _: Nothing| of_curves(call, |pages, _| Ok(pages.assignment())).await),
        ),
        (
            curves::UPLOAD,
            serve(api, Some(CURVES), async |call, _: Nothing| of_curves(call, |pages, _| Ok(pages.upload())).await),
        ),
        (versions::PATH, serve(api, Some(CURVES), all_versions)),
        (versions::COMPARE, serve(api, Some(CURVES), compare)),
        (
            GRANTS.path,
            serve(api, Some(GRANTS), async |call, asked: Search| Ok(grants::page(call.person.role, &asked.search))),
        ),
        (grants::LIST, serve(api, None, past_grants)),
        (grants::ONE, serve(api, Some(GRANTS), one_grant)),
        (LEVEL_UPS.path, serve(api, Some(LEVEL_UPS), pause_and_revoke)),
        (LETTERS.path, serve(api, Some(LETTERS), letter_filter)),
        (letters::LIST, serve(api, None, letter_list)),
        (ACTIVITY.path, serve(api, Some(ACTIVITY), activity_log)),
    ];
    routes.into_iter().fold(Router::new(), |router, (path, route)| router.route(path, route))
}

/// With no section it is a part, which a page fetches and puts into itself.
fn serve<L: Log, S: Store, In: DeserializeOwned>(
    api: &Arc<StaffApi<L, S>>,
    section: Option<Section>,
    render: impl AsyncFn(&Call<L, S>, In) -> Page + Copy + Send + Sync + 'static,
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
        let mut content =
            rendered.unwrap_or_else(|error| widgets::failure(&error.for_console(), status.is_server_error()));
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

async fn status<L: Log, S: Store>(call: &Call<L, S>, nothing: Nothing) -> Page {
    Ok(overview::status(&staff::overview::status(call, nothing).await?, call.home().now()))
}

async fn level_ups<L: Log, S: Store>(call: &Call<L, S>, nothing: Nothing) -> Page {
    Ok(console::level_ups::list(&staff::overview::level_ups(call, nothing).await?.level_ups))
}

async fn pause_and_revoke<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Page {
    Ok(console::level_ups::page(&resume::plan(&call.deployment()).await?.pauses, call.person.role))
}

#[derive(Deserialize)]
struct WhichPlayer {
    id: Option<PlayerId>,
    mini: Option<MiniId>,
    cursor: Option<String>,
}

async fn one_player<L: Log, S: Store>(call: &Call<L, S>, WhichPlayer { id, mini, cursor }: WhichPlayer) -> Page {
    let Some(id) = id else { return Ok(player::search()) };
    let store = call.store()?;
    let role = call.person.role;
    let after = cursor.map(|cursor| parse("cursor", &cursor)).transpose()?;
    let query = history::HistoryQuery {
        mini: mini.clone(),
        order: Order::NewestFirst,
        after,
        limit: ENTRIES_SHOWN,
        ..Default::default()
    };
    let loader = loader(store);
    let (player, timeline, history) = futures::try_join!(
        async { read::player(&loader, &store.curves().await?, id.clone(), &Default::default()).await },
        timeline::read(&loader, &id, mini.as_ref()),
        history::page(&loader, &id, &query)
    )?;
    if player.minis.is_empty() && !erased_among(store, std::slice::from_ref(&id)).await?.is_empty() {
        return Ok(privacy::erased_player(&id, role));
    }
    let grant_id = format!("{}-{:012x}", call.home().now().day().period(), Uuid::new_v4().as_u128() >> 80);
    Ok(player::PlayerPageData {
        player: &player,
        mini: mini.as_ref(),
        timeline: &timeline,
        history: &history,
        role,
        grant_id: &grant_id,
    }
    .render())
}

async fn refused<L: Log, S: Store>(call: &Call<L, S>, filter: LetterFilter) -> Page {
    let player = filter.player.clone().unwrap_or_default();
    Ok(letters::of_player(&staff::letters::list(call, filter).await?, &player))
}

async fn of_curves<L: Log, S: Store>(
    call: &Call<L, S>,
    render: impl FnOnce(curves::Pages<'_>, &Curves) -> Page,
) -> Page {
    let curves = call.store()?.curves().await?;
    render(
        curves::Pages {
            current: read::in_force(&curves, None)?,
            scheduled: ScheduledView::all(&curves),
            role: call.person.role,
        },
        &curves,
    )
}

#[derive(Deserialize)]
struct WhichCurve {
    name: Option<CurveName>,
}

async fn levels<L: Log, S: Store>(call: &Call<L, S>, WhichCurve { name }: WhichCurve) -> Page {
    of_curves(call, |pages, _| Ok(pages.levels(name.as_ref()))).await
}

async fn all_versions<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Page {
    of_curves(call, |pages, all| {
        Ok(pages.around(versions::PATH, versions::list(&staff::curves::Versions::of(all).versions)))
    })
    .await
}

#[derive(Deserialize)]
struct TwoVersions {
    from: u32,
    to: u32,
}

async fn compare<L: Log, S: Store>(call: &Call<L, S>, TwoVersions { from, to }: TwoVersions) -> Page {
    of_curves(call, |pages, all| {
        let content = versions::compare(
            [version_numbered(all, from)?, version_numbered(all, to)?],
            pages.current.version,
            pages.role,
        );
        Ok(pages.around(versions::PATH, content))
    })
    .await
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    search: String,
}

async fn past_grants<L: Log, S: Store>(call: &Call<L, S>, Search { search }: Search) -> Page {
    let query = GrantQuery { limit: grants::LISTED, cursor: None, search };
    Ok(grants::list(&past::list(&call.deployment(), &query).await?, &query.search))
}

#[derive(Deserialize)]
struct WhichGrant {
    id: EventId,
}

async fn one_grant<L: Log, S: Store>(call: &Call<L, S>, WhichGrant { id }: WhichGrant) -> Page {
    Ok(grants::one(&staff::grants::find(call, &id).await?, call.person.role))
}

async fn activity_log<L: Log, S: Store>(call: &Call<L, S>, query: ActivityQuery) -> Page {
    Ok(activity::page(&query, &staff::overview::activity(call, query.clone()).await?))
}

async fn letter_filter<L: Log, S: Store>(call: &Call<L, S>, filter: LetterFilter) -> Page {
    Ok(letters::page(&filter, &Vec::from_iter(call.deployment().feeds().iter().map(|feed| feed.source.name.as_str()))))
}

async fn letter_list<L: Log, S: Store>(call: &Call<L, S>, filter: LetterFilter) -> Page {
    Ok(letters::list(&staff::letters::list(call, filter.clone()).await?, &filter, call.person.role))
}

//! The routes that game servers read the store through.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::Method;
use axum::middleware::{Next, from_fn};
use axum::routing::{MethodRouter, get, post};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::concurrency::ConcurrencyLimit;
use super::endpoint::{Access, Endpoint};
use super::error::{ApiError, ErrorBody};
use super::input::{Parameters, accepted, decode, optional, parse, read_body};
use super::matches::MatchParameters;
use super::reader::Reads;
use super::{StaffApi, matches};
use crate::ops::curve::view::{CurveView, CurvesView, ScheduledView};
use crate::ops::history::{DEFAULT_LIMIT, History, MAX_LIMIT};
use crate::ops::read::{MatchView, PlayerView};
use crate::ops::{history, read};
use crate::ports::{Log, Order, Store};
use crate::primitives::{CurveName, MiniPattern, PlayerId, Time};

const MAX_PLAYERS: usize = 100;
/// A hundred ids fit, even with every byte escaped.
const MAX_BODY_BYTES: usize = 256 << 10;
const MAX_READS_AT_ONCE: usize = 512;
const MAX_WAITERS: usize = 1024;
const READ_TIMEOUT: Duration = Duration::from_secs(5);

type JsonReply<T> = Result<Json<T>, ApiError>;
type Id = Result<Path<String>, PathRejection>;

pub fn endpoints<L: Log, S: Store>(api: &Arc<StaffApi<L, S>>) -> [Endpoint; 7] {
    let state = Arc::new(Reads::new(api.servers.store.clone()));
    let reads = ConcurrencyLimit::new(MAX_READS_AT_ONCE, "reads");
    let waiters = ConcurrencyLimit::new(MAX_WAITERS, "waits for a match");
    let read = |route: MethodRouter<Arc<Reads<S>>>| reads.limit(route.with_state(state.clone()), READ_TIMEOUT);
    let guarded = |path: &'static str, summary: &'static str, route: MethodRouter| {
        let api = api.clone();
        let authorize = from_fn(move |request: Request, next: Next| {
            let api = api.clone();
            async move {
                let (head, body) = request.into_parts();
                api.check_reader(&head).await?;
                Ok::<_, ApiError>(next.run(Request::from_parts(head, body)).await)
            }
        });
        Endpoint::get(path, summary, route.route_layer(authorize)).access(Access::Token)
    };
    let waiter = waiters.limit(get(matches::result).with_state(state.clone()), READ_TIMEOUT + matches::MAX_WAIT);
    let all = [
        guarded("/v1/players", "Several players' totals and levels, in the order asked.", read(get(players)))
            .query::<PlayersParameters>()
            .gives::<PlayersReply>(),
        guarded("/v1/players", "The same, for ids that are too long for a URL together.", read(post(players_in_body)))
            .method(Method::POST)
            .body::<PlayersParameters>()
            .gives::<PlayersReply>(),
        guarded("/v1/players/{id}", "A player's totals and levels. An unknown player has no minis.", read(get(player)))
            .query::<PlayerParameters>()
            .gives::<PlayerView>(),
        guarded("/v1/players/{id}/history", "A page of a player's ledger.", read(get(history)))
            .query::<HistoryParameters>()
            .gives::<History>(),
        guarded(
            "/v1/players/{id}/matches/{match_id}",
            "What a match did to a player, as soon as it is applied.",
            waiter,
        )
        .query::<MatchParameters>()
        .reply::<MatchView>(200, "Before and after are in the order of event times, under the current curves.")
        .reply::<ErrorBody>(404, "not_applied: the match is on its way, or was refused."),
        guarded("/v1/curve", "The curve named default.", read(get(curve))).query::<AsOf>().gives::<CurveView>(),
        guarded("/v1/curves", "Every curve, the assignment of minis, and any scheduled change.", read(get(curves)))
            .query::<AsOf>()
            .gives::<CurvesView>(),
    ];
    all.map(|endpoint| endpoint.fails(&[503]))
}

/// A misspelt parameter is refused, or its caller would take the present for the past.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AsOf {
    /// The curves in force at this time: RFC 3339, or a date for its first instant in UTC.
    as_of: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistoryParameters {
    /// Only this mini's entries.
    mini: Option<String>,
    /// Only the entries of the match or grant with this id.
    #[serde(rename = "match")]
    event: Option<String>,
    /// From this event time on: RFC 3339, or a date for its first instant in UTC.
    since: Option<String>,
    /// Before this event time.
    until: Option<String>,
    /// The next_cursor of the page before.
    cursor: Option<String>,
    #[schemars(range(min = 1, max = MAX_LIMIT), extend("default" = DEFAULT_LIMIT, "format" = "int32"))]
    limit: Option<usize>,
    /// Which entries come first. Give the same with each cursor.
    #[schemars(extend("enum" = ["oldest", "newest"], "default" = "oldest"))]
    order: Option<String>,
}

#[derive(Default, JsonSchema)]
struct PlayerParameters {
    /// Count events up to this time, under the curves then in force.
    as_of: Option<Time>,
    /// Only these minis.
    #[schemars(default)]
    mini: Vec<MiniPattern>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlayersParameters {
    #[schemars(length(min = 1, max = MAX_PLAYERS))]
    id: Vec<PlayerId>,
    /// Count events up to this time, under the curves then in force.
    as_of: Option<Time>,
    /// Only these minis.
    #[serde(default)]
    mini: Vec<MiniPattern>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Players")]
pub struct PlayersReply {
    players: Vec<PlayerView>,
}

async fn player<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    id: Id,
    parameters: Parameters<Vec<(String, String)>>,
) -> JsonReply<PlayerView> {
    let id = player_id(id)?;
    let query = player_parameters(accepted(parameters)?)?.into();
    Ok(Json(read::player(&reads.loader()?, &*reads.curves().await?, id, &query).await?))
}

async fn players<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    parameters: Parameters<Vec<(String, String)>>,
) -> JsonReply<PlayersReply> {
    let (ids, others): (Vec<_>, _) = accepted(parameters)?.into_iter().partition(|(name, _)| name == "id");
    let id = ids.iter().map(|(_, id)| parse("the player id", id)).collect::<Result<_, _>>()?;
    let PlayerParameters { as_of, mini } = player_parameters(others)?;
    read_players(&reads, PlayersParameters { id, as_of, mini }).await
}

async fn players_in_body<S: Store>(State(reads): State<Arc<Reads<S>>>, request: Request) -> JsonReply<PlayersReply> {
    let (head, body) = request.into_parts();
    read_players(&reads, decode(&read_body(&head.headers, body, MAX_BODY_BYTES).await?)?).await
}

async fn read_players<S: Store>(
    reads: &Reads<S>,
    PlayersParameters { id, as_of, mini }: PlayersParameters,
) -> JsonReply<PlayersReply> {
    if !(1..=MAX_PLAYERS).contains(&id.len()) {
        return Err(ApiError::BadRequest(format!("give id from 1 to {MAX_PLAYERS} times, not {}", id.len())));
    }
    let query = PlayerParameters { as_of, mini }.into();
    Ok(Json(PlayersReply { players: read::players(&reads.loader()?, &*reads.curves().await?, &id, &query).await? }))
}

impl From<PlayerParameters> for read::TotalsQuery {
    fn from(PlayerParameters { as_of, mini }: PlayerParameters) -> Self {
        Self { as_of, minis: mini }
    }
}

/// From pairs, because `mini` may repeat.
fn player_parameters(parameters: Vec<(String, String)>) -> Result<PlayerParameters, ApiError> {
    let mut query = PlayerParameters::default();
    for (name, value) in parameters {
        match name.as_str() {
            "mini" => query.mini.push(parse("mini", &value)?),
            "as_of" if query.as_of.is_none() => query.as_of = Some(parse("as_of", &value)?),
            _ => return Err(ApiError::BadRequest(format!("the parameter `{name}` is unknown, or is there twice"))),
        }
    }
    Ok(query)
}

async fn history<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    id: Id,
    parameters: Parameters<HistoryParameters>,
) -> JsonReply<History> {
    let HistoryParameters { mini, event, since, until, cursor, limit, order } = accepted(parameters)?;
    let query = history::HistoryQuery {
        mini: optional("mini", mini)?,
        event: optional("match", event)?,
        since: optional("since", since)?,
        until: optional("until", until)?,
        after: optional("cursor", cursor)?,
        limit: limit.unwrap_or(DEFAULT_LIMIT),
        order: match order.as_deref() {
            None | Some("oldest") => Order::OldestFirst,
            Some("newest") => Order::NewestFirst,
            Some(_) => return Err(ApiError::BadRequest("order must be oldest or newest".into())),
        },
    };
    if !(1..=MAX_LIMIT).contains(&query.limit) {
        return Err(ApiError::BadRequest(format!("limit must be from 1 to {MAX_LIMIT}")));
    }
    Ok(Json(history::page(&reads.loader()?, &player_id(id)?, &query).await?))
}

async fn curve<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    parameters: Parameters<AsOf>,
) -> JsonReply<Option<CurveView>> {
    let as_of = optional("as_of", accepted(parameters)?.as_of)?;
    Ok(Json(CurveView::of(read::in_force(&*reads.curves().await?, as_of)?, &CurveName::DEFAULT)))
}

async fn curves<S: Store>(State(reads): State<Arc<Reads<S>>>, parameters: Parameters<AsOf>) -> JsonReply<CurvesView> {
    let as_of = optional("as_of", accepted(parameters)?.as_of)?;
    let curves = reads.curves().await?;
    Ok(Json(CurvesView::of(read::in_force(&curves, as_of)?, ScheduledView::all(&curves))))
}

fn player_id(id: Id) -> Result<PlayerId, ApiError> {
    let Path(id) = id.map_err(|error| ApiError::BadRequest(error.body_text()))?;
    parse("the player id", &id)
}

//! The routes that read the store.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::error::ApiError;
use crate::ledger::{CurveName, Curves, PlayerId};
use crate::ops::curve::view::{CurveView, CurvesView, ScheduledView};
use crate::ops::history::{self, DEFAULT_LIMIT, History, MAX_LIMIT};
use crate::ops::read::{self, PlayerView};
use crate::pipeline::load::Loader;
use crate::pipeline::ports::{Order, Store};
use crate::pipeline::retry::Patience;

const CURVES_FRESH_FOR: Duration = Duration::from_millis(250);
const MAX_PLAYERS: usize = 100;

pub type Reply<T> = Result<Json<T>, ApiError>;
type Id = Result<Path<String>, PathRejection>;
pub type Parameters<T> = Result<Query<T>, QueryRejection>;

pub struct Reads<S> {
    store: Arc<OnceLock<S>>,
    curves: Mutex<Option<(Instant, Arc<Curves>)>>,
}

impl<S: Store> Reads<S> {
    pub fn new(store: Arc<OnceLock<S>>) -> Self {
        Self { store, curves: Mutex::default() }
    }

    pub fn loader(&self) -> Result<Loader<'_, S>, ApiError> {
        Ok(Loader { store: self.store.get().ok_or(ApiError::Unavailable)?, patience: Patience::None })
    }

    pub async fn curves(&self) -> Result<Arc<Curves>, ApiError> {
        let cached = || self.curves.lock();
        if let Some((_, curves)) = cached().clone().filter(|(read_at, _)| read_at.elapsed() < CURVES_FRESH_FOR) {
            return Ok(curves);
        }
        let curves = Arc::new(self.loader()?.store.curves().await?);
        *cached() = Some((Instant::now(), curves.clone()));
        Ok(curves)
    }
}

/// A misspelt parameter is refused, or its caller would take the present for the past.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AsOf {
    as_of: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HistoryParameters {
    mini: Option<String>,
    since: Option<String>,
    until: Option<String>,
    cursor: Option<String>,
    limit: Option<usize>,
    order: Option<String>,
}

#[derive(Serialize)]
pub struct Players {
    players: Vec<PlayerView>,
}

pub async fn player<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    id: Id,
    parameters: Parameters<Vec<(String, String)>>,
) -> Reply<PlayerView> {
    let (id, query) = (player_id(id)?, player_query(accepted(parameters)?)?);
    Ok(Json(read::player(&reads.loader()?, &*reads.curves().await?, id, &query).await?))
}

pub async fn players<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    parameters: Parameters<Vec<(String, String)>>,
) -> Reply<Players> {
    let (ids, others): (Vec<_>, _) = accepted(parameters)?.into_iter().partition(|(name, _)| name == "id");
    if !(1..=MAX_PLAYERS).contains(&ids.len()) {
        return Err(ApiError::BadRequest(format!("give id from 1 to {MAX_PLAYERS} times, not {}", ids.len())));
    }
    let ids: Vec<PlayerId> = ids.iter().map(|(_, id)| parse("the player id", id)).collect::<Result<_, _>>()?;
    let query = player_query(others)?;
    Ok(Json(Players { players: read::players(&reads.loader()?, &*reads.curves().await?, &ids, &query).await? }))
}

/// From pairs, because `mini` may repeat.
fn player_query(parameters: Vec<(String, String)>) -> Result<read::Query, ApiError> {
    let mut query = read::Query::default();
    for (name, value) in parameters {
        match name.as_str() {
            "mini" => query.minis.push(parse("mini", &value)?),
            "as_of" if query.as_of.is_none() => query.as_of = Some(parse("as_of", &value)?),
            _ => return Err(ApiError::BadRequest(format!("the parameter `{name}` is unknown, or is there twice"))),
        }
    }
    Ok(query)
}

pub async fn history<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    id: Id,
    parameters: Parameters<HistoryParameters>,
) -> Reply<History> {
    let HistoryParameters { mini, since, until, cursor, limit, order } = accepted(parameters)?;
    let query = history::Query {
        mini: optional("mini", mini)?,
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

pub async fn curve<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    parameters: Parameters<AsOf>,
) -> Reply<Option<CurveView>> {
    let as_of = optional("as_of", accepted(parameters)?.as_of)?;
    Ok(Json(CurveView::of(read::in_force(&*reads.curves().await?, as_of)?, &CurveName::DEFAULT)))
}

pub async fn curves<S: Store>(State(reads): State<Arc<Reads<S>>>, parameters: Parameters<AsOf>) -> Reply<CurvesView> {
    let (as_of, curves) = (optional("as_of", accepted(parameters)?.as_of)?, reads.curves().await?);
    Ok(Json(CurvesView::of(read::in_force(&curves, as_of)?, ScheduledView::of(&curves))))
}

pub fn accepted<T>(parameters: Parameters<T>) -> Result<T, ApiError> {
    parameters.map(|Query(parameters)| parameters).map_err(|error| ApiError::BadRequest(error.body_text()))
}

fn player_id(id: Id) -> Result<PlayerId, ApiError> {
    let Path(id) = id.map_err(|error| ApiError::BadRequest(error.body_text()))?;
    parse("the player id", &id)
}

pub fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, ApiError> {
    text.parse().map_err(|error| ApiError::BadRequest(format!("{name} {error}")))
}

fn optional<T: FromStr<Err: Display>>(name: &str, text: Option<String>) -> Result<Option<T>, ApiError> {
    text.map(|text| parse(name, &text)).transpose()
}

//! The routes that read the store.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use parking_lot::Mutex;
use serde::Deserialize;

use super::error::ApiError;
use crate::ledger::{Curves, PlayerId};
use crate::ops::history::{self, DEFAULT_LIMIT, History, MAX_LIMIT};
use crate::ops::read::{self, CurveView, PlayerView};
use crate::pipeline::load::Loader;
use crate::pipeline::ports::Store;
use crate::pipeline::retry::Patience;

const CURVES_FRESH_FOR: Duration = Duration::from_millis(250);

type Reply<T> = Result<Json<T>, ApiError>;
type Id = Result<Path<String>, PathRejection>;
type Parameters<T> = Result<Query<T>, QueryRejection>;

pub struct Reads<S> {
    store: Arc<OnceLock<S>>,
    curves: Mutex<Option<(Instant, Arc<Curves>)>>,
}

impl<S: Store> Reads<S> {
    pub fn new(store: Arc<OnceLock<S>>) -> Self {
        Self { store, curves: Mutex::default() }
    }

    fn loader(&self) -> Result<Loader<'_, S>, ApiError> {
        Ok(Loader { store: self.store.get().ok_or(ApiError::Unavailable)?, patience: Patience::None })
    }

    async fn curves(&self) -> Result<Arc<Curves>, ApiError> {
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
}

pub async fn player<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    id: Id,
    parameters: Parameters<AsOf>,
) -> Reply<PlayerView> {
    let (id, as_of) = (player_id(id)?, parse("as_of", accepted(parameters)?.as_of)?);
    Ok(Json(read::player(&reads.loader()?, &*reads.curves().await?, id, as_of).await?))
}

pub async fn history<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    id: Id,
    parameters: Parameters<HistoryParameters>,
) -> Reply<History> {
    let HistoryParameters { mini, since, until, cursor, limit } = accepted(parameters)?;
    let query = history::Query {
        mini: parse("mini", mini)?,
        since: parse("since", since)?,
        until: parse("until", until)?,
        after: parse("cursor", cursor)?,
        limit: limit.unwrap_or(DEFAULT_LIMIT),
    };
    if !(1..=MAX_LIMIT).contains(&query.limit) {
        return Err(ApiError::BadRequest(format!("limit must be from 1 to {MAX_LIMIT}")));
    }
    Ok(Json(history::page(&reads.loader()?, player_id(id)?, &query).await?))
}

pub async fn curve<S: Store>(State(reads): State<Arc<Reads<S>>>, parameters: Parameters<AsOf>) -> Reply<CurveView> {
    let as_of = parse("as_of", accepted(parameters)?.as_of)?;
    Ok(Json(read::in_force(&*reads.curves().await?, as_of)?.into()))
}

fn accepted<T>(parameters: Parameters<T>) -> Result<T, ApiError> {
    parameters.map(|Query(parameters)| parameters).map_err(|error| ApiError::BadRequest(error.body_text()))
}

fn player_id(id: Id) -> Result<PlayerId, ApiError> {
    let Path(id) = id.map_err(|error| ApiError::BadRequest(error.body_text()))?;
    id.parse().map_err(|error| ApiError::BadRequest(format!("the player id {error}")))
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: Option<String>) -> Result<Option<T>, ApiError> {
    text.map(|text| text.parse().map_err(|error| ApiError::BadRequest(format!("{name} {error}")))).transpose()
}

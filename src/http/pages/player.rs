//! A player's page.

use maud::Markup;
use serde::Deserialize;
use uuid::Uuid;

use crate::console::lists::PAGE_SIZE;
use crate::console::player::{self, PlayerPageData};
use crate::console::{letters, privacy};
use crate::http::error::Failure;
use crate::http::input::{optional, parse};
use crate::http::staff::letters::MAX_WHOLE_VALUE_BYTES;
use crate::http::staff_api::Call;
use crate::ops::dead_letters::{self, RefusedQuery};
use crate::ops::history::{self, HistoryQuery};
use crate::ops::privacy::erased::erased_among;
use crate::ops::{loader, read, timeline};
use crate::ports::{Log, Order, Store};
use crate::primitives::{MiniId, PlayerId, Time};
use crate::store::load::Loader;

const ENTRIES_SHOWN: usize = 25;

#[derive(Deserialize)]
pub struct Parameters {
    id: Option<PlayerId>,
    mini: Option<MiniId>,
    /// The history starts at the end of this day.
    day: Option<Time>,
    #[serde(rename = "match")]
    event: Option<String>,
    /// For the entries that are older than this bookmark.
    cursor: Option<String>,
    /// For those that are newer.
    newer: Option<String>,
    /// The list of minis has a search, and pages.
    #[serde(default)]
    search: String,
    #[serde(default)]
    page: usize,
    /// The cursor of the refused matches.
    #[serde(default)]
    refused: String,
}

pub async fn page<L: Log, S: Store>(call: &Call<L, S>, asked: Parameters) -> Result<Markup, Failure> {
    let Some(id) = asked.id else { return Ok(player::search()) };
    let store = call.store()?;
    let role = call.person.role;
    let loader = loader(store);
    let id = as_it_was_meant(&loader, id).await?;
    let query = HistoryQuery {
        mini: asked.mini.clone(),
        event: optional("the match", asked.event.map(|id| id.trim().to_owned()))?,
        since: None,
        until: asked.day.map(|day| day.day().end()),
        order: if asked.newer.is_some() { Order::OldestFirst } else { Order::NewestFirst },
        after: optional("cursor", asked.newer.or(asked.cursor))?,
        limit: ENTRIES_SHOWN,
    };
    let (player, timeline, history) = futures::try_join!(
        async { read::player(&loader, &store.curves().await?, id.clone(), &Default::default()).await },
        timeline::read(&loader, &id, asked.mini.as_ref()),
        history::page(&loader, &id, &query)
    )?;
    if player.minis.is_empty() && !erased_among(store, std::slice::from_ref(&id)).await?.is_empty() {
        return Ok(privacy::erased_player(&id, role));
    }
    let grant_id = format!("{}-{:012x}", call.home().now().day().period(), Uuid::new_v4().as_u128() >> 80);
    let data = PlayerPageData {
        player: &player,
        mini: asked.mini.as_ref(),
        search: asked.search.trim(),
        page: asked.page,
        refused: &asked.refused,
        timeline: &timeline,
        history: &history,
        history_query: &query,
        role,
        grant_id: &grant_id,
    };
    Ok(data.render())
}

/// A pasted id often has a space at one end. Only a player who really has such an id is shown under it.
async fn as_it_was_meant<S: Store>(loader: &Loader<'_, S>, id: PlayerId) -> Result<PlayerId, Failure> {
    let trimmed: PlayerId = parse("the player id", id.as_str().trim())?;
    if trimmed == id {
        return Ok(id);
    }
    let has_xp = loader.players(std::slice::from_ref(&id)).await?.iter().any(|player| player.totals().entries > 0);
    Ok(if has_xp { id } else { trimmed })
}

#[derive(Deserialize)]
pub struct WhichRefused {
    player: PlayerId,
    #[serde(rename = "match")]
    event: Option<String>,
    refused: Option<String>,
}

pub async fn refused<L: Log, S: Store>(call: &Call<L, S>, asked: WhichRefused) -> Result<Markup, Failure> {
    let cursor = optional("cursor", asked.refused)?.unwrap_or_default();
    let query = RefusedQuery {
        player: asked.player,
        event: asked.event,
        cursor,
        limit: PAGE_SIZE,
        room: MAX_WHOLE_VALUE_BYTES,
    };
    Ok(letters::of_player(&dead_letters::refused(&call.deployment(), &query).await?, &query))
}

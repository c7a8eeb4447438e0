//! The pages of grants, level-ups, dead letters and the activity log.

use maud::Markup;
use serde::Deserialize;

use crate::console::lists::{PAGE_SIZE, places};
use crate::console::{activity, grants, letters, level_ups};
use crate::http::error::Failure;
use crate::http::input::optional;
use crate::http::staff;
use crate::http::staff::Nothing;
use crate::http::staff::letters::MAX_WHOLE_VALUE_BYTES;
use crate::http::staff::overview::WhichLevelUps;
use crate::http::staff_api::Call;
use crate::ops::activity::search::ActivityQuery;
use crate::ops::dead_letters::{self, LetterFilter};
use crate::ops::grant::past::{self, GrantQuery, RowQuery};
use crate::ops::level_ups::{LevelUpQuery, latest, resume};
use crate::ports::{Log, Store};
use crate::primitives::{EventId, Time};

const LEVEL_UPS_AT_A_GLANCE: usize = 12;

/// A page of a list that goes on from a cursor.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WhichPage {
    search: String,
    cursor: Option<String>,
}

pub async fn grant_forms<L: Log, S: Store>(call: &Call<L, S>, asked: WhichPage) -> Result<Markup, Failure> {
    Ok(grants::page(call.person.role, asked.search.trim(), &asked.cursor.unwrap_or_default()))
}

pub async fn past_grants<L: Log, S: Store>(
    call: &Call<L, S>,
    WhichPage { search, cursor }: WhichPage,
) -> Result<Markup, Failure> {
    let query = GrantQuery { limit: PAGE_SIZE, cursor: optional("cursor", cursor.clone())?, search };
    Ok(grants::list(&past::list(&call.deployment(), &query).await?, &query.search, &cursor.unwrap_or_default()))
}

#[derive(Deserialize)]
pub struct WhichGrant {
    id: EventId,
    #[serde(default)]
    search: String,
    #[serde(default)]
    page: usize,
}

pub async fn one_grant<L: Log, S: Store>(
    call: &Call<L, S>,
    WhichGrant { id, search, page }: WhichGrant,
) -> Result<Markup, Failure> {
    let rows = RowQuery { search: search.trim().to_owned(), skip: places(page).start, limit: PAGE_SIZE };
    Ok(grants::one(&past::show(&call.deployment(), &id, &rows).await?, &rows.search, page, call.person.role))
}

pub async fn pause_and_revoke<L: Log, S: Store>(call: &Call<L, S>, asked: WhichPage) -> Result<Markup, Failure> {
    let pauses = resume::plan(&call.deployment()).await?.pauses;
    Ok(level_ups::page(&pauses, call.person.role, asked.search.trim(), &asked.cursor.unwrap_or_default()))
}

pub async fn latest_level_ups<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<Markup, Failure> {
    let query = LevelUpQuery { player: None, cursor: None, limit: LEVEL_UPS_AT_A_GLANCE };
    Ok(level_ups::at_a_glance(&latest(call.home(), call.store()?, &query).await?))
}

pub async fn level_up_list<L: Log, S: Store>(call: &Call<L, S>, asked: WhichPage) -> Result<Markup, Failure> {
    let search = asked.search.trim();
    let is_first = asked.cursor.is_none();
    let player = optional("the player id", (!search.is_empty()).then(|| search.to_owned()))?;
    let page = staff::overview::level_ups(call, WhichLevelUps { player, cursor: asked.cursor }).await?;
    Ok(level_ups::list(&page, search, is_first))
}

pub async fn activity_log<L: Log, S: Store>(call: &Call<L, S>, mut query: ActivityQuery) -> Result<Markup, Failure> {
    query.player = query.player.and_then(|player| player.as_str().trim().parse().ok());
    Ok(activity::page(&query, &staff::overview::activity(call, query.clone()).await?))
}

/// A filter, and a page of what it admits.
#[derive(Deserialize)]
pub struct WhichLetters {
    source: Option<String>,
    reason: Option<String>,
    id: Option<String>,
    player: Option<String>,
    #[serde(rename = "match")]
    event: Option<String>,
    since: Option<Time>,
    until: Option<Time>,
    #[serde(default)]
    page: usize,
}

impl WhichLetters {
    fn split(self) -> (LetterFilter, usize) {
        let Self { source, reason, id, player, event, since, until, page } = self;
        let [player, event] = [player, event].map(|pasted| pasted.map(|id| id.trim().to_owned()));
        (LetterFilter { source, reason, id, player, event, since, until }, page)
    }
}

pub async fn letter_filter<L: Log, S: Store>(call: &Call<L, S>, asked: WhichLetters) -> Result<Markup, Failure> {
    let (filter, page) = asked.split();
    let feeds = call.deployment().feeds();
    Ok(letters::page(&filter, page, &Vec::from_iter(feeds.iter().map(|feed| feed.source.name.as_str()))))
}

pub async fn letter_list<L: Log, S: Store>(call: &Call<L, S>, asked: WhichLetters) -> Result<Markup, Failure> {
    let (filter, page) = asked.split();
    let list = dead_letters::list(&call.deployment(), &filter, places(page), MAX_WHOLE_VALUE_BYTES).await?;
    Ok(letters::list(&list, &filter, page, call.person.role))
}

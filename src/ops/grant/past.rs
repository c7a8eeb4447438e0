//! Listing past grants, and showing one. Both leave out what was refused, and the rows of erased players.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::catalog::{self, GrantRow, LeftOut, PastGrant, PastGrantWithRows, SentRounds};
use super::error::GrantError;
use super::locations::{GrantFinder, Location, Lookup};
use super::messages::GrantMessage;
use super::refusals::Refusals;
use crate::ops::deployment::Deployment;
use crate::ports::{Log, Offset, Record, Result, Store};
use crate::primitives::EventId;

pub const DEFAULT_LIMIT: usize = 1000;
pub const MAX_LIMIT: usize = 100_000;
/// A list reads the topic backwards in windows of offsets. Each is twice the last, up to this size.
const MAX_WINDOW: Offset = 16_384;
/// A search gives up after this many messages, and its cursor goes on from there.
const MAX_SEARCHED: usize = 200_000;

pub struct GrantQuery {
    /// From 1 to [`MAX_LIMIT`].
    pub limit: usize,
    /// From the page of later grants.
    pub cursor: Option<Location>,
    /// Text that the id, the author or the reason must contain, in any letter case.
    pub search: String,
}

impl Default for GrantQuery {
    fn default() -> Self {
        Self { limit: DEFAULT_LIMIT, cursor: None, search: String::new() }
    }
}

/// Which rows of a grant.
pub struct RowQuery {
    /// Text that the id of the player or the mini must contain.
    pub search: String,
    pub skip: usize,
    pub limit: usize,
}

impl RowQuery {
    pub fn first(limit: usize) -> Self {
        Self { search: String::new(), skip: 0, limit }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct PastGrants {
    /// The latest ones, oldest first.
    pub grants: Vec<PastGrant>,
    /// For the page of earlier grants. It is null if there are none.
    pub next_cursor: Option<String>,
}

/// A grant is on the page that has its first message. Its later messages and its undo are found through the index.
pub async fn list<L: Log, S: Store>(deployment: &Deployment<L, S>, query: &GrantQuery) -> Result<PastGrants> {
    let erased = deployment.erased().await?;
    let refusals = Refusals::read(&deployment.home).await?;
    let left_out = LeftOut { refused: Some(&refusals), erased: Some(&erased) };
    let finder = GrantFinder::open(&deployment.home, deployment.store().ok()).await?;
    let limit = query.limit.clamp(1, MAX_LIMIT);
    let search = query.search.to_lowercase();
    let matches = |texts: [&str; 3]| texts.iter().any(|text| text.to_lowercase().contains(&search));

    let mut found = BTreeMap::<Location, PastGrant>::new();
    let mut ids_read = BTreeSet::new();
    let mut messages_searched = 0;
    // Our own grants take two offsets each, because of the transaction's marker.
    let mut window = (2 * limit as Offset + 2).min(MAX_WINDOW);
    for (partition, retained) in finder.retained.iter().rev() {
        let partition = partition.number;
        let mut end = match query.cursor {
            Some(cursor) if cursor.partition < partition => continue,
            Some(cursor) if cursor.partition == partition => cursor.offset.min(retained.end),
            _ => retained.end,
        };
        while end > retained.start {
            let start = retained.start.max(end - window);
            let mut ids = BTreeSet::new();
            let add_id = |_: &Record, message: GrantMessage| {
                messages_searched += 1;
                let origin = &message.accepted.origin;
                if matches([message.id.as_str(), &origin.author, &origin.reason]) && ids_read.insert(message.id.clone())
                {
                    ids.insert(message.id);
                }
                Ok(())
            };
            finder.read_offsets(partition, start..end, add_id).await?;
            if !ids.is_empty() {
                let mut grants = catalog::read(&finder, &ids, left_out, |_| Ok(())).await?;
                // The search is made again, because an erased player's id is starred by now and must not be found.
                grants.retain(|first, grant| {
                    query.cursor.is_none_or(|cursor| *first < cursor)
                        && matches([grant.id.as_str(), &grant.author, &grant.reason])
                });
                found.append(&mut grants);
            }

            // Grants that begin before this window have been found only if they go on into it.
            let reached = Location { partition, offset: start };
            if let Some((oldest, _)) = found.range(reached..).nth_back(limit - 1)
                && found.range(reached..*oldest).next().is_some()
            {
                let oldest = *oldest;
                return Ok(page_from(found, oldest));
            }
            if !search.is_empty() && messages_searched >= MAX_SEARCHED {
                return Ok(page_from(found, reached));
            }
            end = start;
            window = (2 * window).min(MAX_WINDOW);
        }
    }
    Ok(PastGrants { grants: found.into_values().collect(), next_cursor: None })
}

fn page_from(mut found: BTreeMap<Location, PastGrant>, oldest: Location) -> PastGrants {
    PastGrants { grants: found.split_off(&oldest).into_values().collect(), next_cursor: Some(oldest.to_string()) }
}

/// With the rows that `rows` chooses. The id of a later round of an adjustment or an undo shows all its rounds.
pub async fn show<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    id: &EventId,
    rows: &RowQuery,
) -> Result<PastGrantWithRows, GrantError> {
    let erased = deployment.erased().await?;
    let refusals = Refusals::read(&deployment.home).await?;
    let left_out = LeftOut { refused: Some(&refusals), erased: Some(&erased) };
    let finder = GrantFinder::open(&deployment.home, deployment.store().ok()).await?;
    let mut whole_id = id.clone();
    let find_whole = |_: &Record, message: GrantMessage| {
        if message.round == *id {
            whole_id = message.id;
        }
        Ok(())
    };
    finder.read_first_of_each(finder.runs(&[Lookup::Grant(id)]).await?, find_whole).await?;
    let mut sent = SentRounds::default();
    let found = catalog::read(&finder, &[whole_id].into(), left_out, |message| sent.add(message)).await?.pop_last();
    let (_, grant) = found.ok_or_else(|| GrantError::NotFound { id: id.clone() })?;
    let row = |((player_id, mini_id), xp)| GrantRow { player_id, mini_id, xp };
    sent.amounts
        .retain(|(player, mini), _| [player.as_str(), mini.as_str()].iter().any(|id| id.contains(&rows.search)));
    let minis = sent.amounts.len();
    let awards = sent.amounts.into_iter().skip(rows.skip).take(rows.limit).map(row).collect();
    Ok(PastGrantWithRows { grant, minis, awards })
}

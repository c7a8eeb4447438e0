//! One player's closed letters, which are all that is left to say where their XP went.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::index::{LetterIndex, LetterKey, MirroredLetters};
use super::scan::{LetterAt, LetterFetch, LetterScan, only_extent, retained, scan};
use crate::control::Home;
use crate::ops::deployment::Deployment;
use crate::ops::privacy::erased::without_erased;
use crate::ports::{Log, Offset, Result, Scan, Store, block_of};
use crate::primitives::PlayerId;
use crate::wire::closed_letter::Resolution;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::search;

/// Of a player's latest letters, open or closed.
pub const MOST_LOOKED_AT: usize = 100;
const OFFSETS_AT_ONCE: usize = 5000;

pub struct ClosedLetter {
    pub letter: DeadLetter,
    pub resolution: Resolution,
}

/// Newest first. A letter that cannot be decoded names nobody for certain, and is left out.
pub async fn closed_of_player<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    player: &PlayerId,
) -> Result<Vec<ClosedLetter>> {
    let home = &deployment.home;
    let erased = deployment.erased().await?;
    if erased.has(player) {
        return Ok(Vec::new());
    }
    let mirrored = MirroredLetters::open(home, deployment.store()?).await?;
    let mut letters = retained(home, &home.names.dead_letter).await?;
    let mut closings = retained(home, &home.names.closed_letter).await?;
    let mut found = Vec::new();
    if let Some(mirrored) = &mirrored {
        found = indexed(home, &mirrored.index, player, letters.start).await?;
        letters.start = letters.start.max(only_extent(&mirrored.letters.uncopied).start);
        closings.start = closings.start.max(only_extent(&mirrored.closings.uncopied).start);
    }
    let names_the_player = |found: &LetterAt| {
        let awards = search::content(&found.letter.value).map(|(_, awards)| awards).unwrap_or_default();
        awards.iter().any(|award| award.player_id == player.as_str())
    };
    let mut unindexed = LetterScan::of(home, letters)?;
    while let Some(some) = unindexed.next_with_offsets().await? {
        found.extend(some.into_iter().filter(names_the_player));
        found.drain(..found.len().saturating_sub(MOST_LOOKED_AT));
    }

    let ids = Vec::from_iter(found.iter().map(|found| found.id));
    let mut resolutions: BTreeMap<Uuid, Option<Resolution>> = ids.iter().map(|id| (*id, None)).collect();
    if let Some(mirrored) = &mirrored {
        let histories = mirrored.index.histories(&ids).await?;
        resolutions.extend(ids.iter().copied().zip(histories.into_iter().map(|history| history.resolution)));
    }
    let mut unindexed = scan(home, &home.names.closed_letter, closings)?;
    while let Some(chunk) = unindexed.next().await? {
        for record in chunk.records {
            if let Some((id, resolution)) = Resolution::decode(&record.key, &record.headers, &record.value) {
                resolutions.entry(id).and_modify(|known| *known = known.take().max(Some(resolution)));
            }
        }
    }
    // Taking each resolution out lists a letter once, however often it was written.
    let closed = |LetterAt { id, letter, .. }| {
        Some(ClosedLetter { resolution: resolutions.remove(&id)??, letter: without_erased(letter, &erased) })
    };
    Ok(found.into_iter().rev().filter_map(closed).collect())
}

/// The player's latest letters in the index, oldest first.
async fn indexed<L: Log, S: Store>(
    home: &Home<L>,
    index: &LetterIndex<'_, S>,
    player: &PlayerId,
    topic_start: Offset,
) -> Result<Vec<LetterAt>> {
    let key = index.hash(&LetterKey::Player(player.as_str()));
    let mut offsets = Vec::new();
    loop {
        let more = index.offsets(key, offsets.last().map_or(topic_start, |last| last + 1), OFFSETS_AT_ONCE).await?;
        offsets.extend(&more);
        offsets.drain(..offsets.len().saturating_sub(MOST_LOOKED_AT));
        if more.len() < OFFSETS_AT_ONCE {
            break;
        }
    }
    let mut found = Vec::new();
    for in_block in offsets.chunk_by(|offset, next| block_of(*offset) == block_of(*next)) {
        let mut rows = index.letters(in_block[0]..in_block[in_block.len() - 1] + 1).await?;
        rows.retain(|row| in_block.contains(&row.offset));
        let mut fetch = LetterFetch::start(home, rows.into())?;
        while let Some(fetch) = fetch.as_mut().filter(|fetch| !fetch.is_done()) {
            found.extend(fetch.next().await?);
        }
    }
    Ok(found)
}

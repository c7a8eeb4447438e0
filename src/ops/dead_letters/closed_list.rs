//! One player's closed letters, which are all that is left to say where their XP went.

use std::collections::BTreeMap;
use std::ops::Range;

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

const OFFSETS_AT_ONCE: usize = 5000;

#[derive(Default)]
pub struct ClosedLetters {
    /// Newest first.
    pub letters: Vec<(DeadLetter, Resolution)>,
    /// `None` if the player has no older letter.
    pub older_are_before: Option<Offset>,
}

/// Those that are closed among the player's last `limit` letters before an offset. A letter that cannot be decoded names
/// nobody for certain, and is left out.
pub async fn closed_of_player<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    player: &PlayerId,
    event: Option<&str>,
    before: Offset,
    limit: usize,
) -> Result<ClosedLetters> {
    let home = &deployment.home;
    let erased = deployment.erased().await?;
    if erased.has(player) {
        return Ok(ClosedLetters::default());
    }
    let mirrored = MirroredLetters::open(home, deployment.store()?).await?;
    let mut letters = retained(home, &home.names.dead_letter).await?;
    letters.end = letters.end.min(before);
    let mut closings = retained(home, &home.names.closed_letter).await?;
    let mut found = Vec::new();
    if let Some(mirrored) = &mirrored {
        let key = event.map_or(LetterKey::Player(player.as_str()), LetterKey::Event);
        found = last_indexed(home, &mirrored.index, &key, letters.clone(), limit + 1).await?;
        letters.start = letters.start.max(only_extent(&mirrored.letters.uncopied).start);
        closings.start = closings.start.max(only_extent(&mirrored.closings.uncopied).start);
    }
    let is_wanted = |found: &LetterAt| {
        let (id, awards) = search::content(&found.letter.value).unwrap_or_default();
        awards.iter().any(|award| award.player_id == player.as_str()) && event.is_none_or(|event| event == id)
    };
    letters.start = letters.start.min(letters.end);
    let mut unindexed = LetterScan::of(home, letters)?;
    while let Some(some) = unindexed.next_with_offsets().await? {
        found.extend(some.into_iter().filter(is_wanted));
        found.drain(..found.len().saturating_sub(limit + 1));
    }
    // One more than the limit was kept, only to show that there are older ones.
    let older_are_before = (found.len() > limit).then(|| found.remove(0).offset + 1);
    found.retain(is_wanted);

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
    let closed = |LetterAt { id, letter, .. }| Some((without_erased(letter, &erased), resolutions.remove(&id)??));
    Ok(ClosedLetters { letters: found.into_iter().rev().filter_map(closed).collect(), older_are_before })
}

/// The last `count` letters that the index has under a key and within these offsets, oldest first.
async fn last_indexed<L: Log, S: Store>(
    home: &Home<L>,
    index: &LetterIndex<'_, S>,
    key: &LetterKey<'_>,
    within: Range<Offset>,
    count: usize,
) -> Result<Vec<LetterAt>> {
    let key = index.hash(key);
    let mut offsets = Vec::new();
    loop {
        let mut more =
            index.offsets(key, offsets.last().map_or(within.start, |last| last + 1), OFFSETS_AT_ONCE).await?;
        more.retain(|offset| *offset < within.end);
        offsets.extend(&more);
        offsets.drain(..offsets.len().saturating_sub(count));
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

//! The open letters that the index holds, block by block. A block's rows are read only if its summary will not do.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::ops::Range;

use uuid::Uuid;

use super::filter::LetterFilter;
use super::index::{LetterIndex, LetterKey};
use crate::ports::{BLOCK_OFFSETS, BlockSummary, IndexedLetter, Offset, Result, Store, block_of};

/// How many letters have each reason. None has 0.
pub type ByReason = BTreeMap<String, usize>;

pub struct OpenBlocks<'a, S> {
    index: LetterIndex<'a, S>,
    filter: &'a LetterFilter,
    /// From the start of the topic. The index has every letter at these offsets.
    offsets: Range<Offset>,
    /// The blocks that may have an open letter which the filter admits, oldest first.
    unread: VecDeque<Block>,
    /// If there are any, every letter that the filter admits is under one of these keys.
    keys: Vec<Uuid>,
}

struct Block {
    offsets: Range<Offset>,
    /// How many open letters the filter admits, if the summary says.
    count: Option<ByReason>,
}

impl<'a, S: Store> OpenBlocks<'a, S> {
    /// `recently_closed` are the ids of the closings that the index may lack.
    pub async fn start(
        index: LetterIndex<'a, S>,
        filter: &'a LetterFilter,
        offsets: Range<Offset>,
        recently_closed: &HashSet<Uuid>,
    ) -> Result<Self> {
        let mut ids = Vec::from_iter(recently_closed.iter().copied());
        // A hash set's order would make a simulated schedule differ from run to run.
        ids.sort_unstable();
        let histories = index.histories(&ids).await?;
        let outdated: BTreeSet<Offset> =
            histories.into_iter().flat_map(|history| history.offsets).map(block_of).collect();

        let keys: Vec<Uuid> = keys_of(filter).iter().map(|key| index.hash(key)).collect();
        let blocks = block_of(offsets.start)..offsets.end;
        let summaries = index.summaries(blocks.clone()).await?;
        let mut unread = VecDeque::new();
        for first in blocks.step_by(BLOCK_OFFSETS as usize) {
            let whole = first..first + BLOCK_OFFSETS;
            let part = whole.start.max(offsets.start)..whole.end.min(offsets.end);
            let count = summaries.get(&first).and_then(|summary| count_in(summary, filter, offsets.start));
            // In any other case the summary's count is only an upper bound.
            let is_exact = part == whole && keys.is_empty() && !outdated.contains(&first);
            if count.as_ref().is_none_or(|count| !count.is_empty()) && !part.is_empty() {
                unread.push_back(Block { offsets: part, count: count.filter(|_| is_exact) });
            }
        }
        Ok(Self { index, filter, offsets, unread, keys })
    }

    /// The next block's letters that are open by the index, and that the filter may admit.
    pub async fn next(&mut self) -> Result<Option<Vec<IndexedLetter>>> {
        let Some(block) = self.unread.pop_front() else { return Ok(None) };
        let mut letters = if self.keys.is_empty() {
            self.index.letters(block.offsets).await?
        } else {
            self.under_keys(block).await?
        };
        // Of the copies of a letter, the first that the topic still holds stands for it.
        let is_first = |letter: &IndexedLetter| letter.repeats.is_none_or(|earlier| earlier < self.offsets.start);
        letters.retain(|letter| !letter.is_closed && is_first(letter) && self.filter.may_admit(letter));
        Ok(Some(letters))
    }

    /// Adds up the blocks whose summaries will do, and leaves only the others to [`Self::next`].
    pub fn take_counted(&mut self) -> ByReason {
        let mut counted = ByReason::new();
        for (reason, count) in self.unread.iter().flat_map(|block| block.count.iter().flatten()) {
            *counted.entry(reason.clone()).or_default() += count;
        }
        self.unread.retain(|block| block.count.is_none());
        counted
    }

    /// Also passes over the later blocks that have nothing under the keys.
    async fn under_keys(&mut self, block: Block) -> Result<Vec<IndexedLetter>> {
        let mut found = BTreeSet::new();
        for key in &self.keys {
            // One more than a block holds, so that each key shows its next offset past this block.
            found.extend(self.index.offsets(*key, block.offsets.start, BLOCK_OFFSETS as usize + 1).await?);
        }
        let next = found.split_off(&block.offsets.end).pop_first().unwrap_or(Offset::MAX);
        self.unread.drain(..self.unread.partition_point(|block| block.offsets.end <= next));

        let Some((first, last)) = found.first().zip(found.last()) else { return Ok(Vec::new()) };
        let mut letters = self.index.letters(*first..last + 1).await?;
        letters.retain(|letter| found.contains(&letter.offset));
        Ok(letters)
    }
}

/// The narrowest that the filter allows.
fn keys_of(filter: &LetterFilter) -> Vec<LetterKey<'_>> {
    if let Some(id) = &filter.id {
        // No letter has the nil id.
        vec![LetterKey::Letter(id.parse().unwrap_or_default())]
    } else if let Some(event) = &filter.event {
        vec![LetterKey::Event(event), LetterKey::Unsearchable]
    } else if let Some(player) = &filter.player {
        vec![LetterKey::Player(player), LetterKey::Unsearchable]
    } else {
        Vec::new()
    }
}

/// How many open letters have the filter's source, reason and time. `None` if only the rows can tell.
fn count_in(summary: &BlockSummary, filter: &LetterFilter, topic_start: Offset) -> Option<ByReason> {
    if summary.first_repeated.is_some_and(|earlier| earlier < topic_start) {
        return None;
    }
    let span = filter.span();
    let mut count = ByReason::new();
    for group in summary.open.iter().filter(|group| filter.admits_kind(&group.source, &group.reason)) {
        if span.contains(&group.earliest) && span.contains(&group.latest) {
            *count.entry(group.reason.to_string()).or_default() += group.count;
        } else if group.latest >= span.start && group.earliest < span.end {
            return None;
        }
    }
    Some(count)
}

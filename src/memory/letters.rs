//! The index of dead letters.

use std::collections::BTreeMap;
use std::ops::Range;

use uuid::Uuid;

use super::tables::Memory;
use crate::ports::{BlockSummary, IndexedLetter, LetterHistory, LetterStore, Offset, Result};
use crate::wire::closed_letter::Resolution;

impl LetterStore for Memory {
    async fn save_letter_offsets(&self, offsets: &[(Uuid, Offset)]) -> Result<()> {
        let mut tables = self.tables();
        for (key, offset) in offsets {
            tables.letter_keys.entry(*key).or_default().offsets.insert(*offset);
        }
        Ok(())
    }

    async fn letter_offsets(&self, key: Uuid, from: Offset, limit: usize) -> Result<Vec<Offset>> {
        let tables = self.tables();
        let offsets = tables.letter_keys.get(&key).into_iter().flat_map(|history| history.offsets.range(from..));
        Ok(offsets.take(limit).copied().collect())
    }

    async fn last_letter_offset(&self, key: Uuid) -> Result<Option<Offset>> {
        Ok(self.tables().letter_keys.get(&key).and_then(|history| history.offsets.last().copied()))
    }

    async fn save_resolutions(&self, resolutions: &[(Uuid, Resolution)]) -> Result<()> {
        let mut tables = self.tables();
        for (key, resolution) in resolutions {
            let stored = &mut tables.letter_keys.entry(*key).or_default().resolution;
            if stored.as_ref().is_none_or(|stored| stored.closing <= resolution.closing) {
                *stored = Some(resolution.clone());
            }
        }
        Ok(())
    }

    async fn letter_histories(&self, keys: &[Uuid]) -> Result<BTreeMap<Uuid, LetterHistory>> {
        let tables = self.tables();
        Ok(keys.iter().filter_map(|key| Some((*key, tables.letter_keys.get(key)?.clone()))).collect())
    }

    async fn save_letters(&self, index: Uuid, letters: &[IndexedLetter]) -> Result<()> {
        let mut tables = self.tables();
        for letter in letters {
            let key = (index, letter.offset);
            let repeats = letter.repeats.or_else(|| tables.letters.get(&key)?.repeats);
            tables.letters.insert(key, IndexedLetter { repeats, ..letter.clone() });
            if letter.is_closed {
                tables.closed_letters.insert(key);
            }
        }
        Ok(())
    }

    async fn close_letters(&self, index: Uuid, offsets: &[Offset]) -> Result<()> {
        self.tables().closed_letters.extend(offsets.iter().map(|offset| (index, *offset)));
        Ok(())
    }

    async fn letters(&self, index: Uuid, offsets: Range<Offset>) -> Result<Vec<IndexedLetter>> {
        let tables = self.tables();
        let letters = tables.letters.range((index, offsets.start)..(index, offsets.end));
        let letters = letters
            .map(|(key, letter)| IndexedLetter { is_closed: tables.closed_letters.contains(key), ..letter.clone() });
        Ok(letters.collect())
    }

    async fn save_block_summary(&self, index: Uuid, block: Offset, summary: &BlockSummary) -> Result<()> {
        let mut tables = self.tables();
        let stored = tables.letter_summaries.entry((index, block)).or_default();
        if summary.facts > stored.facts {
            stored.clone_from(summary);
        }
        Ok(())
    }

    async fn block_summaries(&self, index: Uuid, blocks: Range<Offset>) -> Result<BTreeMap<Offset, BlockSummary>> {
        let tables = self.tables();
        let summaries = tables.letter_summaries.range((index, blocks.start)..(index, blocks.end));
        Ok(summaries.map(|((_, block), summary)| (*block, summary.clone())).collect())
    }
}

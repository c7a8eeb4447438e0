//! The index of dead letters. Every write only adds, so writes may be repeated and may land in any order.
//!
//! A *key* is a salted hash of whatever letters are looked up by. A *block* is [`BLOCK_OFFSETS`] offsets in a row of
//! the dead-letter topic, and is named by the first of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use uuid::Uuid;

use crate::ports::error::Call;
use crate::ports::log::Offset;
use crate::primitives::Time;
use crate::wire::closed_letter::Resolution;

pub const BLOCK_OFFSETS: Offset = 1024;

pub fn block_of(offset: Offset) -> Offset {
    offset - offset.rem_euclid(BLOCK_OFFSETS)
}

/// A call that takes a slice takes up to about fifty items.
pub trait LetterStore {
    /// Adds each offset to those of its key.
    fn save_letter_offsets(&self, offsets: &[(Uuid, Offset)]) -> impl Call<()>;

    /// The lowest offsets of this key, from `from` on, in rising order.
    fn letter_offsets(&self, key: Uuid, from: Offset, limit: usize) -> impl Call<Vec<Offset>>;

    fn last_letter_offset(&self, key: Uuid) -> impl Call<Option<Offset>>;

    /// A retry outranks a dismissal, whichever is saved last.
    fn save_resolutions(&self, resolutions: &[(Uuid, Resolution)]) -> impl Call<()>;

    /// Leaves out the keys under which nothing was saved.
    fn letter_histories(&self, keys: &[Uuid]) -> impl Call<BTreeMap<Uuid, LetterHistory>>;

    /// It never clears `repeats` or `is_closed` of a letter that has them.
    fn save_letters(&self, index: Uuid, letters: &[IndexedLetter]) -> impl Call<()>;

    /// Sets `is_closed`, also of a letter that is saved later.
    fn close_letters(&self, index: Uuid, offsets: &[Offset]) -> impl Call<()>;

    /// In rising order. The offsets lie within one block.
    fn letters(&self, index: Uuid, offsets: Range<Offset>) -> impl Call<Vec<IndexedLetter>>;

    /// Keeps the summary that covers more facts.
    fn save_block_summary(&self, index: Uuid, block: Offset, summary: &BlockSummary) -> impl Call<()>;

    /// Of the blocks that start at these offsets.
    fn block_summaries(&self, index: Uuid, blocks: Range<Offset>) -> impl Call<BTreeMap<Offset, BlockSummary>>;
}

/// What is saved under a letter's own key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LetterHistory {
    /// There are several if the letter was written again, as after a crash.
    pub offsets: BTreeSet<Offset>,
    pub resolution: Option<Resolution>,
}

/// One record of the dead-letter topic, without its value and its message, which may name players.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexedLetter {
    pub offset: Offset,
    pub id: Uuid,
    pub refused_at: Time,
    pub source: String,
    pub reason: String,
    /// The offset of the previous copy of this letter.
    pub repeats: Option<Offset>,
    pub is_closed: bool,
}

/// Spares a count from reading a block's letters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockSummary {
    /// The letters that it covers, plus those of them that are closed, plus those that are repeats.
    pub facts: i64,
    /// The open letters that are no repeats.
    pub open: Vec<OpenGroup>,
    /// The lowest `repeats` of an open letter. Once that offset has expired, the repeat stands in for the letter.
    pub first_repeated: Option<Offset>,
}

/// A block's open letters of one source and reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenGroup {
    pub source: String,
    pub reason: String,
    pub count: usize,
    pub earliest: Time,
    pub latest: Time,
}

//! What was refused: counting it, listing it, sending it again, and closing it.
//!
//! Two topics are the record: the dead-letter topic has the letters, and the closed-letter topic says which are no
//! longer open. The instances copy both into an [index](index) in the store. A reader takes what it can from the
//! index and the rest from the topics, so it gives the same answer with no instance running, or with no store.

mod blocks;
mod carry_over;
mod closed;
mod closed_list;
pub mod dismiss;
mod fates;
mod filter;
mod index;
mod indexer;
mod list;
mod open;
mod original;
mod refused;
pub mod retry;
mod scan;
mod selection;

pub use carry_over::carry_over;
pub use closed::close;
pub use fates::{Fate, Fates};
pub use filter::LetterFilter;
pub use indexer::LetterIndexer;
pub use list::{LetterList, ListedLetter, list};
pub use open::{OpenCount, count, note_closed};
pub use original::original;
pub use refused::{RefusedCursor, RefusedPage, RefusedQuery, refused};
pub use scan::LetterScan;
pub use selection::{AsOf, LettersError};

pub use crate::wire::closed_letter::{Closing, Resolution};

//! A player as their owner, or a reader, knows them.

use std::collections::BTreeMap;

use super::sum::map_bytes;
use super::{Book, Event, IdHashes, Marks, PastIds, Rollup, Sum};
use crate::primitives::{Day, MiniId};

/// A player's rollup and marks, which the store gives in one read. A player's first write includes a rollup, even an
/// empty one, so for a player with no head there is no tail to read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub rollup: Rollup,
    pub marks: Marks,
    /// Those of the last days before the cutoff. They are stored with the rollup, and only an owner reads them.
    pub recent_ids: PastIds,
}

/// A total is the rollup plus the *tail*: the books from the cutoff on. No entry is in both.
#[derive(Debug, Default)]
pub struct Player {
    pub(super) rollup: Rollup,
    /// The whole tail, and some days before the cutoff that have just had entries. Each book covers all of its day.
    pub(super) books: BTreeMap<Day, Box<Book>>,
    pub(super) past_ids: PastIds,
    pub marks: Marks,
}

impl Player {
    /// `tail` must be whole days.
    pub fn new(head: Head, tail: &[Event]) -> Self {
        let mut books = BTreeMap::<Day, Box<Book>>::new();
        for event in tail {
            books.entry(event.time.day()).or_default().add_stored(event);
        }
        Self { rollup: head.rollup, books, past_ids: head.recent_ids, marks: head.marks }
    }

    /// For a reader, who takes these days of the tail from their stored sums. An owner needs their ids as well.
    pub fn with_day_sums(mut self, sums: impl IntoIterator<Item = (Day, Sum)>) -> Self {
        self.books.extend(sums.into_iter().map(|(day, sum)| (day, Book::folded(sum, IdHashes::default()).into())));
        self
    }

    pub fn totals(&self) -> Sum {
        let mut totals = self.rollup.sum.clone();
        self.books.range(self.rollup.cutoff..).for_each(|(_, book)| totals.add(book.sum()));
        totals
    }

    /// `None` for a mini that the player does not have.
    pub fn total_of(&self, mini: &MiniId) -> Option<i64> {
        let sums = self.books.range(self.rollup.cutoff..).map(|(_, book)| book.sum()).chain([&self.rollup.sum]);
        sums.filter_map(|sum| Some(sum.minis.get(mini)?.xp)).reduce(i64::saturating_add)
    }

    /// How many entries the totals cover.
    pub(super) fn entries(&self) -> i64 {
        self.books.range(self.rollup.cutoff..).map(|(_, book)| book.sum().entries).sum::<i64>()
            + self.rollup.sum.entries
    }

    /// Every sum in memory. Together they name each of the player's minis, some more than once.
    pub(super) fn sums(&self) -> impl Iterator<Item = &Sum> {
        self.books.values().map(|book| book.sum()).chain([&self.rollup.sum])
    }

    /// An estimate of the memory held.
    pub fn bytes(&self) -> usize {
        const FIXED: usize = 384;
        let books = self.books.values().map(|book| book.bytes());
        let past_ids = self.past_ids.0.values().map(IdHashes::bytes);
        books.chain(past_ids).chain([FIXED, self.rollup.sum.bytes(), map_bytes(&self.marks.0)]).sum()
    }
}

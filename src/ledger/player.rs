//! A player as their owner, or a reader, knows them.

use std::collections::BTreeMap;

use super::sum::map_bytes;
use super::{Book, Event, Marks, Rollup, Sum};
use crate::primitives::Day;

/// A player's rollup and marks, which the store gives in one read. A player's first write includes a rollup, even an
/// empty one, so for a player with no head there is no tail to read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub rollup: Rollup,
    pub marks: Marks,
}

/// A total is the rollup plus the *tail*: the books from the cutoff on. No entry is in both.
#[derive(Debug, Default)]
pub struct Player {
    pub(super) rollup: Rollup,
    /// The whole tail, and some days before the cutoff that were summed lately. Each book holds all of its day.
    pub(super) books: BTreeMap<Day, Box<Book>>,
    pub marks: Marks,
}

impl Player {
    pub fn new(head: Head, tail: &[Event]) -> Self {
        let mut player = Self { rollup: head.rollup, books: BTreeMap::new(), marks: head.marks };
        player.add_stored(tail);
        player
    }

    /// Adds events that were read from the ledger. They must be whole days.
    pub(super) fn add_stored(&mut self, events: &[Event]) {
        for event in events {
            self.books.entry(event.time.day()).or_default().admit(event);
        }
    }

    pub fn totals(&self) -> Sum {
        let tail = self.books.range(self.rollup.cutoff..).map(|(_, book)| book.sum());
        tail.chain([&self.rollup.sum]).sum()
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
        books.chain([FIXED, self.rollup.sum.bytes(), map_bytes(&self.marks.0)]).sum()
    }
}

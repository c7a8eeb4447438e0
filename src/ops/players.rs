//! Going through every player, or through some, a page at a time.

use std::ops::RangeInclusive;

use crate::ports::{Result, Store, Token};
use crate::primitives::PlayerId;
use crate::retry::RetryPolicy;

const PAGE: usize = 1000;

#[derive(Clone, Copy)]
enum ListedBy {
    Entries,
    AnyTable,
}

pub struct Players<'a, S> {
    store: &'a S,
    tokens: RangeInclusive<Token>,
    from: Token,
    left: usize,
    listed_by: ListedBy,
    /// The share of its players that has been given out.
    pub seen: f64,
}

impl<'a, S: Store> Players<'a, S> {
    /// All players, or a fair sample of at most `sample`.
    pub fn new(store: &'a S, sample: Option<usize>) -> Self {
        Self { left: sample.unwrap_or(usize::MAX), ..Self::within(store, Token::MIN..=Token::MAX) }
    }

    pub fn within(store: &'a S, tokens: RangeInclusive<Token>) -> Self {
        Self { store, from: *tokens.start(), tokens, left: usize::MAX, listed_by: ListedBy::Entries, seen: 0.0 }
    }

    /// Also those who have sums or marks and no entry, as a zombie or a restore can leave them.
    pub fn in_any_table(self) -> Self {
        Self { listed_by: ListedBy::AnyTable, ..self }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<PlayerId>>> {
        if self.left == 0 {
            return Ok(None);
        }
        let limit = self.left.min(PAGE);
        let mut page = RetryPolicy::BRIEF.retry(|| self.store.players(self.from, limit)).await?;
        if let ListedBy::AnyTable = self.listed_by {
            page =
                page.merged_with(RetryPolicy::BRIEF.retry(|| self.store.players_with_heads(self.from, limit)).await?);
        }
        let next = page.next.filter(|next| self.tokens.contains(next));
        self.left = if next.is_some() { self.left.saturating_sub(page.players.len()) } else { 0 };
        self.from = next.unwrap_or(*self.tokens.end());
        self.seen = share_before(self.from, &self.tokens);
        let ours = page.players.into_iter().filter(|(token, _)| self.tokens.contains(token));
        Ok(Some(ours.map(|(_, player)| player).collect()))
    }
}

/// Each page comes with the share of the players that is before it.
pub fn pages<T>(players: &[T]) -> impl Iterator<Item = (&[T], f64)> {
    players.chunks(PAGE).enumerate().map(|(index, page)| (page, (index * PAGE) as f64 / players.len() as f64))
}

/// Players are spread evenly over the tokens.
pub fn share_before(token: Token, tokens: &RangeInclusive<Token>) -> f64 {
    token.abs_diff(*tokens.start()) as f64 / tokens.end().abs_diff(*tokens.start()) as f64
}

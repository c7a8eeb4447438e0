//! Reading the entries of every player, several ranges of tokens at once.

use std::ops::{Range, RangeInclusive};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, TryStreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::{Line, lines};
use super::players::share_before;
use super::read::is_among;
use crate::ledger::{Kind, Row};
use crate::ports::{Cursor, Result, Store, Token};
use crate::primitives::{MiniPattern, PlayerId, Time};
use crate::retry::RetryPolicy;

const RANGES_AT_ONCE: usize = 4;
/// Few enough that a request which finds none of their rows in its days still answers in time.
const PLAYERS_IN_A_RANGE: usize = 2000;
const FEWEST_RANGES: u64 = 64;

/// Which entries. An adjustment stores its own, so fields are only added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EntryFilter {
    pub since: Option<Time>,
    /// Not included.
    pub until: Option<Time>,
    pub datacenter: Option<String>,
    pub mode: Option<String>,
    pub build: Option<String>,
    /// With none, every mini.
    pub minis: Vec<MiniPattern>,
    pub kind: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub player: Option<PlayerId>,
    /// It also admits every entry that a copy has displaced, since the ledger does not say when that happened.
    #[serde(skip)]
    pub arrived_since: Option<Time>,
}

impl EntryFilter {
    fn admits(&self, player: &PlayerId, line: &Line) -> bool {
        let is = |wanted: &Option<String>, value: &str| wanted.as_ref().is_none_or(|wanted| wanted == value);
        self.span().contains(&line.event_time)
            && is(&self.datacenter, &line.datacenter)
            && is(&self.mode, &line.mode)
            && is(&self.build, &line.build)
            && self.kind.is_none_or(|kind| kind == line.kind)
            && is_among(&line.mini_id, &self.minis)
            && self.player.as_ref().is_none_or(|wanted| wanted == player)
            && self.arrived_since.is_none_or(|since| line.arrived_at >= since || (line.conflict && !line.counted))
    }

    /// Whether there can be an entry that both admit.
    pub fn overlaps(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
            one.is_none() || other.is_none() || one == other
        }
        let share_a_mini = self.minis.is_empty()
            || other.minis.is_empty()
            || self.minis.iter().any(|ours| other.minis.iter().any(|theirs| patterns_overlap(ours, theirs)));
        self.span().start.max(other.span().start) < self.span().end.min(other.span().end)
            && agree(&self.datacenter, &other.datacenter)
            && agree(&self.mode, &other.mode)
            && agree(&self.build, &other.build)
            && agree(&self.kind, &other.kind)
            && agree(&self.player, &other.player)
            && share_a_mini
    }

    fn span(&self) -> Range<Time> {
        self.since.unwrap_or(Time::MIN)..self.until.unwrap_or(Time::MAX)
    }

    /// Whole days, because a copy anywhere in its day decides whether a line counts.
    fn days(&self) -> Range<Time> {
        self.span().start.day().start()..self.span().end.day().end()
    }
}

fn patterns_overlap(one: &MiniPattern, other: &MiniPattern) -> bool {
    match (one, other) {
        (MiniPattern::Exact(mini), pattern) | (pattern, MiniPattern::Exact(mini)) => pattern.matches(mini),
        (MiniPattern::Prefix(one), MiniPattern::Prefix(other)) => {
            one.starts_with(other.as_str()) || other.starts_with(one.as_str())
        }
    }
}

/// One day of one player.
pub struct PlayerDay {
    pub player: PlayerId,
    /// Those that the filter admits, which may be none.
    pub lines: Vec<Line>,
    /// No more will come of this player.
    pub is_last: bool,
}

/// A range of tokens, part read. It holds back the rows of a day that may go on in the next page.
struct RangeRead {
    tokens: RangeInclusive<Token>,
    next_page: Option<Cursor>,
    rows: Vec<(PlayerId, Row)>,
}

/// It holds a page and one player's day for each range that it is reading.
pub struct LedgerScan<'a, S> {
    store: &'a S,
    filter: &'a EntryFilter,
    tokens: RangeInclusive<Token>,
    /// The first token of the next range.
    unread: Option<Token>,
    range_width: u64,
    in_flight: FuturesUnordered<BoxFuture<'a, Result<RangeRead>>>,
    /// Whether or not the filter admitted them.
    pub entries_read: u64,
}

impl<'a, S: Store> LedgerScan<'a, S> {
    pub async fn start(store: &'a S, filter: &'a EntryFilter, tokens: RangeInclusive<Token>) -> Result<Self> {
        let (unread, tokens, range_width) = if let Some(player) = &filter.player {
            let token = store.token(player)?;
            (tokens.contains(&token).then_some(token), token..=token, 0)
        } else {
            let first = RetryPolicy::BRIEF.retry(|| store.players(Token::MIN, PLAYERS_IN_A_RANGE)).await?;
            let width = first.next.unwrap_or(Token::MAX).abs_diff(Token::MIN).min(u64::MAX / FEWEST_RANGES);
            (Some(*tokens.start()), tokens, width)
        };
        let in_flight = FuturesUnordered::new();
        Ok(Self { store, filter, tokens, unread, range_width, in_flight, entries_read: 0 })
    }

    pub fn share_done(&self) -> f64 {
        self.unread.map_or(1.0, |unread| share_before(unread, &self.tokens))
    }

    /// A player's days come oldest first, and players in no order.
    pub async fn next(&mut self) -> Result<Option<Vec<PlayerDay>>> {
        while let Some(first) = self.unread.filter(|_| self.in_flight.len() < RANGES_AT_ONCE) {
            let last = first.saturating_add_unsigned(self.range_width).min(*self.tokens.end());
            self.unread = last.checked_add(1).filter(|next| self.tokens.contains(next));
            self.read_on(RangeRead { tokens: first..=last, next_page: None, rows: Vec::new() });
        }
        let Some(RangeRead { tokens, next_page, mut rows }) = self.in_flight.try_next().await? else { return Ok(None) };
        let same_day = |(one, row): &(PlayerId, Row), (other, next): &(PlayerId, Row)| {
            one == other && row.event.time.day() == next.event.time.day()
        };
        let unfinished = rows.chunk_by(same_day).next_back().filter(|_| next_page.is_some()).map_or(0, <[_]>::len);
        let held_back = rows.split_off(rows.len() - unfinished);
        let goes_on = held_back.first().map(|(player, _)| player.clone());
        if next_page.is_some() {
            self.read_on(RangeRead { tokens, next_page, rows: held_back });
        }

        let mut days = rows.chunk_by(same_day).peekable();
        let mut found = Vec::new();
        while let Some(day) = days.next() {
            let (player, _) = &day[0];
            let (_, mut lines) = lines(day.iter().map(|(_, row)| row));
            self.entries_read += lines.len() as u64;
            lines.retain(|line| self.filter.admits(player, line));
            let next_player = days.peek().and_then(|next| next.first()).map(|(player, _)| player);
            let is_last = next_player.or(goes_on.as_ref()) != Some(player);
            found.push(PlayerDay { player: player.clone(), lines, is_last });
        }
        Ok(Some(found))
    }

    fn read_on(&mut self, mut reading: RangeRead) {
        let store = self.store;
        let days = self.filter.days();
        let read = async move {
            let RangeRead { tokens, next_page, .. } = &reading;
            let page = RetryPolicy::BRIEF
                .retry(|| store.rows_of_all(tokens.clone(), days.clone(), next_page.as_ref()))
                .await?;
            reading.rows.extend(page.items);
            Ok(RangeRead { next_page: page.next, ..reading })
        };
        self.in_flight.push(read.boxed());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn filters_overlap_unless_their_times_a_label_or_their_minis_keep_them_apart() {
        let filter = |json| serde_json::from_value::<EntryFilter>(json).unwrap();
        let day = |day: u8| format!("2026-03-0{day}T00:00:00Z");
        let first = filter(json!({ "since": day(2), "until": day(4), "build": "412", "minis": ["unit.*", "account"] }));
        for (other, overlaps) in [
            (json!({}), true),
            (json!({ "since": day(3), "mode": "ranked", "build": "412" }), true),
            (json!({ "minis": ["unit.rare.*"] }), true),
            (json!({ "minis": ["weapon.*", "acc*"] }), true),
            (json!({ "since": day(4) }), false),
            (json!({ "until": day(2) }), false),
            (json!({ "build": "411" }), false),
            (json!({ "minis": ["unit", "accounts", "weapon.*"] }), false),
        ] {
            let other = filter(other);
            assert_eq!([first.overlaps(&other), other.overlaps(&first)], [overlaps; 2], "{other:?}");
        }
    }
}

//! One player's refused matches, a page at a time: the open letters, oldest first, and then the closed, newest first.

use std::fmt;
use std::str::FromStr;

use super::closed_list::closed_of_player;
use super::filter::LetterFilter;
use super::list::list;
use crate::ops::deployment::Deployment;
use crate::ports::{Log, Offset, Result, Store};
use crate::primitives::PlayerId;
use crate::wire::closed_letter::Resolution;
use crate::wire::dead_letter::DeadLetter;

pub struct RefusedQuery {
    pub player: PlayerId,
    /// Only the match or grant with this id.
    pub event: Option<String>,
    pub cursor: RefusedCursor,
    /// Of the open letters on a page, and of the letters that it looks at for closed ones.
    pub limit: usize,
    /// For the values of the open letters, as in [`list`].
    pub room: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RefusedCursor {
    /// After this many open letters.
    Open(usize),
    /// At the closed letters before this offset.
    Closed(Offset),
}

#[derive(Default)]
pub struct RefusedPage {
    /// Each with how it was closed, unless it is open.
    pub letters: Vec<(DeadLetter, Option<Resolution>)>,
    pub next: Option<RefusedCursor>,
}

pub async fn refused<L: Log, S: Store>(deployment: &Deployment<L, S>, query: &RefusedQuery) -> Result<RefusedPage> {
    let filter =
        LetterFilter { player: Some(query.player.to_string()), event: query.event.clone(), ..LetterFilter::NONE };
    let mut page = RefusedPage::default();
    let closed_before = match query.cursor {
        RefusedCursor::Closed(offset) => offset,
        RefusedCursor::Open(passed) => {
            let end = passed.saturating_add(query.limit);
            let open = list(deployment, &filter, passed..end, query.room).await?;
            page.letters.extend(open.dead_letters.into_iter().map(|listed| (listed.letter, None)));
            if open.open > end {
                return Ok(RefusedPage { next: Some(RefusedCursor::Open(end)), ..page });
            }
            Offset::MAX
        }
    };
    let closed =
        closed_of_player(deployment, &query.player, query.event.as_deref(), closed_before, query.limit).await?;
    page.letters.extend(closed.letters.into_iter().map(|(letter, resolution)| (letter, Some(resolution))));
    Ok(RefusedPage { next: closed.older_are_before.map(RefusedCursor::Closed), ..page })
}

impl Default for RefusedCursor {
    fn default() -> Self {
        Self::Open(0)
    }
}

impl fmt::Display for RefusedCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open(passed) => write!(formatter, "open-{passed}"),
            Self::Closed(offset) => write!(formatter, "closed-{offset}"),
        }
    }
}

impl FromStr for RefusedCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let cursor = match text.split_once('-') {
            Some(("open", passed)) => passed.parse().ok().map(Self::Open),
            Some(("closed", offset)) => offset.parse().ok().map(Self::Closed),
            _ => None,
        };
        cursor.ok_or("is not one that a page of refused matches gave")
    }
}

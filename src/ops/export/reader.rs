//! Every player's entries or totals, a batch at a time.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::ledger::Sum;
use crate::ops::players::Players;
use crate::ops::read::{PlayerView, in_force};
use crate::ops::scan::{EntryFilter, LedgerScan, PlayerDay};
use crate::ops::{OnProgress, loader};
use crate::ports::{Fault, Store, Token};
use crate::primitives::PlayerId;

/// One of several shares of the players, which together hold each player once.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    number: u16,
    of: u16,
}

impl Part {
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    fn tokens(self) -> RangeInclusive<Token> {
        let start = |number: u16| i128::from(Token::MIN) + (i128::from(number) << 64) / i128::from(self.of);
        start(self.number - 1) as Token..=(start(self.number) - 1) as Token
    }
}

impl FromStr for Part {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let part = text
            .split_once('/')
            .and_then(|(number, of)| Some(Self { number: number.parse().ok()?, of: of.parse().ok()? }));
        part.filter(|part| (1..=part.of).contains(&part.number)).ok_or("must be I/N with I from 1 to N, such as 1/4")
    }
}

pub struct Export<'a, S> {
    pub store: &'a S,
    pub filter: &'a EntryFilter,
    pub part: Part,
    /// The most entries, or for plain totals minis, to read in a second.
    pub rate: Option<NonZeroU32>,
    pub progress: OnProgress<'a>,
}

impl<S: Store> Export<'_, S> {
    pub async fn entries<E: From<Fault>>(
        &self,
        mut each: impl AsyncFnMut(Vec<PlayerDay>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut scan = LedgerScan::start(self.store, self.filter, self.part.tokens()).await?;
        let started = Instant::now();
        while let Some(found) = scan.next().await? {
            self.keep_pace(started, scan.entries_read, scan.share_done()).await;
            each(found).await?;
        }
        Ok(())
    }

    /// With a filter on anything but the mini, a total is the sum of the counted entries that it admits.
    pub async fn totals<E: From<Fault>>(&self, mut each: impl FnMut(PlayerView) -> Result<(), E>) -> Result<(), E> {
        let curves = self.store.curves().await?;
        let loader = loader(self.store);
        let minis = &self.filter.minis;
        let curves = in_force(&curves, self.filter.until)?;
        if *self.filter == (EntryFilter { minis: minis.clone(), ..EntryFilter::default() }) {
            let mut players = Players::within(self.store, self.part.tokens());
            let started = Instant::now();
            let mut read = 0;
            while let Some(page) = players.next().await? {
                for (id, player) in page.iter().zip(loader.players(&page).await?) {
                    let totals = player.totals();
                    read += totals.minis.len() as u64;
                    each(PlayerView::new(id.clone(), &player, totals, curves, minis))?;
                }
                self.keep_pace(started, read, players.seen).await;
            }
            return Ok(());
        }
        let mut open = BTreeMap::<PlayerId, Sum>::new();
        let add_up = async |found: Vec<PlayerDay>| {
            let mut done = Vec::new();
            for PlayerDay { player, lines, is_last } in found {
                for line in lines.into_iter().filter(|line| line.counted) {
                    let balance = open.entry(player.clone()).or_default().minis.entry(line.mini_id).or_default();
                    balance.xp = balance.xp.saturating_add(line.xp);
                }
                if is_last {
                    done.extend(open.remove_entry(&player));
                }
            }
            let ids: Vec<PlayerId> = done.iter().map(|(id, _)| id.clone()).collect();
            let mut loaded = done.into_iter().zip(loader.players(&ids).await?);
            loaded.try_for_each(|((id, totals), player)| each(PlayerView::new(id, &player, totals, curves, minis)))
        };
        self.entries(add_up).await
    }

    async fn keep_pace(&self, started: Instant, read: u64, share_done: f64) {
        (self.progress)("exporting", share_done);
        if let Some(rate) = self.rate {
            sleep_until(started + Duration::from_secs(read) / rate.get()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_every_token_once() {
        let [first, second, third] = ["1/3", "2/3", "3/3"].map(|part| part.parse::<Part>().unwrap().tokens());
        assert_eq!([*first.start(), first.end() + 1, second.end() + 1], [Token::MIN, *second.start(), *third.start()]);
        assert_eq!((*third.end(), Part::WHOLE.tokens()), (Token::MAX, Token::MIN..=Token::MAX));
        assert!(["0/3", "4/3", "1/0", "1", "a/b"].iter().all(|bad| bad.parse::<Part>().is_err()));
    }
}

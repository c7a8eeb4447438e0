//! Grants that are on the grants topic and paid nothing, because Route or a player's owner refused them.
//!
//! Whether a message is refused depends on the configuration and the clock of the moment, so only its dead letter can
//! tell. The index therefore holds every message that can be read, and what was refused is taken off when it is used.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::digest;
use super::locations::{GrantFinder, Lookup};
use super::messages::GrantMessage;
use crate::control::Home;
use crate::ledger::Event;
use crate::ops::dead_letters::{Closing, Fate, Fates};
use crate::ops::{loader, wait};
use crate::ports::{Fault, GrantPart, Log, Record, Result, Store};
use crate::primitives::{EventId, PlayerId, Time};
use crate::wire::input::Source;

#[derive(Default)]
pub struct Refusals {
    fates: Fates,
    /// Whether the dead-letter topic holds any letter of a grant that has not been retried.
    has_letters: bool,
    /// Those that owners refused, each for one player.
    shares: BTreeSet<ShareKey>,
}

type ShareKey = (EventId, Time, GrantPart);

impl Refusals {
    pub async fn read<L: Log>(home: &Home<L>) -> Result<Self> {
        let source = home.names.grants_source();
        let mut has_letters = false;
        let mut shares = BTreeSet::new();
        let fates = Fates::read(home, |letter, fate| {
            if letter.source != Source::GRANTS || fate == Fate::Closed(Closing::Retried) {
                return;
            }
            has_letters = true;
            if letter.is_for_share()
                && let Some(message) = GrantMessage::read(&source, &letter.value)
            {
                shares.extend(message.accepted.shares.iter().map(share_key));
            }
        })
        .await?;
        Ok(Self { fates, has_letters, shares })
    }

    /// The message without the shares that were refused, or `None` if all of it was.
    pub fn given_part(&self, record: &Record, mut message: GrantMessage) -> Option<GrantMessage> {
        if self.refuses_all_of(record, &message) {
            return None;
        }
        message.accepted.shares.retain(|share| !self.refuses_share(share));
        Some(message)
    }

    fn refuses_all_of(&self, record: &Record, message: &GrantMessage) -> bool {
        let shares = &message.accepted.shares;
        match self.fates.of_record(Source::GRANTS, record) {
            Some((_, Fate::Open | Fate::Closed(Closing::Dismissed))) => true,
            _ => !shares.is_empty() && shares.iter().all(|share| self.refuses_share(share)),
        }
    }

    fn refuses_share(&self, share: &(PlayerId, Event)) -> bool {
        !self.shares.is_empty() && self.shares.contains(&share_key(share))
    }
}

fn share_key((player, event): &(PlayerId, Event)) -> ShareKey {
    let awards = event.awards.iter().map(|award| (player, &award.mini, award.xp, award.paid_level));
    (event.id.clone(), event.time, digest::of_awards(awards))
}

/// What was sent under one id and paid nothing.
#[derive(Default)]
pub struct Unpaid {
    pub parts: BTreeSet<GrantPart>,
    /// Their letters that could still be retried.
    pub open_letters: Vec<Uuid>,
}

pub async fn unpaid<L: Log, S: Store>(home: &Home<L>, store: Option<&S>, id: &EventId) -> Result<Unpaid> {
    let refusals = Refusals::read(home).await?;
    let mut unpaid = Unpaid::default();
    if !refusals.has_letters {
        return Ok(unpaid);
    }
    let mut paid = BTreeSet::new();
    let mut refused = Vec::new();
    let finder = GrantFinder::open(home, store).await?;
    let runs = finder.runs(&[Lookup::Grant(id)]).await?;
    let sort = |record: &Record, message: GrantMessage| {
        if message.round != *id {
            return Ok(());
        }
        if refusals.refuses_all_of(record, &message) {
            refused.push((message, refusals.fates.of_record(Source::GRANTS, record)));
        } else {
            paid.insert(message.digest());
        }
        Ok(())
    };
    finder.read(runs, sort).await?;
    for (message, letter) in refused {
        if is_in_ledger(home, store, &message).await? {
            paid.insert(message.digest());
            continue;
        }
        unpaid.parts.insert(message.digest());
        if let Some((letter, Fate::Open)) = letter {
            unpaid.open_letters.push(letter);
        }
    }
    // The same awards may have been refused once, and accepted when they were sent again.
    unpaid.parts.retain(|part| !paid.contains(part));
    Ok(unpaid)
}

/// A message that counted gets a letter too, if it is read again under a lower limit.
async fn is_in_ledger<L: Log, S: Store>(home: &Home<L>, store: Option<&S>, message: &GrantMessage) -> Result<bool> {
    let Some(store) = store else {
        let problem = format!("a grant {} was refused, and only Cassandra knows whether it had counted", message.round);
        return Err(Fault::Fatal(format!("{problem}: try again when that can be reached, or choose a new id")));
    };
    let read_from = wait::whole_store(home, store).await?;
    for (player, share) in &message.accepted.shares {
        let is_the_share = |event: &Event| {
            event.kind == share.kind && event.id == share.id && event.awards.iter().any(|it| share.awards.contains(it))
        };
        if loader(store).events(player, share.time..share.time.next()).await?.iter().any(is_the_share) {
            return Ok(true);
        }
    }
    wait::still_whole(home, store, read_from).await?;
    Ok(false)
}

//! Reading the grants topic, message by message.

use super::{Purpose, index};
use crate::control::Home;
use crate::ledger::Award;
use crate::ports::{GrantPart, Log, Record, Result, Scan};
use crate::primitives::{EventId, PlayerId, Time};
use crate::wire::input::{Accepted, Source};
use crate::wire::{input, v1};

/// One message of a grant.
#[derive(Clone)]
pub struct Message {
    /// As people know the grant.
    pub id: EventId,
    /// As the ledger knows this round of it.
    pub round: EventId,
    pub purpose: Purpose,
    pub accepted: Accepted,
}

impl Message {
    /// `None` if Route would refuse it whatever the configuration and the time.
    pub fn read(source: &Source, value: &[u8]) -> Option<Self> {
        let message: v1::XpGranted = input::decode(value).ok()?;
        let accepted = source.accept_grant(&message, Time::MAX).ok()?;
        let purpose = serde_json::from_str(&message.purpose).unwrap_or_default();
        let id = match &purpose {
            Purpose::Adjustment { id, .. } | Purpose::Undo { id, .. } => id,
            _ => &message.grant_id,
        };
        Some(Self { id: id.parse().ok()?, round: message.grant_id.parse().ok()?, purpose, accepted })
    }

    pub fn awards(&self) -> impl Iterator<Item = (&PlayerId, &Award)> {
        self.accepted.shares.iter().flat_map(|(player, event)| event.awards.iter().map(move |award| (player, award)))
    }

    pub fn players(&self) -> impl Iterator<Item = &PlayerId> {
        self.accepted.shares.iter().map(|(player, _)| player)
    }

    /// Whether somebody wrote the player's id into the grant's id or reason.
    pub fn mentions(&self, player: &PlayerId) -> bool {
        [self.id.as_str(), &self.accepted.origin.reason].iter().any(|text| text.contains(player.as_str()))
    }

    pub(super) fn digest(&self) -> GrantPart {
        index::digest(self.awards().map(|(player, award)| (player, &award.mini, award.xp, award.paid_level)))
    }
}

/// All that the topic holds, oldest first.
pub struct Messages<L: Log> {
    source: Source,
    scan: L::Scan,
}

impl<L: Log> Messages<L> {
    pub async fn start(home: &Home<L>) -> Result<Self> {
        let scan = home.log.scan(&home.extents(&home.names.grants).await?)?;
        Ok(Self { source: home.names.grants_source(), scan })
    }

    /// From the first record that was stamped at or after this time, or from the start if the broker finds none,
    /// as the demo's never does.
    pub async fn since(home: &Home<L>, time: Time) -> Result<Self> {
        let whole = home.extents(&home.names.grants).await?;
        let latest = home.log.since(whole.clone(), time).await?;
        let extents = if latest.values().all(|extent| extent.is_empty()) { whole } else { latest };
        Ok(Self { source: home.names.grants_source(), scan: home.log.scan(&extents)? })
    }

    /// Each with the record that it was read from.
    pub async fn next(&mut self) -> Result<Option<Vec<(Record, Message)>>> {
        let Some(chunk) = self.scan.next().await? else { return Ok(None) };
        let read = |record: Record| Message::read(&self.source, &record.value).map(|message| (record, message));
        Ok(Some(chunk.records.into_iter().filter_map(read).collect()))
    }
}

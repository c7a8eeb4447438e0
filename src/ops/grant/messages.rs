//! Reading the grants topic, message by message.

use super::digest;
use super::model::Purpose;
use crate::control::Home;
use crate::ledger::Award;
use crate::ports::{Extents, GrantPart, Log, Record, Result, Scan};
use crate::primitives::{EventId, PlayerId, Time};
use crate::wire::input::{Accepted, Source};
use crate::wire::{input, v1};

/// One message of a grant.
#[derive(Clone)]
pub struct GrantMessage {
    /// As people know the grant.
    pub id: EventId,
    /// As the ledger knows this round of it.
    pub round: EventId,
    pub purpose: Purpose,
    pub accepted: Accepted,
}

impl GrantMessage {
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

    /// The grant that it takes back, if it is an undo.
    pub fn undoes(&self) -> Option<EventId> {
        match &self.purpose {
            Purpose::Undo { undoes, .. } => undoes.parse().ok(),
            _ => None,
        }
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
        digest::of_awards(self.awards().map(|(player, award)| (player, &award.mini, award.xp, award.paid_level)))
    }
}

/// The messages in some extents of the topic, oldest first.
pub struct MessageScan<L: Log> {
    source: Source,
    scan: L::Scan,
}

impl<L: Log> MessageScan<L> {
    pub fn new(home: &Home<L>, extents: &Extents) -> Result<Self> {
        Ok(Self { source: home.names.grants_source(), scan: home.log.scan(extents)? })
    }

    pub async fn of_whole_topic(home: &Home<L>) -> Result<Self> {
        Self::new(home, &home.extents(&home.names.grants).await?)
    }

    /// Each with the record that it was read from.
    pub async fn next(&mut self) -> Result<Option<Vec<(Record, GrantMessage)>>> {
        let Some(chunk) = self.scan.next().await? else { return Ok(None) };
        let read = |record: Record| GrantMessage::read(&self.source, &record.value).map(|message| (record, message));
        Ok(Some(chunk.records.into_iter().filter_map(read).collect()))
    }
}

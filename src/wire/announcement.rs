//! The two output topics, of which the marks are a cache, and what recovery needs to know of a record of either.

use std::ops::{Index, IndexMut};

use super::{Format, level_up, revoked, v1};
use crate::ledger::{Mark, level_up_id, revocation_id};
use crate::primitives::{MiniId, PlayerId, Time};

/// Each has a player in the same partition number as the by-player topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputTopic {
    LevelUp,
    Revoked,
}

impl OutputTopic {
    pub const ALL: [Self; 2] = [Self::LevelUp, Self::Revoked];
}

/// A value for each output topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerOutput<T> {
    pub level_up: T,
    pub revoked: T,
}

impl<T> PerOutput<T> {
    pub fn from_fn(mut value_for: impl FnMut(OutputTopic) -> T) -> Self {
        Self { level_up: value_for(OutputTopic::LevelUp), revoked: value_for(OutputTopic::Revoked) }
    }
}

impl<T> Index<OutputTopic> for PerOutput<T> {
    type Output = T;

    fn index(&self, topic: OutputTopic) -> &T {
        match topic {
            OutputTopic::LevelUp => &self.level_up,
            OutputTopic::Revoked => &self.revoked,
        }
    }
}

impl<T> IndexMut<OutputTopic> for PerOutput<T> {
    fn index_mut(&mut self, topic: OutputTopic) -> &mut T {
        match topic {
            OutputTopic::LevelUp => &mut self.level_up,
            OutputTopic::Revoked => &mut self.revoked,
        }
    }
}

/// A record of an output topic.
#[derive(Clone, Debug, PartialEq)]
pub enum Announcement {
    LevelUp(v1::LevelUp),
    Revoked(v1::LevelRevoked),
}

impl Announcement {
    pub fn decode(topic: OutputTopic, bytes: &[u8]) -> Option<Self> {
        match topic {
            OutputTopic::LevelUp => level_up::decode(bytes).map(Self::LevelUp),
            OutputTopic::Revoked => revoked::decode(bytes).map(Self::Revoked),
        }
    }

    pub fn encode(&self, format: Format) -> Vec<u8> {
        match self {
            Self::LevelUp(message) => level_up::encode(message, format),
            Self::Revoked(message) => revoked::encode(message, format),
        }
    }

    pub fn topic(&self) -> OutputTopic {
        match self {
            Self::LevelUp(_) => OutputTopic::LevelUp,
            Self::Revoked(_) => OutputTopic::Revoked,
        }
    }

    pub fn id(&self) -> &str {
        let (Self::LevelUp(v1::LevelUp { id, .. }) | Self::Revoked(v1::LevelRevoked { id, .. })) = self;
        id
    }

    pub fn player_id(&self) -> &str {
        let (Self::LevelUp(v1::LevelUp { player_id, .. }) | Self::Revoked(v1::LevelRevoked { player_id, .. })) = self;
        player_id
    }

    /// Returns the id that it had.
    pub fn replace_player_id(&mut self, id: String) -> String {
        let (Self::LevelUp(v1::LevelUp { player_id, .. }) | Self::Revoked(v1::LevelRevoked { player_id, .. })) = self;
        std::mem::replace(player_id, id)
    }

    pub fn made_at(&self) -> Option<Time> {
        let (Self::LevelUp(v1::LevelUp { announced_at: at, .. })
        | Self::Revoked(v1::LevelRevoked { revoked_at: at, .. })) = self;
        at.map(super::time)
    }

    /// Sorts one mini's records of one topic as they were published: level-ups upwards, and revocations downwards.
    pub fn order(&self) -> (u32, i64) {
        match self {
            Self::LevelUp(message) => (message.round, message.level.into()),
            Self::Revoked(message) => (message.round, -i64::from(message.level)),
        }
    }

    /// Its mini, if its id is the one that this player's record would have. If not, it is another player's, or
    /// xpledger did not write it.
    pub fn mini_of(&self, player: &PlayerId) -> Option<MiniId> {
        let (Self::LevelUp(v1::LevelUp { mini_id, round, level, .. })
        | Self::Revoked(v1::LevelRevoked { mini_id, round, level, .. })) = self;
        let id_of = if self.topic() == OutputTopic::LevelUp { level_up_id } else { revocation_id };
        let mini = mini_id.parse().ok()?;
        (self.id().parse() == Ok(id_of(player, &mini, Mark { round: *round, level: *level }))).then_some(mini)
    }

    /// `None` if xpledger did not write it.
    pub fn player_and_mini(&self) -> Option<(PlayerId, MiniId)> {
        let player: PlayerId = self.player_id().parse().ok()?;
        self.mini_of(&player).map(|mini| (player, mini))
    }

    /// The mark that it proves. Of a revocation only the last record proves one, because Kafka may lose the others' end.
    pub fn mark(&self) -> Option<Mark> {
        match self {
            Self::LevelUp(message) => Some(Mark { round: message.round, level: message.level }),
            Self::Revoked(message) => (message.level.checked_sub(1) == Some(message.level_kept))
                .then_some(Mark { round: message.round, level: message.level_kept }),
        }
    }
}

//! What a store keeps about each by-player partition: how much of it is there, and what its owner last said.

use std::collections::BTreeSet;
use std::ops::Range;

use uuid::Uuid;

use super::{Epoch, Fingerprint, Incarnation, Offset, Token};
use crate::primitives::Time;
use crate::wire::announcement::PerOutput;
use crate::wire::journal::TopicId;

/// How much of one partition a store holds. It is true whenever it lands, so it needs no fencing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The by-player topic and the level-up topic that the offsets belong to. Schema 1 did not say.
    pub topics: Option<(TopicId, TopicId)>,
    /// The id of the level-revoked topic, or nil in a checkpoint of schema 6 or before.
    pub revoked_topic: TopicId,
    /// Every by-player record before this is applied and committed.
    pub input: Offset,
    /// Past `input` while the store lacks records that were committed before.
    pub refill_to: Offset,
    /// Every level-up and revocation before these is in the marks.
    pub marked: PerOutput<Offset>,
    /// The last curve under which every player's levels were announced.
    pub curve_walked: u32,
    /// The closings of gaps after which every player's levels were announced.
    pub closings_walked: BTreeSet<Uuid>,
    /// The id of the last walk that published every mini. The progress topic then has all before `input` too.
    pub progress_walked: Option<Uuid>,
    /// The id of a walk under way, and the token before which it has judged every player.
    pub walk: Option<(Uuid, Token)>,
    /// When an owner was last past its recovery.
    pub saved_at: Time,
    /// `None` until an owner has reported. Schema 1 had no reports.
    pub report: Option<OwnerReport>,
    /// Input that retention deleted, as schema 1 noted it. It is read, and never written.
    pub old_gap: Option<Range<Offset>>,
    /// The offsets above hold only under this incarnation. `None` if no owner of schema 8 or later has saved them.
    pub incarnation: Option<Incarnation>,
    pub durable: DurablePoint,
    /// After a rewind, the players of the records before this may have sums that do not add up.
    pub check_sums_to: Offset,
}

/// An earlier checkpoint, whose writes both servers have had time to flush. It holds under any incarnation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DurablePoint {
    pub input: Offset,
    pub marked: PerOutput<Offset>,
    pub progress_walked: Option<Uuid>,
    /// The last by-player record before `input`.
    pub last_read: Option<Fingerprint>,
    /// The home's epoch at that time.
    pub epoch: Epoch,
    /// The partition count under which all before it was last applied.
    pub partitions: u32,
}

impl Default for Checkpoint {
    fn default() -> Self {
        Self {
            topics: None,
            revoked_topic: TopicId::nil(),
            input: 0,
            refill_to: 0,
            marked: PerOutput::default(),
            progress_walked: None,
            curve_walked: 1,
            closings_walked: BTreeSet::new(),
            walk: None,
            saved_at: Time::default(),
            report: None,
            old_gap: None,
            incarnation: None,
            durable: DurablePoint::default(),
            check_sums_to: 0,
        }
    }
}

impl Checkpoint {
    /// Goes back to what is true whatever the servers have lost. The records from there on are to be refilled.
    pub fn rewind(&mut self) {
        self.refill_to = self.refill_to.max(self.input);
        self.input = self.durable.input;
        self.marked = self.durable.marked;
        self.progress_walked.take_if(|walk| self.durable.progress_walked != Some(*walk));
        if let Some(report) = self.report.as_mut().filter(|report| report.state != StateName::Blocked) {
            report.state = StateName::Recovering;
        }
    }

    pub fn state(&self) -> Option<StateName> {
        self.report.as_ref().map(|report| report.state)
    }
}

/// What an owner last said of a partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnerReport {
    pub state: StateName,
    /// Why it is blocked, or empty.
    pub cause: String,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateName {
    Recovering,
    Refilling,
    Gapped,
    Paused,
    Walking,
    Live,
    Blocked,
}

impl StateName {
    pub const ALL: [Self; 7] =
        [Self::Recovering, Self::Refilling, Self::Gapped, Self::Paused, Self::Walking, Self::Live, Self::Blocked];

    /// As stored, and as shown in `status` and in metrics.
    pub fn code(self) -> &'static str {
        match self {
            Self::Recovering => "recovering",
            Self::Refilling => "refilling",
            Self::Gapped => "gapped",
            Self::Paused => "paused",
            Self::Walking => "walking",
            Self::Live => "live",
            Self::Blocked => "blocked",
        }
    }
}

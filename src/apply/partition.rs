//! All that an owner knows of one partition, and how that changes. No I/O.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::progress::ToPublish;
use crate::control::journal::Gaps;
use crate::curves::CurveVersion;
use crate::ports::{
    Checkpoint, Committed, DurablePoint, Epoch, Fingerprint, Incarnation, Offset, OwnerReport, StateName, Token,
};
use crate::primitives::{StoreId, Time};
use crate::wire::announcement::{OutputTopic, PerOutput};
use crate::wire::journal::TopicId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PartitionState {
    /// The marks are catching up with the output topics. Nothing is read until they have.
    Recovering {
        until: PerOutput<Offset>,
    },
    /// Records that were committed before are going back into a store that lost them.
    Refilling,
    /// Entries are stored, and nothing is announced: totals and paid levels may be incomplete, so
    /// an imported mini could look new and be paid again.
    Gapped,
    /// Entries are stored, and nothing is announced, because a person has said so. A walk goes on, for the progress topic.
    Paused,
    /// As `Live`, while every player is judged for what a new curve, a pause or a gap owes them, or is published as progress.
    Walking,
    Live,
    /// The next record, or the next page of a walk, cannot be read or stored. It is tried again now and then.
    Blocked {
        cause: String,
        in_walk: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub number: i32,
    pub state: PartitionState,
    /// The next by-player record to apply.
    pub position: Offset,
    /// The records before this were committed at the handover to this owner.
    pub committed_at_handover: Offset,
    /// Entries before it may be stored and not yet judged. It is the end of the topic then, or that of a failed batch.
    pub unjudged_before: Offset,
    /// Recovery has brought the output topics before these into the marks.
    pub marked_to: PerOutput<Offset>,
    /// The last record before `position`, if this owner knows it.
    pub last_read: Option<Fingerprint>,
    /// As the owner found it. The announcer advances it.
    pub durable: DurablePoint,
    /// The players of the records before this may have sums that do not add up.
    pub check_sums_to: Offset,
    /// What every player has been judged under.
    pub walked: WalkTarget,
    /// The id of a walk, and where its next page starts. It outlives every state.
    pub walk: Option<(Uuid, Token)>,
    /// When the partition was last applied before the handover.
    pub last_applied_at: Time,
}

/// A walk is due whenever this differs from what every player was last judged under.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WalkTarget {
    pub curve: u32,
    pub closings: BTreeSet<Uuid>,
    /// It changes whenever the progress topic may be wrong for a player who is not playing. `None` if that is off.
    pub progress: Option<Uuid>,
}

impl WalkTarget {
    pub fn reached_by(checkpoint: &Checkpoint) -> Self {
        Self {
            curve: checkpoint.curve_walked,
            closings: checkpoint.closings_walked.clone(),
            progress: checkpoint.progress_walked,
        }
    }

    /// Whether a walk from here to `target` is for more than the progress topic.
    pub fn owes_levels(&self, target: &Self) -> bool {
        (self.curve, &self.closings) != (target.curve, &target.closings)
    }
}

/// What holds for every partition.
#[derive(Clone, Debug, Default)]
pub struct SharedState {
    pub target: WalkTarget,
    /// The last version of the curves that could raise a level. Those after it need no walk.
    pub last_easier: u32,
    pub gaps: Gaps,
}

pub enum PartitionEvent {
    /// The shared state may have changed.
    Refreshed,
    /// The output topics before these are in the marks.
    Marked(PerOutput<Offset>),
    /// The records before this are in the store. The last of them comes with it, unless there was none.
    Applied(Offset, Option<Fingerprint>),
    /// A batch that ended here has failed, and some of its entries may be in the store.
    PartlyStored(Offset),
    /// The players before this token have been judged, or with `None` all of them.
    Walked(Option<Token>),
    Blocked {
        cause: String,
        in_walk: bool,
    },
}

impl SharedState {
    /// `progress` is the [`progress_walk`] that is due, if the owner publishes progress.
    pub fn new(curves: &CurveVersion, gaps: Gaps, progress: Option<Uuid>) -> Self {
        let target = WalkTarget { curve: curves.version, closings: gaps.closings.clone(), progress };
        Self { target, last_easier: curves.last_easier, gaps }
    }

    /// A walk keeps its place for as long as this stays the same. It changes at a repartition, because the partition
    /// then has other players, and a zombie may still save the place of its own walk.
    fn walk_id(&self) -> Uuid {
        let first = Uuid::from_u64_pair(self.gaps.repartitions as u64, self.last_easier.into());
        hash(first, self.target.closings.iter().chain(&self.target.progress))
    }
}

/// The id of the walk that puts every mini on the progress topic. Whatever can outdate that topic changes it.
pub fn progress_walk(store: StoreId, topic: TopicId, curve_version: u32, gaps: &Gaps) -> Uuid {
    let version = Uuid::from_u64_pair(gaps.repartitions as u64, curve_version.into());
    hash(Uuid::new_v5(&store, topic.as_bytes()), gaps.closings.difference(&gaps.resumptions).chain([&version]))
}

fn hash<'a>(first: Uuid, others: impl Iterator<Item = &'a Uuid>) -> Uuid {
    others.fold(first, |id, next| Uuid::new_v5(&id, next.as_bytes()))
}

impl Partition {
    /// The only way in which a partition changes.
    pub fn on(&mut self, event: PartitionEvent, now: &SharedState) {
        // The versions since `last_easier` raise no level, so a walk under any of them is as good as one under the last.
        if (now.last_easier..now.target.curve).contains(&self.walked.curve) {
            self.walked.curve = now.target.curve;
        }
        // An owner that publishes no progress must leave no claim that the topic is current.
        self.walked.progress.take_if(|walked| now.target.progress != Some(*walked));
        self.walk.take_if(|(id, _)| *id != now.walk_id());
        let has_advanced = match event {
            // A walk that has to wait, as for a gap, is not tried again, and so blocks nothing meanwhile.
            PartitionEvent::Refreshed => {
                matches!(self.state, PartitionState::Blocked { in_walk: true, .. }) && self.walk_from(now).is_none()
            }
            PartitionEvent::Marked(offsets) => {
                self.marked_to = self.marked_with(offsets);
                matches!(self.state, PartitionState::Recovering { until } if self.marked_with(until) == self.marked_to)
            }
            PartitionEvent::Applied(offset, last_read) => {
                self.last_read = last_read.or(self.last_read);
                std::mem::replace(&mut self.position, offset) < offset
            }
            PartitionEvent::PartlyStored(offset) => {
                self.unjudged_before = self.unjudged_before.max(offset);
                false
            }
            PartitionEvent::Walked(next) => {
                self.walk = next.map(|next| (now.walk_id(), next.max(self.next_token(now))));
                if next.is_none() {
                    self.walked = now.target.clone();
                }
                true
            }
            PartitionEvent::Blocked { cause, in_walk } => {
                self.state = PartitionState::Blocked { cause, in_walk };
                return;
            }
        };
        if has_advanced || !matches!(self.state, PartitionState::Recovering { .. } | PartitionState::Blocked { .. }) {
            self.state = self.working_state(now);
        }
    }

    /// Its state when it is neither recovering nor blocked.
    fn working_state(&self, now: &SharedState) -> PartitionState {
        if self.to_refill() > 0 {
            PartitionState::Refilling
        } else if now.gaps.holds_back(self.number) {
            PartitionState::Gapped
        } else if now.gaps.is_paused {
            PartitionState::Paused
        } else if self.walked != now.target {
            PartitionState::Walking
        } else {
            PartitionState::Live
        }
    }

    /// Where the next page of its walk starts, if one may be taken now. The walk waits until the owner
    /// has met all that a predecessor or a failed batch may have stored, or it would take those matches' levels for its own.
    pub fn walk_from(&self, now: &SharedState) -> Option<Token> {
        let may_walk = self.walked != now.target && self.has_whole_totals(now) && self.is_caught_up();
        may_walk.then(|| self.next_token(now))
    }

    fn has_whole_totals(&self, now: &SharedState) -> bool {
        self.to_refill() == 0 && !now.gaps.holds_back(self.number)
    }

    /// Which minis of its next batch go to the progress topic.
    pub fn to_publish(&self, now: &SharedState, is_a_walk: bool) -> ToPublish {
        let walk_is_due = self.walked.progress != now.target.progress;
        // Totals that read low are not worth publishing while the whole walk is still to come.
        let can_wait = walk_is_due && self.next_token(now) == Token::MIN && !self.has_whole_totals(now);
        if now.target.progress.is_none() || can_wait {
            ToPublish::Nothing
        } else if is_a_walk && walk_is_due {
            ToPublish::EveryMini
        } else {
            ToPublish::TouchedMinis
        }
    }

    /// The greater of these and [`Self::marked_to`].
    fn marked_with(&self, offsets: PerOutput<Offset>) -> PerOutput<Offset> {
        PerOutput::from_fn(|topic| self.marked_to[topic].max(offsets[topic]))
    }

    fn next_token(&self, now: &SharedState) -> Token {
        self.walk.filter(|(id, _)| *id == now.walk_id()).map_or(Token::MIN, |(_, next)| next)
    }

    /// Records that are committed, but not yet back in the store.
    pub fn to_refill(&self) -> i64 {
        (self.committed_at_handover - self.position).max(0)
    }

    pub fn has_progressed_from(&self, before: &Self) -> bool {
        (self.position, self.marked_to, self.walk) != (before.position, before.marked_to, before.walk)
    }

    /// It has met every record from before the handover and needs no walk, or else no instance could go on with it.
    pub fn is_idle(&self) -> bool {
        matches!(self.state, PartitionState::Blocked { .. })
            || (self.is_caught_up() && self.state != PartitionState::Walking)
    }

    fn is_caught_up(&self) -> bool {
        !matches!(self.state, PartitionState::Recovering { .. }) && self.position >= self.unjudged_before
    }

    pub fn name(&self) -> StateName {
        match self.state {
            PartitionState::Recovering { .. } => StateName::Recovering,
            PartitionState::Refilling => StateName::Refilling,
            PartitionState::Gapped => StateName::Gapped,
            PartitionState::Paused => StateName::Paused,
            PartitionState::Walking => StateName::Walking,
            PartitionState::Live => StateName::Live,
            PartitionState::Blocked { .. } => StateName::Blocked,
        }
    }

    /// The group's offset, which never moves back within an epoch.
    pub fn to_commit(&self, epoch: Epoch, owner: u64) -> Committed {
        let metadata = format!("curve_walked={} epoch={epoch} owner={owner}", self.walked.curve);
        Committed { offset: self.position.max(self.committed_at_handover), metadata }
    }

    /// Where it stands, to become its durable point later. `None` while its marks are catching up.
    pub fn reached(&self, announced_to: PerOutput<Offset>, epoch: Epoch, partitions: u32) -> Option<DurablePoint> {
        let partitions = match self.state {
            PartitionState::Recovering { .. } => return None,
            _ if self.to_refill() > 0 => self.durable.partitions,
            _ => partitions,
        };
        let marked = self.marked_with(announced_to);
        let progress_walked = self.walked.progress;
        Some(DurablePoint {
            input: self.position,
            marked,
            progress_walked,
            last_read: self.last_read,
            epoch,
            partitions,
        })
    }

    /// Save it only once [`Self::to_commit`] is committed, and the marks of its level-ups are stored.
    pub fn checkpoint(
        &self,
        (input_topic, output_topics): (TopicId, PerOutput<TopicId>),
        incarnation: Incarnation,
        announced_to: PerOutput<Offset>,
        now: Time,
    ) -> Checkpoint {
        let cause = if let PartitionState::Blocked { cause, .. } = &self.state { cause.clone() } else { String::new() };
        Checkpoint {
            topics: Some((input_topic, output_topics[OutputTopic::LevelUp])),
            revoked_topic: output_topics[OutputTopic::Revoked],
            input: self.position,
            refill_to: self.committed_at_handover,
            marked: self.marked_with(announced_to),
            curve_walked: self.walked.curve,
            closings_walked: self.walked.closings.clone(),
            progress_walked: self.walked.progress,
            walk: self.walk,
            saved_at: if self.name() == StateName::Recovering { self.last_applied_at.min(now) } else { now },
            report: Some(OwnerReport { state: self.name(), cause, at: now }),
            old_gap: None,
            incarnation: Some(incarnation),
            durable: self.durable,
            check_sums_to: self.check_sums_to,
        }
    }
}

/// What [`Partition::to_commit`] says beside the offset. An offset that a person set has none of it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct CommitNote {
    pub curve_walked: Option<u32>,
    pub epoch: Option<Epoch>,
    pub owner: Option<u64>,
}

impl CommitNote {
    pub fn of(committed: &Committed) -> Self {
        Self {
            curve_walked: committed.field("curve_walked"),
            epoch: committed.field("epoch"),
            owner: committed.field("owner"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::journal::{Gap, GapKind};

    #[test]
    fn a_partition_goes_through_every_state_and_its_offset_never_moves_back() {
        let marked = |level_up, revoked| PerOutput { level_up, revoked };
        let (topic, problem) = Default::default();
        let gap = Gap { id: Uuid::nil(), kind: GapKind::Input, topic, partition: Some(0), problem };
        let curves = CurveVersion { version: 1, last_easier: 1, ..CurveVersion::default() };
        let gapped = SharedState::new(&curves, Gaps { open: vec![gap], ..Gaps::default() }, None);
        let closed = SharedState::new(&curves, Gaps { closings: [Uuid::max()].into(), ..Gaps::default() }, None);
        let mut partition = Partition {
            number: 0,
            state: PartitionState::Recovering { until: marked(4, 1) },
            position: 3,
            committed_at_handover: 8,
            unjudged_before: 10,
            marked_to: marked(0, 0),
            last_read: None,
            durable: DurablePoint::default(),
            check_sums_to: 0,
            walked: gapped.target.clone(),
            walk: None,
            last_applied_at: Time::MIN,
        };
        for (event, now, wanted) in [
            (PartitionEvent::Marked(marked(4, 0)), &gapped, ("recovering", 8, None)),
            (PartitionEvent::Marked(marked(0, 1)), &gapped, ("refilling", 8, None)),
            (PartitionEvent::Applied(9, None), &gapped, ("gapped", 9, None)),
            (PartitionEvent::Refreshed, &closed, ("walking", 9, None)),
            (PartitionEvent::Applied(10, None), &closed, ("walking", 10, Some(Token::MIN))),
            (PartitionEvent::Walked(Some(7)), &closed, ("walking", 10, Some(7))),
            (PartitionEvent::Blocked { cause: String::new(), in_walk: false }, &closed, ("blocked", 10, Some(7))),
            (PartitionEvent::Applied(10, None), &closed, ("blocked", 10, Some(7))),
            (PartitionEvent::PartlyStored(12), &closed, ("blocked", 10, None)),
            (PartitionEvent::Applied(11, None), &closed, ("walking", 11, None)),
            (PartitionEvent::Applied(12, None), &closed, ("walking", 12, Some(7))),
            (PartitionEvent::Walked(None), &closed, ("live", 12, None)),
        ] {
            partition.on(event, now);
            assert_eq!((partition.name().code(), partition.to_commit(0, 0).offset, partition.walk_from(now)), wanted);
        }
        // Or nothing would try it again, and it would stay blocked until its next record.
        partition.walked = gapped.target.clone();
        partition.state = PartitionState::Walking;
        partition.on(PartitionEvent::Blocked { cause: String::new(), in_walk: true }, &closed);
        for (now, wanted) in [(&closed, "blocked"), (&gapped, "gapped")] {
            partition.on(PartitionEvent::Refreshed, now);
            assert_eq!(partition.name().code(), wanted);
        }
        assert_eq!(
            CommitNote::of(&partition.to_commit(6, 7)),
            CommitNote { curve_walked: Some(1), epoch: Some(6), owner: Some(7) }
        );
        let released = Committed { offset: 0, metadata: "curve_walked=3 part".into() };
        assert_eq!(CommitNote::of(&released), CommitNote { curve_walked: Some(3), ..CommitNote::default() });
    }
}

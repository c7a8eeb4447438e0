//! What Route commits beside each offset. No I/O.

use std::collections::BTreeMap;
use std::fmt;

use crate::ports::{Committed, Epoch, Fingerprint, Offset, TopicPartition};
use crate::primitives::Time;
use crate::wire::journal::{TopicId, is_same_topic};

pub type RoutedOffsets = BTreeMap<TopicPartition, Routed>;

/// A position in a source's partition, with the last record that was routed before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routed {
    pub offset: Offset,
    pub last_read: Option<Fingerprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note {
    /// The offset means nothing in another topic of the same name.
    pub topic: TopicId,
    /// The sum of the epochs of the source's topic and of the home's topics. If it has changed, either cluster may
    /// have lost its last records. `None` in a note of format 4 or before.
    pub epoch: Option<Epoch>,
    /// Both clusters have all before this on disk.
    pub durable: Routed,
}

impl Note {
    /// `None` for an offset that a person set, or that was committed with format 1.
    pub fn of(committed: &Committed) -> Option<Self> {
        let fingerprint = |(offset, stamp)| Fingerprint { offset, stamped_at: Time::from_millis(stamp) };
        let durable = Routed {
            offset: committed.field("durable").unwrap_or(committed.offset),
            last_read: committed.field("last").zip(committed.field("stamp")).map(fingerprint),
        };
        Some(Self { topic: committed.field("topic_id")?, epoch: committed.field("epoch"), durable })
    }

    pub fn is_outdated(&self, now: Epoch) -> bool {
        self.epoch.is_some_and(|epoch| epoch != now)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic_id={} durable={}", self.topic, self.durable.offset)?;
        if let Some(epoch) = self.epoch {
            write!(f, " epoch={epoch}")?;
        }
        match self.durable.last_read {
            Some(Fingerprint { offset, stamped_at }) => write!(f, " last={offset} stamp={}", stamped_at.millis()),
            None => Ok(()),
        }
    }
}

/// The offset from which Route goes on in this topic, or `None` if the committed one belongs to an earlier topic.
/// `start` is the partition's first retained offset: what has expired since it was routed is not read again.
pub fn resume_at(
    committed: &Committed,
    name: &str,
    topic: TopicId,
    epoch: Option<Epoch>,
    start: Offset,
) -> Option<Offset> {
    match Note::of(committed) {
        Some(note) if !is_same_topic(name, note.topic, topic) => None,
        Some(note) if epoch.is_some_and(|epoch| note.is_outdated(epoch)) => {
            Some(note.durable.offset.max(start).min(committed.offset))
        }
        _ => Some(committed.offset),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_is_believed_only_in_its_topic_and_its_epoch() {
        let topic = TopicId::from_u128(7);
        let last_read = Some(Fingerprint { offset: 3, stamped_at: Time::from_millis(9) });
        let note = Note { topic, epoch: Some(2), durable: Routed { offset: 5, last_read } };
        let committed = Committed { offset: 8, metadata: note.to_string() };
        assert_eq!(Note::of(&committed), Some(note));
        assert_eq!(resume_at(&committed, "t", topic, Some(2), 0), Some(8));
        assert_eq!(
            [0, 6, 20].map(|start| resume_at(&committed, "t", topic, Some(4), start)),
            [Some(5), Some(6), Some(8)]
        );
        assert_eq!(resume_at(&committed, "t", TopicId::nil(), Some(2), 0), None);
        for released in [String::new(), format!("topic_id={topic}")] {
            assert_eq!(resume_at(&Committed { offset: 8, metadata: released }, "t", topic, Some(4), 0), Some(8));
        }
    }
}

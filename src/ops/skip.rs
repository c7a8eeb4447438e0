//! The way past a record of ours that no version can read.

use super::activity::{AuditEntry, Ending};
use super::{Author, Deployment, ErrorKind, UseCaseError};
use crate::control::journal::identify;
use crate::control::{journal, read_whole};
use crate::ops::activity::Action;
use crate::ports::{Fault, Log, Offset, Store, TopicPartition};
use crate::wire::journal::{Fact, TopicId};
use crate::wire::{Unreadable, curve, erasure, parcel};

/// A record that was found to be unreadable.
#[derive(Debug)]
pub struct SkipPlan {
    partition: TopicPartition,
    /// If the topic is made again, the record at this offset of the new one is not skipped.
    topic_id: TopicId,
    offset: Offset,
}

#[derive(Debug, thiserror::Error)]
pub enum SkipError {
    #[error("only a record of {}, {}, {} or {} can be skipped", .ours[0], .ours[1], .ours[2], .ours[3])]
    OtherTopic { ours: [String; 4] },
    #[error("{partition} has no record at offset {offset}")]
    NoRecord { partition: TopicPartition, offset: Offset },
    #[error("the record at offset {offset} of {partition} holds nothing up, so it was not skipped")]
    NotBlocking { partition: TopicPartition, offset: Offset },
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for SkipError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Fault(fault) => fault.kind(),
            _ => ErrorKind::Refused,
        }
    }
}

/// It works while Cassandra is down, and so does [`execute`].
pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    partition: TopicPartition,
    offset: Offset,
) -> Result<SkipPlan, SkipError> {
    let home = &deployment.home;
    let names = &home.names;
    let why_unreadable: fn(&[u8]) -> Option<Unreadable> = match partition.topic.as_str() {
        topic if topic == names.by_player => |value| parcel::decode(value).err(),
        topic if topic == names.curves => |value| curve::decode(value).err(),
        topic if topic == names.journal => |value| Fact::decode(value).err(),
        topic if topic == names.erasures => |value| erasure::decode(value).err(),
        _ => {
            let ours = [&names.by_player, &names.curves, &names.erasures, &names.journal].map(String::clone);
            return Err(SkipError::OtherTopic { ours });
        }
    };
    let topic_id = home.topic_id(&partition.topic).await?;
    let extents = home.extents(&partition.topic).await?;
    let mut records = Vec::new();
    if extents.get(&partition).is_some_and(|extent| extent.contains(&offset)) {
        records = read_whole(&home.log, partition.clone(), offset..offset + 1).await?;
    }
    let Some(record) = records.first() else { return Err(SkipError::NoRecord { partition, offset }) };
    match why_unreadable(&record.value) {
        None | Some(Unreadable::Foreign) => Err(SkipError::NotBlocking { partition, offset }),
        Some(_) => Ok(SkipPlan { partition, topic_id, offset }),
    }
}

/// Has every reader pass over the record. That opens a gap, since what it held is then missing.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &SkipPlan,
    author: &Author,
) -> Result<(), SkipError> {
    let SkipPlan { partition, topic_id, offset } = plan;
    let facts = [Fact::Skipped { partition: identify(partition, *topic_id), offset: *offset }];
    let entry = AuditEntry::new(Action::Skip, format!("Skipped offset {offset} of {partition}"));
    Ok(author.record(deployment, entry, journal::publish(&deployment.home, &facts), |()| Ending::Done).await?)
}

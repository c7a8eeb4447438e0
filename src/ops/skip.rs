//! The way past a record of ours that no version can read.

use crate::control::journal::identify;
use crate::control::{Home, journal, read_whole};
use crate::ports::{Fault, Log, Offset, Result, TopicPartition};
use crate::wire::journal::Fact;
use crate::wire::{Unreadable, curve, erasure, parcel};

/// Has every reader pass over the record. That opens a gap, since what it held is then missing.
pub async fn run<L: Log>(home: &Home<L>, partition: &TopicPartition, offset: Offset) -> Result<()> {
    let names = &home.names;
    let read: fn(&[u8]) -> Option<Unreadable> = match partition.topic.as_str() {
        topic if topic == names.by_player => |value| parcel::decode(value).err(),
        topic if topic == names.curves => |value| curve::decode(value).err(),
        topic if topic == names.journal => |value| Fact::decode(value).err(),
        topic if topic == names.erasures => |value| erasure::decode(value).err(),
        _ => {
            let ours = format!("{}, {}, {} or {}", names.by_player, names.curves, names.erasures, names.journal);
            return Err(Fault::Fatal(format!("only a record of {ours} can be skipped")));
        }
    };
    let topic_id = home.topic_id(&partition.topic).await?;
    let extents = home.extents(&partition.topic).await?;
    let mut records = Vec::new();
    if extents.get(partition).is_some_and(|extent| extent.contains(&offset)) {
        records = read_whole(&home.log, partition.clone(), offset..offset + 1).await?;
    }
    match records.first().map(|record| read(&record.value)) {
        None => Err(Fault::Fatal(format!("{partition} has no record at offset {offset}"))),
        Some(None | Some(Unreadable::Foreign)) => Err(Fault::Fatal(format!(
            "the record at offset {offset} of {partition} holds nothing up, so it was not skipped"
        ))),
        Some(Some(_)) => {
            journal::publish(home, &[Fact::Skipped { partition: identify(partition, topic_id), offset }]).await
        }
    }
}

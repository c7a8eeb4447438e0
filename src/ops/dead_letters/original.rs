//! From a letter back to the record that was refused.

use crate::control::read_whole;
use crate::ports::{Log, Record, Result, TopicPartition};
use crate::route::Feed;
use crate::wire::Reason;
use crate::wire::dead_letter::DeadLetter;

/// The record that was refused, keyed by its letter's id, or why it cannot be had.
pub async fn original<L: Log>(feed: &Feed<L>, letter: &DeadLetter) -> Result<Result<Record, String>> {
    if let Some(why) = holds_nothing(letter) {
        return Ok(Err(why));
    }
    if letter.is_for_share() {
        return Ok(Err(format!("{}, and would be refused again; dismiss it", letter.message)));
    }
    let partition = TopicPartition::new(&letter.topic, letter.partition);
    let offset = letter.offset;
    let value =
        if letter.truncated { whole_value(feed, &partition, letter).await? } else { Some(letter.value.clone()) };
    let Some(value) = value else {
        return Ok(Err(format!("offset {offset} of {partition} was too large to keep, and has left its topic")));
    };
    let key = letter.id.clone().into_bytes();
    Ok(Ok(Record { partition, offset, stamped_at: Default::default(), key, value, headers: Vec::new() }))
}

/// From the source's own topic, if that still has it.
async fn whole_value<L: Log>(
    feed: &Feed<L>,
    partition: &TopicPartition,
    letter: &DeadLetter,
) -> Result<Option<Vec<u8>>> {
    let offset = letter.offset;
    let retained = feed.log.extents(std::slice::from_ref(&letter.topic)).await?;
    if !retained.get(partition).is_some_and(|extent| extent.contains(&offset)) {
        return Ok(None);
    }
    // A topic that was made again, or another home's, has some other record at that offset.
    let is_the_one = |value: &Vec<u8>| {
        DeadLetter::id_of(&letter.source, &letter.topic, letter.partition, offset, value).to_string() == letter.id
    };
    let record = read_whole(&feed.log, partition.clone(), offset..offset + 1).await?.pop();
    Ok(record.map(|record| record.value).filter(is_the_one))
}

/// What to do about a letter that only reports a loss. `None` for any other.
pub(super) fn holds_nothing(letter: &DeadLetter) -> Option<String> {
    let why = || format!("{}; have the game send them again, then dismiss this", letter.message);
    (letter.reason == Reason::RecordsLost.code()).then(why)
}

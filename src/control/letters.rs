//! Writing dead letters. A letter must get through whatever its topic's `max.message.bytes`, or the one bad record
//! behind it would stop its source on every instance.

use super::Home;
use crate::ports::{Fault, Log, Outgoing, Result, TopicPartition};
use crate::wire::dead_letter::DeadLetter;

/// For a batch's own header, and for compression that makes random bytes longer.
const BATCH_OVERHEAD: usize = 256;

/// Safe to repeat, since a letter that is written twice is one letter.
pub async fn send<L: Log>(home: &Home<L>, letters: &[DeadLetter]) -> Result<()> {
    let whole: Vec<Outgoing> = letters.iter().map(|letter| record(home, letter.clone())).collect();
    let refusal = match home.log.send(&whole).await {
        Err(refusal @ Fault::Refused(_)) => refusal,
        outcome => return outcome,
    };
    // If size was not the cause, the first batch below meets the same refusal.
    let Ok(Some(limit)) = home.log.largest_batch(&home.names.dead_letter).await else { return Err(refusal) };
    let room = limit.saturating_sub(BATCH_OVERHEAD);

    // The limit holds for a whole batch, so letters that each fit may still have to go apart.
    let mut batch = Vec::new();
    let mut batch_bytes = 0;
    for mut letter in letters.iter().cloned() {
        letter.cut_to(room);
        if batch_bytes + letter.record_bytes() > room {
            home.log.send(&std::mem::take(&mut batch)).await?;
            batch_bytes = 0;
        }
        batch_bytes += letter.record_bytes();
        batch.push(record(home, letter));
    }
    home.log.send(&batch).await
}

fn record<L>(home: &Home<L>, letter: DeadLetter) -> Outgoing {
    let headers = letter.headers();
    Outgoing { headers, ..Outgoing::new(TopicPartition::new(&home.names.dead_letter, 0), &letter.id, letter.value) }
}

//! Writing to the closed-letter topic.

use uuid::Uuid;

use crate::control::Home;
use crate::ports::{Log, Outgoing, Result, TopicPartition};
use crate::wire::closed_letter::Resolution;

pub async fn close<L: Log>(home: &Home<L>, ids: &[Uuid], resolution: &Resolution) -> Result<()> {
    let records: Vec<Outgoing> = ids.iter().map(|id| record(home, *id, resolution)).collect();
    home.log.send(&records).await
}

pub(super) fn record<L>(home: &Home<L>, id: Uuid, resolution: &Resolution) -> Outgoing {
    let partition = TopicPartition::new(&home.names.closed_letter, 0);
    Outgoing { headers: resolution.headers(), ..Outgoing::new(partition, &id.to_string(), resolution.value().into()) }
}

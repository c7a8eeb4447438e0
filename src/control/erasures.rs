//! The erasures, which are kept both on a topic and in the store. As with the journal, each side is
//! filled up from the other. There may be millions, so the store notes how far it has copied the topic.

use super::follow::obstacle;
use super::mirror::{Merge, Mirror, MirroredTable};
use super::{Home, journal};
use crate::ledger::{Erased, Erasure};
use crate::ports::{
    Epoch, Extents, Fault, Interruption, Log, Offset, Outgoing, Record, Result, Scan, Store, TopicPartition,
};
use crate::primitives::{PlayerId, StoreId};
use crate::store::load::{Loader, run_concurrently};
use crate::store::requests;
use crate::wire::erasure;
use crate::wire::journal::TopicId;

/// Every erasure, in memory.
#[derive(Default)]
pub struct Erasures {
    pub erased: Erased,
    /// `read_to` means nothing under another store, topic or epoch.
    read_under: (StoreId, TopicId, Epoch),
    read_to: Offset,
}

impl Erasures {
    /// All that either side holds. It writes nothing.
    pub async fn read<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<Erased> {
        let mirror = Mirror::open(home, store, MirroredTable::Erasures).await?;
        let mut erasures = Self::default();
        if erasures.read_topic(home, &mirror).await? == Coverage::StoreMayHaveMore {
            let mut cursor = None;
            loop {
                let page = store.erasures(cursor.as_ref()).await?;
                erasures.erased.add(&page.items);
                cursor = page.next;
                if cursor.is_none() {
                    break;
                }
            }
        }
        mirror.check_topic().await?;
        Ok(erasures.erased)
    }

    /// Whether the topic has grown since the last [`Self::sync`].
    pub async fn is_behind<L: Log>(&self, home: &Home<L>) -> Result<bool> {
        Ok(home.log.end(&partition(home)).await? > self.read_to)
    }

    /// Reads on to the end of the topic, after which both sides hold it all. It may be dropped at any point.
    /// It fails unless the store and the topic are the `expected` ones.
    pub async fn sync<L: Log, S: Store>(
        &mut self,
        home: &Home<L>,
        store: &S,
        expected: (StoreId, TopicId),
    ) -> Result<()> {
        let (store_id, topic_id) = expected;
        let mirror = Mirror::open_in(home, store, store_id, MirroredTable::Erasures).await?;
        if mirror.topic_id != topic_id {
            return Err(Fault::Interrupted(Interruption::TopicChanged));
        }
        if self.read_topic(home, &mirror).await? == Coverage::StoreMayHaveMore {
            self.add_from_store(home, store).await?;
        }
        mirror.check_topic().await?;
        mirror.catch_up(&mut ErasureWriter { home, store }).await?;
        self.read_to = mirror.retained.get(&partition(home)).map_or(0, |retained| retained.end);
        Ok(())
    }

    /// Takes into memory what the topic has past `read_to`.
    async fn read_topic<L: Log, S: Store>(&mut self, home: &Home<L>, mirror: &Mirror<'_, L, S>) -> Result<Coverage> {
        let read_under = (mirror.held.store_id, mirror.topic_id, mirror.held.incarnation.kafka);
        if self.read_under != read_under {
            *self = Self { read_under, ..Self::default() };
        }
        let retained = mirror.retained.get(&partition(home)).cloned().unwrap_or_default();
        let unread = self.read_to.max(retained.start)..retained.end;
        let mut scan = home.log.scan(&Extents::from([(partition(home), unread)]))?;
        while let Some(chunk) = scan.next().await? {
            self.erased.add(&decode_all(home, &chunk.records).await?);
        }
        let lost_its_start = self.read_to < retained.start;
        Ok(if mirror.is_first_since_restart || lost_its_start { Coverage::StoreMayHaveMore } else { Coverage::Whole })
    }

    async fn add_from_store<L: Log, S: Store>(&mut self, home: &Home<L>, store: &S) -> Result<()> {
        let mut from = None;
        loop {
            let page = store.erasures(from.as_ref()).await?;
            self.add(home, page.items).await?;
            from = page.next;
            if from.is_none() {
                return Ok(());
            }
        }
    }

    /// Adds all that another home's topic holds.
    pub async fn add_from_topic<L: Log>(&mut self, home: &Home<L>, other: &Home<L>) -> Result<()> {
        let mut scan = other.log.scan(&other.extents(&other.names.erasures).await?)?;
        while let Some(chunk) = scan.next().await? {
            self.add(home, decode_all(other, &chunk.records).await?).await?;
        }
        Ok(())
    }

    /// Puts those that are new on the topic.
    pub async fn add<L: Log>(&mut self, home: &Home<L>, mut erasures: Vec<Erasure>) -> Result<()> {
        erasures.retain(|erasure| !self.erased.holds(erasure));
        let records = erasure::encode(&erasures);
        let records: Vec<Outgoing> = records.map(|value| Outgoing::new(partition(home), "", value)).collect();
        home.log.send(&records).await?;
        self.erased.add(&erasures);
        Ok(())
    }
}

/// Whether the topic alone has given every erasure.
#[derive(PartialEq, Eq)]
enum Coverage {
    Whole,
    StoreMayHaveMore,
}

struct ErasureWriter<'a, L, S> {
    home: &'a Home<L>,
    store: &'a S,
}

impl<L: Log, S: Store> Merge for ErasureWriter<'_, L, S> {
    async fn merge(&mut self, records: &[Record]) -> Result<()> {
        let erasures = decode_all(self.home, records).await?;
        let saves: Vec<_> = erasures.chunks(100).map(|some| self.store.save_erasures(some)).collect();
        run_concurrently(saves).await.map(drop)
    }
}

/// Deletes players from the store.
pub async fn delete<S: Store>(
    Loader { store, retry_policy }: &Loader<'_, S>,
    players: &[(PlayerId, Erasure)],
) -> Result<()> {
    let requests = requests::shared(players, |(player, _)| 2 * player.as_str().len());
    let calls: Vec<_> = requests.map(|some| retry_policy.retry(move || store.erase(some))).collect();
    run_concurrently(calls).await.map(drop)
}

fn partition<L>(home: &Home<L>) -> TopicPartition {
    TopicPartition::new(&home.names.erasures, 0)
}

async fn decode_all<L: Log>(home: &Home<L>, records: &[Record]) -> Result<Vec<Erasure>> {
    let mut erasures = Vec::new();
    for record in records {
        match erasure::decode(&record.value).map_err(|why| obstacle(record, &why)) {
            Ok(some) => erasures.extend(some),
            Err(Some(cause)) if !journal::is_skipped(home, record).await? => return Err(Fault::Invalid(cause)),
            Err(_) => {}
        }
    }
    Ok(erasures)
}

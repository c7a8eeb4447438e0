//! The erasures, which are kept both on a topic and in the store. As with the journal, each side is
//! filled up from the other. There may be millions, so the store notes how far it has copied the topic.

use super::follow::obstacle;
use super::held::HeldOffsets;
use super::journal::identify;
use super::{Home, journal};
use crate::ledger::{Erased, Erasure, StoreId};
use crate::ports::{
    Epoch, Extents, Fault, Interruption, Log, Offset, Outgoing, Record, Result, Scan, Store, TopicPartition,
};
use crate::primitives::PlayerId;
use crate::retry::RetryPolicy;
use crate::store::load::{Loader, run_concurrently};
use crate::store::requests;
use crate::wire::erasure;
use crate::wire::journal::{Fact, TopicId};

/// The copy's offset is kept with those of the sources, under a name that no source can have.
pub const COPY: &str = "copy of erasures";

#[derive(Default)]
pub struct Erasures {
    pub erased: Erased,
    /// The store and the topic that it was read from.
    of: (StoreId, TopicId),
    /// The home's epoch then. Under another, the topic may have lost its end.
    epoch: Epoch,
    read_to: Offset,
    /// It leaves both sides as they are.
    only_reads: bool,
}

impl Erasures {
    /// All that either side holds. It writes nothing.
    pub async fn read<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<Erased> {
        let store_id = Loader { store, retry_policy: RetryPolicy::BRIEF }.store_id().await?;
        let of = (store_id, home.topic_id(&home.names.erasures).await?);
        let mut erasures = Self { of, only_reads: true, ..Self::default() };
        erasures.sync(home, store, of).await?;
        Ok(erasures.erased)
    }

    /// Whether the topic has grown since the last [`Self::sync`].
    pub async fn is_behind<L: Log>(&self, home: &Home<L>) -> Result<bool> {
        Ok(home.log.end(&partition(home)).await? > self.read_to)
    }

    /// Reads on to the end of the topic, after which both sides hold it all. It may be dropped at any point.
    pub async fn sync<L: Log, S: Store>(&mut self, home: &Home<L>, store: &S, of: (StoreId, TopicId)) -> Result<()> {
        let held = HeldOffsets::current(home, store, of.0).await?;
        let epoch = held.incarnation.kafka;
        if (self.of, self.epoch) != (of, epoch) {
            *self = Self { of, epoch, only_reads: self.only_reads, ..Self::default() };
        }
        let (store_id, topic) = of;
        let partition = partition(home);
        let key = (COPY.to_owned(), topic, partition.number);
        let copied = held.read(store).await?.get(&key).copied();
        let have_met = held.provisional(store).await?.contains_key(&key);
        let retained = home.extents(&partition.topic).await?.remove(&partition).unwrap_or_default();
        let from = self.read_to.min(copied.unwrap_or(0)).max(retained.start);
        let mut scan = home.log.scan(&Extents::from([(partition.clone(), from..retained.end)]))?;
        while let Some(chunk) = scan.next().await? {
            let mut all = Vec::new();
            let mut to_copy = Vec::new();
            for record in &chunk.records {
                let some = decode(home, record).await?;
                to_copy.extend(some.iter().filter(|_| record.offset >= copied.unwrap_or(0) && !self.only_reads));
                all.extend(some);
            }
            let saves: Vec<_> = to_copy.chunks(100).map(|some| store.save_erasures(some)).collect();
            run_concurrently(saves).await?;
            self.erased.add(&all);
        }
        // The store may hold more if the two have not met under this incarnation, or the topic has lost its start.
        if !have_met || self.read_to < retained.start {
            self.add_from_store(home, store).await?;
        }
        if home.topic_id(&partition.topic).await? != topic {
            return Err(Fault::Interrupted(Interruption::TopicChanged));
        }
        if !self.only_reads && (!have_met || copied < Some(retained.end)) {
            let lost = Some(copied.unwrap_or(0)..retained.start).filter(|lost| !lost.is_empty());
            let gap = lost.map(|lost| Fact::lacks(store_id, identify(&partition, topic), lost));
            journal::record(home, store, gap.as_slice()).await?;
            held.save(store, &[(key, retained.end)].into()).await?;
        }
        self.read_to = retained.end;
        Ok(())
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
            for record in &chunk.records {
                self.add(home, decode(other, record).await?).await?;
            }
        }
        Ok(())
    }

    /// Puts those that are new on the topic.
    pub async fn add<L: Log>(&mut self, home: &Home<L>, mut erasures: Vec<Erasure>) -> Result<()> {
        erasures.retain(|erasure| !self.erased.holds(erasure));
        let records = erasure::encode(&erasures).filter(|_| !self.only_reads);
        let records: Vec<Outgoing> = records.map(|value| Outgoing::new(partition(home), "", value)).collect();
        home.log.send(&records).await?;
        self.erased.add(&erasures);
        Ok(())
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

async fn decode<L: Log>(home: &Home<L>, record: &Record) -> Result<Vec<Erasure>> {
    match erasure::decode(&record.value).map_err(|why| obstacle(record, &why)) {
        Err(Some(cause)) if !journal::is_skipped(home, record).await? => Err(Fault::Invalid(cause)),
        decoded => Ok(decoded.unwrap_or_default()),
    }
}

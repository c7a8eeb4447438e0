//! Who is erased, for whatever shows records of Kafka. The topics may hold an erased player's records for as long as
//! they retain, and no command, route or page gives them out.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::control::Home;
use crate::control::erasures::Erasures;
use crate::control::journal::Journal;
use crate::ledger::{Erased, Erasure};
use crate::ports::{Extents, Log, Result, Scan, Store};
use crate::primitives::PlayerId;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::journal::TopicId;
use crate::wire::{erasure, redact};

/// For text that may be no id at all.
pub fn is_erased(erased: &Erased, text: &str) -> bool {
    erased.count() > 0 && text.parse().is_ok_and(|player| erased.has(&player))
}

/// For a page that shows a few players. It reads the store's copy alone, and of that only enough to learn the salts.
pub async fn erased_among<S: Store>(store: &S, players: &[PlayerId]) -> Result<BTreeSet<PlayerId>> {
    let first = store.erasures(None).await?;
    let mut erased = BTreeSet::new();
    for salt in BTreeSet::from_iter(first.items.iter().map(|erasure| erasure.salt)) {
        for player in players {
            if store.tombstones_last_until(Erasure::of(player, salt)).await?.is_some() {
                erased.insert(player.clone());
            }
        }
    }
    Ok(erased)
}

/// The letter as people may see it. A retry reads the topic, so the other players lose nothing by this.
pub fn without_erased(letter: DeadLetter, erased: &Erased) -> DeadLetter {
    if erased.count() == 0 {
        return letter;
    }
    let met = RefCell::new(BTreeSet::new());
    let value = redact::message(letter.value, &|text| {
        let is_theirs = is_erased(erased, text);
        if is_theirs {
            met.borrow_mut().insert(text.to_owned());
        }
        is_theirs
    });
    // The cause may quote the value.
    let message = redact::known(&letter.message, &Vec::from_iter(met.into_inner()));
    DeadLetter { value, message, ..letter }
}

/// One copy for a whole process, of the size that every owner holds. It is read again when the topic changes.
#[derive(Default)]
pub struct ErasedCache(Mutex<Option<CachedErasures>>);

struct CachedErasures {
    topic: TopicId,
    extents: Extents,
    erased: Arc<Erased>,
}

impl ErasedCache {
    /// Holds every erasure that was finished before the call. The store is opened only if the topic is not enough,
    /// so that dead letters and level-ups can be read while Cassandra is down.
    pub async fn current<L: Log, S: Store>(
        &self,
        home: &Home<L>,
        store: impl Future<Output = Result<S>>,
    ) -> Result<Arc<Erased>> {
        let (topic, extents) =
            futures::try_join!(home.topic_id(&home.names.erasures), home.extents(&home.names.erasures))?;
        let mut cached = self.0.lock().await;
        if let Some(reading) = cached.take().filter(|reading| reading.topic == topic && reading.extents == extents) {
            return Ok(cached.insert(reading).erased.clone());
        }
        let erased = match on_topic(home, topic, &extents).await? {
            Some(erased) => erased,
            None => Erasures::read(home, &store.await?).await?,
        };
        Ok(cached.insert(CachedErasures { topic, extents, erased: erased.into() }).erased.clone())
    }
}

/// `None` if the topic may lack some: it has lost its start, was made again, or has a record that cannot be read.
async fn on_topic<L: Log>(home: &Home<L>, topic: TopicId, extents: &Extents) -> Result<Option<Erased>> {
    let has_its_start = extents.values().all(|extent| extent.start == 0);
    if !has_its_start || !Journal::on_topic(home).await?.is_the_only(&home.names.erasures, topic) {
        return Ok(None);
    }
    let mut erased = Erased::default();
    let mut scan = home.log.scan(extents)?;
    while let Some(chunk) = scan.next().await? {
        for record in &chunk.records {
            let Ok(some) = erasure::decode(&record.value) else { return Ok(None) };
            erased.add(&some);
        }
    }
    Ok(Some(erased))
}

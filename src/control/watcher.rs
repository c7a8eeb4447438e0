//! The one reader of the journal topic and the curves topic in a process.
//!
//! Route, Apply, the chores, the routes and the commands all ask it, so each record is fetched and decoded once.
//! Every answer is fresh: it has all that was committed before the call. Code that must read in a certain order
//! can therefore rely on the order of its calls.

use std::sync::Arc;

use super::follow::{Fold, Follower, TopicReading};
use super::journal::Journal;
use crate::curves::Curves;
use crate::ports::{Fault, Log, Names, Result, TopicPartition};
use crate::wire::Unreadable;
use crate::wire::curve::Decoder;
use crate::wire::journal::Fact;

#[derive(Clone, Default)]
pub struct Watcher {
    journal: Arc<Follower<Journal>>,
    curves: Arc<Follower<CurvesTopic>>,
}

#[derive(Clone, Default)]
pub struct CurvesTopic {
    pub curves: Curves,
    decoder: Decoder,
}

impl Watcher {
    /// Fails if the topic has a record that cannot be read, and that nobody has skipped.
    pub async fn journal<L: Log>(&self, log: &L, names: &Names) -> Result<Arc<TopicReading<Journal>>> {
        let reading = self.readable_facts(log, names).await?;
        // A `Skipped` fact has a later offset than its record, so this check comes after reading to the end.
        check_all_skipped(&reading, &names.journal, &reading.state)?;
        Ok(reading)
    }

    /// As [`Self::journal`], but it passes over what cannot be read. The `skip` command needs this to run at all.
    pub async fn readable_facts<L: Log>(&self, log: &L, names: &Names) -> Result<Arc<TopicReading<Journal>>> {
        self.journal.read(log, &names.journal).await
    }

    /// Fails as [`Self::journal`] does.
    pub async fn curves<L: Log>(&self, log: &L, names: &Names) -> Result<Arc<TopicReading<CurvesTopic>>> {
        let reading = self.curves.read(log, &names.curves).await?;
        if !reading.unreadable.is_empty() {
            check_all_skipped(&reading, &names.curves, &self.journal(log, names).await?.state)?;
        }
        Ok(reading)
    }
}

fn check_all_skipped<T>(reading: &TopicReading<T>, topic: &str, journal: &Journal) -> Result<()> {
    let partition = TopicPartition::new(topic, 0);
    match reading.unreadable.iter().find(|(offset, _)| !journal.skips(&partition, reading.topic_id, *offset)) {
        Some((_, cause)) => Err(Fault::Invalid(cause.clone())),
        None => Ok(()),
    }
}

impl Fold for Journal {
    fn add(&mut self, value: &[u8]) -> Result<(), Unreadable> {
        self.facts.insert(Fact::decode(value)?);
        Ok(())
    }
}

impl Fold for CurvesTopic {
    fn add(&mut self, value: &[u8]) -> Result<(), Unreadable> {
        if let Some(record) = self.decoder.take(value)? {
            self.curves.push(record);
        }
        Ok(())
    }
}

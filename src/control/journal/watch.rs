//! Hearing of moves and repartitions, for a process that may have no store.

use super::Journal;
use crate::control::Home;
use crate::ports::{Epoch, Fault, Log, Result};
use crate::wire::journal::TopicId;

#[derive(Clone, Default)]
pub struct JournalReader {
    pub journal: Journal,
    /// The journal's topic and the home's epoch. A place in the topic means nothing once either has changed.
    read_under: (Option<TopicId>, Epoch),
}

impl JournalReader {
    /// The home as the journal topic now has it. Fails if the home is elsewhere.
    pub async fn look<L: Log>(&mut self, home: &Home<L>) -> Result<Home<L>> {
        let topics = home.topics_found().await?;
        let topic = topics.get(&home.names.journal).copied();
        let now = (topic, home.epoch().await?);
        if std::mem::replace(&mut self.read_under, now) != now {
            self.journal = Journal::default();
        }
        if topic.is_some() {
            match self.journal.caught_up(home).await {
                // That is for an owner to report, and `skip` must still be able to run.
                Err(Fault::Invalid(_)) => {}
                read => read?.into_iter().for_each(|newer| self.journal = newer),
            }
        }
        self.journal.check_home(&topics)?;
        Ok(home.following(&self.journal))
    }
}

/// One look.
pub async fn current<L: Log>(home: &Home<L>) -> Result<Home<L>> {
    JournalReader::default().look(home).await
}

/// As [`current`]. It also fails, and names the fix, unless our topics fit the configuration.
pub async fn check_home<L: Log>(home: &Home<L>) -> Result<Home<L>> {
    home.log.check_topics(&home.names, home.partitions).await?;
    let mut watch = JournalReader::default();
    let current = watch.look(home).await?;
    watch.journal.check_partitions(home.partitions).map(|()| current)
}

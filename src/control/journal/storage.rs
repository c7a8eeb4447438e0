//! Reading and writing the journal's two copies: the topic and the table.

use super::facts::Journal;
use crate::control::Home;
use crate::ports::{Log, Outgoing, Record, Result, Store, TopicIds, TopicPartition};
use crate::primitives::StoreId;
use crate::wire::journal::Fact;

impl Journal {
    /// The store's copy alone. It has every gap that an owner has acted on.
    pub async fn copy<S: Store>(store: &S) -> Result<Self> {
        Ok(Self { facts: store.facts().await? })
    }

    /// The topic alone.
    pub async fn on_topic<L: Log>(home: &Home<L>) -> Result<Self> {
        Ok(home.watcher.journal(&home.log, &home.names).await?.state.clone())
    }

    /// All that either side holds. It writes nothing.
    pub async fn read<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<Self> {
        let (mut journal, copy) = futures::try_join!(Self::on_topic(home), store.facts())?;
        journal.facts.extend(copy);
        Ok(journal)
    }

    /// As [`Self::read`], after which both sides hold it all, with the present store and topics too.
    pub async fn sync<L: Log, S: Store>(home: &Home<L>, store: &S, id: StoreId, topics: &TopicIds) -> Result<Self> {
        let (on_topic, copy) = futures::try_join!(Self::on_topic(home), store.facts())?;
        let mut facts = &on_topic.facts | &copy;
        facts.extend(topics.iter().map(|(name, id)| Fact::Topic { name: name.clone(), id: *id }));
        facts.extend([Fact::Store { id }, Fact::Partitions { count: home.partitions }, Fact::HighTimestamps]);
        publish(home, &Vec::from_iter(&facts - &on_topic.facts)).await?;
        store.save_facts(&Vec::from_iter(&facts - &copy)).await?;
        Ok(Self { facts })
    }
}

/// For a process that has no store. An owner copies them there.
pub async fn publish<L: Log>(home: &Home<L>, facts: &[Fact]) -> Result<()> {
    let record = |fact: &Fact| Outgoing::new(TopicPartition::new(&home.names.journal, 0), "", fact.encode());
    home.log.send(&facts.iter().map(record).collect::<Vec<_>>()).await
}

/// Writes the topic first, and then the table.
pub async fn record<L: Log, S: Store>(home: &Home<L>, store: &S, facts: &[Fact]) -> Result<()> {
    publish(home, facts).await?;
    store.save_facts(facts).await
}

pub async fn is_skipped<L: Log>(home: &Home<L>, record: &Record) -> Result<bool> {
    let topic_id = home.topic_id(&record.partition.topic).await?;
    Ok(Journal::on_topic(home).await?.skips(&record.partition, topic_id, record.offset))
}

/// The facts on the topic, for a caller that only needs the moves and the partition count. It is empty before
/// `init` has made the topic, and fails if the home is elsewhere. An unreadable record is an owner's to report.
pub async fn read_topology<L: Log>(home: &Home<L>) -> Result<Journal> {
    let topics = home.topics_found().await?;
    if !topics.contains_key(&home.names.journal) {
        return Ok(Journal::default());
    }
    let journal = home.watcher.readable_facts(&home.log, &home.names).await?.state.clone();
    journal.check_home(&topics)?;
    Ok(journal)
}

/// The home as the journal topic now has it. Fails if the home is elsewhere.
pub async fn current<L: Log>(home: &Home<L>) -> Result<Home<L>> {
    Ok(home.following(&read_topology(home).await?))
}

/// As [`current`]. It also fails, and names the fix, unless our topics fit the configuration.
pub async fn check_home<L: Log>(home: &Home<L>) -> Result<Home<L>> {
    home.log.check_topics(&home.names, home.partitions).await?;
    let journal = read_topology(home).await?;
    journal.check_partitions(home.partitions)?;
    Ok(home.following(&journal))
}

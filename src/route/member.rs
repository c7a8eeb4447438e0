//! Route as a member of a source's consumer group.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use tokio::time::Instant;

use super::feed::Feed;
use super::lockstep::{Backlog, Lockstep};
use super::note::{Note, Routed, RoutedOffsets};
use super::pack::pack;
use super::start::{StartFinder, StartingPoints};
use crate::control::durable::Unflushed;
use crate::control::journal::{self, MOVE_UNDER_WAY};
use crate::control::{Home, curves, letters};
use crate::group::membership::{GroupSession, GroupWorker};
use crate::group::{IDLE_WAIT, poll_wait};
use crate::ports::{
    Chunk, Committed, Fault, Fingerprint, Interruption, Log, Member, Offsets, Positions, Record, Result, Server, Store,
    TopicEpochs, TopicIds, TopicPartition,
};
use crate::telemetry;

const CHUNK_BYTES: usize = 1 << 20;
/// A backlog is over when no chunk has been full for this long.
const LULL: Duration = Duration::from_millis(200);
const COMMIT_EVERY: Duration = Duration::from_millis(500);
/// A commit that timed out may land after a later one, and would make an idle source seem to lag.
/// This is also how often the source's topics and the epochs are checked to be the same ones, and the journal is read.
const COMMIT_AGAIN: Duration = Duration::from_secs(5);

pub struct Route<L, S> {
    pub home: Home<L>,
    pub feed: Feed<L>,
    /// Only awaited when the group's offsets have expired. Route goes on without it.
    pub store: Shared<BoxFuture<'static, Result<S>>>,
}

impl<L: Log, S: Store> GroupWorker<L> for Route<L, S> {
    fn join(&self) -> Result<L::Member> {
        telemetry::source_started(&self.feed.source.name);
        self.feed.log.join(&self.home.route_group(&self.feed.source), &self.feed.source.topics)
    }

    async fn serve(&mut self, member: &mut L::Member, session: &GroupSession<'_>) -> Result<()> {
        member.read_from(&Positions::new()).await?;
        member.poll(0, Duration::ZERO).await?;
        let Some((partitions, _)) = member.assignment() else {
            session.waiting_to_join();
            return member.poll(0, IDLE_WAIT).await.map(drop);
        };
        self.follow_journal().await?;
        member.pace_for(self.home.partitions as usize);
        let topics = self.feed.topic_ids(partitions.iter()).await?;
        let epochs = self.feed.epochs(&self.home, &topics).await?;
        let finder = StartFinder::new(&self.home, &self.feed, self.store.clone());
        let StartingPoints { mut routed, mut durable } = finder.find(&partitions, &topics, &epochs).await?;
        let mut committed = to_commit(&routed, &durable, &topics, &epochs);
        member.commit(&committed).await?;
        member
            .read_from(&routed.iter().map(|(partition, routed)| (partition.clone(), routed.offset)).collect())
            .await?;
        let mut unflushed = Unflushed::new(session.timing.flush_time);
        let mut committed_at = Instant::now();
        let mut checked_at = Instant::now();
        let mut lockstep = Lockstep::default();
        let mut backlog_until = Instant::now();
        let mut busy = false;
        while !session.stop.is_cancelled() {
            let is_flushing = !lockstep.is_empty() && backlog_until <= Instant::now();
            let chunk = member.poll(CHUNK_BYTES, if is_flushing { Duration::ZERO } else { poll_wait(busy) }).await?;
            if chunk.full {
                backlog_until = Instant::now() + LULL;
            }
            let chunk = lockstep
                .pass(chunk, if Instant::now() < backlog_until { Backlog::MoreIsComing } else { Backlog::Over });
            busy = !chunk.records.is_empty() || !lockstep.is_empty();
            let refused_some = self.route(&chunk.records, session).await?;
            advance(&mut routed, &chunk);
            session.progress();

            // Committing at once keeps a restart from writing a dead letter again.
            let due = !busy || refused_some || committed_at.elapsed() >= COMMIT_EVERY || session.stop.is_cancelled();
            if due || committed_at.elapsed() >= COMMIT_AGAIN {
                let offsets = to_commit(&routed, &durable, &topics, &epochs);
                if offsets != committed || committed_at.elapsed() >= COMMIT_AGAIN {
                    member.commit(&offsets).await?;
                    committed = offsets;
                    committed_at = Instant::now();
                }
            }
            if checked_at.elapsed() >= COMMIT_AGAIN {
                checked_at = Instant::now();
                let flushed = unflushed.advance(routed.clone());
                self.follow_journal().await?;
                if self.feed.topic_ids(partitions.iter()).await? != topics {
                    return Err(Fault::Interrupted(Interruption::TopicChanged));
                }
                if self.feed.epochs(&self.home, &topics).await? != epochs {
                    return Err(Fault::Interrupted(Interruption::ServerRestarted));
                }
                durable = flushed.unwrap_or(durable);
            }
        }
        Ok(())
    }

    async fn probe(&self) -> Result<()> {
        self.home.topic_ids().await?;
        self.feed.log.extents(&self.feed.source.topics).await.map(drop)
    }
}

impl<L: Log, S: Store> Route<L, S> {
    /// It is safe to hear of a repartition or a move late. Owners send on what was packed under a lower count, and a
    /// new home's groups read again what was routed to a former home.
    async fn follow_journal(&mut self) -> Result<()> {
        let journal = journal::read_topology(&self.home).await?;
        let current = self.home.following(&journal);
        if journal.unfinished_move().is_some() {
            return Err(Fault::Unavailable(Server::Kafka, MOVE_UNDER_WAY.into()));
        }
        // A take-over that was given up leaves such topics. Routing into them would advance another home's groups.
        if journal.newest_store().is_none() {
            return Err(Fault::Unavailable(Server::Kafka, format!("{} is empty: run init", self.home.names.journal)));
        }
        let has_moved = current.topology.moved != self.home.topology.moved;
        self.home = current;
        if has_moved { Err(Fault::Interrupted(Interruption::Rearranged)) } else { Ok(()) }
    }

    /// Says whether it refused any.
    async fn route(&self, records: &[Record], session: &GroupSession<'_>) -> Result<bool> {
        let home = &self.home;
        let source = &self.feed.source;
        // After the poll, so that a match which was sent after a change of the rules is judged by the new ones.
        let curves = match records {
            [] => Arc::default(),
            _ => session.retry_policy().retry(|| curves::in_force(home)).await?,
        };
        let packed = pack(home, source, curves.rules(), records, false);
        let refused = packed.letters(source);
        session.retry_policy().retry(|| home.log.send(&packed.parcels)).await?;
        session.retry_policy().retry(|| letters::send(home, &refused)).await?;
        telemetry::routed(&source.name, &packed.event_times, packed.skipped, home.now());
        refused.iter().for_each(telemetry::dead_letter);
        Ok(!refused.is_empty())
    }
}

fn advance(progress: &mut RoutedOffsets, chunk: &Chunk) {
    for record in &chunk.records {
        if let Some(routed) = progress.get_mut(&record.partition) {
            routed.last_read = Some(Fingerprint::of(record));
        }
    }
    for (partition, &offset) in &chunk.positions {
        progress.entry(partition.clone()).or_insert(Routed { offset, last_read: None }).offset = offset;
    }
}

fn to_commit(routed: &RoutedOffsets, durable: &RoutedOffsets, topics: &TopicIds, epochs: &TopicEpochs) -> Offsets {
    let note = |partition: &TopicPartition| {
        let name = partition.topic.as_str();
        Some(Note { topic: *topics.get(name)?, epoch: epochs.get(name).copied(), durable: *durable.get(partition)? })
    };
    let committed = |(partition, routed): (&TopicPartition, &Routed)| {
        let metadata = note(partition).map(|note| note.to_string()).unwrap_or_default();
        (partition.clone(), Committed { offset: routed.offset, metadata })
    };
    routed.iter().map(committed).collect()
}

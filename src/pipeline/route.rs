//! Route: checks a source's records, splits them by player, and only then commits their offsets.
//! It is stateless and at least once; Apply absorbs the repeats.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::lockstep::Lockstep;
use super::ports::{Log, Member, Outcome, Outgoing, Positions, Record, TopicPartition};
use super::retry::{Patience, Pause};
use super::{Home, IDLE_WAIT, poll_wait};
use crate::ledger::{Item, Time, Work};
use crate::telemetry;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::input::Source;
use crate::wire::parcel::Packer;
use crate::wire::{Reason, Rejection};

const CHUNK_BYTES: usize = 1 << 20;
/// A backlog is over when no chunk has been full for this long.
const LULL: Duration = Duration::from_millis(200);
const COMMIT_EVERY: Duration = Duration::from_millis(500);
/// A commit that timed out may land after a later one, and would make an idle source seem to lag.
const COMMIT_AGAIN: Duration = Duration::from_secs(5);

/// A source, and the cluster that holds it.
#[derive(Clone)]
pub struct Feed<L> {
    pub source: Source,
    pub log: L,
}

pub async fn run<L: Log>(
    home: &Home<L>,
    feed: &Feed<L>,
    member: &mut L::Member,
    stop: &CancellationToken,
) -> Outcome<()> {
    telemetry::source_started(&feed.source.name);
    let mut pause = Pause::default();
    while !stop.is_cancelled() {
        pause.after(serve(home, feed, member, stop).await).await?;
    }
    Ok(())
}

/// Routes one assignment.
async fn serve<L: Log>(
    home: &Home<L>,
    feed: &Feed<L>,
    member: &mut L::Member,
    stop: &CancellationToken,
) -> Outcome<()> {
    member.read_from(&Positions::new()).await?;
    member.poll(0, Duration::ZERO).await?;
    let Some((partitions, _)) = member.assignment() else {
        return member.poll(0, IDLE_WAIT).await.map(drop);
    };
    let mut routed = starting_points(home, feed, &partitions).await?;
    member.commit(&routed).await?;
    member.read_from(&routed).await?;
    let (mut committed, mut committed_at, mut busy) = (routed.clone(), Instant::now(), false);
    let (mut lockstep, mut backlog_until) = (Lockstep::default(), Instant::now());
    while !stop.is_cancelled() {
        telemetry::pulse::beat();
        let draining = !lockstep.is_empty() && backlog_until <= Instant::now();
        let chunk = member.poll(CHUNK_BYTES, if draining { Duration::ZERO } else { poll_wait(busy) }).await?;
        if chunk.full {
            backlog_until = Instant::now() + LULL;
        }
        let chunk = lockstep.pass(chunk, Instant::now() < backlog_until);
        busy = !chunk.records.is_empty() || !lockstep.is_empty();
        let packed = pack(home, &feed.source, &chunk.records, false);
        let letters = packed.refused.iter().map(|(record, why)| letter(home, &feed.source, record, why));
        let mut records = packed.parcels;
        records.extend(letters);
        Patience::Endless.retry(|| home.log.send(&records)).await?;

        telemetry::routed(&feed.source.name, &packed.event_times, packed.skipped, home.now());
        for (record, why) in &packed.refused {
            telemetry::dead_letter(&feed.source.name, why, &record.partition, record.offset);
        }
        routed.extend(chunk.positions);
        // Committing at once keeps a restart from writing a dead letter again.
        let due = !busy || !packed.refused.is_empty() || committed_at.elapsed() >= COMMIT_EVERY || stop.is_cancelled();
        if (due && routed != committed) || committed_at.elapsed() >= COMMIT_AGAIN {
            member.commit(&routed).await?;
            (committed, committed_at) = (routed.clone(), Instant::now());
        }
    }
    Ok(())
}

/// The committed offsets or, where those are not in the topic, its first retained records.
async fn starting_points<L: Log>(home: &Home<L>, feed: &Feed<L>, partitions: &[TopicPartition]) -> Outcome<Positions> {
    let committed = feed.log.committed(&home.names.route_group(&feed.source), partitions).await?;
    let extents = feed.log.extents(&feed.source.topics).await?;
    let mut starts = Positions::new();
    for (partition, extent) in extents.into_iter().filter(|(partition, _)| partitions.contains(partition)) {
        let offset = committed.get(&partition).map_or(extent.start, |committed| committed.offset);
        if offset < extent.start {
            let message =
                format!("offsets {offset} to {} of {partition} were deleted before they were read", extent.start - 1);
            let why = Rejection::new(Reason::RecordsLost, message);
            let (key, value, headers) = Default::default();
            let lost = Record { partition: partition.clone(), offset, stamped_at: Time::MIN, key, value, headers };
            home.log.send(&[letter(home, &feed.source, &lost, &why)]).await?;
            telemetry::dead_letter(&feed.source.name, &why, &partition, offset);
        }
        // An offset past the end belongs to an earlier topic of the same name.
        starts.insert(partition, if (extent.start..=extent.end).contains(&offset) { offset } else { extent.start });
    }
    Ok(starts)
}

pub struct Packed<'a> {
    pub parcels: Vec<Outgoing>,
    pub refused: Vec<(&'a Record, Rejection)>,
    /// Of the messages accepted.
    pub event_times: Vec<Time>,
    /// Matches from before `count_from`.
    pub skipped: u64,
}

/// A message goes into the parcels whole, or is refused whole.
pub fn pack<'a, L: Log>(home: &Home<L>, source: &Source, records: &'a [Record], resent: bool) -> Packed<'a> {
    let now = home.now();
    let mut packer = Packer::new(home.partitions, &source.name, now, resent);
    let (mut refused, mut event_times, mut skipped) = (Vec::new(), Vec::new(), 0);
    for record in records {
        match source.read(&record.value, now) {
            Ok(Some(message)) => {
                let cutoff = message.time.due_cutoff(home.grace);
                for (player, event) in message.shares {
                    packer.add(&Item { player, cutoff, work: Work::Append(event, message.origin.clone()) });
                }
                event_times.push(message.time);
            }
            Ok(None) => skipped += 1,
            Err(why) => refused.push((record, why)),
        }
    }
    Packed { parcels: home.parcels(packer), refused, event_times, skipped }
}

fn letter<L: Log>(home: &Home<L>, source: &Source, record: &Record, why: &Rejection) -> Outgoing {
    let TopicPartition { topic, number: partition } = &record.partition;
    let letter = DeadLetter::new(why.clone(), &source.name, topic, *partition, record.offset, &record.value);
    let headers = letter.headers();
    Outgoing { headers, ..Outgoing::new(TopicPartition::new(&home.names.dead_letter, 0), &letter.id, letter.value) }
}

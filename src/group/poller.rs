//! Keeping a member polled. One that is not polled neither hears that its partitions are gone, nor
//! keeps its gauges true, and in the end it is evicted.

use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;

use crate::ports::{Chunk, Member, Positions, Result};

const POLL_EVERY: Duration = Duration::from_secs(1);

pub struct Poller<'a, M> {
    member: &'a mut M,
    /// The partitions being read, and how far they have been polled.
    reading: Positions,
    /// How far they have been given to the caller.
    given: Positions,
    /// What came while other work was going on: about a record for each second of that work.
    held: Chunk,
}

impl<'a, M: Member> Poller<'a, M> {
    /// It reads nothing yet.
    pub fn new(member: &'a mut M) -> Self {
        Self { member, reading: Positions::new(), given: Positions::new(), held: Chunk::default() }
    }

    /// Reads these partitions and no others. One whose last chunk was not used up goes back to where it is wanted.
    pub async fn read(&mut self, mut wanted: Positions) -> Result<()> {
        if wanted == self.given {
            return Ok(());
        }
        self.reading.retain(|partition, _| wanted.get(partition) == self.given.get(partition));
        self.given.clone_from(&wanted);
        self.held.records.retain(|record| self.reading.contains_key(&record.partition));
        wanted.append(&mut self.reading);
        self.reading = wanted;
        self.member.read_from(&self.reading).await
    }

    /// The chunk has a position for each partition being read.
    pub async fn poll(&mut self, max_bytes: usize, wait: Duration) -> Result<Chunk> {
        self.hold(max_bytes, if self.held.records.is_empty() { wait } else { Duration::ZERO }).await?;
        self.given.clone_from(&self.reading);
        Ok(Chunk { positions: self.reading.clone(), ..std::mem::take(&mut self.held) })
    }

    /// Runs work that may wait long for a server. A rebalance abandons it, which is as safe as a crash.
    pub async fn during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            match timeout(POLL_EVERY, &mut work).await {
                Ok(done) => return done,
                Err(_) => self.hold(0, Duration::ZERO).await?,
            }
        }
    }

    async fn hold(&mut self, max_bytes: usize, wait: Duration) -> Result<()> {
        let Chunk { records, positions, .. } = self.member.poll(max_bytes, wait).await?;
        self.held.records.extend(records.into_iter().filter(|record| self.reading.contains_key(&record.partition)));
        for (partition, polled) in &mut self.reading {
            *polled = positions.get(partition).map_or(*polled, |position| *position.max(polled));
        }
        Ok(())
    }
}

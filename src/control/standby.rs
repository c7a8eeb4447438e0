//! The standby datacenters: how far behind they are, and whether one of them has taken over.

use std::time::Duration;

use tokio::time::Instant;

use super::journal::{Journal, moved_away};
use super::{Home, journal};
use crate::group::membership::Timing;
use crate::ports::{Contact, Log, Result, Store};
use crate::primitives::Time;
use crate::retry::RetryPolicy;

/// Cassandra replicates in no fixed order. A write is taken to reach a standby that answers within this time.
pub const MARGIN: Duration = Duration::from_secs(300);
/// Cassandra's default `max_hint_window`.
const HINT_WINDOW: Duration = Duration::from_secs(3 * 3600);
/// For this long after a take-over, nobody waits for the former home.
const JUST_MOVED: Duration = Duration::from_secs(60);

impl Contact {
    pub fn reached(self, now: Time) -> Self {
        Self { reached_at: Some(now), ..self }
    }

    /// After more than `tolerated`, a node there may have crashed and lost writes that it had acknowledged, or hints
    /// for it may have been dropped. Only a repair brings those back.
    pub fn missed(self, now: Time, tolerated: Duration) -> Self {
        let last_reached = self.reached_at.or(self.missed.map(|(from, _)| from)).unwrap_or(now);
        let from = self.catching_up_from(now).unwrap_or(last_reached);
        let outage = match self.unrepaired() {
            earlier if now.since(last_reached) <= tolerated => earlier,
            earlier => Some((earlier.map_or(from, |(first, _)| first), now)),
        };
        Self { missed: Some((from, now)), outage, ..self }
    }

    /// The stretch of time whose writes a standby may lack until it is repaired.
    pub fn unrepaired(self) -> Option<(Time, Time)> {
        // Schema 7 and before noted no outages.
        let outlasted_hints = self.missed.filter(|(from, to)| to.since(*from) > HINT_WINDOW);
        self.outage.or(outlasted_hints).filter(|(_, to)| Some(*to) > self.repaired_at)
    }

    /// `None` if they have never been asked.
    pub fn behind(self, now: Time) -> Option<Duration> {
        match self.missed.filter(|(_, to)| Some(*to) > self.reached_at) {
            Some((from, _)) => Some(now.since(self.reached_at.unwrap_or(from))),
            None => self.reached_at.map(|_| Duration::ZERO),
        }
    }

    /// A standby whose data ends at this time holds all that was stored before the one returned.
    pub fn whole_until(self, end: Time) -> Time {
        let doubts = self.catching_up_from(end).into_iter().chain(self.unrepaired().map(|(from, _)| from));
        doubts.fold(end, Time::min).before(MARGIN)
    }

    /// Writes that a standby has missed are given as long to follow as it was away.
    fn catching_up_from(self, now: Time) -> Option<Time> {
        let missed = self.missed.filter(|(_, to)| Some(*to) > self.repaired_at);
        missed.filter(|(from, to)| now < to.after(to.since(*from) + MARGIN)).map(|(from, _)| from)
    }
}

/// Fails if the keyspace has its home in another datacenter.
pub async fn check_datacenter<S: Store>(store: &S) -> Result<()> {
    let other = store.home_datacenter().await?.filter(|home| home != store.datacenter());
    other.map_or(Ok(()), |home| Err(moved_away(&home)))
}

/// While an owner is at work, a take-over reaches it through replication. After a silence, its own
/// datacenter may have been away and missed that, so it asks the standbys before it goes on.
#[derive(Default)]
pub struct TakeoverCheck {
    at_work_at: Option<Instant>,
}

impl TakeoverCheck {
    /// Fails if the home has moved. Work beside the owner's calls it before each round of writes.
    pub async fn check_home<L: Log, S: Store>(&mut self, home: &Home<L>, store: &S, timing: Timing) -> Result<()> {
        self.after_silence(home, store, timing).await?;
        check_datacenter(store).await?;
        journal::current(home).await.map(drop)
    }

    /// Says whether it asked, and so whether the store's id may have changed.
    pub async fn after_silence<L: Log, S: Store>(&mut self, home: &Home<L>, store: &S, timing: Timing) -> Result<bool> {
        let was_silent = self.at_work_at.is_none_or(|at| at.elapsed() > timing.silence());
        let asks = was_silent && !store.standbys().await?.is_empty();
        if asks {
            let just_moved =
                Journal::copy(store).await?.last_move().is_some_and(|last| home.now().since(last.at) < JUST_MOVED);
            // Nodes that have just started take a moment to find the others. A standby that is down stops nothing.
            let retry_policy = if just_moved { RetryPolicy::None } else { RetryPolicy::For(timing.stall_timeout / 3) };
            retry_policy.retry(|| store.reach_standbys()).await.ok();
            check_datacenter(store).await?;
        }
        self.at_work_at = Some(Instant::now());
        Ok(asks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::from_millis(seconds * 1000)
    }

    #[test]
    fn a_standby_that_was_away_briefly_is_doubted_for_as_long_again() {
        let tolerated = Duration::from_secs(300);
        assert_eq!(Contact::default().behind(at(1000)), None);
        let away = Contact::default().reached(at(1000)).missed(at(1005), tolerated).missed(at(1300), tolerated);
        assert_eq!(away.behind(at(1310)), Some(Duration::from_secs(310)));
        let back = away.reached(at(1320));
        assert_eq!((back.behind(at(1330)), back.unrepaired()), (Some(Duration::ZERO), None));
        assert_eq!([1330, 1899, 1900].map(|end| back.whole_until(at(end))), [at(700), at(700), at(1600)]);
        assert_eq!(back.missed(at(1400), tolerated).missed, Some((at(1000), at(1400))));
        assert_eq!(back.reached(at(2000)).missed(at(2005), tolerated).missed, Some((at(2000), at(2005))));
    }

    #[test]
    fn a_longer_outage_is_doubted_until_a_repair_that_follows_it() {
        let tolerated = Duration::from_secs(10);
        let back = Contact::default().reached(at(1000)).missed(at(1011), tolerated).reached(at(1020));
        let twice = back.reached(at(50_000)).missed(at(50_020), tolerated).reached(at(50_030));
        assert_eq!(twice.unrepaired(), Some((at(1000), at(50_020))));
        assert_eq!(twice.whole_until(at(900_000)), at(700));
        assert_eq!(Contact { repaired_at: Some(at(2000)), ..twice }.whole_until(at(900_000)), at(700));

        let repaired = Contact { repaired_at: Some(at(50_040)), ..twice };
        assert_eq!((repaired.unrepaired(), repaired.whole_until(at(50_050))), (None, at(49_750)));
        let again = repaired.reached(at(60_000)).missed(at(60_020), tolerated);
        assert_eq!(again.unrepaired(), Some((at(60_000), at(60_020))));
    }

    #[test]
    fn an_outage_that_outlasted_the_hints_before_the_upgrade_needs_a_repair_too() {
        let missed = Some((at(1000), at(20_000)));
        assert_eq!(Contact { reached_at: Some(at(900_000)), missed, ..Contact::default() }.unrepaired(), missed);
    }
}

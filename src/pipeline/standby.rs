//! The standby datacenters: how far behind they are, and whether one of them has taken over.

use std::time::Duration;

use tokio::time::Instant;

use super::Home;
use super::journal::{Journal, moved_away};
use super::membership::Timing;
use super::ports::{Contact, Log, Outcome, Store};
use super::retry::Patience;
use crate::ledger::Time;

/// Cassandra replicates in no fixed order. A write is taken to reach a standby that answers within this time.
pub const MARGIN: Duration = Duration::from_secs(300);
/// For this long after a take-over, nobody waits for the former home.
const JUST_MOVED: Duration = Duration::from_secs(60);

impl Contact {
    pub fn after(self, reached: bool, now: Time) -> Self {
        let from = self.in_doubt_from(now).or(self.reached_at).unwrap_or(now);
        if reached { Self { reached_at: Some(now), ..self } } else { Self { missed: Some((from, now)), ..self } }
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
        self.in_doubt_from(end).map_or(end, |from| from.min(end)).before(MARGIN)
    }

    /// Writes that a standby has missed are given as long to follow as it was away.
    fn in_doubt_from(self, now: Time) -> Option<Time> {
        self.missed.filter(|(from, to)| now < to.after(to.since(*from) + MARGIN)).map(|(from, _)| from)
    }
}

/// Fails if the keyspace has its home in another datacenter.
pub async fn check_datacenter<S: Store>(store: &S) -> Outcome<()> {
    let other = store.home_datacenter().await?.filter(|home| home != store.datacenter());
    other.map_or(Ok(()), |home| Err(moved_away(&home)))
}

/// While an owner is at work, a take-over reaches it through replication. After a silence, its own
/// datacenter may have been away and missed that, so it asks the standbys before it goes on.
#[derive(Default)]
pub struct Lookout {
    at_work_at: Option<Instant>,
    /// As of the last silence.
    pub has_standby: bool,
}

impl Lookout {
    /// Says whether it asked, and so whether the store's id may have changed.
    pub async fn after_silence<L: Log, S: Store>(
        &mut self,
        home: &Home<L>,
        store: &S,
        timing: Timing,
    ) -> Outcome<bool> {
        let was_silent = self.at_work_at.is_none_or(|at| at.elapsed() > timing.patience / 4);
        if was_silent {
            self.has_standby = !store.standbys().await?.is_empty();
        }
        let asks = was_silent && self.has_standby;
        if asks {
            let just_moved =
                Journal::copy(store).await?.last_move().is_some_and(|last| home.now().since(last.at) < JUST_MOVED);
            // Nodes that have just started take a moment to find the others. A standby that is down stops nothing.
            let patience = if just_moved { Patience::None } else { Patience::For(timing.patience / 3) };
            patience.retry(|| store.reach_standbys()).await.ok();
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
    fn a_standby_that_was_away_is_doubted_for_as_long_again() {
        assert_eq!(Contact::default().behind(at(1000)), None);
        let away = Contact::default().after(true, at(1000)).after(false, at(1005)).after(false, at(1300));
        assert_eq!(away.behind(at(1310)), Some(Duration::from_secs(310)));
        let back = away.after(true, at(1320));
        assert_eq!(back.behind(at(1330)), Some(Duration::ZERO));
        assert_eq!([1330, 1899, 1900].map(|end| back.whole_until(at(end))), [at(700), at(700), at(1600)]);
        assert_eq!(back.after(false, at(1400)).missed, Some((at(1000), at(1400))));
        assert_eq!(back.after(true, at(2000)).after(false, at(2005)).missed, Some((at(2000), at(2005))));
    }
}

//! Slows a client that sends wrong tokens, and never refuses a right one.
//!
//! Holding back only the wrong answers would achieve nothing, because a guesser could take silence for a no and
//! hang up. So once an address has sent too many wrong tokens, a right one from there waits too, the first time.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use hashlink::LruCache;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::telemetry;

/// Past this many, the address that has been quiet for longest is forgotten.
const MAX_ADDRESSES: usize = 4096;
/// An address is slowed while more wrong tokens than this are held against it.
const FREE_WRONG_TOKENS: u32 = 10;
const MAX_HELD_AGAINST: u32 = 60;
const FORGIVE_ONE_EVERY: Duration = Duration::from_secs(5);
const WRONG_TOKEN_WAITS: Duration = Duration::from_secs(1);
const FIRST_RIGHT_TOKEN_WAITS: Duration = Duration::from_millis(250);

/// What the secrets in a request came to.
#[derive(Clone, Copy)]
pub enum Attempt {
    NoSecret,
    Wrong,
    Right(Holder),
}

/// Whose secret it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    GameServer,
    Proxy,
    /// By their place in the configuration.
    User(usize),
}

pub struct Guesses(Mutex<LruCache<IpAddr, Suspect>>);

struct Suspect {
    /// When the last of its wrong tokens will have been forgiven.
    forgiven_at: Instant,
    /// Those who have waited once from this address. They may share a proxy with the guesser.
    admitted: BTreeSet<Holder>,
}

impl Default for Guesses {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_ADDRESSES)))
    }
}

impl Guesses {
    /// Returns when the request may be answered.
    pub async fn slow(&self, client: IpAddr, attempt: Attempt) {
        let network = network(client);
        match attempt {
            Attempt::NoSecret => {}
            Attempt::Wrong => {
                if self.count_wrong_token(network) > FREE_WRONG_TOKENS {
                    telemetry::tokens_guessed(client);
                    sleep(WRONG_TOKEN_WAITS).await;
                }
            }
            Attempt::Right(holder) => {
                if self.must_wait(network, holder) {
                    sleep(FIRST_RIGHT_TOKEN_WAITS).await;
                    // Not before the wait, or a guesser would send each guess twice and time the second.
                    if let Some(suspect) = self.0.lock().get_mut(&network) {
                        suspect.admitted.insert(holder);
                    }
                }
            }
        }
    }

    /// Returns how many are now held against the address.
    fn count_wrong_token(&self, network: IpAddr) -> u32 {
        let now = Instant::now();
        let mut suspects = self.0.lock();
        let known = suspects.remove(&network).filter(|suspect| suspect.forgiven_at > now);
        let mut suspect = known.unwrap_or(Suspect { forgiven_at: now, admitted: BTreeSet::new() });
        suspect.forgiven_at = (suspect.forgiven_at + FORGIVE_ONE_EVERY).min(now + FORGIVE_ONE_EVERY * MAX_HELD_AGAINST);
        let held_against = suspect.wrong_tokens();
        suspects.insert(network, suspect);
        held_against
    }

    fn must_wait(&self, network: IpAddr, holder: Holder) -> bool {
        let suspects = self.0.lock();
        let suspect = suspects.peek(&network);
        suspect
            .is_some_and(|suspect| suspect.wrong_tokens() >= FREE_WRONG_TOKENS && !suspect.admitted.contains(&holder))
    }
}

impl Suspect {
    fn wrong_tokens(&self) -> u32 {
        let until_forgiven = self.forgiven_at.saturating_duration_since(Instant::now());
        until_forgiven.div_duration_f64(FORGIVE_ONE_EVERY).ceil() as u32
    }
}

/// One IPv6 machine may have a whole /64.
fn network(client: IpAddr) -> IpAddr {
    match client.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a virtual clock.
    async fn wait(guesses: &Guesses, client: &str, attempt: Attempt) -> Duration {
        let started = Instant::now();
        guesses.slow(client.parse().unwrap(), attempt).await;
        started.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_guesser_is_slowed_until_it_stops_and_a_right_token_beside_it_waits_once() {
        let guesses = Guesses::default();
        for _ in 0..FREE_WRONG_TOKENS {
            assert_eq!(wait(&guesses, "fd00::1", Attempt::Wrong).await, Duration::ZERO);
        }
        for _ in 0..100 {
            assert_eq!(wait(&guesses, "fd00::2", Attempt::Wrong).await, WRONG_TOKEN_WAITS);
        }
        let right = Attempt::Right(Holder::GameServer);
        assert_eq!(wait(&guesses, "127.0.0.1", right).await, Duration::ZERO);
        assert_eq!(wait(&guesses, "fd00::1", right).await, FIRST_RIGHT_TOKEN_WAITS);
        assert_eq!(wait(&guesses, "fd00::1", right).await, Duration::ZERO);
        assert_eq!(wait(&guesses, "fd00::1", Attempt::Wrong).await, WRONG_TOKEN_WAITS);
        assert_eq!(wait(&guesses, "fd00::1", Attempt::Right(Holder::User(0))).await, FIRST_RIGHT_TOKEN_WAITS);

        sleep(FORGIVE_ONE_EVERY * MAX_HELD_AGAINST).await;
        assert_eq!(wait(&guesses, "fd00::1", Attempt::Wrong).await, Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn only_so_many_addresses_are_remembered() {
        let guesses = Guesses::default();
        for number in 0..2 * MAX_ADDRESSES as u32 {
            guesses.slow(IpAddr::from(number.to_be_bytes()), Attempt::Wrong).await;
        }
        assert_eq!(guesses.0.lock().len(), MAX_ADDRESSES);
    }
}

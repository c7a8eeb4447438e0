//! What games and people send.

use std::time::Duration;

use fastrand::Rng;
use prost::Message;
use xpledger::curves::Curve;
use xpledger::ops::grant;
use xpledger::ops::grant::{Amount, Earlier, Grant, Paid};
use xpledger::ports::{Outgoing, Result, TopicPartition};
use xpledger::primitives::{EventId, Time};
use xpledger::wire::{timestamp, v1};

use super::{CURVES, Schedule};
use crate::link::START_MS;
use crate::world::{MATCHES, MOST_MINIS, Process, SEASONAL_MINI, match_ended};

/// The first two share a partition.
pub const PLAYERS: [&str; 3] = ["ana", "bo", "di"];
const MINIS: [&str; 3] = ["gnoll", "pilot", SEASONAL_MINI];
/// Days before the start. They span two months and two years, and the last is still running. Some pairs of them are
/// just within the window for copies, and some just outside it.
const DAYS_AGO: [i64; 7] = [35, 21, 16, 3, 2, 1, 0];

#[derive(Default)]
pub struct Sent {
    /// How many of [`PLAYERS`] play.
    players: usize,
    today: usize,
    matches: Vec<v1::MatchEnded>,
    pub grants: Vec<Grant>,
    /// How many of those were lost with both their topic and the store, and so could be paid again.
    pub forgotten: usize,
    /// Those whose ids the standby lacked when the home was lost.
    pub unreplicated: Vec<EventId>,
    /// Records and shares that must each become one dead letter.
    pub bad: usize,
}

impl Sent {
    pub fn new(dice: &mut Rng) -> Self {
        Self { players: dice.usize(1..=PLAYERS.len()), ..Self::default() }
    }
}

impl Schedule {
    /// Mostly on the day that play has reached, and otherwise any earlier one. Often at its very edge.
    pub fn time(&mut self) -> Time {
        let today = (self.sent.today + usize::from(self.dice.u8(0..3) == 0)).min(DAYS_AGO.len() - 1);
        self.sent.today = today;
        let day = if self.dice.u8(0..3) == 0 { self.dice.usize(..=today) } else { today };
        let midnight = START_MS - 1_800_000 - DAYS_AGO[day] * 86_400_000;
        Time::from_millis((midnight + self.pick(&[0, 1, 3_600_000, 43_200_000, 86_399_999])).min(START_MS))
    }

    fn keys(&mut self) -> Vec<(&'static str, &'static str)> {
        let players = &PLAYERS[..self.sent.players];
        let minis = &MINIS[..if self.has_seasons { 3 } else { 2 }];
        let mut keys: Vec<_> = (0..self.dice.usize(1..=3)).map(|_| (self.pick(players), self.pick(minis))).collect();
        keys.sort();
        keys.dedup();
        keys
    }

    pub fn play_match(&mut self, time: Time) {
        let awards: Vec<_> =
            self.keys().into_iter().map(|(player, mini)| (player, mini, self.dice.i32(0..6))).collect();
        let message = match_ended(&format!("m{}", self.sent.matches.len()), time, &awards);
        self.sent.matches.push(message.clone());
        self.produce(message);
    }

    /// Sends an earlier match again: unchanged, with another amount, or with another time.
    pub fn repeat_match(&mut self) {
        let Some(mut message) = self.dice.choice(&self.sent.matches).cloned() else { return };
        match self.dice.u8(0..4) {
            0 => message.awards[0].xp = self.dice.i32(0..6),
            1 => message.ended_at = Some(timestamp(self.time())),
            _ => {}
        }
        self.produce(message);
    }

    /// Bytes that are no match, or a match in which one of two players is past the limit.
    pub fn send_bad_input(&mut self) {
        self.sent.bad += 1;
        if self.dice.bool() {
            return self.world.produce(MATCHES, 1, vec![0xff]);
        }
        let minis: Vec<String> = (0..=MOST_MINIS).map(|mini| format!("hoard-{mini}")).collect();
        let awards: Vec<_> = minis.iter().map(|mini| ("ana", mini.as_str(), 9)).chain([("bo", MINIS[0], 2)]).collect();
        let message = match_ended(&format!("hoard{}", self.sent.bad), self.time(), &awards);
        self.produce(message);
    }

    fn produce(&mut self, message: v1::MatchEnded) {
        let awards: Vec<_> = message.awards.iter().map(|award| (&award.player_id, &award.mini_id, award.xp)).collect();
        self.note(format!("match {} at {:?}: {awards:?}", message.match_id, message.ended_at.map(|at| at.seconds)));
        self.world.produce(MATCHES, self.dice.i32(0..2), message.encode_to_vec());
    }

    /// A game server dies in the middle of a transaction, which hangs until it times out.
    pub fn abandon_a_match(&mut self) {
        self.note("a producer's transaction hangs".into());
        let value = match_ended("aborted", self.time(), &[("ana", "gnoll", 50)]).encode_to_vec();
        let mut cluster = self.world.broker.get();
        let epoch = cluster.fence("game");
        let transaction = cluster.transaction("game", epoch, Duration::from_millis(500)).unwrap();
        cluster.append(Outgoing::new(TopicPartition::new(MATCHES, 0), "", value), Some(transaction)).unwrap();
    }

    pub fn command<F: Future<Output = Result<()>> + Send>(
        &mut self,
        what: String,
        command: impl Fn(Process) -> F + Send + 'static,
    ) {
        self.note(what);
        self.commands.push(self.world.command(command));
    }

    /// Now and then two people send the same sheet at once, or somebody sends an old one again.
    pub fn grant(&mut self) {
        let (paid, xp) = match self.dice.u8(0..6) {
            0 => (Paid::AsEarned, self.dice.i64(10..30)),
            1 => (Paid::UpTo(self.dice.u32(1..6)), self.dice.i64(10..30)),
            _ => (Paid::Nothing, self.dice.i64(-12..12)),
        };
        self.give(Amount { xp, paid });
    }

    pub fn give(&mut self, amount: Amount) {
        let amounts =
            self.keys().into_iter().map(|(player, mini)| ((player.parse().unwrap(), mini.parse().unwrap()), amount));
        let id = format!("g{}", self.sent.grants.len()).parse().unwrap();
        let grant = Grant { amounts: amounts.collect(), ..Grant::new(id, String::new(), String::new()) };
        self.sent.grants.push(grant.clone());
        self.send_grant(grant);
        if self.dice.u8(0..3) == 0 {
            self.send_a_grant_again();
        }
    }

    pub fn send_a_grant_again(&mut self) {
        if let Some(grant) = self.dice.choice(&self.sent.grants[self.sent.forgotten..]).cloned() {
            self.send_grant(grant);
        }
    }

    fn send_grant(&mut self, grant: Grant) {
        let reaches_cassandra =
            self.harm.lost_grants || self.harm.expired_all || self.standby.is_some() || self.dice.u8(0..4) > 0;
        self.command(format!("{grant:?}"), move |Process { home, store, .. }| {
            let grant = grant.clone();
            let curve = Curve::new(CURVES[0]).unwrap().into();
            async move {
                let earlier = grant::send(&home, reaches_cassandra.then_some(&store), &grant, &curve).await?;
                assert_ne!(earlier, Earlier::Another);
                Ok(())
            }
        });
    }

    pub fn roll_up(&mut self) {
        let cutoff = self.time().day();
        self.command(format!("rollup to {}", cutoff.period()), move |process| async move {
            process.roll_up(cutoff).await.map(drop)
        });
    }

    pub fn replay(&mut self) {
        self.command("replay".into(), |process| async move { process.replay(false).await.map(drop) });
    }
}

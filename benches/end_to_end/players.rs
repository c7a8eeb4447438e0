//! A game's players: what they send to a service under measurement, and the account of what it owes them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::support::clients::{Producer, Subscriber, level_up};
use crate::support::model::{self, DEFAULT_CURVE, MONDAY, Totals, award, played};
use crate::support::servers::host;
use crate::support::v1::MatchEnded;

pub struct Players {
    /// Where their matches go.
    pub topic: String,
    pub level_ups: Subscriber,
    pub totals: Totals,
    newcomers: usize,
}

impl Players {
    /// Of the service whose topics start with this name.
    pub fn of(name: &str) -> Self {
        let level_ups = Subscriber::new(&host(), &format!("{name}.level-up"));
        Self { topic: format!("{name}.eu.match-end"), level_ups, totals: Totals::new(), newcomers: 0 }
    }

    pub fn note(&mut self, matches: &[MatchEnded]) {
        model::totals(matches).into_iter().for_each(|(key, xp)| *self.totals.entry(key).or_default() += xp);
    }

    /// Each of these matches is a new player's first, and so gives one level-up.
    pub fn first_matches(&mut self, count: usize, seconds: i64) -> Vec<MatchEnded> {
        let ids = (self.newcomers..self.newcomers + count).map(|number| format!("new-{number}"));
        self.newcomers += count;
        ids.map(|id| played(&id, seconds, vec![award(&id, "mini-0", 1)])).collect()
    }

    /// Produces a backlog that stays unseen until it is released.
    pub fn stage(&mut self, matches: &[MatchEnded]) -> Backlog {
        self.note(matches);
        let producer = Producer::transactional(&host());
        producer.play(&self.topic, matches);
        let level_ups = self.totals.values().map(|xp| model::level(&DEFAULT_CURVE, *xp) as usize - 1).sum();
        Backlog { producer, level_ups }
    }

    /// Seconds from when the whole backlog appears until its level-ups are read, and `is_done` agrees.
    pub fn release(&mut self, backlog: Backlog, is_done: impl Fn() -> bool) -> f64 {
        backlog.producer.commit();
        let started = Instant::now();
        while self.level_ups.count() < backlog.level_ups || !is_done() {
            assert!(started.elapsed() < Duration::from_secs(900), "the backlog does not drain");
            std::thread::sleep(Duration::from_millis(20));
        }
        started.elapsed().as_secs_f64()
    }

    /// Milliseconds from the time at which each new player's match is due until its level-up is read.
    pub fn latencies(&mut self, count: usize, per_second: u32) -> Vec<f64> {
        let matches = self.first_matches(count, MONDAY);
        let producer = Producer::new(&host());
        self.note(&matches);
        let mut due = HashMap::new();
        let mut taken = Vec::new();
        let mut read = self.level_ups.count();
        let started = Instant::now();
        while taken.len() < count {
            assert!(started.elapsed() < Duration::from_secs(300), "level-ups are missing");
            while let at = started + Duration::from_secs(1) * due.len() as u32 / per_second
                && let Some(game) = matches.get(due.len()).filter(|_| at <= Instant::now())
            {
                producer.queue_without_key(&self.topic, game);
                due.insert(&game.match_id, at);
            }
            let from = std::mem::replace(&mut read, self.level_ups.count());
            let arrived =
                self.level_ups.records[from..].iter().filter_map(|record| due.get(&level_up(record).source_id));
            taken.extend(arrived.map(|at: &Instant| at.elapsed().as_secs_f64() * 1e3));
            std::thread::sleep(Duration::from_millis(2));
        }
        taken
    }

    /// Every level that they have reached is announced once and in order, and nothing else is.
    pub fn check_level_ups(&mut self, curve: &[i64]) {
        model::assert_announced(&self.level_ups.catch_up().level_ups(), &model::reached(&self.totals, curve));
    }
}

pub struct Backlog {
    pub producer: Producer,
    /// How many the topic holds once this is applied.
    level_ups: usize,
}

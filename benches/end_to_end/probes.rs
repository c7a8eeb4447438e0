//! A trickle of matches, for measuring how long level-ups pause.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::support::clients::{Producer, Subscriber, level_up};
use crate::support::model::win;
use crate::support::v1::MatchEnded;

const BETWEEN_MATCHES: Duration = Duration::from_millis(40);

/// Every match is a new player's first, and so gives one level-up.
pub struct Probes {
    pub producer: Producer,
    topic: String,
    level_ups: Subscriber,
    pub matches: Vec<MatchEnded>,
    waiting: HashMap<String, Instant>,
}

impl Probes {
    pub fn new(producer: Producer, topic: String, level_ups: Subscriber) -> Self {
        Self { producer, topic, level_ups, matches: Vec::new(), waiting: HashMap::new() }
    }

    /// Plays until every match that was sent before the end of `work` has given its level-up.
    /// Returns the longest that any match waited, in seconds.
    pub fn during(&mut self, work: impl FnOnce() + Send) -> f64 {
        std::thread::scope(|scope| {
            let work = scope.spawn(work);
            let mut ended = None;
            let mut longest = Duration::ZERO;
            while ended.is_none_or(|ended| self.waiting.values().any(|sent| *sent <= ended)) {
                ended = ended.or(work.is_finished().then(Instant::now));
                let id = format!("probe-{}", self.matches.len());
                let game = win(&id, &id, 1);
                self.producer.queue(&self.topic, &game);
                self.matches.push(game);
                self.waiting.insert(id, Instant::now());
                std::thread::sleep(BETWEEN_MATCHES);

                let from = self.level_ups.records.len();
                self.level_ups.count();
                for record in &self.level_ups.records[from..] {
                    let sent = self.waiting.remove(&level_up(record).source_id).expect("a level-up came twice");
                    longest = longest.max(sent.elapsed());
                }
                assert!(ended.is_none_or(|ended| ended.elapsed() < Duration::from_secs(300)), "probes were lost");
            }
            longest.as_secs_f64()
        })
    }
}

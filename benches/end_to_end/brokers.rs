//! The longest pause of level-ups while one of three brokers is killed, frozen or restarted.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::support::brokers::{FREEZE, KILL, RESTART, ThreeBrokers};
use crate::support::clients::{Producer, Subscriber, level_up};
use crate::support::model::win;
use crate::support::v1::MatchEnded;

const BETWEEN_MATCHES: Duration = Duration::from_millis(40);
/// Longer than any client or broker takes to notice. The broker then stays away until level-ups have caught up.
const AWAY_FOR: Duration = Duration::from_secs(20);

/// Every match is a new player's first, and so gives one level-up.
struct Probes {
    producer: Producer,
    topic: String,
    level_ups: Subscriber,
    matches: Vec<MatchEnded>,
    waiting: HashMap<String, Instant>,
}

impl Probes {
    /// Plays until every match that was sent before the end of `work` has given its level-up.
    /// Returns the longest that any match waited, in seconds.
    fn during(&mut self, work: impl FnOnce() + Send) -> f64 {
        std::thread::scope(|scope| {
            let (work, mut ended, mut longest) = (scope.spawn(work), None, Duration::ZERO);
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

/// Each figure covers one broker's going and its coming back.
pub fn run() {
    let cluster = ThreeBrokers::up(65, 12);
    let instances = cluster.xp.start_two();
    let mut probes = Probes {
        producer: cluster.producer(),
        topic: cluster.xp.topic("eu.match-end"),
        level_ups: cluster.subscribe(),
        matches: Vec::new(),
        waiting: HashMap::new(),
    };
    probes.during(|| std::thread::sleep(Duration::from_secs(5)));
    for (name, fault) in [("frozen", FREEZE), ("killed", KILL), ("restarted", RESTART)] {
        let pauses = cluster.brokers.each_ref().map(|broker| {
            let going = probes.during(|| {
                broker.run(fault.begin);
                std::thread::sleep(AWAY_FOR);
            });
            going.max(probes.during(|| {
                broker.run(fault.end);
                cluster.wait_until_in_sync();
            }))
        });
        println!("  longest pause of level-ups, with each broker {name} in turn: {pauses:.1?} s");
    }
    probes.producer.flush();
    cluster.xp.expect(&instances[0], &probes.matches);
}

//! Servers that lose their last moments under load, each partition and each replica set by itself.

use tokio::time::Instant;
use xpledger::memory::Tables;
use xpledger::ops::grant::{Amount, Paid};
use xpledger::ports::Server;
use xpledger::wire::level_up;

use super::Schedule;
use super::input::PLAYERS;
use crate::broker::Flushed;
use crate::crash::ReplicaSet;
use crate::link::now;
use crate::rare::RareState;
use crate::world::{MATCHES, TIMING};

/// What the servers held at one moment.
struct Moment {
    at: Instant,
    tables: Tables,
    kafka: Flushed,
}

impl Schedule {
    pub async fn crash_servers(&mut self) {
        for _ in 0..self.dice.usize(1..=2) {
            self.ordinary_steps(6).await;
            if self.dice.u8(0..4) == 0 {
                self.give(Amount { xp: -12, paid: Paid::Nothing });
            }
            self.pause(&[0, 0, 2500, 6000]).await;
            let servers = self.pick(&[&[Server::Cassandra][..], &[Server::Kafka], &[Server::Cassandra, Server::Kafka]]);
            let moments = self.play_unflushed(servers).await;
            self.upsets.store_went_back = true;
            self.harm.crashed = true;
            if servers.contains(&Server::Cassandra) {
                self.crash_cassandra(&moments, servers);
            }
            if servers.contains(&Server::Kafka) {
                self.crash_kafka(&moments);
            }
            // A broker refuses a producer whose last records it has lost. With Kafka alone down, the twin is harsher.
            if servers.len() == 2 {
                self.world.broker.get().fence_all();
            }
            if self.dice.u8(0..3) == 0 {
                self.note("the instances die too".into());
                self.world.kill_instances();
            }
            self.ordinary_steps(6).await;
        }
    }

    /// Returns the moments that the servers may go back to. The last is now.
    async fn play_unflushed(&mut self, servers: &[Server]) -> Vec<Moment> {
        let mut moments = vec![self.moment()];
        match self.dice.u8(0..8) {
            // With both servers down, a change that neither has kept could have announced levels.
            0 if servers.len() == 1 && !self.harm.changed_curves_unflushed => {
                self.harm.changed_curves_unflushed = true;
                self.change_curves_now();
            }
            1 if servers == [Server::Cassandra] => self.erase(),
            2 | 3 => self.revoke(),
            _ => {}
        }
        for _ in 0..self.dice.usize(1..=8) {
            self.ordinary_step();
            self.pause(&[2, 20, 200, 200]).await;
            moments.push(self.moment());
        }
        moments.retain(|moment| moment.at.elapsed() < TIMING.flush_time);
        moments
    }

    fn moment(&self) -> Moment {
        Moment { at: Instant::now(), tables: self.world.snapshot().0, kafka: self.world.broker.get().flushed() }
    }

    /// If Kafka loses a level-up too, and Cassandra keeps its mark and loses it from the outbox, nothing knows of it.
    /// That is a known limit, so then all of Cassandra goes back to one moment, as a single node does.
    fn crash_cassandra(&mut self, moments: &[Moment], servers: &[Server]) {
        let sets_go_back_apart = servers == [Server::Cassandra];
        let common = self.dice.usize(..moments.len());
        let mut losses = Vec::new();
        for replicas in ReplicaSet::all(&PLAYERS) {
            let moment = &moments[if sets_go_back_apart { self.dice.usize(..moments.len()) } else { common }];
            self.note(format!("Cassandra loses the last {:?} of {replicas:?}", moment.at.elapsed()));
            losses.push((replicas, &moment.tables));
        }
        self.world.crash_cassandra(losses);
    }

    /// The game and the tools that give grants send again what was lost.
    fn crash_kafka(&mut self, moments: &[Moment]) {
        let mut any = || &moments[self.dice.usize(..moments.len())].kafka;
        let mut flushed = any().clone();
        for (partition, end) in &mut flushed.ends {
            *end = any().ends.get(partition).copied().unwrap_or(0);
        }
        self.note(format!("Kafka goes back to {flushed:?}"));
        self.upsets.kafka_crashed_at.get_or_insert(now());
        // A lost keyspace is a gap from now on, and a bad record that is sent again gets a second letter.
        self.harm.lost_input = true;
        self.harm.lost_letters = true;
        let mut lost = self.world.crash_kafka(&flushed);
        let level_ups = lost.iter().filter(|record| record.partition.topic == self.world.names.level_up);
        self.lost_level_ups.extend(level_ups.map(|record| level_up::decode(&record.value).unwrap()));
        if lost.iter().any(|record| record.partition.topic == self.world.names.revoked) {
            self.reached.insert(RareState::LostRevocation);
        }
        lost.retain(|record| [MATCHES, &self.world.names.grants].contains(&record.partition.topic.as_str()));
        self.harm.lost_grants |= lost.iter().any(|record| record.partition.topic != MATCHES);
        self.dice.shuffle(&mut lost);
        let time = self.time();
        self.play_match(time);
        for record in lost {
            self.world.broker.get().send_again(record);
        }
        if self.dice.bool() {
            self.world.broker.get().groups.values_mut().for_each(|group| group.rebalance());
        }
    }
}

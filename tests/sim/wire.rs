//! The wire between two regions, over which Cassandra replicates and Kafka's clients reach the other cluster.

use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use xpledger::memory::Memory;

type Mutation = Box<dyn FnOnce(&Memory) + Send>;

#[derive(Clone)]
pub struct Wire(Arc<Mutex<Traffic>>);

pub struct Traffic {
    pub is_cut: bool,
    /// The chance that a write is kept as a hint, while later ones may pass it.
    pub lag: f32,
    hints: Vec<(Memory, Mutation)>,
    dice: Rng,
}

impl Wire {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Traffic { is_cut: false, lag: 0.0, hints: Vec::new(), dice: Rng::with_seed(seed) })))
    }

    pub fn get(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().unwrap()
    }
}

impl Traffic {
    pub fn replicate(&mut self, to: &Memory, mutation: impl FnOnce(&Memory) + Send + 'static) {
        if self.is_cut || self.dice.f32() < self.lag {
            self.hints.push((to.clone(), Box::new(mutation)));
        } else {
            mutation(to);
        }
    }

    /// Delivers this share of the hints, in any order.
    pub fn deliver(&mut self, share: f32) {
        self.dice.shuffle(&mut self.hints);
        let count = (self.hints.len() as f32 * share) as usize;
        self.hints.drain(..count).for_each(|(to, mutation)| mutation(&to));
    }

    /// As Cassandra does after its hint window.
    pub fn drop_hints(&mut self) {
        self.hints.clear();
    }

    pub fn heal(&mut self) {
        self.is_cut = false;
        self.lag = 0.0;
        self.deliver(1.0);
    }
}

//! How a running instance is doing: what its probes answer, and what it tells `status`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::pulse::Pulse;

#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    loops: BTreeMap<String, Pulse>,
    servers_up: BTreeMap<&'static str, bool>,
    /// Why, for each kind of part and each name.
    yielded: BTreeMap<(&'static str, String), String>,
}

/// Of Apply, or of Route for one source.
pub struct PartHealth {
    health: Health,
    kind: &'static str,
    name: String,
    pub pulse: Pulse,
    has_yielded: AtomicBool,
}

impl Health {
    /// `kind` is the metric's label, and `name` is for people.
    pub fn part(&self, kind: &'static str, name: String) -> PartHealth {
        let pulse = self.0.lock().loops.entry(name.clone()).or_insert_with(Pulse::start).clone();
        let part = PartHealth { health: self.clone(), kind, name, pulse, has_yielded: false.into() };
        part.set_yielded(None);
        part
    }

    pub fn set_up(&self, server: &'static str, up: bool) {
        self.0.lock().servers_up.insert(server, up);
        super::server_probed(server, up);
    }

    pub fn stuck(&self) -> Vec<String> {
        self.0.lock().loops.iter().filter(|(_, pulse)| pulse.is_stuck()).map(|(name, _)| name.clone()).collect()
    }

    pub fn servers_down(&self) -> Vec<String> {
        self.0.lock().servers_up.iter().filter(|(_, up)| !**up).map(|(name, _)| (*name).to_owned()).collect()
    }

    /// Empty unless a part has yielded.
    pub fn problem(&self) -> String {
        let known = self.0.lock();
        let first = known.yielded.first_key_value();
        first
            .map(|((_, name), cause)| format!("an instance has stopped its part \"{name}\": {cause}"))
            .unwrap_or_default()
    }
}

impl PartHealth {
    pub fn yielding(&self, cause: &str) {
        super::yielding(&self.name, cause);
        self.set_yielded(Some(cause));
    }

    pub fn working(&self) {
        if self.has_yielded.load(Relaxed) {
            self.set_yielded(None);
        }
    }

    fn set_yielded(&self, cause: Option<&str>) {
        self.has_yielded.store(cause.is_some(), Relaxed);
        let yielded = &mut self.health.0.lock().yielded;
        let key = (self.kind, self.name.clone());
        match cause {
            Some(cause) => yielded.insert(key, cause.to_owned()),
            None => yielded.remove(&key),
        };
        super::yielded(self.kind, yielded.keys().any(|(kind, _)| *kind == self.kind));
    }
}

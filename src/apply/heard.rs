//! What has come from each source. Only people use it, so an owner that crashes may lose a second of it.

use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use crate::ledger::Item;
use crate::ledger::Work::Append;
use crate::ports::{Arrivals, LastEvent, Result, Store, TRAFFIC_PERIOD, Traffic};
use crate::primitives::Time;

/// Older arrivals are on no chart.
const COUNTED_FOR: Duration = Duration::from_secs(86_400);

#[derive(Default)]
pub struct Heard {
    last_events: BTreeMap<String, LastEvent>,
    traffic: Traffic,
}

impl Heard {
    /// Takes the items of one parcel, which arrived together.
    pub fn add(&mut self, source: &str, items: &[Item]) {
        let Some(Item { work: Append(last, origin), .. }) = items.last() else { return };
        let arrived_at = origin.arrived_at;
        let known = self.last_events.entry(source.to_owned()).or_default();
        *known = LastEvent { arrived_at, event_time: last.time }.max(*known);

        let arrivals = self.traffic.entry((arrived_at.floor(TRAFFIC_PERIOD), source.to_owned())).or_default();
        for event in items.iter().filter_map(|item| item.work.event()) {
            arrivals.include(Arrivals { awards: event.awards.len() as u64, lateness: arrived_at.since(event.time) });
        }
    }
}

/// What one owner has heard since its partitions were assigned.
pub struct HeardSoFar {
    writer: Uuid,
    traffic: Traffic,
    unsaved: Heard,
}

impl HeardSoFar {
    pub fn new(instance: &str, now: Time) -> Self {
        let writer = Uuid::new_v5(&Uuid::nil(), format!("{instance} {now}").as_bytes());
        Self { writer, traffic: Traffic::new(), unsaved: Heard::default() }
    }

    pub fn add(&mut self, Heard { last_events, traffic }: Heard, now: Time) {
        self.unsaved.last_events.extend(last_events);
        let oldest = now.before(COUNTED_FOR);
        self.traffic = self.traffic.split_off(&(oldest, String::new()));
        for (key, arrivals) in traffic.into_iter().filter(|((period, _), _)| *period >= oldest) {
            let total = self.traffic.entry(key.clone()).or_default();
            total.include(arrivals);
            self.unsaved.traffic.insert(key, *total);
        }
    }

    /// It is safe to repeat. Call [`Self::forget_unsaved`] once it has succeeded.
    pub async fn save<S: Store>(&self, store: &S) -> Result<()> {
        for (source, last) in &self.unsaved.last_events {
            store.save_last_event(source, *last).await?;
        }
        for ((period, source), arrivals) in &self.unsaved.traffic {
            store.save_traffic(self.writer, *period, source, *arrivals).await?;
        }
        Ok(())
    }

    pub fn forget_unsaved(&mut self) {
        self.unsaved = Heard::default();
    }
}

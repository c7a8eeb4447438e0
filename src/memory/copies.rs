//! The copies of the journal and the curves, and how far each source has been applied.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::tables::{Memory, keep_greater};
use crate::curves::Curves;
use crate::ports::{Arrivals, CurveStore, JournalStore, LastEvent, Result, SourceOffsets, SourceStore, Traffic};
use crate::primitives::{Day, StoreId, Time};
use crate::wire::journal::Fact;

impl JournalStore for Memory {
    async fn facts(&self) -> Result<BTreeSet<Fact>> {
        Ok(self.tables().facts.clone())
    }

    async fn save_facts(&self, facts: &[Fact]) -> Result<()> {
        self.tables().facts.extend(facts.iter().cloned());
        Ok(())
    }
}

impl CurveStore for Memory {
    async fn curves(&self) -> Result<Curves> {
        Ok(self.tables().curves.clone())
    }

    async fn save_curves(&self, curves: &Curves) -> Result<()> {
        let stored = &mut self.tables().curves;
        if curves.records().len() >= stored.records().len() {
            stored.clone_from(curves);
        }
        Ok(())
    }
}

impl SourceStore for Memory {
    async fn source_offsets(&self, store: StoreId) -> Result<SourceOffsets> {
        Ok(self.tables().source_offsets.get(&store).cloned().unwrap_or_default())
    }

    async fn save_source_offsets(&self, store: StoreId, offsets: &SourceOffsets) -> Result<()> {
        let mut tables = self.tables();
        let stored = tables.source_offsets.entry(store).or_default();
        offsets.iter().for_each(|(key, offset)| keep_greater(stored.entry(key.clone()).or_default(), offset));
        Ok(())
    }

    async fn last_events(&self) -> Result<BTreeMap<String, LastEvent>> {
        Ok(self.tables().last_events.clone())
    }

    async fn traffic(&self, day: Day) -> Result<Traffic> {
        let mut traffic = Traffic::new();
        for ((period, source, _), arrivals) in self.tables().traffic.iter().filter(|(key, _)| key.0.day() == day) {
            traffic.entry((*period, source.clone())).or_default().include(*arrivals);
        }
        Ok(traffic)
    }

    async fn save_traffic(&self, writer: Uuid, period: Time, source: &str, arrivals: Arrivals) -> Result<()> {
        keep_greater(self.tables().traffic.entry((period, source.to_owned(), writer)).or_default(), &arrivals);
        Ok(())
    }

    async fn save_last_event(&self, source: &str, last: LastEvent) -> Result<()> {
        keep_greater(self.tables().last_events.entry(source.to_owned()).or_default(), &last);
        Ok(())
    }
}

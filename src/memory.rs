//! The [`Store`] port in memory, for the demo and the simulator. It keeps nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::ledger::{Curves, Event, Head, Marks, Period, PlayerId, Row, StoreId, SumTree, Time, Write};
use crate::pipeline::ports::{Checkpoint, Cursor, LastEvent, Offset, Outcome, Page, Store};

#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Tables>>);

#[derive(Clone, Default)]
pub struct Tables {
    pub id: Option<StoreId>,
    pub ledger: BTreeMap<PlayerId, BTreeMap<Event, Row>>,
    pub sums: BTreeMap<PlayerId, (Head, SumTree)>,
    pub checkpoints: BTreeMap<StoreId, BTreeMap<i32, Checkpoint>>,
    pub gaps: BTreeMap<StoreId, BTreeMap<i32, Range<Offset>>>,
    pub curves: Curves,
    pub heard: BTreeMap<String, LastEvent>,
}

impl Memory {
    pub fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock()
    }
}

impl Store for Memory {
    async fn id(&self) -> Outcome<Option<StoreId>> {
        Ok(self.tables().id)
    }

    async fn heads(&self, players: &[PlayerId]) -> Outcome<Vec<(PlayerId, Head)>> {
        let tables = self.tables();
        Ok(players.iter().filter_map(|player| Some((player.clone(), tables.sums.get(player)?.0.clone()))).collect())
    }

    async fn rows(&self, player: &PlayerId, span: Range<Time>, _: Option<&Cursor>) -> Outcome<Page<Row>> {
        let tables = self.tables();
        let rows = tables.ledger.get(player).into_iter().flat_map(BTreeMap::values);
        Ok(Page { items: rows.filter(|row| span.contains(&row.event.time)).cloned().collect(), next: None })
    }

    async fn sums(&self, player: &PlayerId, branches: Option<&BTreeSet<Period>>) -> Outcome<SumTree> {
        let mut tree = self.tables().sums.get(player).map(|(_, tree)| tree.clone()).unwrap_or_default();
        tree.0.retain(|period, _| branches.is_none_or(|branches| branches.contains(&period.parent())));
        Ok(tree)
    }

    async fn write(&self, writes: &[(PlayerId, Write)]) -> Outcome<()> {
        let mut tables = self.tables();
        for (player, write) in writes {
            for row in &write.rows {
                tables.ledger.entry(player.clone()).or_default().insert(row.event.clone(), row.clone());
            }
            for (period, sum) in &write.sums {
                keep_greater(tables.sums.entry(player.clone()).or_default().1.0.entry(*period).or_default(), sum);
            }
            if let Some(rollup) = &write.rollup {
                keep_greater(&mut tables.sums.entry(player.clone()).or_default().0.rollup, rollup);
            }
        }
        Ok(())
    }

    async fn raise_marks(&self, marks: &[(&PlayerId, &Marks)]) -> Outcome<()> {
        let mut tables = self.tables();
        for (player, marks) in marks.iter().filter(|(_, marks)| !marks.0.is_empty()) {
            tables.sums.entry((*player).clone()).or_default().0.marks.raise_all(marks);
        }
        Ok(())
    }

    async fn players(&self, limit: usize, from: Option<&Cursor>) -> Outcome<(Page<PlayerId>, f64)> {
        let tables = self.tables();
        let passed = tables
            .ledger
            .keys()
            .take_while(|player| from.is_some_and(|last| player.as_str().as_bytes() <= &last[..]))
            .count();
        let items: Vec<PlayerId> = tables.ledger.keys().skip(passed).take(limit).cloned().collect();
        let seen = passed + items.len();
        let next = items.last().filter(|_| seen < tables.ledger.len()).map(|last| last.as_str().into());
        let share = if next.is_some() { seen as f64 / tables.ledger.len() as f64 } else { 1.0 };
        Ok((Page { items, next }, share))
    }

    async fn checkpoints(&self, store: StoreId) -> Outcome<BTreeMap<i32, Checkpoint>> {
        Ok(self.tables().checkpoints.get(&store).cloned().unwrap_or_default())
    }

    async fn save_checkpoints(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Outcome<()> {
        self.tables().checkpoints.entry(store).or_default().extend(checkpoints);
        Ok(())
    }

    async fn gaps(&self, store: StoreId) -> Outcome<BTreeMap<i32, Range<Offset>>> {
        Ok(self.tables().gaps.get(&store).cloned().unwrap_or_default())
    }

    async fn set_gap(&self, store: StoreId, partition: i32, gap: Option<Range<Offset>>) -> Outcome<()> {
        let mut tables = self.tables();
        let gaps = tables.gaps.entry(store).or_default();
        match gap {
            Some(gap) => gaps.insert(partition, gap),
            None => gaps.remove(&partition),
        };
        Ok(())
    }

    async fn curves(&self) -> Outcome<Curves> {
        Ok(self.tables().curves.clone())
    }

    async fn save_curves(&self, curves: &Curves) -> Outcome<()> {
        let stored = &mut self.tables().curves;
        if curves.0.len() >= stored.0.len() {
            stored.clone_from(curves);
        }
        Ok(())
    }

    async fn last_events(&self) -> Outcome<BTreeMap<String, LastEvent>> {
        Ok(self.tables().heard.clone())
    }

    async fn save_last_event(&self, source: &str, heard: LastEvent) -> Outcome<()> {
        keep_greater(self.tables().heard.entry(source.to_owned()).or_default(), &heard);
        Ok(())
    }
}

fn keep_greater<T: Ord + Clone>(stored: &mut T, written: &T) {
    if *written > *stored {
        stored.clone_from(written);
    }
}

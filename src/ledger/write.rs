//! What a batch stores for one player.

use super::{PastIds, Rollup, Row, Sum};
use crate::primitives::Period;

/// What the store must hold before the batch is committed. The rows land first, then the sums, then the rollup, so a
/// crash never leaves a sum without the entries under it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Write {
    pub rows: Vec<Row>,
    pub sums: Vec<(Period, Sum)>,
    pub rollup: Option<Rollup>,
    /// Stored with the rollup. Of two rollups that are otherwise equal, the store keeps the ids of the one with more.
    pub recent_ids: PastIds,
    /// This is a repair: its sums and rollup also replace stored ones that cover the same number of entries.
    pub corrects: bool,
}

impl Write {
    /// An estimate of the size as stored.
    pub fn bytes(&self) -> usize {
        const ROW: usize = 80;
        const AMOUNT: usize = 16;
        let row = |Row { event, origin, .. }: &Row| {
            let labels: usize = origin.labels().into_iter().map(str::len).sum();
            let awards: usize = event.awards.iter().map(|award| award.mini.as_str().len() + AMOUNT).sum();
            event.id.as_str().len() + labels + awards
        };
        let sum = |sum: &Sum| sum.minis.keys().map(|mini| mini.as_str().len() + AMOUNT).sum::<usize>();
        let sums = self.sums.iter().map(|(_, sum)| sum).chain(self.rollup.iter().map(|rollup| &rollup.sum));
        let rows_and_sums: usize = self.rows.iter().map(row).chain(sums.map(sum)).map(|bytes| bytes + ROW).sum();
        rows_and_sums + self.recent_ids.count() * size_of::<u32>()
    }
}

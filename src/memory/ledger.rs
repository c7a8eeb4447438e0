//! Players' data, and its erasure.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use super::tables::{Memory, Tables};
use crate::ledger::{Erasure, Event, Head, Marks, PastIds, Row, Sum, SumTree, Write};
use crate::ports::{Cursor, ErasureStore, LedgerStore, Order, Page, PlayerPage, ReadFor, Result, RowKey, Token};
use crate::primitives::{MiniId, Period, PlayerId, Time};

impl LedgerStore for Memory {
    async fn heads(&self, players: &[PlayerId], purpose: ReadFor) -> Result<Vec<(PlayerId, Head)>> {
        let tables = self.tables();
        let head = |player: &PlayerId| {
            let mut head = tables.sums.get(player)?.0.clone();
            if purpose == ReadFor::Totals {
                head.recent_ids = PastIds::default();
            }
            Some((player.clone(), head))
        };
        Ok(players.iter().filter_map(head).collect())
    }

    async fn short_tails(&self, players: &[PlayerId], from: Time) -> Result<BTreeMap<PlayerId, Vec<Event>>> {
        let mut tails = BTreeMap::new();
        for player in players {
            tails.insert(player.clone(), self.events(player, from..Time::MAX, None).await?.items);
        }
        Ok(tails)
    }

    async fn rows(&self, player: &PlayerId, span: Range<Time>, _: Option<&Cursor>) -> Result<Page<Row>> {
        let tables = self.tables();
        let rows = tables.ledger.get(player).into_iter().flat_map(BTreeMap::values);
        Ok(Page { items: rows.filter(|row| span.contains(&row.event.time)).cloned().collect(), next: None })
    }

    async fn rows_from(&self, player: &PlayerId, key: &RowKey, order: Order, _: Option<&Cursor>) -> Result<Page<Row>> {
        let mut page = self.rows(player, Time::MIN..Time::MAX, None).await?;
        let place = |Row { event, .. }: &Row| (event.time, event.kind, event.id.as_str()).cmp(&(key.0, key.1, &key.2));
        page.items.retain(|row| if order == Order::OldestFirst { place(row).is_ge() } else { place(row).is_le() });
        if order == Order::NewestFirst {
            page.items.reverse();
        }
        Ok(page)
    }

    async fn rows_of_all(
        &self,
        tokens: RangeInclusive<Token>,
        span: Range<Time>,
        _: Option<&Cursor>,
    ) -> Result<Page<(PlayerId, Row)>> {
        let tables = self.tables();
        let players = tables.ledger.iter().filter(|(player, _)| tokens.contains(&token(player)));
        let rows = players.flat_map(|(player, rows)| rows.values().map(move |row| (player.clone(), row.clone())));
        Ok(Page { items: rows.filter(|(_, row)| span.contains(&row.event.time)).collect(), next: None })
    }

    async fn sums(&self, player: &PlayerId, branches: Option<&BTreeSet<Period>>) -> Result<SumTree> {
        let mut tree = self.tables().sums.get(player).map(|(_, tree)| tree.clone()).unwrap_or_default();
        tree.0.retain(|period, _| branches.is_none_or(|branches| branches.contains(&period.parent())));
        Ok(tree)
    }

    async fn write(&self, writes: &[(PlayerId, Write)]) -> Result<()> {
        let Tables { ledger, sums, corrections, tombstones, .. } = &mut *self.tables();
        for (player, write) in writes.iter().filter(|(player, _)| !tombstones.contains(player)) {
            for row in &write.rows {
                add_row(ledger.entry(player.clone()).or_default(), row);
            }
            let mut wins = |period: Option<Period>, written: &Sum, stored: &Sum| {
                let key = (player.clone(), period);
                let was_corrected = corrections.get(&key) == Some(&stored.entries);
                let wins = rank(written, write.corrects) > rank(stored, was_corrected);
                if wins && write.corrects {
                    corrections.insert(key, written.entries);
                }
                wins
            };
            for (period, sum) in &write.sums {
                let (_, SumTree(tree)) = sums.entry(player.clone()).or_default();
                let stored = tree.entry(*period).or_default();
                if wins(Some(*period), sum, stored) {
                    stored.clone_from(sum);
                }
            }
            if let Some(rollup) = &write.rollup {
                let (Head { rollup: stored, recent_ids, .. }, _) = sums.entry(player.clone()).or_default();
                let order = (rollup.generation, rollup.cutoff).cmp(&(stored.generation, stored.cutoff));
                if order.is_gt() || (order.is_eq() && wins(None, &rollup.sum, &stored.sum)) {
                    stored.clone_from(rollup);
                    recent_ids.clone_from(&write.recent_ids);
                } else if rollup == stored && write.recent_ids.count() > recent_ids.count() {
                    recent_ids.clone_from(&write.recent_ids);
                }
            }
        }
        Ok(())
    }

    async fn raise_marks(&self, marks: &[(&PlayerId, &Marks)]) -> Result<()> {
        let Tables { sums, tombstones, .. } = &mut *self.tables();
        for (player, marks) in
            marks.iter().filter(|(player, marks)| !marks.0.is_empty() && !tombstones.contains(player))
        {
            sums.entry((*player).clone()).or_default().0.marks.raise_all(marks);
        }
        Ok(())
    }

    fn token(&self, player: &PlayerId) -> Result<Token> {
        Ok(token(player))
    }

    async fn players(&self, from: Token, limit: usize) -> Result<PlayerPage> {
        Ok(page(self.tables().ledger.keys(), from, limit))
    }

    async fn players_with_heads(&self, from: Token, limit: usize) -> Result<PlayerPage> {
        Ok(page(self.tables().sums.keys(), from, limit))
    }
}

impl ErasureStore for Memory {
    async fn erase(&self, players: &[(PlayerId, Erasure)]) -> Result<()> {
        let mut tables = self.tables();
        for (player, erasure) in players {
            tables.erasures.insert(*erasure);
            tables.tombstones.insert(player.clone());
            tables.ledger.remove(player);
            tables.sums.remove(player);
            tables.corrections.retain(|(other, _), _| other != player);
        }
        Ok(())
    }

    async fn erasures(&self, _: Option<&Cursor>) -> Result<Page<Erasure>> {
        Ok(Page { items: self.tables().erasures.iter().copied().collect(), next: None })
    }

    async fn save_erasures(&self, erasures: &[Erasure]) -> Result<()> {
        self.tables().erasures.extend(erasures);
        Ok(())
    }

    /// It never purges them.
    async fn tombstones_last_until(&self, erasure: Erasure) -> Result<Option<Time>> {
        Ok(self.tables().erasures.contains(&erasure).then_some(Time::MAX))
    }
}

/// As in Cassandra, a write leaves alone the columns that it lacks.
fn add_row(rows: &mut BTreeMap<Event, Row>, row: &Row) {
    let Event { time, kind, id, awards, .. } = row.event.clone();
    let stored = rows.entry(Event::new(time, kind, id, awards)).or_insert_with(|| row.clone());
    let rule = stored.event.rule.max(row.event.rule);
    let is_superseded = stored.event.is_superseded || row.event.is_superseded;
    if !row.is_marker() {
        stored.clone_from(row);
    }
    stored.event.rule = rule;
    stored.event.is_superseded = is_superseded;
}

fn page<'a>(players: impl Iterator<Item = &'a PlayerId>, from: Token, limit: usize) -> PlayerPage {
    let mut players: Vec<(Token, PlayerId)> = players.map(|player| (token(player), player.clone())).collect();
    players.retain(|(token, _)| *token >= from);
    players.sort();
    PlayerPage::cut(players, limit)
}

fn token(player: &PlayerId) -> Token {
    Token::from(murmur2::murmur2(player.as_str().as_bytes(), 0).cast_signed()) << 32
}

/// Cassandra's order of two versions of a sum: by timestamp, and then by their bytes, in which a length
/// comes before its content and a negative number is a large one. The later write does not win a tie.
fn rank(sum: &Sum, corrects: bool) -> impl Ord {
    let xp = sum.minis.iter().map(|(mini, balance)| (mini.as_str().len(), mini, balance.xp.cast_unsigned()));
    let paid = sum.minis.iter().filter(|(_, balance)| balance.paid_level > 0);
    let paid = paid.map(|(mini, balance)| (mini.as_str().len(), mini, u64::from(balance.paid_level)));
    let map = |items: Vec<(usize, &MiniId, u64)>, each: usize| {
        let items: Vec<_> = items.into_iter().map(|(length, mini, value)| (length, mini.clone(), value)).collect();
        (items.iter().map(|(length, ..)| length + each).sum::<usize>(), items.len(), items)
    };
    (sum.entries + i64::from(corrects), sum.entries, map(xp.collect(), 16), map(paid.collect(), 12))
}

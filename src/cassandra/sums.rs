//! The `sums` table: sums, the rollup and marks. Each is written with a timestamp made from its own
//! value, so that Cassandra's "last write wins" becomes "greatest wins".

use std::collections::{BTreeMap, BTreeSet};

use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::statement::prepared::PreparedStatement;
use scylla::value::{CqlDate, MaybeUnset};
use uuid::Uuid;

use super::connection::{Connection, Step, convert, id};
use super::timestamps;
use crate::ledger::{Balance, Head, Mark, Marks, PastIds, Rollup, RollupGeneration, Sum, SumTree, Write};
use crate::ports::{Fault, PlayerPage, ReadFor, Result, Token};
use crate::primitives::{Day, Period, PlayerId};

/// A rollup's rank is its cutoff in these units, plus the entries that it covers.
const PER_DAY_OF_CUTOFF: i64 = 10_000_000_000;
/// Blank, so no player can have it.
const PROBE_ID: &str = " ";
const LEVELS_PER_ROUND: u32 = 1 << 16;
const MARKS_PER_STEP: usize = 1000;
/// This many hashes of ids take about the room of one mini in a sum.
const IDS_PER_WEIGHT: usize = 16;
const BYTES_BEFORE_THE_IDS: usize = 2 * size_of::<i64>();
/// How CQL writes 1970-01-01.
const DATE_OF_DAY_ZERO: u32 = 1 << 31;

/// The number of entries, each mini's XP, and the paid levels.
type SumCell<'a> = (i64, BTreeMap<&'a str, i64>, BTreeMap<&'a str, i32>);
/// The cutoff and the sum, by generation.
type Rollups<'a> = BTreeMap<Uuid, (CqlDate, SumCell<'a>)>;
/// The player, their rollups, their marks, and the recent ids by generation.
type HeadColumns<'a> = (&'a str, Rollups<'a>, BTreeMap<&'a str, i32>, BTreeMap<Uuid, &'a [u8]>);

pub struct Sums {
    heads: PreparedStatement,
    heads_with_ids: PreparedStatement,
    branches: PreparedStatement,
    all: PreparedStatement,
    set_sum: PreparedStatement,
    set_rollup: PreparedStatement,
    raise_marks: PreparedStatement,
    players: PreparedStatement,
}

impl Sums {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        const UPDATE: &str = "UPDATE {keyspace}.sums USING TIMESTAMP ? SET";
        const SELECT: &str = "SELECT period, sum FROM {keyspace}.sums WHERE player = ?";
        let players = "SELECT DISTINCT token(player), player FROM {keyspace}.sums WHERE token(player) >= ? LIMIT ?";
        let heads =
            |columns: &str| format!("SELECT DISTINCT player, {columns} FROM {{keyspace}}.sums WHERE player IN ?");
        let set_rollup = format!("{UPDATE} rollups[?] = ?, recent_ids[?] = ? WHERE player = ?");
        Ok(Self {
            players: db.prepare("list players with sums", players).await?,
            heads: db.prepare("read rollups and marks", &heads("rollups, marks")).await?,
            heads_with_ids: db.prepare("read rollups and ids", &heads("rollups, marks, recent_ids")).await?,
            branches: db.prepare("read some sums", &format!("{SELECT} AND parent IN ?")).await?,
            all: db.prepare("read all sums", SELECT).await?,
            set_sum: db
                .prepare("write a sum", &format!("{UPDATE} sum = ? WHERE player = ? AND parent = ? AND period = ?"))
                .await?,
            set_rollup: db.prepare("write a rollup", &set_rollup).await?,
            raise_marks: db.prepare("raise marks", &format!("{UPDATE} marks = marks + ? WHERE player = ?")).await?,
        })
    }

    pub async fn heads(
        &self,
        db: &Connection,
        players: &[PlayerId],
        purpose: ReadFor,
    ) -> Result<Vec<(PlayerId, Head)>> {
        let players: Vec<&str> = players.iter().map(PlayerId::as_str).collect();
        match purpose {
            ReadFor::Totals => {
                let result = db.unpaged("read_heads", &self.heads, (players,)).await?;
                convert(&[result], |(player, rollups, marks)| read_head((player, rollups, marks, BTreeMap::new())))
            }
            ReadFor::Apply => convert(&[db.unpaged("read_heads", &self.heads_with_ids, (players,)).await?], read_head),
        }
    }

    pub async fn tree(
        &self,
        db: &Connection,
        player: &PlayerId,
        branches: Option<&BTreeSet<Period>>,
    ) -> Result<SumTree> {
        let pages = match branches {
            Some(branches) => {
                let parents: Vec<i32> = branches.iter().map(|period| period.0).collect();
                db.pages("read_sums", &self.branches, (player.as_str(), parents)).await?
            }
            None => db.pages("read_sums", &self.all, (player.as_str(),)).await?,
        };
        // A player with a head and no sums comes as one row of nulls.
        let sums = convert(&pages, |(period, cell): (Option<i32>, Option<SumCell<'_>>)| {
            Ok(period.map(Period).zip(cell.map(from_cell).transpose()?))
        })?;
        Ok(SumTree(sums.into_iter().flatten().collect()))
    }

    pub async fn players(&self, db: &Connection, from: Token, limit: usize) -> Result<PlayerPage> {
        // One more than a page needs, since one may be the probe's.
        let pages = db.pages("list_players", &self.players, (from, limit as i32 + 2)).await?;
        let player =
            |(token, player): (Token, &str)| (player != PROBE_ID).then(|| Ok((token, id(player)?))).transpose();
        Ok(PlayerPage::cut(convert(&pages, player)?.into_iter().flatten().collect(), limit))
    }

    /// Adds the steps for the sums, and then for the rollup.
    pub fn write<'a>(&'a self, player: &'a PlayerId, write: &'a Write, steps: &mut Vec<Step<'a>>) {
        // A sum's rank is the number of entries that it covers. At equal timestamps Cassandra keeps the larger bytes,
        // so a repair needs one more to replace a wrong sum of the same count. The next fuller sum then has the
        // repair's timestamp, and still wins, because a cell's bytes start with its count.
        let rank = |sum: &Sum| sum.entries.saturating_add(write.corrects.into());
        for (period, sum) in &write.sums {
            let values = (timestamps::of_rank(rank(sum)), to_cell(sum), player.as_str(), period.parent().0, period.0);
            steps.push(Step { statement: &self.set_sum, values: Box::new(values), weight: sum.minis.len() });
        }
        if let Some(Rollup { generation, cutoff, sum }) = &write.rollup {
            let rank = i64::from(cutoff.number()) * PER_DAY_OF_CUTOFF + rank(sum).clamp(0, PER_DAY_OF_CUTOFF - 1);
            let date = CqlDate(DATE_OF_DAY_ZERO + cutoff.number().cast_unsigned());
            let ids = MaybeUnset::from_option(ids_cell(sum, &write.recent_ids));
            let key = generation.0;
            let values = (timestamps::of_rank(rank), key, (date, to_cell(sum)), key, ids, player.as_str());
            let weight = sum.minis.len() + write.recent_ids.count() / IDS_PER_WEIGHT;
            steps.push(Step { statement: &self.set_rollup, values: Box::new(values), weight });
        }
    }

    pub async fn raise_marks(&self, db: &Connection, players: &[(&PlayerId, &Marks)]) -> Result<()> {
        let mut steps = Vec::new();
        for (player, marks) in players {
            let mut by_rank = BTreeMap::<i32, Vec<&str>>::new();
            for (mini, mark) in &marks.0 {
                by_rank.entry(rank_of(*mark)).or_default().push(mini.as_str());
            }
            for (rank, minis) in by_rank {
                steps.extend(minis.chunks(MARKS_PER_STEP).map(|minis| {
                    let marks: BTreeMap<&str, i32> = minis.iter().map(|mini| (*mini, rank)).collect();
                    Step {
                        statement: &self.raise_marks,
                        weight: minis.len(),
                        values: Box::new((timestamps::of_rank(rank.into()), marks, player.as_str())),
                    }
                }));
            }
        }
        db.write_all("raise_marks", &steps).await
    }

    /// Writes a mark for no player, to find out at start whether a guardrail forbids our timestamps.
    pub async fn probe(&self, db: &Connection) -> Result<()> {
        match Box::pin(
            db.session.execute_unpaged(
                &self.raise_marks,
                (timestamps::of_rank(1), BTreeMap::from([(PROBE_ID, 1)]), PROBE_ID),
            ),
        )
        .await
        {
            Ok(_) => Ok(()),
            Err(ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::Invalid, message))) => {
                Err(Fault::Fatal(format!(
                    "Cassandra refuses USING TIMESTAMP ({message}): set user_timestamps_enabled to true, and no maximum_timestamp_fail_threshold"
                )))
            }
            Err(error) => Err(db.refusal(error)),
        }
    }
}

/// A mark as it is stored. Ranks compare as marks do.
fn rank_of(Mark { round, level }: Mark) -> i32 {
    round
        .saturating_mul(LEVELS_PER_ROUND)
        .saturating_add(level.min(LEVELS_PER_ROUND - 1))
        .try_into()
        .unwrap_or(i32::MAX)
}

fn mark_of(rank: i32) -> Mark {
    let rank = rank.max(0).cast_unsigned();
    Mark { round: rank / LEVELS_PER_ROUND, level: rank % LEVELS_PER_ROUND }
}

fn read_head((player, mut rollups, marks, recent_ids): HeadColumns<'_>) -> Result<(PlayerId, Head)> {
    let marks = marks.into_iter().map(|(mini, rank)| Ok((id(mini)?, mark_of(rank))));
    let mut head = Head { marks: Marks(marks.collect::<Result<_>>()?), ..Head::default() };
    if let Some((generation, (date, cell))) = rollups.pop_last() {
        let cutoff = Day::from_number(date.0.wrapping_sub(DATE_OF_DAY_ZERO).cast_signed());
        head.rollup = Rollup { generation: RollupGeneration(generation), cutoff, sum: from_cell(cell)? };
        let ids = recent_ids.get(&generation).and_then(|cell| cell.get(BYTES_BEFORE_THE_IDS..));
        head.recent_ids = ids.map(PastIds::decode).unwrap_or_default();
    }
    Ok((id(player)?, head))
}

/// It starts with two counts, so that of two cells with one timestamp Cassandra keeps the fuller.
fn ids_cell(sum: &Sum, ids: &PastIds) -> Option<Vec<u8>> {
    let counts = [sum.entries, ids.count() as i64].map(i64::to_be_bytes);
    (!ids.0.is_empty()).then(|| [counts.as_flattened(), &ids.encode()].concat())
}

fn to_cell(sum: &Sum) -> SumCell<'_> {
    let paid = sum.minis.iter().filter(|(_, balance)| balance.paid_level > 0);
    (
        sum.entries,
        sum.minis.iter().map(|(mini, balance)| (mini.as_str(), balance.xp)).collect(),
        paid.map(|(mini, balance)| (mini.as_str(), balance.paid_level.cast_signed())).collect(),
    )
}

fn from_cell((entries, xp, paid): SumCell<'_>) -> Result<Sum> {
    let balance = |(mini, xp): (&str, i64)| {
        Ok((id(mini)?, Balance { xp, paid_level: paid.get(mini).map_or(0, |level| level.cast_unsigned()) }))
    };
    Ok(Sum { entries, minis: xp.into_iter().map(balance).collect::<Result<_>>()? })
}

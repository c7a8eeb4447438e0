//! The `curves` and `curve_records` tables: the copy of the curves topic.

use parking_lot::Mutex;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, convert, damaged};
use crate::curves::{Curve, CurveChange, CurveRecord, Curves};
use crate::ports::Result;
use crate::primitives::Time;
use crate::wire::curve;

/// A row's number, and when it was written.
type Stamp = (i32, i64);

pub struct CurveCopies {
    stamps: PreparedStatement,
    row: PreparedStatement,
    record: PreparedStatement,
    save_row: PreparedStatement,
    save_record: PreparedStatement,
    /// The last reading. Every read of a player needs the curves, and they may be megabytes.
    known: Mutex<(Vec<Stamp>, Curves)>,
}

impl CurveCopies {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        const COLUMNS: &str = "xp_to_next, author, note, applied_at";
        const ROWS: &str = "FROM {keyspace}.curves WHERE singleton = 0";
        let save_row =
            format!("INSERT INTO {{keyspace}}.curves (singleton, version, {COLUMNS}) VALUES (0, ?, ?, ?, ?, ?)");
        let save_record = "INSERT INTO {keyspace}.curve_records (number, record) VALUES (?, ?)";
        let record = "SELECT record FROM {keyspace}.curve_records WHERE number = ?";
        Ok(Self {
            stamps: db.prepare("list curves", &format!("SELECT version, writetime(applied_at) {ROWS}")).await?,
            row: db.prepare("read a curve", &format!("SELECT {COLUMNS} {ROWS} AND version = ?")).await?,
            record: db.prepare("read a record of curves", record).await?,
            save_row: db.prepare("save a curve", &save_row).await?,
            save_record: db.prepare("save a record of curves", save_record).await?,
            known: Mutex::default(),
        })
    }

    pub async fn read(&self, db: &Connection) -> Result<Curves> {
        let mut stamps: Vec<Stamp> = convert(&db.pages("curves", &self.stamps, ()).await?, Ok)?;
        let (known, mut curves) =
            Some(self.known.lock().clone()).filter(|known| stamps.starts_with(&known.0)).unwrap_or_default();
        for index in known.len()..stamps.len() {
            match self.read_one(db, stamps[index].0).await? {
                Some(record) => curves.push(record),
                // The two tables were restored from different instants. The next save fills this in.
                None => {
                    stamps.truncate(index);
                    break;
                }
            }
        }
        *self.known.lock() = (stamps, curves.clone());
        Ok(curves)
    }

    async fn read_one(&self, db: &Connection, number: i32) -> Result<Option<CurveRecord>> {
        type Row = (Option<Vec<i64>>, String, String, CqlTimestamp);
        let rows: Vec<Row> = convert(&db.pages("curves", &self.row, (number,)).await?, Ok)?;
        if let Some((Some(steps), author, note, at)) = rows.into_iter().next() {
            let edit = Curve::new(&steps).map_err(damaged)?.into();
            let applied_at = Time::from_millis(at.0);
            let change = CurveChange { edit, author, note, applied_at, keep_levels: false };
            return Ok(Some(CurveRecord::Change { change, only_as_version: None }));
        }
        let pages = db.pages("curves", &self.record, (number,)).await?;
        Ok(convert(&pages, |(bytes,): (&[u8],)| curve::decode(bytes).map_err(damaged))?.pop())
    }

    /// Oldest first, so that the copy never has a hole.
    pub async fn save(&self, db: &Connection, curves: &Curves) -> Result<()> {
        let stored = self.read(db).await?;
        for (index, record) in curves.records().iter().enumerate() {
            let number = index as i32 + 1;
            let row = match curve::first_format(record) {
                _ if stored.records().get(index) == Some(record) => continue,
                Some((CurveChange { author, note, applied_at, .. }, curve)) => {
                    (number, Some(curve.steps()), author.as_str(), note.as_str(), CqlTimestamp(applied_at.millis()))
                }
                None => {
                    db.write("curves", &self.save_record, (number, curve::encode(record))).await?;
                    (number, None, "", "", CqlTimestamp(0))
                }
            };
            db.write("curves", &self.save_row, row).await?;
        }
        Ok(())
    }
}

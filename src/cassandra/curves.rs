//! The copy of the curves topic. The table `curves` lists the records that counted, and `curve_records` holds them.

use futures::{StreamExt, stream};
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

/// A row of `curves`. Up to schema 6, a change of the default curve alone was kept in its columns, and nowhere else.
type ListedRecord = (i32, Option<Vec<i64>>, String, String, CqlTimestamp);

/// A record may be 8 MB.
const READS_AT_ONCE: usize = 32;

pub struct CurveCopies {
    stamps: PreparedStatement,
    rows_from: PreparedStatement,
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
            format!("INSERT INTO {{keyspace}}.curves (singleton, version, {COLUMNS}) VALUES (0, ?, null, '', '', 0)");
        let save_record = "INSERT INTO {keyspace}.curve_records (number, record) VALUES (?, ?)";
        let record = "SELECT record FROM {keyspace}.curve_records WHERE number = ?";
        Ok(Self {
            stamps: db.prepare("list curves", &format!("SELECT version, writetime(applied_at) {ROWS}")).await?,
            rows_from: db.prepare("read curves", &format!("SELECT version, {COLUMNS} {ROWS} AND version >= ?")).await?,
            record: db.prepare("read a record of curves", record).await?,
            save_row: db.prepare("save a curve", &save_row).await?,
            save_record: db.prepare("save a record of curves", save_record).await?,
            known: Mutex::default(),
        })
    }

    pub async fn read(&self, db: &Connection) -> Result<Curves> {
        let mut stamps: Vec<Stamp> = convert(&db.pages("curves", &self.stamps, ()).await?, Ok)?;
        let (known, mut curves) = self.known.lock().clone();
        let mut count = known.len();
        if !stamps.starts_with(&known) {
            curves = Curves::default();
            count = 0;
        }
        if let Some((first_unknown, _)) = stamps.get(count) {
            let mut rows: Vec<ListedRecord> =
                convert(&db.pages("curves", &self.rows_from, (first_unknown,)).await?, Ok)?;
            rows.truncate(stamps.len() - count);
            let reads: Vec<_> = rows.into_iter().map(|row| self.read_record(db, row)).collect();
            let mut records = stream::iter(reads).buffered(READS_AT_ONCE);
            // A listed record is missing if the tables were restored from different instants. The next save adds it.
            while let Some(Some(record)) = records.next().await.transpose()? {
                curves.push(record);
                count += 1;
            }
        }
        stamps.truncate(count);
        *self.known.lock() = (stamps, curves.clone());
        Ok(curves)
    }

    async fn read_record(&self, db: &Connection, row: ListedRecord) -> Result<Option<CurveRecord>> {
        let (number, steps, author, note, applied_at) = row;
        if let Some(steps) = steps {
            let edit = Curve::new(&steps).map_err(damaged)?.into();
            let applied_at = Time::from_millis(applied_at.0);
            let change = CurveChange { edit, author, note, applied_at, keep_levels: false };
            return Ok(Some(CurveRecord::Change { change, only_as_version: None }));
        }
        let pages = db.pages("curves", &self.record, (number,)).await?;
        Ok(convert(&pages, |(bytes,): (&[u8],)| curve::decode(bytes).map_err(damaged))?.pop())
    }

    /// Oldest first, and each record before its row of the list, so that the copy never has a hole.
    pub async fn save(&self, db: &Connection, curves: &Curves) -> Result<()> {
        let stored = self.read(db).await?;
        for (index, record) in curves.records().iter().enumerate() {
            if stored.records().get(index) != Some(record) {
                let number = index as i32 + 1;
                db.write("curves", &self.save_record, (number, curve::encode(record))).await?;
                db.write("curves", &self.save_row, (number,)).await?;
            }
        }
        Ok(())
    }
}

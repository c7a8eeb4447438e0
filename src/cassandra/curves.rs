//! The `curves` table.

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, convert, damaged};
use crate::ledger::{Curve, CurveChange, CurveVersion, Curves, Time};
use crate::pipeline::ports::Outcome;

const COLUMNS: &str = "version, xp_to_next, author, note, applied_at";

pub struct CurveCopies {
    read: PreparedStatement,
    save: PreparedStatement,
}

impl CurveCopies {
    pub async fn prepare(db: &Connection) -> Outcome<Self> {
        Ok(Self {
            read: db
                .prepare("read curves", &format!("SELECT {COLUMNS} FROM {{keyspace}}.curves WHERE singleton = 0"))
                .await?,
            save: db
                .prepare(
                    "save a curve",
                    &format!("INSERT INTO {{keyspace}}.curves (singleton, {COLUMNS}) VALUES (0, ?, ?, ?, ?, ?)"),
                )
                .await?,
        })
    }

    pub async fn read(&self, db: &Connection) -> Outcome<Curves> {
        let version = |(version, steps, author, note, at): (i32, Vec<i64>, String, String, CqlTimestamp)| {
            let change = CurveChange {
                curve: Curve::new(&steps).map_err(damaged)?,
                author,
                note,
                applied_at: Time::from_millis(at.0),
            };
            Ok(CurveVersion { version: version.cast_unsigned(), change })
        };
        convert(&db.pages("curves", &self.read, ()).await?, version).map(Curves)
    }

    /// Oldest first, so that the copy never has a hole.
    pub async fn save(&self, db: &Connection, curves: &Curves) -> Outcome<()> {
        let stored = self.read(db).await?;
        for wanted in curves.0.iter().filter(|wanted| stored.version(wanted.version) != Some(wanted)) {
            let CurveChange { curve, author, note, applied_at } = &wanted.change;
            db.write(
                "curves",
                &self.save,
                (wanted.version.cast_signed(), curve.steps(), author, note, CqlTimestamp(applied_at.millis())),
            )
            .await?;
        }
        Ok(())
    }
}

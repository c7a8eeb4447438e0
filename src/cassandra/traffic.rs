//! The `traffic` table.

use std::time::Duration;

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;
use uuid::Uuid;

use super::connection::{Connection, convert};
use crate::ports::{Arrivals, Result, Traffic};
use crate::primitives::{Day, Time};

pub struct TrafficTable {
    read: PreparedStatement,
    save: PreparedStatement,
}

impl TrafficTable {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let read = "SELECT period_start, source, awards, lateness_ms FROM {keyspace}.traffic WHERE day = ?";
        let save = "INSERT INTO {keyspace}.traffic (day, period_start, source, writer, awards, lateness_ms) \
            VALUES (?, ?, ?, ?, ?, ?) USING TIMESTAMP ?";
        Ok(Self { read: db.prepare("read the traffic", read).await?, save: db.prepare("save traffic", save).await? })
    }

    pub async fn read(&self, db: &Connection, day: Day) -> Result<Traffic> {
        let pages = db.pages("traffic", &self.read, (day.number(),)).await?;
        let mut traffic = Traffic::new();
        for (period, source, awards, lateness) in convert(&pages, Ok::<(CqlTimestamp, String, i64, i64), _>)? {
            let lateness = Duration::from_millis(lateness.unsigned_abs());
            let arrivals = Arrivals { awards: awards.unsigned_abs(), lateness };
            traffic.entry((Time::from_millis(period.0), source)).or_default().include(arrivals);
        }
        Ok(traffic)
    }

    pub async fn save(
        &self,
        db: &Connection,
        writer: Uuid,
        period: Time,
        source: &str,
        arrivals: Arrivals,
    ) -> Result<()> {
        let awards = arrivals.awards.cast_signed();
        let lateness = arrivals.lateness.as_millis() as i64;
        let row = (period.day().number(), CqlTimestamp(period.millis()), source, writer, awards, lateness, awards);
        db.write("traffic", &self.save, row).await
    }
}

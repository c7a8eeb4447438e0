//! The curves topic, which is the record of every curve. Cassandra only holds a copy.

use super::follow::{obstacle, read_on};
use super::ports::{Fault, Log, Offset, Outcome};
use super::{Home, journal};
use crate::ledger::Curves;
use crate::wire;

#[derive(Clone, Default)]
pub struct CurveReader {
    pub curves: Curves,
    read_to: Offset,
}

impl CurveReader {
    /// The reader at the end of the topic, or `None` if this one is there already.
    pub async fn caught_up<L: Log>(&self, home: &Home<L>) -> Outcome<Option<Self>> {
        let (records, read_to) = read_on(&home.log, &home.names.curves, self.read_to).await?;
        if read_to == self.read_to {
            return Ok(None);
        }
        let mut curves = self.curves.clone();
        for record in records {
            match wire::curve::decode(&record.value).map_err(|why| obstacle(&record, &why)) {
                Ok((change, only_as_version)) => curves.push(change, only_as_version),
                Err(Some(cause)) if !journal::is_skipped(home, &record).await? => return Err(Fault::Invalid(cause)),
                Err(_) => {}
            }
        }
        Ok(Some(Self { curves, read_to }))
    }
}

pub async fn read<L: Log>(home: &Home<L>) -> Outcome<Curves> {
    Ok(CurveReader::default().caught_up(home).await?.unwrap_or_default().curves)
}

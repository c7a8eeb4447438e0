//! The curves topic, which is the record of every curve. Cassandra only holds a copy.

use super::follow::{obstacle, read_on};
use super::ports::{Fault, Log, Offset, Outcome};
use super::{Home, journal};
use crate::ledger::Curves;
use crate::wire::curve::Decoder;

#[derive(Clone, Default)]
pub struct CurveReader {
    pub curves: Curves,
    decoder: Decoder,
    read_to: Offset,
}

impl CurveReader {
    /// The reader at the end of the topic, or `None` if this one is there already.
    pub async fn caught_up<L: Log>(&self, home: &Home<L>) -> Outcome<Option<Self>> {
        let (records, read_to) = read_on(&home.log, &home.names.curves, self.read_to).await?;
        if read_to == self.read_to {
            return Ok(None);
        }
        let Self { mut curves, mut decoder, .. } = self.clone();
        for record in records {
            match decoder.take(&record.value).map_err(|why| obstacle(&record, &why)) {
                Ok(whole) => whole.into_iter().for_each(|record| curves.push(record)),
                Err(Some(cause)) if !journal::is_skipped(home, &record).await? => return Err(Fault::Invalid(cause)),
                Err(_) => {}
            }
        }
        Ok(Some(Self { curves, decoder, read_to }))
    }
}

pub async fn read<L: Log>(home: &Home<L>) -> Outcome<Curves> {
    Ok(CurveReader::default().caught_up(home).await?.unwrap_or_default().curves)
}

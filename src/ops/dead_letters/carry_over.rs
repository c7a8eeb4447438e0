//! Bringing a former home's dead letters to the new one.

use super::closed;
use super::fates::Fates;
use super::filter::LetterFilter;
use super::open::OpenLetters;
use crate::control::{Home, letters};
use crate::ports::{Log, Result, Scan, Store};
use crate::wire::closed_letter::Resolution;

/// Copies the letters that are open there, and closes here what was closed there. Safe to repeat.
pub async fn carry_over<L: Log, S: Store>(former: &Home<L>, home: &Home<L>) -> Result<()> {
    // The store's index is of this home's topics.
    let mut open = OpenLetters::<L, S>::read(former, None, &LetterFilter::NONE).await?;
    while let Some(open) = open.next_letters(usize::MAX).await? {
        letters::send(home, &open).await?;
    }

    let mut closed_here = Fates::of_closed(home).await?;
    let mut closed_there = former.log.scan(&former.extents(&former.names.closed_letter).await?)?;
    while let Some(chunk) = closed_there.next().await? {
        let mut records = Vec::new();
        for record in chunk.records {
            if let Some((id, resolution)) = Resolution::decode(&record.key, &record.headers, &record.value)
                && closed_here.raise(id, resolution.closing)
            {
                records.push(closed::record(home, id, &resolution));
            }
        }
        home.log.send(&records).await?;
    }
    Ok(())
}

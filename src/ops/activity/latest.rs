//! Reading the log backwards, a month at a time.

use std::ops::Range;

use uuid::Uuid;

use crate::ports::{Result, Store};
use crate::primitives::{Day, Time};
use crate::wire::activity::{Activity, month_of};

/// The latest records below `before`, newest first, from the months that the span touches.
pub(super) async fn latest<S: Store>(
    store: &S,
    span: Range<Time>,
    before: Uuid,
    limit: usize,
) -> Result<Vec<Activity>> {
    // From the next day's month, because an author's clock may be ahead of ours.
    let days = span.start.day().number()..=span.end.day().number() + 1;
    let mut months = Vec::from_iter(days.rev().map(|day| Day::from_number(day).period().parent()));
    months.dedup();
    months.retain(|month| *month <= month_of(before));
    let mut records = Vec::new();
    for month in months {
        if records.len() < limit {
            records.extend(store.activity(month, before, limit - records.len()).await?);
        }
    }
    Ok(records)
}

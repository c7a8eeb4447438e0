//! The curves topic and its copy in the store. [`change`] is how a person adds to them.

pub mod cancel;
pub mod change;
pub mod effect;
mod error;
pub mod impact;
pub mod keep_levels;
mod rebase;
mod schedule;
pub mod view;

pub use error::{ChangeError, change_numbered, version_numbered};
pub use rebase::IfChanged;

use crate::control::curves::publish;
use crate::control::{Home, curves};
use crate::curves::{CurveChange, CurveRecord, CurveVersion, Curves};
use crate::ports::{Fault, Log, Result, Store};

/// Restores the topic from Cassandra's copy or the copy from the topic. With neither, stores `first`.
pub async fn init<L: Log, S: Store>(home: &Home<L>, store: &S, first: CurveChange) -> Result<Curves> {
    let on_topic = curves::read(home).await?.records().len();
    let mut wanted = store.curves().await?.records().to_vec();
    if wanted.is_empty() {
        wanted.push(CurveRecord::Change { change: first, only_as_version: Some(1) });
    }
    publish(home, store, wanted.get(on_topic..).unwrap_or_default()).await
}

/// As [`curves::extend`], and the copy follows.
pub async fn extend<L: Log, S: Store>(home: &Home<L>, store: &S, other: &Curves) -> Result<bool> {
    let agree = curves::extend(home, other).await?;
    if agree {
        store.save_curves(&curves::read(home).await?).await?;
    }
    Ok(agree)
}

pub fn numbered(curves: &Curves, version: u32) -> Result<&CurveVersion> {
    let missing = || Fault::Fatal(format!("there is no version {version}, only 1 to {}", curves.versions().len()));
    curves.version(version).ok_or_else(missing)
}

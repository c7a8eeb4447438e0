//! What surrounds every export: its audit entry, and a check of the keyspace before and after, since a long export
//! can outlast a restore.

use crate::ops::activity::{AuditEntry, Ending};
use crate::ops::wait::WholeStore;
use crate::ops::{Author, Deployment, ErrorKind, UseCaseError, loader, wait};
use crate::ports::{Fault, Interruption, Log, Store};
use crate::primitives::{PlayerId, StoreId};

pub enum Exported {
    Player(PlayerId),
    AllEntries,
    AllTotals,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    Required,
    /// It goes on even if Cassandra may lack awards, and does not ask Kafka whether it does.
    NotChecked,
}

pub struct ExportPlan {
    what: Exported,
    store: PlannedStore,
}

enum PlannedStore {
    Whole(WholeStore),
    Unchecked(StoreId),
}

/// Only the command requires completeness, so those errors name its flag.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("{0}, or use --allow-incomplete")]
    Incomplete(Fault),
    #[error("whether Cassandra lacks anything could not be checked: {0}; or use --allow-incomplete")]
    CouldNotCheck(Fault),
    #[error("{0} during the export: run it again")]
    Interrupted(Interruption),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for ExportError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Incomplete(fault) | Self::CouldNotCheck(fault) | Self::Fault(fault) => fault.kind(),
            Self::Interrupted(_) => ErrorKind::Unfinished,
        }
    }
}

/// The configured home will do.
pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    what: Exported,
    completeness: Completeness,
) -> Result<ExportPlan, ExportError> {
    let store = deployment.store()?;
    let store = match completeness {
        Completeness::Required => {
            PlannedStore::Whole(wait::whole_store(&deployment.home, store).await.map_err(not_whole)?)
        }
        Completeness::NotChecked => PlannedStore::Unchecked(loader(store).store_id().await?),
    };
    Ok(ExportPlan { what, store })
}

/// `write` reads the data and writes it out, in the front end's format. What it wrote is not to be trusted if this fails.
pub async fn execute<L: Log, S: Store, T, E: From<Fault> + From<ExportError>>(
    deployment: &Deployment<L, S>,
    plan: &ExportPlan,
    author: &Author,
    write: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let entry = match &plan.what {
        Exported::Player(player) => AuditEntry::export(player),
        Exported::AllEntries => AuditEntry::export_of_all("entries"),
        Exported::AllTotals => AuditEntry::export_of_all("totals"),
    };
    let export = async {
        let written = write.await?;
        check_unchanged(deployment, &plan.store).await?;
        Ok(written)
    };
    author.record(deployment, entry, export, |_| Ending::Done).await
}

async fn check_unchanged<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    planned: &PlannedStore,
) -> Result<(), ExportError> {
    let store = deployment.store()?;
    match *planned {
        PlannedStore::Whole(whole) => {
            wait::still_whole(&deployment.home, store, whole).await.map(drop).map_err(not_whole)
        }
        PlannedStore::Unchecked(id) if loader(store).store_id().await? == id => Ok(()),
        PlannedStore::Unchecked(_) => Err(ExportError::Interrupted(Interruption::StoreChanged)),
    }
}

fn not_whole(fault: Fault) -> ExportError {
    match fault {
        Fault::Unavailable(..) => ExportError::CouldNotCheck(fault),
        Fault::Interrupted(why) => ExportError::Interrupted(why),
        _ => ExportError::Incomplete(fault),
    }
}

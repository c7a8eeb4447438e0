//! What is kept in Cassandra, as one trait for each kind of data. A read sees every write that was acknowledged
//! before it began, unless a node has crashed, which [`KeyspaceStore::nodes`] shows.

mod activity;
mod checkpoints;
mod curves;
mod erasures;
mod grants;
mod journal;
mod keyspace;
mod ledger;
mod letters;
mod notices;
mod page;
mod regions;
mod sessions;
mod sources;

pub use activity::ActivityStore;
pub use checkpoints::{CheckpointStore, OutboxEntry, PartitionId};
pub use curves::CurveStore;
pub use erasures::ErasureStore;
pub use grants::{GrantPart, GrantRun, GrantStore};
pub use journal::JournalStore;
pub use keyspace::KeyspaceStore;
pub use ledger::{LedgerStore, Order, PlayerPage, ReadFor, RowKey, Token};
pub use letters::{BLOCK_OFFSETS, BlockSummary, IndexedLetter, LetterHistory, LetterStore, OpenGroup, block_of};
pub use notices::{Notice, NoticeStore};
pub use page::{Cursor, Page};
pub use regions::{Contact, RegionStore};
pub use sessions::SessionStore;
pub use sources::{Arrivals, LastEvent, SourceOffsets, SourceStore, TRAFFIC_PERIOD, Traffic};

/// The whole keyspace. Code that needs one kind of data can ask for that trait alone.
pub trait Store:
    KeyspaceStore
    + RegionStore
    + LedgerStore
    + ErasureStore
    + CheckpointStore
    + JournalStore
    + CurveStore
    + SourceStore
    + NoticeStore
    + GrantStore
    + LetterStore
    + ActivityStore
    + SessionStore
    + Clone
    + Send
    + Sync
    + 'static
{
}

impl<S> Store for S where
    S: KeyspaceStore
        + RegionStore
        + LedgerStore
        + ErasureStore
        + CheckpointStore
        + JournalStore
        + CurveStore
        + SourceStore
        + NoticeStore
        + GrantStore
        + LetterStore
        + ActivityStore
        + SessionStore
        + Clone
        + Send
        + Sync
        + 'static
{
}

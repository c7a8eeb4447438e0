//! The id that `init` gives a keyspace.

use uuid::Uuid;

/// A keyspace gets a new id whenever its data may have gone back in time: when it is made, restored or taken over.
/// A later id is greater.
pub type StoreId = Uuid;

/// Each id exceeds the last by at least this. The values between two ids are the earlier store's rollup generations.
pub const STORE_ID_STEP: u128 = 1 << 32;

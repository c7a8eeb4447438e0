//! Ids and times, parsed at the edge into types that cannot be wrong.

mod id;
mod store_id;
mod time;

pub use id::{CurveName, EventId, IdError, MiniId, MiniPattern, PlayerId};
pub use store_id::{STORE_ID_STEP, StoreId};
pub use time::{Day, Period, Time};

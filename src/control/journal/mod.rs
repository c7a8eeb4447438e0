//! The journal: which homes, topics and stores there have been, what each store lacks, and which losses
//! were accepted. It is a set of facts, kept both on a topic and in the store. Each side is filled
//! up from the other, so it outlives the loss of either.

mod facts;
mod gaps;
mod moves;
mod pauses;
mod storage;

pub use facts::{Journal, first_sight, identify};
pub use gaps::{Gap, GapKind, Gaps, describe};
pub use moves::{MOVE_UNDER_WAY, moved_away, other_count};
pub use storage::{check_home, current, is_skipped, publish, read_topology, record};

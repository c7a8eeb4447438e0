//! Route: checks a source's records, splits them by player, and only then commits their offsets.
//! It is stateless and at least once; Apply absorbs the repeats. After a broker's restart, in the source's cluster
//! or the home's, it goes back to what both had on disk.

mod feed;
pub mod lockstep;
mod member;
pub mod note;
pub mod pack;
mod start;

pub use feed::Feed;
pub use member::Route;
pub use start::deleted_unread;

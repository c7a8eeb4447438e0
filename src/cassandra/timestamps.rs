//! Write timestamps that are ranks and not times, so that Cassandra's "last write wins" becomes "greatest wins".

/// Later than any time of day. A restore that inserts rows again stamps them with the time, as does a manual
/// `UPDATE`, and such a cell must not hide the writes that follow.
pub const FIRST: i64 = 1 << 60;

pub fn of_rank(rank: i64) -> i64 {
    FIRST.saturating_add(rank)
}

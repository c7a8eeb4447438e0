//! What a schedule tells the model of the known limits that it has run into.

use std::collections::BTreeSet;
use std::ops::Range;

use xpledger::primitives::Time;

/// What has happened since the last check. Each check starts a new one, so no exemption outlasts its cause.
#[derive(Debug, Default)]
pub struct Upsets {
    /// The keyspace was lost or restored, or a server crashed. A write from before may have landed ahead of its turn.
    pub store_went_back: bool,
    /// A commit that was in flight then may come before the level-ups that Kafka lost.
    pub kafka_crashed_at: Option<Time>,
    pub home_moved: bool,
    /// The groups' offsets were lost, so records from before the last check may have been judged again.
    pub offsets_lost: bool,
    /// A person was told that XP is lost, by a dead letter or when they accepted a gap.
    pub xp_lost: bool,
    /// A person accepted that nobody knows which levels were announced, so any may be announced again.
    pub marks_lost: bool,
    /// After a loss of XP, the players whose sums `verify` finds wrong. A zombie or a backup may hold lost entries.
    pub flawed_players: BTreeSet<String>,
    /// From the owners' confirmation of a pause until somebody first tried to end it.
    pub silence: Option<Range<Time>>,
}

/// Between these times two regions may each have announced a level that the other had no mark for.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    pub from: Time,
    pub to: Time,
}

//! The rare states that schedules must reach, or their passing says nothing about those states.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use xpledger::ledger::Kind;
use xpledger::wire::journal::Fact;
use xpledger::wire::parcel;

use super::world::World;

macro_rules! rare_states {
    ($($state:ident: $meaning:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum RareState {
            $($state,)*
        }

        /// Each with what it means.
        pub const RARE_STATES: &[(RareState, &str)] = &[$((RareState::$state, $meaning),)*];
    };
}

rare_states! {
    FencedZombie: "Kafka refuses a zombie's transaction",
    SupersededCopy: "a copy in another day supersedes an entry",
    BlockedPartition: "a partition is blocked",
    SkippedRecord: "an unreadable record is skipped",
    PurgedTombstone: "an erased player's tombstone is purged",
    GapClosedByReplay: "a replay closes a gap",
    ExpiredUnread: "a source's records expire unread",
    AcceptedLossOfXp: "a loss of XP is accepted",
    AcceptedLossOfMarks: "a loss of level-ups is accepted",
    ExactAfterLoss: "a level-up has its exact cause checked after a loss of XP",
    Rewind: "an owner rewinds to its durable point",
    TruncatedInput: "Kafka loses a by-player record that an owner has read",
    RepublishedLevelUp: "a level-up that Kafka lost is published again from the outbox",
    ConfirmedPause: "every owner confirms a pause",
    WonAgain: "a revoked level is announced again",
    SecondRevocation: "a mini has a second revocation",
    LostRevocation: "Kafka loses a revocation",
    ProgressTurnedOn: "the progress topic is turned on in a live game",
    OutOfSeason: "an award is out of season",
    Stray: "a stray is sent on to its player's partition",
    RewindPastRepartition: "the owners rewind to before a repartition",
    StoreAfterRepartition: "the keyspace is replaced after a repartition",
    ExactAfterRepartition: "a level-up has its exact cause checked after a repartition",
    PlannedDrain: "a planned move drains the former home",
    DrainByReplay: "a replay drains a former home",
    ZombieHome: "a former home announces a level after the move",
    RepeatedByOtherRegion: "both regions announce one level",
    MoveBack: "the home moves back",
    MoveAfterRepartition: "the home moves after a repartition",
    StoreAfterMove: "the keyspace is replaced after a move",
    ExactAfterMove: "a level-up has its exact cause checked after a move",
}

/// The states that have left a trace in the twins. Call it at the end of a schedule, on the home.
pub fn traces_in(world: &World) -> Vec<RareState> {
    let facts = world.keyspace.memory.tables().facts.clone();
    let mut states = Vec::from_iter(facts.iter().filter_map(|fact| match fact {
        Fact::Skipped { .. } => Some(RareState::SkippedRecord),
        Fact::Truncated { .. } => Some(RareState::TruncatedInput),
        Fact::Rewound { .. } => Some(RareState::RewindPastRepartition),
        Fact::Moved(moved) if moved.datacenter == "eu" => Some(RareState::MoveBack),
        _ => None,
    }));
    if world.keyspace.memory.tables().ledger.values().flat_map(BTreeMap::values).any(|row| row.event.is_superseded) {
        states.push(RareState::SupersededCopy);
    }
    if world
        .keyspace
        .memory
        .tables()
        .ledger
        .values()
        .flat_map(BTreeMap::keys)
        .any(|event| event.kind == Kind::OutOfSeason)
    {
        states.push(RareState::OutOfSeason);
    }
    if world.level_ups().iter().any(|up| up.round > 0) {
        states.push(RareState::WonAgain);
    }
    if world.revocations().iter().any(|revoked| revoked.round > 1) {
        states.push(RareState::SecondRevocation);
    }
    if world.broker.get().refused_transactions > 0 {
        states.push(RareState::FencedZombie);
    }
    if world.keyspace.rewinds.load(Relaxed) > 0 {
        states.push(RareState::Rewind);
    }
    if world.is_repartitioned() && has_sent_a_stray_on(world) {
        states.push(RareState::Stray);
    }
    if world.has_moved() {
        let mut ids = BTreeSet::new();
        if !world.level_ups().into_iter().all(|up| ids.insert(up.id)) {
            states.push(RareState::RepeatedByOtherRegion);
        }
    }
    states
}

/// Route gives each sending its own time of arrival, so only an owner puts one sending in a second partition.
fn has_sent_a_stray_on(world: &World) -> bool {
    let mut first_partitions = BTreeMap::new();
    for record in world.broker.get().committed_records(&world.names.by_player) {
        let Ok(parcel) = parcel::decode(&record.value) else { continue };
        for item in parcel.items {
            let xpledger::ledger::Work::Append(event, origin) = item.work else { continue };
            let sending = (item.player, event, origin.arrived_at);
            if *first_partitions.entry(sending).or_insert(record.partition.number) != record.partition.number {
                return true;
            }
        }
    }
    false
}

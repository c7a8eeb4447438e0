//! What the facts mean for one store: which gaps are open, and which have been closed. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::Journal;
use crate::ports::{Names, TopicIds};
use crate::primitives::StoreId;
use crate::wire::journal::{Fact, Move, PartitionRef, id_from_name};

/// Something that a store should hold and may not. Nothing is announced while one is open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub id: Uuid,
    pub kind: GapKind,
    pub topic: String,
    /// The one partition of players that it concerns, or `None` for all.
    pub partition: Option<i32>,
    pub problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapKind {
    /// By-player records, which a replay brings back if the sources still hold them.
    Input,
    /// Level-ups or revocations that the marks may lack. Nothing brings them back, and nobody knows which they were.
    Marks,
    /// What went through the topics of a former home, which a replay drains if it can reach them.
    FormerHome,
    /// What lies in the partitions that players had under a lower count. The owners see to it.
    Regrouping,
    /// Anything else that only a person can judge.
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Gaps {
    pub open: Vec<Gap>,
    /// Each of these asks for a walk. The closings of earlier stores count too: a store may be lost before it has
    /// announced what it held back. So does the end of a store that had a gap, since its successor may be restored
    /// without that gap.
    pub closings: BTreeSet<Uuid>,
    /// Those of the closings that ended a pause, and so changed no total.
    pub resumptions: BTreeSet<Uuid>,
    /// A person has stopped the level-ups.
    pub is_paused: bool,
    /// Kafka has lost by-player records that had been read, so the record that stored an entry may never come again.
    pub was_truncated: bool,
    /// The partition of each gap and each truncation that the input has had, open or closed.
    pub in_input: Vec<Option<i32>>,
    /// Former homes that had stored more than the standby got. These hold nothing back: the store
    /// lacks only their last moments, and no level-up would come for as long as the region is lost.
    pub undrained: Vec<Gap>,
    /// After one of these, any partition may hold records of another's players.
    pub repartitions: usize,
}

impl Gaps {
    pub fn holds_back(&self, partition: i32) -> bool {
        self.open.iter().any(|gap| self.repartitions > 0 || gap.partition.is_none_or(|own| own == partition))
    }

    /// What a partition's rollups are kept under: the store's id, plus one for each gap in its input. A
    /// zombie may hold records that were lost, and so roll up to a cutoff that its successor never meets.
    /// The same goes for a player's owner under a lower count, so each repartition adds more than gaps can.
    pub fn rollup_id(&self, store: StoreId, partition: i32) -> StoreId {
        let gaps = self.in_input.iter().filter(|own| own.is_none_or(|own| own == partition)).count();
        StoreId::from_u128(store.as_u128().saturating_add((gaps + (self.repartitions << 16)) as u128))
    }
}

impl Journal {
    /// `topics` are the ids that our topics have now.
    pub fn gaps(&self, names: &Names, ours: StoreId, topics: &TopicIds) -> Gaps {
        let lineage = self.lineage(ours);
        let repartitions = self.repartitions().count();
        // A move that was given up for another has left nothing behind.
        let took_place = |moved: &&Move| {
            moved.store <= ours
                && (lineage.contains(&moved.store)
                    || self.facts.contains(&Fact::Store { id: moved.store })
                    || self.last_move() == Some(moved))
        };
        let (carried_on, begun_anew): (Vec<&Move>, Vec<&Move>) =
            self.moves().filter(took_place).partition(|moved| lineage.contains(&moved.store) && moved.from.is_some());
        let is_ours = |fact: &&Fact| !matches!(fact, Fact::Topic { id, .. } if self.was_left(*id));
        let all = self.facts.iter().filter(is_ours).filter_map(|fact| gap(fact, names, &lineage, topics));
        let all: Vec<Gap> = all.chain(begun_anew.iter().map(|moved| former_home(moved, names, "all"))).collect();
        let undrained: Vec<Gap> = carried_on.iter().map(|moved| former_home(moved, names, "the last")).collect();

        // A store is built from these topics, so each new store lacks again what they have lost.
        let builds_the_store =
            |gap: &Gap| [&names.by_player, &names.level_up, &names.revoked, &names.grants].contains(&&gap.topic);
        let mut closed = BTreeSet::<Uuid>::new();
        for fact in &self.facts {
            let Fact::Closed { store, gaps, .. } = fact else { continue };
            let closes = |gap: &&Gap| gaps.contains(&gap.id) && (lineage.contains(store) || !builds_the_store(gap));
            closed.extend(all.iter().chain(&undrained).filter(closes).map(|gap| gap.id));
        }
        let closing = |fact: &Fact| match fact {
            Fact::Closed { .. } | Fact::Truncated { .. } | Fact::Resumed { .. } => Some(fact.id()),
            Fact::Lacks { store, .. } if *store < ours => Some(*store),
            // The former home may have stored entries, and died before it announced their levels.
            Fact::Moved(moved) if took_place(&moved) => Some(fact.id()),
            _ => None,
        };
        let closings = self.facts.iter().filter_map(closing).collect();
        let truncation = |fact: &Fact| match fact {
            Fact::Truncated { partition, .. } => Some(Some(partition.number)),
            _ => None,
        };
        let mut in_input: Vec<Option<i32>> = self.facts.iter().filter_map(truncation).collect();
        let was_truncated = !in_input.is_empty();
        in_input.extend(all.iter().filter(|gap| gap.kind == GapKind::Input).map(|gap| gap.partition));
        let open = |gaps: Vec<Gap>| gaps.into_iter().filter(|gap| !closed.contains(&gap.id)).collect();
        let resumptions = self.facts.iter().filter(|fact| matches!(fact, Fact::Resumed { .. })).map(Fact::id).collect();
        let is_paused = !self.open_pauses().is_empty();
        Gaps {
            open: open(all),
            closings,
            resumptions,
            is_paused,
            was_truncated,
            in_input,
            undrained: open(undrained),
            repartitions,
        }
    }

    /// The move that left this gap.
    pub fn move_behind(&self, gap: &Gap) -> Option<&Move> {
        self.moves().find(|moved| Fact::Moved((*moved).clone()).id() == gap.id)
    }
}

fn former_home(moved: &Move, names: &Names, how_much: &str) -> Gap {
    let Move { datacenter, at, .. } = moved;
    let problem = format!(
        "the home moved to {datacenter} at {at}, and Cassandra may lack {how_much} awards and marks of the former one"
    );
    let id = Fact::Moved(moved.clone()).id();
    let topic = names.by_player.clone();
    Gap { id, kind: GapKind::FormerHome, topic, partition: None, problem }
}

fn gap(fact: &Fact, names: &Names, lineage: &BTreeSet<StoreId>, topics: &TopicIds) -> Option<Gap> {
    let named = |PartitionRef { topic, number, .. }: &PartitionRef| format!("{topic}[{number}]");
    let (topic, number, problem) = match fact {
        // The owners fill a new progress topic by themselves, and a cluster that has gained ids has lost nothing.
        Fact::Topic { name, id } if *name == names.progress || *id == id_from_name(name) => return None,
        Fact::Topic { name, id } if topics.get(name) != Some(id) => {
            (name, None, format!("topic {name} was deleted and made again, so {}", cost_of_losing(name, names)))
        }
        Fact::Lacks { store, partition, offsets } if lineage.contains(store) => {
            let problem = match offsets {
                Some((start, end)) => format!(
                    "offsets {start} to {} of {} were deleted before Cassandra had them",
                    end - 1,
                    named(partition)
                ),
                None => format!("Cassandra may lack marks for the level-ups that {} held before", named(partition)),
            };
            (&partition.topic, Some(partition.number), problem)
        }
        Fact::Skipped { partition, offset } => (
            &partition.topic,
            Some(partition.number),
            format!("the record at offset {offset} of {} was skipped", named(partition)),
        ),
        Fact::Repartitioned { count, store } if !lineage.contains(store) => {
            let problem =
                format!("the records from before there were {count} partitions are not all with their owners");
            (&names.by_player, None, problem)
        }
        Fact::Rewound { store, .. } if lineage.contains(store) => {
            let problem = "a server restarted just after a repartition, so the owners are going over it again";
            (&names.by_player, None, problem.into())
        }
        // The store of that time had those entries, and the sources may have lost them too.
        Fact::Truncated { store, partition, .. } if !lineage.contains(store) => {
            let problem = format!("Kafka lost records of {} that only an earlier keyspace had", named(partition));
            (&partition.topic, Some(partition.number), problem)
        }
        _ => return None,
    };
    let (kind, partition) = match number {
        _ if matches!(fact, Fact::Repartitioned { .. } | Fact::Rewound { .. }) => (GapKind::Regrouping, None),
        _ if matches!(fact, Fact::Truncated { .. }) => (GapKind::Other, number),
        _ if *topic == names.by_player => (GapKind::Input, number),
        Some(_) if names.output_named(topic).is_some() => (GapKind::Marks, number),
        _ => (GapKind::Other, None),
    };
    Some(Gap { id: fact.id(), kind, topic: topic.clone(), partition, problem })
}

fn cost_of_losing(topic: &str, names: &Names) -> &'static str {
    let costs = [
        (&names.by_player, "Cassandra may lack awards"),
        (&names.level_up, "subscribers may have missed level-ups"),
        (&names.revoked, "subscribers may have missed revocations"),
        (&names.grants, "the last grants, and ids that Cassandra has not indexed, may be gone"),
        (&names.curves, "the last change of curve may be gone"),
        (&names.dead_letter, "open dead letters may be gone"),
        (&names.erasures, "an erasure that Cassandra lacks may be gone"),
        (&names.closed_letter, "closed dead letters are open again"),
    ];
    costs
        .into_iter()
        .find(|(name, _)| *name == topic)
        .map_or("the record of the last gaps may be gone", |(_, cost)| cost)
}

/// A line for each topic, however many of its partitions have a gap.
pub fn describe<'a>(gaps: impl IntoIterator<Item = &'a Gap>) -> Vec<String> {
    let mut by_topic = BTreeMap::<(&str, bool), (&Gap, usize)>::new();
    for gap in gaps {
        by_topic.entry((&gap.topic, gap.partition.is_some())).or_insert((gap, 0)).1 += 1;
    }
    let line = |(first, count): (&Gap, usize)| match count {
        1 => first.problem.clone(),
        _ => format!("{} (and {} more like it)", first.problem, count - 1),
    };
    by_topic.into_values().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Or two owners that recover at once would keep one player's rollups under different ids.
    #[test]
    fn a_gap_raises_the_rollup_id_of_its_own_partition_alone() {
        let gaps = Gaps { in_input: vec![Some(1), None, Some(1)], ..Gaps::default() };
        assert_eq!([0, 1].map(|partition| gaps.rollup_id(StoreId::from_u128(10), partition).as_u128()), [11, 13]);
    }
}

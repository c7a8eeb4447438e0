//! Records of the by-player topic.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;

use super::{Unreadable, format, internal};
use crate::ledger::{Award, CopyRule, Event, Item, Kind, Mark, Marks, Origin, PastLevelUp, RevokeRequest, Work};
use crate::primitives::{Day, MiniId, Time};

/// A parcel is closed at this size. With the largest item on top it is still well under 1 MB.
const FULL_BYTES: usize = 128 << 10;

/// Work for the players of one partition. Kafka charges by the record, so items travel together.
#[derive(Debug, PartialEq, Eq)]
pub struct Parcel {
    pub source: String,
    /// Sent by a command, so it says nothing of how the source is doing.
    pub resent: bool,
    /// Written by the first release, which did not sign its records and had no limits on a player.
    pub unsigned: bool,
    pub items: Vec<Item>,
}

/// Sorts items into parcels, keeping their order within each partition.
pub struct Packer {
    header: Vec<u8>,
    partitions: u32,
    parcels: BTreeMap<i32, Vec<Vec<u8>>>,
}

impl Packer {
    pub fn new(partitions: u32, source: &str, arrived_at: Time, resent: bool) -> Self {
        let header = internal::Parcel {
            format: format::CURRENT,
            source: source.to_owned(),
            arrived_at: arrived_at.millis(),
            resent,
            items: Vec::new(),
        };
        Self { header: format::seal(&header), partitions, parcels: BTreeMap::new() }
    }

    /// For the work of a command, such as a rollup or an erasure, which comes from no source.
    pub fn for_command(partitions: u32, arrived_at: Time) -> Self {
        Self::new(partitions, "", arrived_at, true)
    }

    /// Packs items of one parcel again, under another count. They keep their time of arrival unless one is given.
    pub fn again(partitions: u32, source: &str, items: &[Item], arrived_at: Option<Time>) -> Self {
        let own = items.iter().find_map(|item| match &item.work {
            Work::Append(_, origin) => Some(origin.arrived_at),
            _ => None,
        });
        let mut packer = Self::new(partitions, source, arrived_at.or(own).unwrap_or_default(), true);
        items.iter().for_each(|item| packer.add(item));
        packer
    }

    pub fn add(&mut self, item: &Item) {
        const ITEMS_FIELD: u32 = 5;
        let parcels = self.parcels.entry(item.player.partition(self.partitions)).or_default();
        let mut parcel = parcels.pop_if(|last| last.len() < FULL_BYTES).unwrap_or_else(|| self.header.clone());
        prost::encoding::message::encode(ITEMS_FIELD, &encode_item(item), &mut parcel);
        parcels.push(parcel);
    }

    /// Each parcel with its partition.
    pub fn finish(self) -> impl Iterator<Item = (i32, Vec<u8>)> {
        let each = |(partition, parcels): (i32, Vec<Vec<u8>>)| parcels.into_iter().map(move |bytes| (partition, bytes));
        self.parcels.into_iter().flat_map(each)
    }
}

fn encode_item(item: &Item) -> internal::Item {
    let award = |award: &Award| internal::Award {
        mini_id: award.mini.as_str().into(),
        xp: award.xp,
        paid_level: award.paid_level,
    };
    let work = match &item.work {
        Work::Append(event, origin) => Some(internal::item::Work::Event(internal::Event {
            grant: event.kind == Kind::Grant,
            id: event.id.as_str().into(),
            time: event.time.millis(),
            awards: event.awards.iter().map(award).collect(),
            datacenter: origin.datacenter.as_str().into(),
            mode: origin.mode.as_str().into(),
            build: origin.build.as_str().into(),
            reason: origin.reason.as_str().into(),
            author: origin.author.as_str().into(),
            copies_in_same_day_only: event.rule == CopyRule::SameDay,
            out_of_season: event.kind == Kind::OutOfSeason,
        })),
        Work::Repair { days, announced } => Some(internal::item::Work::Repair(internal::Repair {
            days: days.iter().map(|day| day.number()).collect(),
            marks: announced.0.iter().map(|(mini, mark)| encode_mark(mini, *mark)).collect(),
        })),
        Work::Revoke(request) => Some(internal::item::Work::Revoke(encode_revoke(request))),
        Work::Erase => Some(internal::item::Work::Erase(internal::Erase {})),
        // An owner makes its own walk, which is never sent.
        Work::RollUp | Work::Walk => None,
    };
    internal::Item { player_id: item.player.as_str().into(), cutoff: item.cutoff.number(), work }
}

fn encode_mark(mini: &MiniId, Mark { round, level }: Mark) -> internal::Mark {
    internal::Mark { mini_id: mini.to_string(), level, round }
}

fn encode_revoke(RevokeRequest { mini, mark, level_ups, id, reason }: &RevokeRequest) -> internal::Revoke {
    let level_up = |&PastLevelUp { round, curve_version }: &PastLevelUp| internal::PastLevelUp { round, curve_version };
    internal::Revoke {
        mark: Some(encode_mark(mini, *mark)),
        level_ups: level_ups.iter().map(level_up).collect(),
        id: id.to_string(),
        reason: reason.to_string(),
    }
}

pub fn decode(bytes: &[u8]) -> Result<Parcel, Unreadable> {
    let parcel: internal::Parcel = format::open(bytes)?;
    if parcel.items.iter().any(|item| item.work.is_none()) && has_unknown_work(&parcel, bytes) {
        return Err(format::damaged(bytes));
    }
    let mut origin = Arc::new(Origin { arrived_at: Time::from_millis(parcel.arrived_at), ..Origin::default() });
    let items: Option<Vec<Item>> =
        parcel.items.iter().map(|item| decode_item(item, parcel.format, &mut origin)).collect();
    let items = items.ok_or_else(|| format::damaged(bytes))?;
    Ok(Parcel { source: parcel.source, resent: parcel.resent, unsigned: !format::is_signed(bytes), items })
}

/// The decoder drops a field that it does not know, and an item with no work is a rollup. So unknown work would pass
/// for a rollup. It shows in that the item's bytes are longer than the decoded item would be.
fn has_unknown_work(parcel: &internal::Parcel, bytes: &[u8]) -> bool {
    #[derive(Message)]
    struct RawItems {
        #[prost(bytes = "vec", repeated, tag = "5")]
        items: Vec<Vec<u8>>,
    }
    let raw = RawItems::decode(bytes).unwrap_or_default();
    parcel.items.iter().zip(raw.items).any(|(item, raw)| item.work.is_none() && raw.len() > item.encoded_len())
}

/// `shared` is the origin of the item before, which most items can use too.
fn decode_item(item: &internal::Item, format: u32, shared: &mut Arc<Origin>) -> Option<Item> {
    let work = match &item.work {
        None => Work::RollUp,
        Some(internal::item::Work::Erase(_)) => Work::Erase,
        Some(internal::item::Work::Revoke(revoke)) => Work::Revoke(decode_revoke(revoke)?.into()),
        Some(internal::item::Work::Repair(repair)) => {
            let days = repair.days.iter().copied().map(Day::from_number).collect();
            Work::Repair { days, announced: Marks(repair.marks.iter().map(decode_mark).collect::<Option<_>>()?) }
        }
        Some(internal::item::Work::Event(event)) => {
            let origin = Origin {
                arrived_at: shared.arrived_at,
                datacenter: event.datacenter.as_str().into(),
                mode: event.mode.as_str().into(),
                build: event.build.as_str().into(),
                reason: event.reason.as_str().into(),
                author: event.author.as_str().into(),
            };
            if **shared != origin {
                *shared = origin.into();
            }
            Work::Append(decode_event(event, format)?, shared.clone())
        }
    };
    Some(Item { player: item.player_id.parse().ok()?, cutoff: Day::from_number(item.cutoff), work })
}

fn decode_mark(mark: &internal::Mark) -> Option<(MiniId, Mark)> {
    Some((mark.mini_id.parse().ok()?, Mark { round: mark.round, level: mark.level }))
}

fn decode_revoke(revoke: &internal::Revoke) -> Option<RevokeRequest> {
    let (mini, mark) = decode_mark(revoke.mark.as_ref()?)?;
    let level_up =
        |&internal::PastLevelUp { round, curve_version }: &internal::PastLevelUp| PastLevelUp { round, curve_version };
    let level_ups = revoke.level_ups.iter().map(level_up).collect();
    Some(RevokeRequest { mini, mark, level_ups, id: revoke.id.parse().ok()?, reason: revoke.reason.as_str().into() })
}

fn decode_event(event: &internal::Event, format: u32) -> Option<Event> {
    let mut awards = Vec::with_capacity(event.awards.len());
    for award in &event.awards {
        awards.push(Award { mini: award.mini_id.parse().ok()?, xp: award.xp, paid_level: award.paid_level });
    }
    let kind = if event.grant {
        Kind::Grant
    } else if event.out_of_season {
        Kind::OutOfSeason
    } else {
        Kind::Match
    };
    let is_of_same_day = format < format::COPIES_ACROSS_DAYS || event.copies_in_same_day_only;
    let rule = if is_of_same_day { CopyRule::SameDay } else { CopyRule::AcrossDays };
    Some(Event { rule, ..Event::new(Time::from_millis(event.time), kind, event.id.parse().ok()?, awards) })
}

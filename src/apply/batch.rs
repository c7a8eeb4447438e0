//! The records of one poll, sorted by player.

use std::collections::BTreeMap;

use hashlink::LinkedHashMap;
use smol_str::SmolStr;

use super::heard::Heard;
use crate::control::follow::obstacle;
use crate::ledger::{Erased, Erasure, Item, Share, Work};
use crate::ports::{Offset, Record};
use crate::primitives::{Day, PlayerId, StoreId};
use crate::wire::parcel;
use crate::wire::parcel::Parcel;

#[derive(Default)]
pub struct Batch {
    pub players: LinkedHashMap<PlayerId, Delivery>,
    pub heard: Heard,
    /// For each partition that has one, the first record that cannot be read, and why. The batch
    /// holds nothing from there on.
    pub obstacles: BTreeMap<i32, (Offset, String)>,
    /// Erased players whom the store may hold.
    pub to_delete: Vec<(PlayerId, Erasure)>,
    /// For each source, the entries of erased players that it brought.
    pub dropped: BTreeMap<SmolStr, u64>,
    pub strays: Vec<Strays>,
    pub is_a_walk: bool,
}

/// The items of one parcel that were packed under another count, and belong in other partitions.
pub struct Strays {
    pub source: String,
    pub items: Vec<Item>,
    pub were_committed: bool,
}

/// One player's share, and where it came from.
pub struct Delivery {
    pub partition: i32,
    pub share: Share,
    /// The source and the by-player offset of each item.
    pub origins: Vec<(SmolStr, Offset)>,
}

impl Batch {
    /// `count` is the partition count as the owner knows it. A player whom it puts elsewhere has another owner, so
    /// their items are never among the players: both owners would announce the same levels.
    pub fn from_records(
        records: Vec<Record>,
        count: u32,
        was_committed: impl Fn(&Record) -> bool,
        is_skipped: impl Fn(&Record) -> bool,
    ) -> Self {
        let mut batch = Self::default();
        for record in records {
            let number = record.partition.number;
            if batch.obstacles.contains_key(&number) {
                continue;
            }
            match parcel::decode(&record.value) {
                Ok(parcel) => batch.add_parcel(parcel, &record, count, was_committed(&record)),
                Err(_) if is_skipped(&record) => {}
                Err(why) => {
                    if let Some(cause) = obstacle(&record, &why) {
                        batch.obstacles.insert(number, (record.offset, cause));
                    }
                }
            }
        }
        batch
    }

    pub fn to_walk(players: impl Iterator<Item = (i32, PlayerId)>) -> Self {
        let mut batch = Self { is_a_walk: true, ..Self::default() };
        for (partition, player) in players {
            batch.add(partition, Item { player, cutoff: Day::default(), work: Work::Walk }, Default::default());
        }
        batch
    }

    /// Takes out the players who are erased, or are about to be. An entry for one of them leaves no trace.
    /// Any other work has them deleted: it is an erasure, or it comes from a list of the store's players.
    pub fn take_out_erased(&mut self, erased: &Erased, first_salt: StoreId) {
        self.strays.iter_mut().for_each(|strays| leave_out_erased(&mut strays.items, erased));
        self.players.retain(|player, Delivery { share, origins, .. }| {
            if !share.items.iter().any(|item| item.work == Work::Erase) && !erased.has(player) {
                return true;
            }
            if share.items.iter().any(|item| item.work.event().is_none()) {
                self.to_delete.push((player.clone(), erased.for_player(player, first_salt)));
            }
            for (item, (source, _)) in share.items.iter().zip(origins).skip(share.committed_items) {
                if let Some(event) = item.work.event() {
                    *self.dropped.entry(source.clone()).or_default() += event.awards.len() as u64;
                }
            }
            false
        });
    }

    fn add_parcel(&mut self, parcel: Parcel, record: &Record, count: u32, was_committed: bool) {
        let Parcel { source, resent, unsigned, mut items } = parcel;
        if !resent {
            self.heard.add(&source, &items);
        }
        let is_stray = |item: &mut Item| item.player.partition(count) != record.partition.number;
        let strays: Vec<Item> = items.extract_if(.., is_stray).collect();
        if !strays.is_empty() {
            self.strays.push(Strays { source: source.clone(), items: strays, were_committed: was_committed });
        }
        let source = SmolStr::from(source);
        for item in items {
            let share = self.add(record.partition.number, item, (source.clone(), record.offset));
            if was_committed {
                share.committed_items = share.items.len();
                share.items_before_limits = if unsigned { share.items.len() } else { share.items_before_limits };
            }
            share.is_resent |= resent;
        }
    }

    fn add(&mut self, partition: i32, item: Item, origin: (SmolStr, Offset)) -> &mut Share {
        // In a crowd most players have one item, and a first push would make room for four.
        let new = || {
            let share = Share { items: Vec::with_capacity(1), ..Share::default() };
            Delivery { partition, share, origins: Vec::with_capacity(1) }
        };
        let delivery = self.players.entry(item.player.clone()).or_insert_with(new);
        delivery.share.items.push(item);
        delivery.origins.push(origin);
        &mut delivery.share
    }
}

/// For items that are sent on. An erased player's entries would only keep their id in Kafka for longer.
pub fn leave_out_erased(items: &mut Vec<Item>, erased: &Erased) {
    items.retain(|item| item.work.event().is_none() || !erased.has(&item.player));
}

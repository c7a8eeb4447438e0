//! A player at rest in an owner's cache: a few hundred bytes, with minis as numbers and every event folded.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Balance, Book, IdHashes, Mark, Marks, PastIds, Player, Rollup, RollupGeneration, Round, Sum};
use crate::curves::Level;
use crate::primitives::{Day, MiniId};

/// The most minis that get a number. Any other is spelled out in each player who has it.
const NUMBERED_MINIS: usize = 1 << 16;
/// Stands for the next of the minis that are spelled out.
const SPELLED_OUT: u32 = 0;

/// The numbers of minis. A packed player can be unpacked only with the numbers that packed them.
#[derive(Default)]
pub struct MiniNumbers {
    /// In the order of their numbers, which start at 1.
    minis: Vec<MiniId>,
    numbers: HashMap<MiniId, u32>,
}

/// Encoded with postcard, in which a small number takes one byte. It is never stored.
#[derive(Serialize, Deserialize)]
struct PackedPlayer {
    generation: Uuid,
    cutoff: i32,
    rollup: PackedSum,
    books: Vec<(i32, PackedSum, IdHashes)>,
    marks: Vec<(u32, Round, Level)>,
    past_ids: Vec<u8>,
    /// In the order in which the fields above use them.
    spelled_out: Vec<MiniId>,
}

#[derive(Serialize, Deserialize)]
struct PackedSum {
    entries: i64,
    xp: Vec<(u32, i64)>,
    /// In the order of `xp`, or empty if no level is paid.
    paid_levels: Vec<Level>,
}

impl MiniNumbers {
    pub fn pack(&mut self, player: &Player) -> Box<[u8]> {
        let mut spelled_out = Vec::new();
        let mut number = |mini: &MiniId| {
            self.number_of(mini).unwrap_or_else(|| {
                spelled_out.push(mini.clone());
                SPELLED_OUT
            })
        };
        let rollup = pack_sum(&player.rollup.sum, &mut number);
        let books = player.books.iter();
        let books = books.map(|(day, book)| (day.number(), pack_sum(book.sum(), &mut number), book.id_hashes()));
        let packed = PackedPlayer {
            generation: player.rollup.generation.0,
            cutoff: player.rollup.cutoff.number(),
            rollup,
            books: books.collect(),
            marks: player.marks.0.iter().map(|(mini, mark)| (number(mini), mark.round, mark.level)).collect(),
            past_ids: player.past_ids.encode(),
            spelled_out,
        };
        postcard::to_allocvec(&packed).unwrap_or_default().as_slice().into()
    }

    /// `None` for bytes that [`Self::pack`] did not give.
    pub fn unpack(&self, bytes: &[u8]) -> Option<Player> {
        let packed: PackedPlayer = postcard::from_bytes(bytes).ok()?;
        let mut spelled_out = packed.spelled_out.into_iter();
        let mut mini = |number: u32| match number {
            SPELLED_OUT => spelled_out.next(),
            _ => self.minis.get(number as usize - 1).cloned(),
        };
        let rollup = Rollup {
            generation: RollupGeneration(packed.generation),
            cutoff: Day::from_number(packed.cutoff),
            sum: unpack_sum(packed.rollup, &mut mini)?,
        };
        let mut books = BTreeMap::new();
        for (day, sum, ids) in packed.books {
            books.insert(Day::from_number(day), Book::folded(unpack_sum(sum, &mut mini)?, ids).into());
        }
        let marks = packed.marks.into_iter().map(|(number, round, level)| Some((mini(number)?, Mark { round, level })));
        let marks = Marks(marks.collect::<Option<_>>()?);
        Some(Player { rollup, books, past_ids: PastIds::decode(&packed.past_ids), marks })
    }

    fn number_of(&mut self, mini: &MiniId) -> Option<u32> {
        if let Some(number) = self.numbers.get(mini) {
            return Some(*number);
        }
        if self.minis.len() == NUMBERED_MINIS {
            return None;
        }
        self.minis.push(mini.clone());
        let number = self.minis.len() as u32;
        self.numbers.insert(mini.clone(), number);
        Some(number)
    }
}

fn pack_sum(sum: &Sum, number: &mut impl FnMut(&MiniId) -> u32) -> PackedSum {
    let paid_levels = sum.minis.values().map(|balance| balance.paid_level);
    PackedSum {
        entries: sum.entries,
        xp: sum.minis.iter().map(|(mini, balance)| (number(mini), balance.xp)).collect(),
        paid_levels: if paid_levels.clone().any(|level| level > 0) { paid_levels.collect() } else { Vec::new() },
    }
}

fn unpack_sum(packed: PackedSum, mini: &mut impl FnMut(u32) -> Option<MiniId>) -> Option<Sum> {
    let mut paid_levels = packed.paid_levels.into_iter();
    let balance = |(number, xp): (u32, i64)| {
        Some((mini(number)?, Balance { xp, paid_level: paid_levels.next().unwrap_or_default() }))
    };
    Some(Sum { entries: packed.entries, minis: packed.xp.into_iter().map(balance).collect::<Option<_>>()? })
}

//! Checking a source's records, and packing those that pass into parcels for their players' owners.

use crate::control::Home;
use crate::curves::Rules;
use crate::ledger::{Item, Origin, Work, take_out_of_season};
use crate::ports::{Log, Outgoing, Record};
use crate::primitives::Time;
use crate::wire::Rejection;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::input::Source;
use crate::wire::parcel::Packer;

pub struct Packed<'a> {
    pub parcels: Vec<Outgoing>,
    pub refused: Vec<(&'a Record, Rejection)>,
    /// Of the messages accepted.
    pub event_times: Vec<Time>,
    /// Matches from before `count_from`.
    pub skipped: u64,
}

/// A message goes into the parcels whole, or is refused whole.
pub fn pack<'a, L: Log>(
    home: &Home<L>,
    source: &Source,
    rules: &Rules,
    records: &'a [Record],
    resent: bool,
) -> Packed<'a> {
    let now = home.now();
    let mut packer = Packer::new(home.partitions, &source.name, now, resent);
    let mut refused = Vec::new();
    let mut event_times = Vec::new();
    let mut skipped = 0;
    for record in records {
        match source.read(&record.value, now) {
            Ok(Some(message)) => {
                let cutoff = message.time.due_cutoff(home.grace);
                for (player, mut event) in message.shares {
                    for (season, uncounted) in take_out_of_season(&mut event, rules) {
                        let reason = format!("the match ended outside the season, which runs {}", season.describe());
                        let origin = Origin { reason: reason.into(), ..Origin::clone(&message.origin) };
                        packer.add(&Item {
                            player: player.clone(),
                            cutoff,
                            work: Work::Append(uncounted, origin.into()),
                        });
                    }
                    if !event.awards.is_empty() {
                        packer.add(&Item { player, cutoff, work: Work::Append(event, message.origin.clone()) });
                    }
                }
                event_times.push(message.time);
            }
            Ok(None) => skipped += 1,
            Err(why) => refused.push((record, why)),
        }
    }
    Packed { parcels: home.parcels(packer), refused, event_times, skipped }
}

impl Packed<'_> {
    pub fn letters(&self, source: &Source) -> Vec<DeadLetter> {
        let letter = |(Record { partition, offset, value, .. }, why): &(&Record, Rejection)| {
            DeadLetter::new(why.clone(), &source.name, &partition.topic, partition.number, *offset, value)
        };
        self.refused.iter().map(letter).collect()
    }
}

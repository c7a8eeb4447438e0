//! Asking players' owners for work, since only the owner writes a player's data.

use crate::control::Home;
use crate::ledger::Item;
use crate::ports::{Log, Result};
use crate::wire::parcel::Packer;

/// Sends items to their players' owners.
pub async fn tell_owners<L: Log>(home: &Home<L>, items: impl Iterator<Item = Item>) -> Result<()> {
    let mut packer = Packer::for_command(home.partitions, home.now());
    items.for_each(|item| packer.add(&item));
    home.log.send(&home.parcels(packer)).await
}

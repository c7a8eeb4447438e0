//! Digests of a grant's rows, by which a repeat is known for the same grant.

use uuid::Uuid;

use crate::curves::Level;
use crate::ports::GrantPart;
use crate::primitives::{MiniId, PlayerId};

/// The digests of some awards. They are stored, so the way in which they are made never changes.
pub fn of_awards<'a>(awards: impl Iterator<Item = (&'a PlayerId, &'a MiniId, i64, Level)>) -> GrantPart {
    let part = |(player, mini, xp, paid_level): (&PlayerId, &MiniId, i64, Level)| {
        let key = Uuid::new_v5(&Uuid::nil(), format!("{}:{player}:{mini}", player.as_str().len()).as_bytes()).as_u128();
        // Odd, so that an award of nothing still leaves a trace.
        let amount = (i128::from(xp) << 2 | i128::from(paid_level > 0) << 1 | 1).cast_unsigned();
        GrantPart { amounts: key.wrapping_mul(amount), paid_levels: key.wrapping_mul(paid_level.into()) }
    };
    total(awards.map(part))
}

pub fn total(parts: impl Iterator<Item = GrantPart>) -> GrantPart {
    parts.fold(GrantPart::default(), |total, part| GrantPart {
        amounts: total.amounts.wrapping_add(part.amounts),
        paid_levels: total.paid_levels.wrapping_add(part.paid_levels),
    })
}

//! What is kept of an erased player: a hash by which their id is recognised if it comes again.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use crate::primitives::PlayerId;

/// A salted hash of a player's id. It is stored, so the way in which it is made never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Erasure {
    pub salt: Uuid,
    pub digest: Uuid,
}

impl Erasure {
    pub fn of(player: &PlayerId, salt: Uuid) -> Self {
        Self { salt, digest: Uuid::new_v5(&salt, player.as_str().as_bytes()) }
    }
}

/// Every erasure. A deployment has one salt, unless its first erasures were made for two stores at once.
#[derive(Debug, Default)]
pub struct Erased {
    digests_by_salt: BTreeMap<Uuid, BTreeSet<Uuid>>,
}

impl Erased {
    pub fn find(&self, player: &PlayerId) -> Option<Erasure> {
        self.digests_by_salt.keys().map(|salt| Erasure::of(player, *salt)).find(|erasure| self.holds(erasure))
    }

    pub fn has(&self, player: &PlayerId) -> bool {
        self.find(player).is_some()
    }

    pub fn holds(&self, Erasure { salt, digest }: &Erasure) -> bool {
        self.digests_by_salt.get(salt).is_some_and(|digests| digests.contains(digest))
    }

    /// The player's erasure, or the one to make for them. `first_salt` is used if there is no salt yet.
    pub fn for_player(&self, player: &PlayerId, first_salt: Uuid) -> Erasure {
        let salt = self.digests_by_salt.keys().next().copied().unwrap_or(first_salt);
        self.find(player).unwrap_or_else(|| Erasure::of(player, salt))
    }

    pub fn add(&mut self, erasures: &[Erasure]) {
        for Erasure { salt, digest } in erasures {
            self.digests_by_salt.entry(*salt).or_default().insert(*digest);
        }
    }

    pub fn count(&self) -> usize {
        self.digests_by_salt.values().map(BTreeSet::len).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_player_is_known_under_any_salt_and_new_erasures_share_the_first() {
        let [ana, bo, di]: [PlayerId; 3] = ["ana", "bo", "di"].map(|id| id.parse().unwrap());
        let [one, two, unused] = [1, 2, 3].map(Uuid::from_u128);
        let mut erased = Erased::default();
        erased.add(&[erased.for_player(&ana, one), erased.for_player(&bo, two)]);
        assert_eq!(([&ana, &bo, &di].map(|player| erased.has(player)), erased.count()), ([true, true, false], 2));
        assert_eq!([&bo, &di].map(|player| erased.for_player(player, unused).salt), [two, one]);
        // The example of RFC 9562.
        let digest = Erasure::of(&"www.example.com".parse().unwrap(), Uuid::NAMESPACE_DNS).digest;
        assert_eq!(digest.to_string(), "2ed6657d-e927-568b-95e1-2665a8aea6a2");
    }
}

//! Revocations, as a subscriber takes them who pays each level-up once and takes each revoked one back.

use std::collections::{BTreeMap, BTreeSet};

use xpledger::wire::v1;

use super::entries::Mini;

#[derive(Default)]
pub struct Revocations {
    /// For each mini, the level at which each of its later rounds starts.
    starts: BTreeMap<Mini, BTreeMap<u32, u32>>,
    all: Vec<v1::LevelRevoked>,
}

fn mini_of(player: &str, mini: &str) -> Mini {
    Mini { player: player.into(), id: mini.into() }
}

impl Revocations {
    pub fn of(all: Vec<v1::LevelRevoked>) -> Self {
        let mut starts = BTreeMap::<Mini, BTreeMap<u32, u32>>::new();
        for revoked in &all {
            let rounds = starts.entry(mini_of(&revoked.player_id, &revoked.mini_id)).or_default();
            let start = rounds.entry(revoked.round).or_insert(revoked.level - 1);
            *start = (revoked.level - 1).min(*start);
        }
        Self { starts, all }
    }

    pub fn last_round(&self, mini: &Mini) -> u32 {
        self.starts.get(mini).and_then(|rounds| rounds.keys().next_back().copied()).unwrap_or(0)
    }

    /// `None` if no revocation has started that round.
    pub fn start_of(&self, mini: &Mini, round: u32) -> Option<u32> {
        if round == 0 { Some(1) } else { self.starts.get(mini)?.get(&round).copied() }
    }

    /// Each revocation names a level-up as it was announced, and none comes twice. No level is paid twice over.
    pub fn check(&self, level_ups: &[v1::LevelUp], is_exempt: impl Fn(&Mini) -> bool, rewards_may_be_lost: bool) {
        let mut taken_back = BTreeSet::new();
        for revoked in self.all.iter().filter(|revoked| !is_exempt(&mini_of(&revoked.player_id, &revoked.mini_id))) {
            assert!(taken_back.insert(&revoked.level_up_id), "revoked twice: {revoked:?}");
            let up = level_ups.iter().find(|up| up.id == revoked.level_up_id);
            let up = up.unwrap_or_else(|| panic!("revoked, and never announced: {revoked:?}"));
            assert_eq!((&up.player_id, &up.mini_id, up.level), (&revoked.player_id, &revoked.mini_id, revoked.level));
            assert!(rewards_may_be_lost || (&up.curve, &up.reward) == (&revoked.curve, &revoked.reward), "{revoked:?}");
        }
        let mut paid = BTreeMap::new();
        for up in level_ups.iter().filter(|up| !taken_back.contains(&up.id)) {
            let mini = mini_of(&up.player_id, &up.mini_id);
            if !is_exempt(&mini) {
                assert_eq!(*paid.entry((mini, up.level)).or_insert(&up.id), &up.id, "paid twice over: {up:?}");
            }
        }
    }
}

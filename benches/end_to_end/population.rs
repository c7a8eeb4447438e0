//! The account of players who are too many to keep their matches: two small numbers for each mini.
//! Players and minis are numbers, and each match has its number as the last part of its id.

use crate::support::clients::{Subscriber, level_up};
use crate::support::model::{Totals, award, level};
use crate::support::v1::Award;

/// Each of a match's two players earns 3 XP for so many minis.
const MINIS_A_SIDE: usize = 3;
pub const AWARDS_A_MATCH: usize = 2 * MINIS_A_SIDE;

#[derive(Clone, Copy)]
pub struct Population {
    pub players: usize,
    /// Of each player.
    pub minis: usize,
    pub curve: &'static [i64],
}

/// What the players have been sent.
pub struct Earned {
    population: Population,
    totals: Vec<u16>,
    /// How many level-ups that gives.
    pub level_ups: usize,
    pub dice: fastrand::Rng,
}

/// What a subscriber has been told.
pub struct Heard {
    population: Population,
    pub subscriber: Subscriber,
    /// The last that was announced for each mini.
    levels: Vec<u8>,
    pub level_ups: usize,
}

impl Earned {
    pub fn new(population: Population) -> Self {
        let totals = vec![0; population.players * population.minis];
        Self { population, totals, level_ups: 0, dice: fastrand::Rng::with_seed(1) }
    }

    pub fn award(&mut self, player: usize, mini: usize, xp: u16) -> Award {
        let Population { minis, curve, .. } = self.population;
        let total = &mut self.totals[player * minis + mini];
        let level_before = level(curve, (*total).into());
        *total += xp;
        self.level_ups += (level(curve, (*total).into()) - level_before) as usize;
        award(&format!("p-{player}"), &format!("mini-{mini}"), xp.into())
    }

    /// The awards of a match between these two.
    pub fn play(&mut self, players: [usize; 2]) -> Vec<Award> {
        let mut awards = Vec::new();
        for player in players {
            for mini in self.dice.choose_multiple(0..self.population.minis, MINIS_A_SIDE) {
                awards.push(self.award(player, mini, 3));
            }
        }
        awards
    }

    /// The totals of a thousand players.
    pub fn sample(&self) -> Totals {
        let Population { players, minis, .. } = self.population;
        let sample = (0..players).step_by(players / 1000).flat_map(|player| (0..minis).map(move |mini| (player, mini)));
        let total = |(player, mini): (usize, usize)| {
            ((format!("p-{player}"), format!("mini-{mini}")), self.totals[player * minis + mini].into())
        };
        sample.map(total).filter(|(_, xp)| *xp > 0).collect()
    }
}

impl Heard {
    pub fn new(population: Population, subscriber: Subscriber) -> Self {
        Self { population, subscriber, levels: vec![1; population.players * population.minis], level_ups: 0 }
    }

    /// Checks that each new level-up is its mini's next, and returns the numbers of their matches.
    pub fn take(&mut self) -> Vec<u32> {
        self.level_ups += self.subscriber.count();
        let number = |id: &str| id.rsplit('-').next().unwrap().parse::<usize>().unwrap();
        let check = |record| {
            let told = level_up(&record);
            let last = &mut self.levels[number(&told.player_id) * self.population.minis + number(&told.mini_id)];
            *last += 1;
            assert_eq!(told.level, u32::from(*last), "{told:?}");
            number(&told.source_id) as u32
        };
        self.subscriber.records.drain(..).map(check).collect()
    }

    /// Every level that was earned has been announced once and in order, and nothing else has.
    pub fn check(&mut self, earned: &Earned) {
        self.subscriber.catch_up();
        self.take();
        let reached = earned.totals.iter().map(|xp| level(self.population.curve, (*xp).into()) as u8);
        assert!(reached.eq(self.levels.iter().copied()), "the levels announced are not those reached");
    }
}

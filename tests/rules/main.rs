//! The rules against a naive model, on seeded random input.

mod curves;
mod levels;
mod totals;

use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

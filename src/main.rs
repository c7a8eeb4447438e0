//! xpledger counts XP from match-end events once, and announces each level-up once.
//!
//! ```text
//! sources ─► ROUTE ─► by-player topic ─► APPLY ─► level-up topic
//!              └─► dead letters            │ ▲
//!                                          ▼ │
//!                                       Cassandra ◄─ reads
//! ```
//!
//! Imports point one way, and `tests/architecture.rs` holds them to it:
//! `cli → adapters → ops → pipeline → wire → ledger`. Start with `ledger` and `pipeline/apply.rs`.

mod cassandra;
mod cli;
mod config;
mod http;
mod kafka;
mod ledger;
mod memory;
mod ops;
mod pipeline;
mod sheet;
mod telemetry;
mod wire;

/// The system allocator holds on to what many threads have freed, and peak memory shows it.
/// Huge pages are off for the same reason: they add a fifth to the peak, and nothing to the rate.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Before librdkafka does it, so that OpenSSL is not torn down at exit under threads still closing.
    openssl::init();
    cli::main()
}

// The crate has no public Rust surface, so the suites that need its insides are built with it.
#[cfg(test)]
#[path = "../tests/ports/mod.rs"]
mod ports;
#[cfg(test)]
#[path = "../tests/rules/mod.rs"]
mod rules;
#[cfg(test)]
#[path = "../tests/sim/mod.rs"]
mod sim;

//! xpledger counts XP from match-end events once, and announces each level-up once.
//!
//! **This library promises no API.** It exists so that the program, its tests and its benchmark link the same
//! code. Anything in it may change in any release. What stays is the program: its commands, messages and routes.
//!
//! ```text
//! sources ─► ROUTE ─► by-player topic ─► APPLY ─► level-up topic
//!              └─► dead letters            │ ▲
//!                                          ▼ │
//!                                       Cassandra ◄─ reads
//! ```
//!
//! Imports point one way, and `tests/architecture` holds them to it:
//! `cli → http → adapters → service → ops → route, apply → control → ports → wire → ledger → curves`.
//! Start with `ledger`, `apply/applier.rs` and `apply/announce.rs`.
#![doc(hidden)]

pub mod apply;
pub mod cassandra;
pub mod cli;
pub mod config;
mod console;
pub mod control;
pub mod curves;
pub mod group;
pub mod http;
pub mod kafka;
pub mod ledger;
pub mod memory;
pub mod ops;
pub mod ports;
pub mod primitives;
pub mod retry;
pub mod route;
pub mod service;
mod sheet;
pub mod store;
pub mod telemetry;
pub mod wire;

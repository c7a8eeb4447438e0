//! What the integration tests and the benchmark share. They use the product only from outside.
#![allow(dead_code)]

pub mod brokers;
pub mod clients;
mod commands;
pub mod deployment;
mod disasters;
pub mod model;
pub mod regions;
pub mod repository;
pub mod requests;
pub mod servers;
pub mod staff;
pub mod wait;

pub mod v1 {
    #![allow(clippy::enum_variant_names)]
    include!(concat!(env!("OUT_DIR"), "/xpledger.v1.rs"));
}

//! A deployment on the twins, with the helpers of the integration tests and the simulator's twin of Kafka.
#![allow(dead_code)]

pub mod deployment;
mod twins;

#[path = "../../support/commands.rs"]
mod commands;
#[path = "../../support/model.rs"]
pub mod model;
#[path = "../../support/repository.rs"]
pub mod repository;
#[path = "../../support/requests.rs"]
pub mod requests;
#[path = "../../support/staff.rs"]
pub mod staff;
#[path = "../../support/wait.rs"]
pub mod wait;

#[path = "../../sim/broker.rs"]
mod broker;
#[path = "../../sim/group.rs"]
mod group;
#[path = "../../sim/link.rs"]
mod link;
#[path = "../../sim/log.rs"]
mod log;
#[path = "../../sim/wire.rs"]
mod wire;

pub mod v1 {
    #![allow(clippy::enum_variant_names)]
    include!(concat!(env!("OUT_DIR"), "/xpledger.v1.rs"));
}

//! `init --take-over`: making the configured datacenter and Kafka cluster the home. The deployment's home is the
//! configured one, since its topics may not exist yet.

mod error;
mod execute;
mod plan;

pub use error::TakeOverError;
pub use execute::execute;
pub use plan::{FormerHome, TakeOverPlan, TakeOverRequest, plan};

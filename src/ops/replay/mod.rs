//! Reading sources again, outside their consumer groups, and closing the gaps that this fills.

mod execute;
mod filling;
mod plan;
mod resend;

pub use execute::{Replayed, execute};
pub use plan::{ReplayError, ReplayPlan, ReplayScope, Unfillable, plan};
pub use resend::ReplayedSource;
pub(super) use resend::{Refused, Resender};

//! Whether there is a standby, and how far behind it is.

use schemars::JsonSchema;
use serde::Serialize;

use super::backlog::TOO_FAR_BEHIND;
use super::findings::Findings;
use crate::ports::{Result, Store};
use crate::primitives::Time;

#[derive(Debug, Serialize, JsonSchema)]
pub struct StandbyStatus {
    pub datacenters: Vec<String>,
    /// For how long one of them has taken no write. `None` until an instance has asked.
    pub behind_seconds: Option<f64>,
    /// From when a take-over would read the sources again.
    pub whole_until: Time,
}

pub async fn check<S: Store>(store: &S, now: Time, findings: &mut Findings) -> Result<Option<StandbyStatus>> {
    let home = store.home_datacenter().await?;
    let mut datacenters = store.standbys().await?;
    if datacenters.is_empty() {
        return Ok(None);
    }
    datacenters.push(store.datacenter().to_owned());
    datacenters.retain(|datacenter| Some(datacenter) != home.as_ref());
    let contact = store.contact().await?;
    if let Some(behind) = contact.behind(now).filter(|behind| *behind > TOO_FAR_BEHIND) {
        let problem = format!("standby {} has taken no write for {} s", datacenters.join(" or "), behind.as_secs());
        findings.add("standby", problem, "bring it back, and then repair it");
    } else if let Some((from, to)) = contact.unrepaired().filter(|(_, to)| Some(*to) < contact.reached_at) {
        let problem = format!("standby {} may lack writes from {from} to {to}", datacenters.join(" or "));
        findings.add("standby", problem, "repair each of its nodes, and then run `xpledger standby repaired`");
    }
    let behind_seconds = contact.behind(now).map(|behind| behind.as_secs_f64());
    Ok(Some(StandbyStatus { datacenters, behind_seconds, whole_until: contact.whole_until(now) }))
}

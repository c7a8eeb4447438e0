//! The first step of `init`: creating the keyspace, and migrating its tables.

use std::num::NonZeroU32;

use super::error::InitError;
use crate::config::SAFE_REPLICAS;
use crate::ports::SchemaAdmin;
use crate::retry::RetryPolicy;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    /// A take-over starts from the standby's copy.
    Refuse,
}

pub struct KeyspacePlan {
    /// In the local datacenter, if the keyspace has to be created.
    pub replicas: u32,
    pub warnings: Vec<String>,
}

/// With no `replication_factor`, it takes as many nodes as there are, up to the safe number.
pub async fn plan(
    admin: &impl SchemaAdmin,
    topic_replicas: u32,
    replication_factor: Option<NonZeroU32>,
    if_missing: IfMissing,
) -> Result<KeyspacePlan, InitError> {
    let datacenter = admin.datacenter().to_owned();
    let nodes = admin.local_nodes();
    let replicas = replication_factor.map_or(nodes.min(SAFE_REPLICAS), NonZeroU32::get);
    if replicas > nodes {
        return Err(InitError::TooFewNodes { replicas, nodes, datacenter });
    }
    if if_missing == IfMissing::Refuse && !RetryPolicy::BRIEF.retry(|| admin.has_local_replicas()).await? {
        return Err(InitError::NothingToTakeOver { datacenter });
    }
    let mut warnings = Vec::new();
    for (server, replicas) in [("cassandra", replicas), ("kafka", topic_replicas)] {
        if replicas < SAFE_REPLICAS {
            warnings.push(format!(
                "{server}.replication_factor is {replicas}, too low to survive a lost node: use {SAFE_REPLICAS} in production"
            ));
        }
    }
    Ok(KeyspacePlan { replicas, warnings })
}

/// `warn` hears of unsafe settings before the first write, which may fail for want of a quorum without saying why.
pub async fn execute<A: SchemaAdmin>(
    admin: A,
    plan: &KeyspacePlan,
    warn: impl Fn(&str),
) -> Result<A::Store, InitError> {
    admin.create_keyspace(plan.replicas).await?;
    for concern in RetryPolicy::BRIEF.retry(|| admin.concerns()).await? {
        warn(&concern);
    }
    Ok(admin.migrate_and_open(plan.replicas).await?)
}

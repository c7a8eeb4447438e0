//! Creating the keyspace, and migrating its tables.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::Statement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, convert, damaged};
use super::replication;
use crate::ports::{Fault, Result};
use crate::retry::RetryPolicy;

/// In order: the first gives schema version 1.
const MIGRATIONS: &[&str] = &[
    include_str!("../../schemas/cql/0001_ledger.cql"),
    include_str!("../../schemas/cql/0002_journal.cql"),
    include_str!("../../schemas/cql/0003_curves.cql"),
    include_str!("../../schemas/cql/0004_erasures.cql"),
    include_str!("../../schemas/cql/0005_standby.cql"),
    include_str!("../../schemas/cql/0006_activity.cql"),
    include_str!("../../schemas/cql/0007_audit.cql"),
    include_str!("../../schemas/cql/0008_rewind.cql"),
    include_str!("../../schemas/cql/0009_letters.cql"),
    include_str!("../../schemas/cql/0010_grants.cql"),
    include_str!("../../schemas/cql/0011_copies.cql"),
    include_str!("../../schemas/cql/0012_revocations.cql"),
    include_str!("../../schemas/cql/0013_traffic.cql"),
];
const VERSION: i32 = MIGRATIONS.len() as i32;

impl Connection {
    pub fn local_nodes(&self) -> u32 {
        self.nodes_in(&self.datacenter)
    }

    pub(super) fn nodes_in(&self, datacenter: &str) -> u32 {
        let cluster = self.session.get_cluster_state();
        cluster.get_nodes_info().iter().filter(|node| node.datacenter.as_deref() == Some(datacenter)).count() as u32
    }

    /// Leaves a keyspace that exists as it is. Cassandra would ask for CREATE on all keyspaces even then, which a
    /// role need not have when an administrator has made the keyspace.
    pub async fn create_keyspace(&self, replicas: u32) -> Result<()> {
        if RetryPolicy::BRIEF.retry(|| self.replication()).await?.is_some() {
            return Ok(());
        }
        let mut counts = self.wanted_standbys()?;
        counts.insert(self.datacenter.clone(), replicas.to_string());
        let replication = replication::cql(&counts);
        self.define(&format!("CREATE KEYSPACE IF NOT EXISTS {{keyspace}} WITH replication = {replication}")).await
    }

    /// Safe to repeat, to interrupt and to run twice at once.
    pub async fn migrate(&self, replicas: u32) -> Result<()> {
        self.create_keyspace(replicas).await?;
        // While another `init` is creating the table, Cassandra knows its name and fails the read with "Unknown CF".
        let applied = RetryPolicy::BRIEF.retry(|| self.migrations()).await?;
        if applied.contains(&1) && !applied.contains(&VERSION) {
            self.check_that_no_owner_runs().await?;
        }
        for (version, cql) in (1..).zip(MIGRATIONS).filter(|(version, _)| !applied.contains(version)) {
            for statement in cql.split_terminator(";\n") {
                self.define(statement).await?;
            }
            // Only the key is read here. The released binaries refuse to start if a value is above their own version.
            self.define(&format!(
                "UPDATE {{keyspace}}.store SET migrations[{version}] = {version} WHERE singleton = 0"
            ))
            .await?;
        }
        Ok(())
    }

    /// An owner saves a checkpoint every second, so one that is running shows within a few.
    async fn check_that_no_owner_runs(&self) -> Result<()> {
        const WATCH_FOR: Duration = Duration::from_secs(3);
        let last_saved = || async {
            let query =
                self.prepare("find the last checkpoint", "SELECT max(saved_at) FROM {keyspace}.checkpoints").await?;
            let pages = self.pages("checkpoint", &query, ()).await?;
            Ok(convert(&pages, |(saved_at,): (Option<CqlTimestamp>,)| Ok(saved_at))?.pop().flatten())
        };
        let Some(before) = RetryPolicy::BRIEF.retry(last_saved).await? else { return Ok(()) };
        tokio::time::sleep(WATCH_FOR).await;
        if RetryPolicy::BRIEF.retry(last_saved).await? == Some(before) {
            return Ok(());
        }
        Err(Fault::Fatal(format!(
            "nothing was changed, because an older xpledger is applying, and cannot run on schema version {VERSION}: \
             stop every instance, and run init again. Matches wait in Kafka meanwhile"
        )))
    }

    /// Two nodes that create one table at once give it two ids, so every `init` picks the same node.
    async fn define(&self, template: &str) -> Result<()> {
        let mut statement = Statement::new(self.cql(template));
        statement.set_request_timeout(Some(Duration::from_secs(60)));
        let cluster = self.session.get_cluster_state();
        let local = cluster.get_nodes_info().iter().filter(|node| node.datacenter.as_ref() == Some(&self.datacenter));
        let node = local.filter(|node| node.is_connected()).min_by_key(|node| node.host_id);
        statement.set_load_balancing_policy(
            node.map(|node| SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node.clone()), None)),
        );
        let define = || async {
            match self.session.query_unpaged(statement.clone(), ()).await {
                Err(error) if !is_an_existing_column(&error) => Err(self.refusal(error)),
                _ => Ok(()),
            }
        };
        RetryPolicy::BRIEF.retry(define).await
    }

    /// The versions that were applied. Empty if there is no keyspace yet.
    async fn migrations(&self) -> Result<BTreeSet<i32>> {
        let query = self.cql("SELECT migrations FROM {keyspace}.store WHERE singleton = 0");
        match Box::pin(self.session.query_unpaged(query, ())).await {
            Ok(result) => {
                let versions = |(applied,): (BTreeMap<i32, i32>,)| Ok(applied.into_keys().collect());
                Ok(convert(&[result.into_rows_result().map_err(damaged)?], versions)?.pop().unwrap_or_default())
            }
            Err(ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::Invalid, _))) => {
                Ok(BTreeSet::new())
            }
            Err(error) => Err(self.refusal(error)),
        }
    }

    pub(super) async fn check_schema(&self) -> Result<()> {
        let applied = self.migrations().await?;
        let keyspace = &self.keyspace;
        if !applied.contains(&VERSION) {
            return Err(Fault::Fatal(format!(
                "keyspace {keyspace} is missing, or older than schema version {VERSION}: run init"
            )));
        }
        match applied.last().filter(|newest| **newest > VERSION) {
            Some(newest) => Err(Fault::Fatal(format!(
                "keyspace {keyspace} has schema version {newest}, and this xpledger knows {VERSION}: upgrade xpledger"
            ))),
            None => Ok(()),
        }
    }

    /// For calls at start, where a missing permission ends the process and names the fix. A running instance yields.
    pub(super) fn refusal(&self, error: ExecutionError) -> Fault {
        match &error {
            ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::Unauthorized, message)) => {
                Fault::Fatal(format!(
                    "the Cassandra role lacks a permission ({message}): grant it SELECT and MODIFY on keyspace {}, and for init also CREATE and ALTER on it, or CREATE on all keyspaces if it does not exist yet",
                    self.keyspace
                ))
            }
            _ => self.fault(error),
        }
    }
}

/// Cassandra 4.0 has no `ADD IF NOT EXISTS`, and this error has no code of its own.
fn is_an_existing_column(error: &ExecutionError) -> bool {
    let ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::Invalid, message)) = error else {
        return false;
    };
    message.starts_with("Column with name") && message.ends_with("already exists")
}

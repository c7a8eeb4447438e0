//! Creating the keyspace, and migrating its tables.

use std::collections::BTreeMap;
use std::time::Duration;

use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::Statement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, convert, damaged};
use super::replication;
use crate::ports::{Fault, Result};
use crate::retry::RetryPolicy;

struct Migration {
    version: i32,
    /// The oldest version that can still run afterwards. It stays as it is while migrations only add.
    oldest_reader: i32,
    cql: &'static str,
}

const MIGRATIONS: [Migration; 9] = [
    Migration { version: 1, oldest_reader: 1, cql: include_str!("../../schemas/cql/0001_ledger.cql") },
    Migration { version: 2, oldest_reader: 1, cql: include_str!("../../schemas/cql/0002_journal.cql") },
    Migration { version: 3, oldest_reader: 1, cql: include_str!("../../schemas/cql/0003_curves.cql") },
    Migration { version: 4, oldest_reader: 1, cql: include_str!("../../schemas/cql/0004_erasures.cql") },
    Migration { version: 5, oldest_reader: 1, cql: include_str!("../../schemas/cql/0005_standby.cql") },
    Migration { version: 6, oldest_reader: 1, cql: include_str!("../../schemas/cql/0006_activity.cql") },
    Migration { version: 7, oldest_reader: 7, cql: include_str!("../../schemas/cql/0007_audit.cql") },
    Migration { version: 8, oldest_reader: 8, cql: include_str!("../../schemas/cql/0008_rewind.cql") },
    Migration { version: 9, oldest_reader: 8, cql: include_str!("../../schemas/cql/0009_letters.cql") },
];
const VERSION: i32 = MIGRATIONS[MIGRATIONS.len() - 1].version;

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
        let applied = self.migrations().await?;
        if applied.contains_key(&1) && !applied.contains_key(&VERSION) {
            self.check_that_no_owner_runs().await?;
        }
        for Migration { version, oldest_reader, cql } in
            MIGRATIONS.iter().filter(|migration| !applied.contains_key(&migration.version))
        {
            for statement in cql.split_terminator(";\n") {
                self.define(statement).await?;
            }
            self.define(&format!(
                "UPDATE {{keyspace}}.store SET migrations[{version}] = {oldest_reader} WHERE singleton = 0"
            ))
            .await?;
        }
        Ok(())
    }

    /// An owner saves a checkpoint every second.
    async fn check_that_no_owner_runs(&self) -> Result<()> {
        const WATCH_FOR: Duration = Duration::from_secs(3);
        let query =
            self.prepare("find the last checkpoint", "SELECT max(saved_at) FROM {keyspace}.checkpoints").await?;
        let last_saved = || async {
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
            self.session.query_unpaged(statement.clone(), ()).await.map(drop).map_err(|error| self.refusal(error))
        };
        RetryPolicy::BRIEF.retry(define).await
    }

    /// Empty if there is no keyspace yet.
    async fn migrations(&self) -> Result<BTreeMap<i32, i32>> {
        let query = self.cql("SELECT migrations FROM {keyspace}.store WHERE singleton = 0");
        match Box::pin(self.session.query_unpaged(query, ())).await {
            Ok(result) => Ok(convert(&[result.into_rows_result().map_err(damaged)?], |(applied,)| Ok(applied))?
                .pop()
                .unwrap_or_default()),
            Err(ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::Invalid, _))) => {
                Ok(BTreeMap::new())
            }
            Err(error) => Err(self.refusal(error)),
        }
    }

    pub(super) async fn check_schema(&self) -> Result<()> {
        let applied = self.migrations().await?;
        let keyspace = &self.keyspace;
        if !applied.contains_key(&VERSION) {
            return Err(Fault::Fatal(format!(
                "keyspace {keyspace} is missing, or older than schema version {VERSION}: run init"
            )));
        }
        match applied.into_values().max().filter(|oldest_reader| *oldest_reader > VERSION) {
            Some(needed) => Err(Fault::Fatal(format!(
                "keyspace {keyspace} needs schema version {needed} or later: upgrade xpledger"
            ))),
            None => Ok(()),
        }
    }

    /// At start, a refusal is for somebody to put right. Later the instance yields.
    pub(super) fn refusal(&self, error: ExecutionError) -> Fault {
        match &error {
            ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::Unauthorized, message)) => {
                Fault::Fatal(format!(
                    "the Cassandra role lacks a permission ({message}): grant it SELECT and MODIFY on keyspace {}, and for init CREATE on it, or on all keyspaces if it does not exist yet",
                    self.keyspace
                ))
            }
            _ => self.fault(error),
        }
    }
}

//! Which nodes of the home datacenter answer, and when each started.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use scylla::cluster::Node;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::{Consistency, Statement};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::connection::Connection;
use crate::ports::{Nodes, Result};

/// No node dies and is back within this time, so an answer this old still proves that none has restarted.
const GOOD_FOR: Duration = Duration::from_secs(1);

/// The last answer, with when it was asked for.
#[derive(Default)]
pub struct NodeWatch(Mutex<Option<(Instant, Nodes)>>);

impl NodeWatch {
    pub async fn nodes(&self, db: &Connection) -> Result<Nodes> {
        let called_at = Instant::now();
        let mut known = self.0.lock().await;
        if let Some((_, nodes)) = known.filter(|(asked_at, _)| called_at.duration_since(*asked_at) < GOOD_FOR) {
            return Ok(nodes);
        }
        let asked_at = Instant::now();
        let nodes = Box::pin(ask_all(db)).await?;
        *known = Some((asked_at, nodes));
        Ok(nodes)
    }
}

async fn ask_all(db: &Connection) -> Result<Nodes> {
    let cluster = db.session.get_cluster_state();
    let local = cluster.get_nodes_info().iter().filter(|node| node.datacenter.as_ref() == Some(&db.datacenter));
    let answers = join_all(local.map(|node| start_of(db, node))).await;
    let starts: BTreeMap<Uuid, i32> = answers.iter().flatten().copied().collect();
    let Some(last_start) = starts.values().max() else {
        return Err(answers.into_iter().find_map(Result::err).unwrap_or_else(|| db.fault("no node is known")));
    };
    let add = |digest: Uuid, (host, start): (&Uuid, &i32)| Uuid::new_v5(&digest, format!("{host} {start}").as_bytes());
    Ok(Nodes { digest: starts.iter().fold(Uuid::nil(), add), last_start: i64::from(*last_start) })
}

/// A node's gossip generation is the time of its start, and is greater with each one. Every role may read it.
async fn start_of(db: &Connection, node: &Arc<Node>) -> Result<(Uuid, i32)> {
    let mut statement = Statement::new("SELECT host_id, gossip_generation FROM system.local WHERE key = 'local'");
    statement.set_consistency(Consistency::One);
    let only_this_node = SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node.clone()), None);
    statement.set_load_balancing_policy(Some(only_this_node));
    let result = db.session.query_unpaged(statement, ()).await.map_err(|error| db.fault(error))?;
    let rows = result.into_rows_result().map_err(|error| db.fault(error))?;
    rows.single_row().map_err(|error| db.fault(error))
}

//! The keyspace's real replication, which an administrator may have chosen, held against what the promises need.

use std::collections::BTreeMap;

use super::connection::{Connection, convert, damaged};
use super::session;
use crate::config::SAFE_REPLICAS;
use crate::ports::{Fault, Result};

/// A row of `system_schema.keyspaces`.
pub(super) struct Replication {
    durable_writes: bool,
    options: BTreeMap<String, String>,
}

/// The number of replicas in each datacenter, as CQL writes it.
pub(super) type Counts = BTreeMap<String, String>;

/// The cluster, as this connection sees it.
struct Topology<'a> {
    datacenter: &'a str,
    local_nodes: u32,
    datacenters: usize,
}

impl Connection {
    /// A sentence for each setting of the keyspace that would break a promise, with what to change.
    /// There is none while the keyspace is missing.
    pub async fn concerns(&self) -> Result<Vec<String>> {
        let datacenters = session::datacenters(&self.session).len();
        let topology = Topology { datacenter: &self.datacenter, local_nodes: self.local_nodes(), datacenters };
        let Some(found) = self.replication().await? else { return Ok(Vec::new()) };
        let mut concerns = found.concerns(&self.keyspace, &topology);
        concerns.extend(match self.wanted_standbys() {
            Ok(wanted) => found.missing_standbys(&self.keyspace, &topology, wanted),
            Err(unknown) => Some(unknown.to_string()),
        });
        Ok(concerns)
    }

    pub async fn has_local_replicas(&self) -> Result<bool> {
        let counts = self.replication().await?.map(|found| found.counts());
        Ok(counts.is_some_and(|counts| counts.is_empty() || counts.contains_key(&self.datacenter)))
    }

    pub(super) async fn standbys(&self) -> Result<Vec<String>> {
        let counts = self.replication().await?.map(|found| found.counts()).unwrap_or_default();
        Ok(counts.into_keys().filter(|datacenter| *datacenter != self.datacenter).collect())
    }

    /// The replicas that each configured standby is to have.
    pub(super) fn wanted_standbys(&self) -> Result<Counts> {
        let count = |datacenter: &String| match self.nodes_in(datacenter) {
            0 => Err(Fault::Fatal(format!(
                "cassandra.replicate_to names {datacenter}, and the cluster's datacenters are {:?}",
                session::datacenters(&self.session)
            ))),
            nodes => Ok((datacenter.clone(), nodes.min(SAFE_REPLICAS).to_string())),
        };
        self.replicate_to.iter().filter(|datacenter| **datacenter != self.datacenter).map(count).collect()
    }

    /// `None` if there is no keyspace. Every role may read this table, and it needs no replica of ours.
    pub(super) async fn replication(&self) -> Result<Option<Replication>> {
        let query = "SELECT durable_writes, replication FROM system_schema.keyspaces WHERE keyspace_name = ?";
        let result = Box::pin(self.session.query_unpaged(query, (&self.keyspace,))).await;
        let rows = result.map_err(|error| self.refusal(error))?.into_rows_result().map_err(damaged)?;
        Ok(convert(&[rows], |(durable_writes, options)| Ok(Replication { durable_writes, options }))?.pop())
    }
}

pub(super) fn cql(counts: &Counts) -> String {
    let quoted = |text: &String| format!("'{}'", text.replace('\'', "''"));
    let each = counts.iter().map(|(datacenter, count)| format!(", {}: {}", quoted(datacenter), quoted(count)));
    format!("{{'class': 'NetworkTopologyStrategy'{}}}", each.collect::<String>())
}

impl Replication {
    /// Empty for a strategy that knows no datacenters.
    fn counts(&self) -> Counts {
        let by_datacenter = self.options.get("class").is_some_and(|class| class.ends_with("NetworkTopologyStrategy"));
        let counts = self.options.iter().filter(|(key, count)| by_datacenter && *key != "class" && *count != "0");
        counts.map(|(datacenter, count)| (datacenter.clone(), count.clone())).collect()
    }

    /// `init` leaves this to an administrator, because only `nodetool` can copy what is stored already.
    fn missing_standbys(&self, keyspace: &str, topology: &Topology<'_>, mut wanted: Counts) -> Option<String> {
        let mut counts = self.counts();
        let home = topology.datacenter;
        wanted.retain(|datacenter, _| !counts.contains_key(datacenter));
        let missing = wanted.keys().cloned().reduce(|list, next| format!("{list}, {next}"))?;
        counts.entry(home.to_owned()).or_insert(topology.local_nodes.min(SAFE_REPLICAS).to_string());
        counts.append(&mut wanted);
        Some(format!(
            "keyspace {keyspace} has no replicas in {missing}: run `ALTER KEYSPACE \"{keyspace}\" WITH replication = {}`, \
             and then `nodetool rebuild -ks {keyspace} {home}` on each node there",
            cql(&counts)
        ))
    }

    fn concerns(
        &self,
        keyspace: &str,
        &Topology { datacenter, local_nodes, datacenters }: &Topology<'_>,
    ) -> Vec<String> {
        let option = |key: &str| self.options.get(key).map(String::as_str);
        let wanted = local_nodes.min(SAFE_REPLICAS);
        let alter =
            format!("alter it to NetworkTopologyStrategy with '{datacenter}': {wanted}, and then run a full repair");
        let problem = match option("class").and_then(|class| class.rsplit('.').next()) {
            Some("SimpleStrategy") if datacenters > 1 => Some(format!(
                "uses SimpleStrategy on {datacenters} datacenters, so a player may have no quorum in {datacenter}"
            )),
            Some("SimpleStrategy") => judge_count(option("replication_factor"), datacenter, local_nodes),
            Some("NetworkTopologyStrategy") => judge_count(option(datacenter), datacenter, local_nodes),
            // Another vendor's strategy, whose options mean nothing here.
            _ => None,
        };
        let mut concerns = Vec::from_iter(problem.map(|problem| format!("keyspace {keyspace} {problem}: {alter}")));
        if !self.durable_writes {
            concerns.push(format!(
                "keyspace {keyspace} has durable_writes off, so a crash loses XP that was counted: \
                 alter it to durable_writes = true"
            ));
        }
        concerns
    }
}

fn judge_count(replicas: Option<&str>, datacenter: &str, nodes: u32) -> Option<String> {
    // Transient replication is written as "3/1".
    let Ok(replicas) = replicas.unwrap_or("0").parse::<u32>() else {
        return Some(format!("has transient replicas in {datacenter}, which do not keep every entry"));
    };
    if replicas == 0 {
        Some(format!("has no replicas in {datacenter}, so nothing can be read or written there"))
    } else if replicas > nodes {
        Some(format!("has {replicas} replicas in {datacenter}, which has {nodes} node(s), so a quorum may be missing"))
    } else if replicas < SAFE_REPLICAS && nodes >= SAFE_REPLICAS {
        Some(format!("has {replicas} replica(s) on the {nodes} nodes of {datacenter}, too few to survive a lost node"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn concerns(class: &str, option: (&str, &str), local_nodes: u32, datacenters: usize) -> Vec<String> {
        let class = format!("org.apache.cassandra.locator.{class}Strategy");
        let options = [("class", class.as_str()), option].map(|(key, value)| (key.into(), value.into())).into();
        Replication { durable_writes: true, options }
            .concerns("xp", &Topology { datacenter: "eu", local_nodes, datacenters })
    }

    #[test]
    fn replication_that_is_as_safe_as_the_cluster_allows_is_no_concern() {
        for (replicas, nodes) in [("1", 1), ("1", 2), ("2", 2), ("3", 3), ("3", 9), ("5", 9)] {
            assert_eq!(concerns("NetworkTopology", ("eu", replicas), nodes, 2), [""; 0]);
            assert_eq!(concerns("Simple", ("replication_factor", replicas), nodes, 1), [""; 0]);
        }
    }

    #[test]
    fn a_missing_standby_comes_with_a_statement_that_keeps_the_other_datacenters() {
        let counts =
            |pairs: &[(&str, &str)]| Counts::from_iter(pairs.iter().map(|(k, v)| (k.to_string(), v.to_string())));
        let options = counts(&[("class", "NetworkTopologyStrategy"), ("eu", "5"), ("asia", "2"), ("us", "0")]);
        let found = Replication { durable_writes: true, options };
        let topology = Topology { datacenter: "eu", local_nodes: 9, datacenters: 3 };
        assert_eq!(found.missing_standbys("xp", &topology, counts(&[("asia", "3")])), None);
        let advice = found.missing_standbys("xp", &topology, counts(&[("us", "3"), ("asia", "3")])).unwrap();
        assert!(
            advice.contains("no replicas in us:") && advice.contains("'asia': '2', 'eu': '5', 'us': '3'}"),
            "{advice}"
        );
    }

    #[test]
    fn replication_that_breaks_a_promise_is_named_with_its_fix() {
        for (found, wanted) in [
            (concerns("NetworkTopology", ("us", "3"), 3, 2), "no replicas in eu"),
            (concerns("NetworkTopology", ("eu", "0"), 3, 2), "no replicas in eu"),
            (concerns("NetworkTopology", ("eu", "4"), 3, 1), "4 replicas in eu, which has 3"),
            (concerns("NetworkTopology", ("eu", "2"), 3, 1), "too few"),
            (concerns("NetworkTopology", ("eu", "3/1"), 3, 1), "transient"),
            (concerns("Simple", ("replication_factor", "1"), 5, 1), "too few"),
            (concerns("Simple", ("replication_factor", "3"), 3, 2), "SimpleStrategy on 2 datacenters"),
        ] {
            assert!(matches!(&found[..], [one] if one.contains(wanted) && one.contains("'eu': 3")), "{found:?}");
        }
    }
}

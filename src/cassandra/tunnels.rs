//! Reaching nodes through a tunnel or a port mapping.
//!
//! The driver asks a configured address for the cluster's nodes, and then dials the addresses that they broadcast.
//! Where those cannot be reached, each configured address stands in for the one node that answers at it. It stands
//! in for no other, because that node may be in another datacenter, where a local quorum is a different one.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use scylla::client::session_builder::SessionBuilder;
use scylla::cluster::metadata::Peer;
use scylla::errors::TranslationError;
use scylla::policies::address_translator::{AddressTranslator, UntranslatedPeer};
use scylla::policies::host_filter::HostFilter;
use tokio::net::lookup_host;
use uuid::Uuid;

const DEFAULT_PORT: u16 = 9042;

/// Where to dial each node, by its host id. Any other node is dialled at its own address.
pub struct Tunnels(BTreeMap<Uuid, SocketAddr>);

impl FromIterator<(Uuid, SocketAddr)> for Tunnels {
    fn from_iter<I: IntoIterator<Item = (Uuid, SocketAddr)>>(nodes: I) -> Self {
        Self(nodes.into_iter().collect())
    }
}

#[async_trait]
impl AddressTranslator for Tunnels {
    async fn translate_address(&self, peer: &UntranslatedPeer) -> Result<SocketAddr, TranslationError> {
        Ok(self.0.get(&peer.host_id()).copied().unwrap_or(peer.untranslated_address()))
    }
}

/// The host id of the node that answers at a configured address, and where it answered.
pub async fn node_behind(configured: &str, builder: SessionBuilder) -> Option<(Uuid, SocketAddr)> {
    let addresses: Vec<SocketAddr> = match lookup_host(configured).await {
        Ok(addresses) => addresses.collect(),
        Err(_) => lookup_host((configured, DEFAULT_PORT)).await.ok()?.collect(),
    };
    // A name such as localhost has several addresses, and a tunnel may listen on only one.
    for address in addresses {
        if let Some(id) = host_id(address, builder.clone()).await {
            return Some((id, address));
        }
    }
    None
}

async fn host_id(address: SocketAddr, builder: SessionBuilder) -> Option<Uuid> {
    let only = Arc::new(OneConnection { address, node: OnceLock::new() });
    let builder = builder.known_node_addr(address).host_filter(only.clone()).address_translator(only);
    let session = Box::pin(builder.build()).await.ok()?;
    let answer = Box::pin(session.query_unpaged("SELECT host_id FROM system.local WHERE key = 'local'", ())).await;
    answer.ok()?.into_rows_result().ok()?.single_row().ok().map(|(id,)| id)
}

/// Makes a session send its queries to one address: it accepts any one node, and dials it there.
struct OneConnection {
    address: SocketAddr,
    node: OnceLock<Uuid>,
}

impl HostFilter for OneConnection {
    fn accept(&self, peer: &Peer) -> bool {
        *self.node.get_or_init(|| peer.host_id) == peer.host_id
    }
}

#[async_trait]
impl AddressTranslator for OneConnection {
    async fn translate_address(&self, _: &UntranslatedPeer) -> Result<SocketAddr, TranslationError> {
        Ok(self.address)
    }
}

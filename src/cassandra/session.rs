//! Opening the driver's session: with a node frozen, through a tunnel, and with TLS and a password.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use openssl::ssl::{SslConnector, SslFiletype, SslMethod};
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::{OpenSsl010Config, Session};
use scylla::client::session_builder::SessionBuilder;
use scylla::errors::{
    BrokenConnectionError, BrokenConnectionErrorKind, ConnectionError, ConnectionPoolError,
    ConnectionSetupRequestErrorKind as SetupError, DbError, MetadataError, NewSessionError,
};
use scylla::policies::host_filter::DcHostFilter;
use scylla::policies::load_balancing::DefaultPolicy;
use scylla::statement::Consistency;

use super::tunnels;
use super::tunnels::Tunnels;
use crate::config;
use crate::ports::{Fault, Result, Server};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(12);
const DIAL_TIMEOUT: Duration = Duration::from_secs(4);
/// A frozen node accepts connections, and the driver waits for its handshake until a keepalive fails. So these two
/// together are how long such a node holds up a start, or a request that was sent to it.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(5);
/// A frozen node may be waited for twice: as the first contact, and again as one of the cluster's nodes.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns the session, and the datacenter to which it sends every request.
pub async fn open(config: &config::CassandraSection, keyspace: &str) -> Result<(Session, String)> {
    let open = async {
        let builder = builder(config, keyspace)?;
        let (session, datacenter) = connect(config, builder.clone()).await?;
        if reaches(&session, &datacenter) {
            return Ok((session, datacenter));
        }
        // A configured address answered, but none that the nodes give as their own.
        let found = join_all(config.nodes.iter().map(|address| tunnels::node_behind(address, builder.clone()))).await;
        let tunnels: Tunnels = found.into_iter().flatten().collect();
        let (session, datacenter) = connect(config, builder.address_translator(Arc::new(tunnels))).await?;
        if !reaches(&session, &datacenter) {
            let cause = format!("no node of {datacenter} answers, either there or at the address that it broadcasts");
            return Err(unavailable(config, cause));
        }
        Ok((session, datacenter))
    };
    tokio::time::timeout(OPEN_TIMEOUT, Box::pin(open)).await.map_err(|_| unavailable(config, "no answer"))?
}

fn builder(config: &config::CassandraSection, keyspace: &str) -> Result<SessionBuilder> {
    let builder = SessionBuilder::new()
        .keyspaces_to_fetch([keyspace])
        .fetch_schema_metadata(false)
        .connection_timeout(DIAL_TIMEOUT)
        .keepalive_interval(KEEPALIVE_INTERVAL)
        .keepalive_timeout(KEEPALIVE_TIMEOUT)
        .tls_context(tls(config)?);
    Ok(match &config.username {
        Some(user) => builder.user(user, config.password.as_deref().unwrap_or_default()),
        None => builder,
    })
}

async fn connect(config: &config::CassandraSection, builder: SessionBuilder) -> Result<(Session, String)> {
    let profile =
        || ExecutionProfile::builder().consistency(Consistency::LocalQuorum).request_timeout(Some(REQUEST_TIMEOUT));
    let mut handle = profile().build().into_handle();
    let mut builder = builder.known_nodes(&config.nodes).default_execution_profile_handle(handle.clone());
    if let Some(datacenter) = &config.datacenter {
        // Or the driver would wait for the nodes of other datacenters too.
        builder = builder.host_filter(Arc::new(DcHostFilter::new(datacenter.clone())));
    }
    let session = Box::pin(builder.build()).await.map_err(|error| explain(config, &error))?;

    // With no preference every node counts as local, and a quorum read could miss the write before it.
    let datacenter = choose_datacenter(config, &datacenters(&session))?;
    let local = DefaultPolicy::builder().prefer_datacenter(datacenter.clone()).permit_dc_failover(false).build();
    handle.map_to_another_profile(profile().load_balancing_policy(local).build());
    Ok((session, datacenter))
}

pub fn datacenters(session: &Session) -> BTreeSet<String> {
    session.get_cluster_state().get_nodes_info().iter().filter_map(|node| node.datacenter.clone()).collect()
}

fn choose_datacenter(config: &config::CassandraSection, found: &BTreeSet<String>) -> Result<String> {
    match (&config.datacenter, found.first()) {
        // When its first read of metadata fails, the driver goes on with nodes that have no datacenter.
        (_, None) => Err(unavailable(config, "the list of the cluster's nodes could not be read")),
        (Some(wanted), _) if found.contains(wanted) => Ok(wanted.clone()),
        (None, Some(only)) if found.len() == 1 => Ok(only.clone()),
        _ => Err(Fault::Fatal(format!("set cassandra.datacenter to one of the cluster's datacenters: {found:?}"))),
    }
}

fn reaches(session: &Session, datacenter: &str) -> bool {
    let cluster = session.get_cluster_state();
    cluster.get_nodes_info().iter().any(|node| node.datacenter.as_deref() == Some(datacenter) && node.is_connected())
}

fn unavailable(config: &config::CassandraSection, cause: impl Display) -> Fault {
    Fault::Unavailable(Server::Cassandra, format!("Cassandra at {}: {cause}", config.nodes.join(", ")))
}

fn tls(config: &config::CassandraSection) -> Result<Option<OpenSsl010Config>> {
    if config.key_file.is_some() && config.cert_file.is_none() {
        return Err(Fault::Fatal("cassandra.key_file needs cassandra.cert_file".into()));
    }
    if !config.tls && config.ca_file.is_none() && config.cert_file.is_none() {
        return Ok(None);
    }
    let unusable = |key: &'static str| move |error| Fault::Fatal(format!("cassandra.{key} cannot be used: {error}"));
    let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(unusable("tls"))?;
    if let Some(file) = &config.ca_file {
        builder.set_ca_file(file).map_err(unusable("ca_file"))?;
    }
    if let Some(certificate) = &config.cert_file {
        builder.set_certificate_chain_file(certificate).map_err(unusable("cert_file"))?;
        let key = config.key_file.as_ref().unwrap_or(certificate);
        builder.set_private_key_file(key, SslFiletype::PEM).map_err(unusable("key_file"))?;
        builder.check_private_key().map_err(unusable("key_file"))?;
    }
    Ok(Some(OpenSsl010Config::new(builder)))
}

fn explain(config: &config::CassandraSection, error: &NewSessionError) -> Fault {
    const CHECK_PASSWORD: &str = "authentication failed, so check cassandra.username and the password";
    let NewSessionError::MetadataError(MetadataError::ConnectionPoolError(ConnectionPoolError::Broken {
        last_connection_error: cause,
    })) = error
    else {
        return unavailable(config, error);
    };
    let advice = match cause {
        ConnectionError::IoError(cause) if is_bad_certificate(cause) => {
            "TLS failed, so check the CA certificate (cassandra.ca_file), and that the node's names its IP address"
        }
        ConnectionError::ConnectionSetupRequestError(cause) => match cause.get_error() {
            SetupError::MissingAuthentication => CHECK_PASSWORD,
            // A node that cannot reach the replicas of its roles gives the same code, and that is an outage.
            SetupError::DbError(DbError::AuthenticationError, message)
                if message.to_lowercase().contains("password") =>
            {
                CHECK_PASSWORD
            }
            SetupError::BrokenConnection(cause) if is_silent(cause) => return unavailable(config, "no answer"),
            _ => return unavailable(config, error),
        },
        _ => return unavailable(config, error),
    };
    Fault::Fatal(format!("Cassandra at {}: {advice} ({error})", config.nodes.join(", ")))
}

fn is_bad_certificate(error: &std::io::Error) -> bool {
    const SSL_R_CERTIFICATE_VERIFY_FAILED: i32 = 134;
    let tls_error = error.get_ref().and_then(|cause| cause.downcast_ref::<openssl::ssl::Error>());
    let stack = tls_error.and_then(openssl::ssl::Error::ssl_error);
    stack.is_some_and(|stack| stack.errors().iter().any(|error| error.reason_code() == SSL_R_CERTIFICATE_VERIFY_FAILED))
}

fn is_silent(error: &BrokenConnectionError) -> bool {
    matches!(error.downcast_ref(), Some(BrokenConnectionErrorKind::KeepaliveTimeout(_)))
}

#[cfg(test)]
mod tests;

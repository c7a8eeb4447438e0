//! Reaching Cassandra: through a tunnel, past a frozen node, and as a role that may do little.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use socket2::{Domain, Socket, Type};

use crate::prelude::*;

/// Forwards a port at another address to the shared node, as `ssh -L` or Docker's port mapping does.
struct Forwarder {
    address: String,
    /// While set, a connection that asks for the cluster's nodes is cut.
    cuts_metadata: Arc<AtomicBool>,
    cuts: Arc<AtomicUsize>,
    /// The driver dials the node's own address with the forwarder's port. This keeps that port closed.
    _closed: Socket,
}

impl Forwarder {
    fn start() -> Self {
        let closed = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        closed.bind(&format!("{}:0", host()).parse::<SocketAddr>().unwrap().into()).unwrap();
        let address = format!("127.0.0.51:{}", closed.local_addr().unwrap().as_socket().unwrap().port());
        let listener = TcpListener::bind(&address).unwrap();
        let forwarder = Self { address, cuts_metadata: Arc::default(), cuts: Arc::default(), _closed: closed };
        let cuts_metadata = forwarder.cuts_metadata.clone();
        let cuts = forwarder.cuts.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let node = TcpStream::connect((host(), 9042)).unwrap();
                copy(&node, &client, |_| false);
                let cuts_metadata = cuts_metadata.clone();
                let cuts = cuts.clone();
                copy(&client, &node, move |bytes| {
                    let is_cut = cuts_metadata.load(Relaxed) && String::from_utf8_lossy(bytes).contains("system.peers");
                    cuts.fetch_add(is_cut.into(), Relaxed);
                    is_cut
                });
            }
        });
        forwarder
    }
}

fn copy(from: &TcpStream, to: &TcpStream, is_cut: impl Fn(&[u8]) -> bool + Send + 'static) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    let mut buffer = vec![0; 1 << 16];
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && !is_cut(&buffer[..count])
            && to.write_all(&buffer[..count]).is_ok()
        {}
        to.shutdown(Shutdown::Both).ok();
    });
}

#[test]
fn everything_works_through_a_tunnel_to_a_node_whose_own_address_is_out_of_reach() {
    let tunnel = Forwarder::start();
    let mut xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", tunnel.address.clone());
    xp.ok("init");
    let instance = xp.start();
    let matches = season("p", 50, 5, MONDAY..MONDAY + DAY);
    xp.play(&matches);
    xp.expect(&instance, &matches);
    assert_says(&xp.ok("show p-1"), &["mini-1"]);
}

#[test]
fn a_failed_first_read_of_metadata_is_an_outage_and_not_a_wrong_datacenter() {
    let link = Forwarder::start();
    let mut xp = Deployment::new();
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", link.address.clone());
    xp.env.insert("XPLEDGER_CASSANDRA__DATACENTER", "datacenter1".into());
    link.cuts_metadata.store(true, Relaxed);
    let said = xp.refuses("show ana", &["the list of the cluster's nodes could not be read"]);
    assert!(!said.contains("cassandra.datacenter") && link.cuts.load(Relaxed) > 0, "{said}");

    let instance = xp.start();
    let matches = [win("m", "ana", 1)];
    wait_for("a try that fails", || instance.log().contains("could not be read"));
    link.cuts_metadata.store(false, Relaxed);
    xp.play(&matches);
    xp.expect(&instance, &matches);
}

#[test]
#[ignore = "slow"]
fn commands_and_instances_start_and_go_on_while_one_of_three_nodes_is_frozen() {
    let nodes = [(52, "-6000000000000000000"), (53, "0"), (54, "6000000000000000000")];
    let nodes = nodes.map(|(number, token)| Stack::at(number, &[("STACK_SEED", "127.0.0.52"), ("STACK_TOKEN", token)]));
    nodes.iter().for_each(|node| node.run("up cassandra"));
    wait_for("each node to know all three", || nodes.iter().all(|node| nodes_known_to(&node.host) == 3));
    let mut xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", "127.0.0.52,127.0.0.53,127.0.0.54".into());
    xp.ok("init");
    let before = xp.start();
    let matches = season("p", 300, 20, MONDAY..MONDAY + DAY);
    xp.play(&matches[..100]);
    xp.settle();

    nodes[0].run("freeze cassandra");
    xp.play(&matches[100..200]);
    assert_says(&xp.ok("show p-1"), &["mini-1"]);
    before.reaches(&totals(&matches[..200]));
    before.stop();
    xp.ok("init");
    let after = xp.start();
    xp.play(&matches[200..]);
    xp.expect(&after, &matches);
}

#[test]
#[ignore = "slow"]
fn init_needs_no_permission_beyond_a_keyspace_that_an_administrator_has_made() {
    let stack = Stack::at(55, &[("STACK_SECURE", "1")]);
    stack.run("up cassandra");
    let ca = stack.folder().join("cert.pem").display().to_string();
    let config = format!("{TWO_SOURCES}\ncassandra = {{ username = 'app', password = 'secret', ca_file = '{ca}' }}");
    let mut xp = Deployment::configured(&host(), &config);
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", stack.host.clone());

    let mut administrator = None;
    wait_for("Cassandra's first role", || {
        let mut tls = openssl::ssl::SslContextBuilder::new(openssl::ssl::SslMethod::tls_client()).unwrap();
        tls.set_ca_file(&ca).unwrap();
        let builder = scylla::client::session_builder::SessionBuilder::new().known_node(&stack.host);
        administrator = block_on(builder.user("cassandra", "cassandra").tls_context(Some(tls.build())).build()).ok();
        administrator.is_some()
    });
    let administer = |statement: &str| {
        block_on(administrator.as_ref().unwrap().query_unpaged(statement.replace("{name}", &xp.name), ())).unwrap();
    };
    administer("CREATE ROLE app WITH LOGIN = true AND PASSWORD = 'secret'");
    xp.refuses("init", &["lacks a permission", "on all keyspaces if it does not exist yet"]);

    administer("CREATE KEYSPACE {name} WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1}");
    for permission in ["CREATE", "SELECT", "MODIFY"] {
        administer(&format!("GRANT {permission} ON KEYSPACE {{name}} TO app"));
    }
    // The node remembers a role's permissions for two seconds.
    wait_for("init to be allowed", || xp.run("init").status.success());
    let instance = xp.start();
    let matches = season("p", 50, 5, MONDAY..MONDAY + DAY);
    xp.play(&matches);
    xp.expect(&instance, &matches);
}

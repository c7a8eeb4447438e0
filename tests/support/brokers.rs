//! Three brokers of a test's own, with three replicas of everything, and the faults that one of them can have.

use super::clients::{Producer, Subscriber};
use super::deployment::Deployment;
use super::servers::{self, DEADLINE, Stack, admin, wait_for};

/// With librdkafka's defaults, the game's own clients would wait a minute for a frozen broker.
const IMPATIENT: [(&str, &str); 3] = [
    ("socket.timeout.ms", "2000"),
    ("api.version.request.timeout.ms", "2000"),
    ("topic.metadata.refresh.interval.ms", "1000"),
];

/// The commands of `scripts/stack` that begin and end a fault.
#[derive(Clone, Copy)]
pub struct Fault {
    pub begin: &'static str,
    pub end: &'static str,
}

pub const KILL: Fault = Fault { begin: "kill kafka", end: "up kafka" };
pub const FREEZE: Fault = Fault { begin: "freeze kafka", end: "thaw kafka" };
pub const RESTART: Fault = Fault { begin: "down kafka", end: "up kafka" };

/// A deployment on the three brokers and on the shared Cassandra, after `init`.
pub struct ThreeBrokers {
    pub xp: Deployment,
    pub brokers: [Stack; 3],
}

impl ThreeBrokers {
    /// `first` is the last byte of the first of three loopback addresses.
    pub fn up(first: u8, partitions: i32) -> Self {
        let numbers = [first, first + 1, first + 2];
        let hosts = numbers.map(|number| format!("127.0.0.{number}"));
        let brokers = numbers.map(|number| Stack::at(number, &[("STACK_BROKERS", &hosts.join(","))]));
        brokers[0].run("brokers up");
        let mut xp = Deployment::configured(&hosts[0], "source = [{ name = 'eu' }]");
        xp.env.extend([
            ("XPLEDGER_KAFKA__BROKERS", hosts.map(|host| format!("{host}:9092")).join(",")),
            ("XPLEDGER_KAFKA__PARTITIONS", partitions.to_string()),
            ("XPLEDGER_CASSANDRA__NODES", servers::host()),
        ]);
        xp.ok("init");
        let cluster = Self { xp, brokers };
        cluster.wait_until_in_sync();
        cluster
    }

    pub fn producer(&self) -> Producer {
        Producer::with(&self.xp.host, &IMPATIENT)
    }

    pub fn subscribe(&self) -> Subscriber {
        Subscriber::with(&self.xp.host, &self.xp.topic("level-up"), &IMPATIENT)
    }

    /// Until then, a second fault would be one too many.
    pub fn wait_until_in_sync(&self) {
        for broker in &self.brokers {
            let admin = admin(&broker.host);
            wait_for("three replicas in sync", || {
                let metadata = admin.inner().fetch_metadata(None, DEADLINE).unwrap();
                metadata.topics().iter().flat_map(|topic| topic.partitions()).all(|found| found.isr().len() == 3)
            });
        }
    }
}

impl Drop for ThreeBrokers {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            servers::remove(&servers::host(), &self.xp.name);
        }
    }
}

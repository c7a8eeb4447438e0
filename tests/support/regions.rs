//! Two regions on loopback, each with a Kafka cluster, a source and a datacenter of one Cassandra cluster.

use super::clients::{Load, Producer};
use super::deployment::Deployment;
use super::servers::{Stack, nodes_known_to, wait_for};

pub struct Region {
    pub name: &'static str,
    /// The deployment, as it is configured here.
    pub xp: Deployment,
    pub stack: Stack,
}

/// After `init` in the first. `number` is the last byte of its address, and the second has the next.
pub fn two(number: u8) -> [Region; 2] {
    two_with(number, "")
}

/// With more lines for each node's `cassandra.yaml`.
pub fn two_with(number: u8, yaml: &str) -> [Region; 2] {
    let hosts = [number, number + 1].map(|number| format!("127.0.0.{number}"));
    let config = format!(
        "cassandra.replicate_to = ['eu', 'us']\n\
         source = [{{ name = 'eu', brokers = '{}:9092' }}, {{ name = 'us', brokers = '{}:9092' }}]",
        hosts[0], hosts[1]
    );
    let mut regions = [("eu", number, "0"), ("us", number + 1, "1")].map(|(name, number, token)| {
        let seeds = hosts.join(",");
        let jmx = (7200 + u16::from(number)).to_string();
        let env = [
            ("STACK_DATACENTER", name),
            ("STACK_SEED", &seeds),
            ("STACK_TOKEN", token),
            ("STACK_JMX", &jmx),
            ("STACK_CASSANDRA_YAML", yaml),
        ];
        let stack = Stack::at(number, &env);
        let mut xp = Deployment::configured(&stack.host, "");
        xp.env.insert("XPLEDGER_CASSANDRA__DATACENTER", name.into());
        Region { name, xp, stack }
    });
    let name = regions[0].xp.name.clone();
    for Region { xp, stack, .. } in &mut regions {
        xp.env.insert("XPLEDGER_NAME", name.clone());
        xp.name = name.clone();
        xp.configure(&config);
        stack.run("up");
    }
    wait_for("each node to know both", || hosts.iter().all(|host| nodes_known_to(host) == 2));
    regions[0].xp.ok("init");
    regions
}

impl Region {
    pub fn source(&self) -> String {
        self.xp.topic(&format!("{}.match-end", self.name))
    }

    pub fn load(&self, tag: &'static str) -> Load {
        Load::tagged(Producer::new(&self.stack.host), &self.source(), tag)
    }

    /// As `status` has it here.
    pub fn standby_behind(&self) -> Option<f64> {
        self.xp.json("status")["standby"]["behind_seconds"].as_f64()
    }
}

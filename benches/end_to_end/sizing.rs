//! What the manual's sizing rests on: bytes on disk, and CPU with more instances.

use std::path::Path;

use crate::gauges::with_cpu;
use crate::rig::{PARTITIONS, Rig};
use crate::support::deployment::{Instance, succeeds};
use crate::support::model::{DAY, DEFAULT_CURVE, MONDAY, season};
use crate::support::servers::{host, nodetool_at, root, wait_for};
use crate::workloads::{awards, crowd, live, monday};

/// Thirteen weeks of players who earn 100 awards a week, with a batch that seldom holds a player twice.
pub fn bytes() {
    const PLAYERS: usize = 1000;
    let mut rig = Rig::start();
    let matches = season("p", PLAYERS * 13 * 100 / 6, PLAYERS, MONDAY..MONDAY + 91 * DAY);
    for some in matches.chunks(1000) {
        rig.drain(some);
    }
    rig.xp.settle();
    let name = &rig.xp.name;
    let stack = root().join(".stack").join(host());
    nodetool("flush", name);
    nodetool("compact", name);
    for table in ["ledger", "sums"] {
        let bytes = size_of_folders(&stack.join("cassandra/data/data").join(name), &format!("{table}-"), "");
        println!("  table {table}: {:.1} bytes an award", bytes / awards(&matches));
    }
    let level_ups = rig.players.level_ups.count() as f64;
    for (topic, count, each) in [
        ("eu.match-end", awards(&matches), "an award"),
        ("by-player", awards(&matches), "an award"),
        ("level-up", level_ups, "a level-up"),
    ] {
        let bytes = size_of_folders(&stack.join("kafka/data"), &format!("{name}.{topic}-"), ".log");
        println!("  topic {topic}: {:.1} bytes {each}", bytes / count);
    }
    rig.check(&DEFAULT_CURVE);
}

pub fn nodetool(tool: &str, keyspace: &str) {
    let port = std::env::var("STACK_JMX").expect("run this through scripts/bench");
    let arguments = format!("{} {tool} {keyspace}", nodetool_at(&port));
    succeeds(std::process::Command::new(root().join("scripts/stack")).args(arguments.split(' ')));
}

/// The bytes of the files whose names end so, in the folders whose names start so.
fn size_of_folders(parent: &Path, start: &str, end: &str) -> f64 {
    let entries = |folder: &Path| folder.read_dir().unwrap().map(Result::unwrap);
    let folders = entries(parent).filter(|folder| folder.file_name().to_string_lossy().starts_with(start));
    let files = folders.flat_map(|folder| entries(&folder.path()));
    let sizes = files.filter(|file| file.file_name().to_string_lossy().ends_with(end)).map(|file| file.metadata());
    sizes.map(Result::unwrap).filter(|file| file.is_file()).map(|file| file.len() as f64).sum()
}

pub fn instances() {
    for count in [1, 2, 4] {
        let mut rig = Rig::start();
        let others: Vec<Instance> = (1..count).map(|_| rig.xp.start()).collect();
        let all = || others.iter().chain([&rig.instance]);
        wait_for("equal shares", || all().all(|instance| instance.partitions("live") == PARTITIONS / count));
        let processes: Vec<u32> = all().map(|instance| instance.process.id()).collect();
        for (name, matches) in [("warm-up", monday()), ("live", live()), ("crowd", crowd())] {
            let backlog = rig.players.stage(&matches);
            let (_, cpu) = with_cpu(&processes, || {
                rig.players.release(backlog, || true);
                rig.xp.settle();
            });
            let [ours, kafka, cassandra] = cpu.map(|seconds| seconds * 1e6 / awards(&matches));
            println!("  {count} instances, {name}: {ours:.1} us an award; Kafka {kafka:.1}, Cassandra {cassandra:.1}");
        }
        rig.check(&DEFAULT_CURVE);
    }
}

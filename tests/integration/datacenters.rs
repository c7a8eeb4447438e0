use std::process::Stdio;

use crate::prelude::*;

#[test]
#[ignore = "slow"]
fn a_match_that_comes_from_a_second_cluster_both_directly_and_mirrored_counts_once() {
    let home = Stack::up(31);
    let far = Stack::at(32, &[]);
    far.run("up kafka");
    let config = r"source = [
        { name = 'direct', topics = ['match-end'], brokers = '127.0.0.32:9092' },
        { name = 'mirrored', topics = ['^.*\.match-end$'] },
    ]";
    let xp = Deployment::configured(&home.host, config);
    xp.ok("init");
    let instances = xp.start_two();

    let replicas = [
        "",
        "checkpoints.topic.",
        "heartbeats.topic.",
        "offset-syncs.topic.",
        "offset.storage.",
        "status.storage.",
        "config.storage.",
    ];
    let properties = "clusters=us,home\nus.bootstrap.servers=127.0.0.32:9092\nhome.bootstrap.servers=127.0.0.31:9092\n\
        us->home.enabled=true\nus->home.topics=match-end\nhome->us.emit.heartbeats.enabled=false\n\
        us.consumer.isolation.level=read_committed\n";
    xp.write(
        "mirror.properties",
        &(properties.to_owned() + &replicas.map(|topic| format!("{topic}replication.factor=1\n")).concat()),
    );
    let mut mirror = far.command("java kafka org.apache.kafka.connect.mirror.MirrorMaker mirror.properties");
    let _mirror = Helper(mirror.current_dir(&xp.folder).stderr(Stdio::null()).spawn().unwrap());

    let matches = season("p", 1000, 40, MONDAY..MONDAY + 5 * DAY);
    Producer::new(&far.host).play("match-end", &matches);
    for source in ["direct", "mirrored"] {
        let series = format!("xpledger_events_total{{source=\"{source}\"}}");
        wait_for(source, || instances.iter().map(|instance| instance.metric(&series)).sum::<f64>() >= 1000.0);
    }
    xp.expect(&instances[0], &matches);
}

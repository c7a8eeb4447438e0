//! Topics and keyspaces that somebody else has made or changed.

use crate::prelude::*;

/// The problems of the findings about settings.
fn concerns(xp: &Deployment) -> Vec<String> {
    let status = xp.json("status");
    let found = column(&status["findings"], "code").into_iter().zip(column(&status["findings"], "problem"));
    found.filter(|(code, _)| code == "settings").map(|(_, problem)| problem).collect()
}

#[test]
fn init_and_status_name_what_to_change_in_topics_and_a_keyspace_that_were_made_beforehand() {
    let xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.create_topic("eu.match-end", 2, &[("cleanup.policy", "compact")]);
    xp.create_topic("us.match-end", 2, &[("retention.ms", "60000")]);
    xp.create_topic("by-player", PARTITIONS, &[("max.message.bytes", "100000")]);
    xp.create_topic("dead-letter", 1, &[("retention.ms", "604800000")]);
    xp.cql(
        "CREATE KEYSPACE {name} WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1} \
         AND durable_writes = false",
    );
    let wanted = [
        "eu.match-end has cleanup.policy=compact, so it is compacted, and matches with one key vanish unread: \
         set cleanup.policy=delete",
        "us.match-end has retention.ms=60000",
        "by-player has max.message.bytes=100000",
        "dead-letter has retention.ms=604800000",
        "has durable_writes off",
    ];
    let init = xp.run("init");
    assert!(init.status.success(), "{}", text(&init));
    assert_says(&text(&init), &wanted);
    let found = concerns(&xp);
    assert_says(&found.join("\n"), &wanted);
    assert_eq!(found.len(), wanted.len(), "{found:?}");

    // None of these stops an instance, and each is a finding for as long as it lasts.
    let instance = xp.start();
    let matches = [win("m", "ana", 1)];
    xp.play(&matches);
    xp.expect(&instance, &matches);
    xp.cql("ALTER KEYSPACE {name} WITH durable_writes = true");
    assert_eq!(xp.findings(), ["settings"; 4]);
}

#[test]
fn a_keyspace_that_can_have_no_quorum_is_named_as_the_cause() {
    let xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.cql("CREATE KEYSPACE {name} WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 3}");
    let wanted = ["has 3 replicas in datacenter1, which has 1 node(s)", "'datacenter1': 1"];
    xp.refuses("init", &wanted);
    assert_says(&concerns(&xp).join("\n"), &wanted);
}

#[test]
fn instances_go_on_and_start_again_after_partitions_are_added_to_any_topic() {
    let xp = Deployment::new();
    let first = xp.start();
    let matches = season("p", 300, 30, MONDAY..MONDAY + DAY);
    xp.play(&matches[..100]);
    xp.settle();
    let ours = ["by-player", "level-up", "grants", "curves", "journal", "dead-letter", "closed-letter"];
    ours.iter().chain(&["eu.match-end"]).for_each(|topic| xp.add_partitions(topic, 2));
    xp.play(&matches[100..200]);
    xp.expect(&first, &matches[..200]);
    first.stop();

    xp.ok("init");
    let second = xp.start();
    xp.play(&matches[200..]);
    xp.expect(&second, &matches);
    xp.ok("replay");
    xp.wait_until_well();
    assert_eq!(second.metric("xpledger_owned_partitions"), f64::from(PARTITIONS));
}

#[test]
fn init_forbids_unclean_elections_changes_no_other_setting_and_can_repeat_its_migrations() {
    use rdkafka::admin::{ConfigSource, ResourceSpecifier};

    let xp = Deployment::configured(&host(), &format!("kafka.retention = '30d'\n{TWO_SOURCES}"));
    xp.create_topic("grants", 1, &[("flush.ms", "777"), ("retention.ms", "-1")]);
    xp.ok("init");
    let own_setting = |topic: &str, key: &str| {
        let topic = xp.topic(topic);
        let described =
            block_on(admin(&xp.host).describe_configs(&[ResourceSpecifier::Topic(&topic)], &Default::default()));
        let entry = described.unwrap().remove(0).unwrap().entries.into_iter().find(|entry| entry.name == key).unwrap();
        entry.value.filter(|_| entry.source == ConfigSource::DynamicTopic).unwrap_or_default()
    };
    assert_eq!(own_setting("level-up", "unclean.leader.election.enable"), "false");
    assert_eq!(["flush.ms", "retention.ms"].map(|key| own_setting("grants", key)), ["777", "2592000000"]);

    // As after an init that was cut short between a statement and its note.
    xp.cql("DELETE migrations[2], migrations[11] FROM {name}.store WHERE singleton = 0");
    xp.ok("init");
}

#[test]
#[ignore = "slow"]
fn init_goes_on_without_the_settings_that_a_hosted_cluster_protects_and_gives_the_cause_of_a_refusal() {
    let policies = "create.topic.policy.class.name=HostedPolicy\nalter.config.policy.class.name=HostedPolicy";
    let hosted = Stack::at(35, &[("STACK_KAFKA_PROPERTIES", policies)]);
    // A server's own folder is on its class path.
    let mut javac = hosted.command("java kafka com.sun.tools.javac.Main -Xlint:all,-path,-try -Werror -proc:none -d");
    succeeds(javac.arg(hosted.folder().join("kafka")).arg(root().join("tests/clients/HostedPolicy.java")));
    hosted.run("up kafka");

    let mut xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.env.insert("XPLEDGER_KAFKA__BROKERS", format!("{}:9092", hosted.host));
    xp.env.insert("XPLEDGER_KAFKA__RETENTION", "30d".into());
    xp.ok("init");
    assert_eq!(concerns(&xp), [""; 0]);
    xp.env.insert("XPLEDGER_KAFKA__RETENTION", "365d".into());
    xp.refuses("init", &["cannot change topic", "your plan keeps at most 100 days"]);
}

//! The deployment in `tests/released/schema-13`, which has a copy across days, a season, a revocation and an open pause.

use super::restore::{Frozen, Hosts};
use super::{assert_reads, reads};
use crate::prelude::*;

/// Before `init`.
fn deployment() -> Deployment {
    let source = "{ name = 'us', format = 'json', count_from = 2026-03-01T00:00:00Z }";
    let mut xp = Deployment::configured(&host(), &format!("kafka.progress = true\nsource = [{source}]"));
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", "2".into());
    xp
}

/// The pause holds until it is resumed, the copy still counts once, and a revoked level comes again in its next round.
fn assert_goes_on(xp: &Deployment, frozen: &Frozen) {
    let announced = xp.level_ups();
    xp.ok("init");
    let _instance = xp.start();
    xp.settle();
    wait_for("the pause to be the only finding", || xp.findings() == ["paused"]);
    assert_reads(xp, reads(frozen, "topic-reads.jsonl"));
    // Whether an entry was late is the keyspace's own history.
    let mut wanted = reads(frozen, "reads.jsonl");
    for entry in wanted.iter_mut().filter_map(|(_, read)| read.get_mut("entries")?.as_array_mut()).flatten() {
        entry.as_object_mut().unwrap().remove("late");
    }
    assert_reads(xp, wanted);

    let producer = Producer::new(&xp.host);
    for (id, player, mini) in [("m-1", "p-1", "gnoll"), ("new", "p-2", "pass.3")] {
        let awards = [json!({ "player_id": player, "mini_id": mini, "xp": 10 })];
        let message = json!({ "match_id": id, "ended_at": "2026-03-09T10:00:00Z", "awards": awards });
        producer.raw(&xp.topic("us.match-end"), 0, Some(message.to_string().as_bytes()));
    }
    xp.settle();
    assert_eq!(xp.level_ups(), announced);
    xp.ok("level-ups resume");
    let new = xp.level_ups().into_iter().filter(|up| !announced.contains(up));
    let mut told = Vec::from_iter(new.map(|up| format!("{} {} {} {}", up.player_id, up.mini_id, up.level, up.round)));
    told.sort();
    assert_eq!(told, ["p-2 pass.3 4 1", "p-3 gnoll 8 0"]);
    xp.ok("verify");
}

#[test]
fn the_keyspace_alone_opens_whole() {
    let xp = deployment();
    let frozen = Frozen::with_topics(&xp, 13, Hosts::default());
    frozen.restore_keyspace(&xp);
    xp.ok("init");
    assert_reads(&xp, reads(&frozen, "reads.jsonl"));
}

#[test]
fn the_keyspace_and_the_topics_go_on_together() {
    let xp = deployment();
    let frozen = Frozen::with_topics(&xp, 13, Hosts { home: Some(&xp.host), former: None });
    frozen.restore_keyspace(&xp);
    assert_goes_on(&xp, &frozen);
}

#[test]
fn the_topics_alone_rebuild_the_keyspace() {
    let xp = deployment();
    assert_goes_on(&xp, &Frozen::with_topics(&xp, 13, Hosts { home: Some(&xp.host), former: None }));
}

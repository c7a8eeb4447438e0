//! The indexes of the grants topic.

use prost::Message;
use xpledger::ops::grant::give::{self, GrantKind, GrantRequest};
use xpledger::ops::grant::locations::{GrantFinder, Lookup};
use xpledger::ops::grant::past::{self, GrantQuery};
use xpledger::ops::grant::{GrantError, index};

use super::*;
use crate::crash::ReplicaSet;
use crate::world::match_ended;

/// No instance runs, so only a test indexes.
async fn idle() -> World {
    World::new(1, &[10, 10, 10]).await
}

impl World {
    /// As a studio's own tool sends it.
    fn tool_grants(&self, id: &str, player: &str, xp: i32) {
        self.produce("xp.grants", 0, match_ended(id, at("2026-01-01"), &[(player, "gnoll", xp)]).encode_to_vec());
    }

    fn burst(&self, name: &str, grants: i32) {
        for number in 0..grants {
            self.tool_grants(&format!("{name}-{number}"), "bo", number + 1);
        }
    }

    async fn index_grants(&self) {
        let Process { home, store, .. } = self.process();
        index::catch_up(&home, &store).await.unwrap();
    }

    async fn shown_xp(&self, id: &str) -> Option<i64> {
        match past::show(&self.process().deployment(), &id.parse().unwrap(), &past::RowQuery::first(10)).await {
            Ok(shown) => Some(shown.grant.xp_added),
            Err(GrantError::NotFound { .. }) => None,
            Err(error) => panic!("{error}"),
        }
    }

    async fn messages_read_to_find(&self, id: &str) -> usize {
        let Process { home, store, .. } = self.process();
        let finder = GrantFinder::open(&home, Some(&store)).await.unwrap();
        let runs = finder.runs(&[Lookup::Grant(&id.parse().unwrap())]).await.unwrap();
        let mut count = 0;
        let read = finder.read(runs, |_, _| {
            count += 1;
            Ok(())
        });
        read.await.unwrap();
        count
    }
}

#[tokio::test(start_paused = true)]
async fn finding_a_grant_and_listing_the_latest_cost_the_same_at_ten_times_the_grants() {
    let mut costs = Vec::new();
    for grants in [100, 1000] {
        let world = idle().await;
        world.burst("g", grants);
        world.index_grants().await;
        assert_eq!(world.messages_read_to_find("g-50").await, 1);
        world.cost();
        let page = past::list(&world.process().deployment(), &GrantQuery { limit: 10, ..Default::default() }).await;
        assert_eq!(page.unwrap().grants[9].id.as_str(), format!("g-{}", grants - 1));
        costs.push(world.cost());
    }
    assert_eq!(costs[0], costs[1]);
}

#[tokio::test(start_paused = true)]
async fn a_grant_behind_a_burst_indexes_itself_and_leaves_the_burst_to_the_instances() {
    let world = idle().await;
    world.burst("g", 1500);
    assert_eq!(world.send_grant("ours", 5, Paid::Nothing).await, Ok(Earlier::Nothing));
    let indexed = Vec::from_iter(world.keyspace.memory.tables().grant_parts.keys().map(ToString::to_string));
    assert_eq!(indexed, ["ours"]);
    assert_eq!(world.send_grant("g-7", 5, Paid::Nothing).await, Ok(Earlier::Another));
}

#[tokio::test(start_paused = true)]
async fn pages_list_each_grant_once_and_whole_however_much_is_indexed() {
    let world = idle().await;
    world.tool_grants("spread", "ana", 1);
    world.burst("early", 20);
    world.index_grants().await;
    world.tool_grants("spread", "bo", 2);
    world.burst("late", 20);
    world.tool_grants("spread", "cy", 4);

    let indexed = world.process().deployment();
    let mut without_cassandra = world.process().deployment();
    without_cassandra.store = Err(xpledger::ports::Fault::Fatal("it is down".into()));
    for (deployment, limit) in [(&indexed, 1), (&indexed, 7), (&indexed, 41), (&without_cassandra, 7)] {
        let mut query = GrantQuery { limit, ..Default::default() };
        let mut grants = Vec::new();
        loop {
            let page = past::list(deployment, &query).await.unwrap();
            assert!((1..=limit).contains(&page.grants.len()), "a page of {}", page.grants.len());
            grants.splice(..0, page.grants);
            let Some(cursor) = page.next_cursor else { break };
            query.cursor = Some(cursor.parse().unwrap());
        }
        let numbered = |name: &'static str| (0..20).map(move |number| format!("{name}-{number}"));
        let wanted = Vec::from_iter(["spread".to_owned()].into_iter().chain(numbered("early")).chain(numbered("late")));
        assert_eq!(Vec::from_iter(grants.iter().map(|grant| grant.id.to_string())), wanted);
        assert_eq!((grants[0].players, grants[0].xp_added), (3, 7));
    }
    let found = past::list(&indexed, &GrantQuery { limit: 2, cursor: None, search: "EARLY-0".into() }).await.unwrap();
    assert_eq!((found.grants.len(), found.next_cursor), (1, None));
}

#[tokio::test(start_paused = true)]
async fn the_same_rows_are_found_however_they_were_cut_into_messages() {
    let world = idle().await;
    world.tool_grants("backwards", "bo", 5);
    world.tool_grants("more", "ana", 5);
    world.tool_grants("more", "bo", 5);
    world.burst("g", 600);
    world.tool_grants("backwards", "ana", 5);
    world.tool_grants("fewer", "ana", 5);
    world.tool_grants("more", "cy", 5);
    world.index_grants().await;

    let row =
        |player: &str| ((player.parse().unwrap(), "gnoll".parse().unwrap()), Amount { xp: 5, paid: Paid::Nothing });
    let amounts = ["ana", "bo"].map(row).into();
    let request = GrantRequest { id: "new".parse().unwrap(), reason: String::new(), kind: GrantKind::Grant, amounts };
    let deployment = world.process().deployment();
    let plan = give::plan(&deployment, request).unwrap();
    let summary = give::preview(&deployment, &plan, &|_, _| ()).await.unwrap();
    assert_eq!(summary.same_rows_as, ["backwards".parse().unwrap()]);
}

#[tokio::test(start_paused = true)]
async fn the_index_leads_to_no_grant_that_kafka_has_lost_and_to_those_that_took_its_offset() {
    let world = idle().await;
    let on_disk = world.broker.get().flushed();
    world.tool_grants("lost", "ana", 1);
    world.index_grants().await;
    world.crash_kafka(&on_disk);
    world.tool_grants("after the crash", "ana", 2);
    world.index_grants().await;
    assert_eq!([world.shown_xp("lost").await, world.shown_xp("after the crash").await], [None, Some(2)]);

    world.broker.get().delete("xp.grants");
    world.init(Curve::default(), false).await;
    world.tool_grants("on the new topic", "ana", 3);
    world.index_grants().await;
    assert_eq!([world.shown_xp("after the crash").await, world.shown_xp("on the new topic").await], [None, Some(3)]);

    world.expire_all("xp.grants");
    assert_eq!(world.shown_xp("on the new topic").await, None);
}

#[tokio::test(start_paused = true)]
async fn the_index_is_made_again_when_cassandra_loses_its_rows_its_salt_or_the_keyspace() {
    for lost in [Some(ReplicaSet::GrantLocations), Some(ReplicaSet::Salts), None] {
        let world = idle().await;
        let (on_disk, _) = world.snapshot();
        world.burst("g", 3);
        world.index_grants().await;
        match lost.clone() {
            Some(replicas) => world.crash_cassandra([(replicas, &on_disk)]),
            None => {
                world.drop_keyspace();
                world.init(Curve::default(), false).await;
            }
        }
        assert_eq!(world.shown_xp("g-1").await, Some(2), "{lost:?}");
        world.index_grants().await;
        assert_eq!((world.shown_xp("g-1").await, world.messages_read_to_find("g-1").await), (Some(2), 1), "{lost:?}");
    }
}

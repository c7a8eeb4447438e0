//! Moves of the home, and repartitions.

use xpledger::control::standby::MARGIN;
use xpledger::control::{Home, journal};
use xpledger::ledger::{Erasure, Item, Work};
use xpledger::ops::standby_repair;
use xpledger::primitives::StoreId;
use xpledger::wire::journal::Fact;

use super::levels::{appending, match_of, named_for, stored_ahead};
use super::*;
use crate::link::now;
use crate::regions;

/// The home and its standby.
async fn two_regions() -> (World, World) {
    let (eu, us) = regions::two(1, &[10, 10, 10]).await;
    for region in [&eu, &us] {
        region.start_route();
        region.start_apply(limits(1 << 20));
    }
    (eu, us)
}

fn count_that_moves_ana() -> u32 {
    (PARTITIONS..).find(|count| ana().partition(*count) != ana().partition(PARTITIONS)).unwrap()
}

impl World {
    /// Cuts the other region off, and takes over from it.
    async fn survive(&self) {
        self.wire().get().is_cut = true;
        assert_eq!(self.process().take_over(None, false).await, Ok(Some(false)));
        self.switch(true);
        self.settle().await;
    }

    async fn move_here(&self) {
        assert_eq!(self.process().take_over(None, true).await, Ok(Some(true)));
        self.switch(true);
        self.settle().await;
    }

    /// The step of `repartition` that follows [`Self::grow_topics`].
    async fn raise_count(&self, count: u32) {
        let Process { home, store, .. } = self.process();
        let raised = Fact::Repartitioned { count, store: store.id().await.unwrap().unwrap() };
        journal::record(&home, &store, &[raised]).await.unwrap();
    }

    fn own_levels(&self) -> Vec<u32> {
        let cluster = self.broker.get();
        let level_ups = cluster.committed_records(&self.names.level_up);
        level_ups.map(|record| xpledger::wire::level_up::decode(&record.value).unwrap().level).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollup_that_was_replicated_without_its_sums_loses_no_day() {
    let (eu, us) = two_regions().await;
    eu.win("monday", at("2025-12-01T12:00:00Z"), 1).await;
    // This write sums Monday, and the next one Tuesday.
    eu.wire().get().lag = 1.0;
    eu.win("tuesday", at("2025-12-02T12:00:00Z"), 2).await;
    eu.wire().get().lag = 0.0;
    eu.win("wednesday", at("2025-12-03T12:00:00Z"), 4).await;
    eu.switch(false);
    us.survive().await;
    us.play("tuesday", at("2025-12-02T12:00:00Z"), &[("ana", "gnoll", 2)]);
    us.win("thursday", at("2025-12-04T12:00:00Z"), 8).await;
    assert_eq!(us.total().await, 15);
}

#[tokio::test(start_paused = true)]
async fn a_take_over_reads_again_only_what_the_standby_may_lack() {
    let (eu, us) = two_regions().await;
    us.play("old", at("2026-01-01"), &[("ana", "gnoll", 1)]);
    sleep(MARGIN * 2).await;
    // The offsets past this match are replicated, and its entry is not.
    eu.wire().get().lag = 1.0;
    us.play("new", at("2026-01-01"), &[("ana", "gnoll", 2)]);
    eu.settle().await;
    eu.wire().get().lag = 0.0;
    until(async || us.keyspace.memory.tables().source_offsets.values().flatten().any(|(_, offset)| *offset == 2)).await;
    eu.switch(false);
    us.survive().await;
    let parcels = us.broker.get().committed_records("xp.by-player").count();
    assert_eq!((us.total().await, parcels), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn a_returning_home_asks_the_standby_and_announces_nothing() {
    let (eu, us) = two_regions().await;
    eu.win("first", at("2026-01-01"), 10).await;
    eu.switch(false);
    eu.play("stranded", at("2026-01-01"), &[("ana", "gnoll", 10)]);
    us.survive().await;
    // No hint has arrived, and the nodes take a moment to find each other.
    eu.wire().get().lag = 1.0;
    eu.switch(true);
    until(async || !eu.instances.lock().unwrap().is_empty()).await;
    sleep(Duration::from_millis(400)).await;
    eu.wire().get().is_cut = false;
    us.settle().await;
    assert_eq!((eu.own_levels(), us.own_levels()), (vec![2], vec![3]));
}

#[tokio::test(start_paused = true)]
async fn the_last_grant_and_erasure_of_a_lost_home_wait_for_a_replay_and_status_says_so() {
    let (eu, us) = two_regions().await;
    eu.play("first", at("2026-01-01"), &[("ana", "gnoll", 1), ("bo", "gnoll", 1)]);
    eu.settle().await;
    eu.wire().get().lag = 1.0;
    eu.grant("last", 5, Paid::Nothing).await;
    eu.process().erase("bo").await.unwrap();
    eu.switch(false);
    us.survive().await;
    assert_eq!((us.total().await, us.findings().await), (1, vec!["former_home", "source_unreachable"]));

    us.wire().get().is_cut = false;
    assert_eq!(us.process().replay(false).await.unwrap().open_gaps, [""; 0]);
    us.settle().await;
    assert_eq!((us.total().await, us.findings().await), (6, vec![]));
    assert_eq!(us.send_grant("last", 5, Paid::Nothing).await, Ok(Earlier::TheSame));
    let tables = us.keyspace.memory.tables().clone();
    let bo = "bo".parse().unwrap();
    assert!(!tables.ledger.contains_key(&bo) && tables.erasures.iter().any(|its| *its == Erasure::of(&bo, its.salt)));
}

#[tokio::test(start_paused = true)]
async fn a_match_that_a_zombie_of_the_former_home_has_stored_still_gives_its_level() {
    let (eu, us) = two_regions().await;
    eu.win("first", at("2026-01-01T12:00:00Z"), 0).await;
    us.move_here().await;
    let stored = [("second", "2026-01-01T13:00:00Z", 0, 9), ("third", "2026-01-01T14:00:00Z", 9, 10)];
    us.keyspace.memory.write(&[(ana(), stored_ahead(&eu, stored))]).await.unwrap();
    us.hand_over().await;
    // In one record, so that they are in one batch.
    let sent_again = |row: xpledger::ledger::Row| xpledger::ledger::Item {
        player: ana(),
        cutoff: Day::default(),
        work: xpledger::ledger::Work::Append(row.event, row.origin),
    };
    owners::tell_owners(&us.home(), stored_ahead(&eu, stored).rows.into_iter().map(sent_again)).await.unwrap();
    us.settle().await;
    assert_eq!(Vec::from_iter(us.level_ups().into_iter().map(|up| (up.level, up.source_id))), [(2, "third".into())]);
}

/// What a former owner stores late, not knowing of the 8 XP that the present one has applied. Together they make 17.
const STORED_LATE: [(&str, &str, i64, i64); 2] =
    [("second", "2026-01-01T13:00:00Z", 0, 1), ("third", "2026-01-01T14:00:00Z", 1, 9)];

#[tokio::test(start_paused = true)]
async fn a_level_comes_though_no_row_reaches_it_after_a_repartition() {
    let world = running(0).await;
    world.settle().await;
    assert_eq!(world.process().repartition(count_that_moves_ana()).await, Ok(true));
    world.win("first", at("2026-01-01T12:00:00Z"), 8).await;
    let write = stored_ahead(&world, STORED_LATE);
    world.keyspace.memory.write(&[(ana(), write.clone())]).await.unwrap();
    assert_eq!(named_for(&world, write).await, [(String::new(), 17)]);
}

#[tokio::test(start_paused = true)]
async fn a_level_comes_though_no_row_reaches_it_after_a_move() {
    let (eu, us) = two_regions().await;
    eu.settle().await;
    us.move_here().await;
    us.win("first", at("2026-01-01T12:00:00Z"), 8).await;
    us.keyspace.memory.write(&[(ana(), stored_ahead(&eu, STORED_LATE))]).await.unwrap();
    us.hand_over().await;
    for (id, time, before, after) in STORED_LATE {
        us.play(id, at(time), &[("ana", "gnoll", (after - before) as i32)]);
    }
    us.settle().await;
    assert_eq!(us.levels(), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_former_home_gives_no_advice_and_accepts_no_loss() {
    let (eu, us) = two_regions().await;
    eu.settle().await;
    eu.switch(false);
    us.survive().await;
    us.wire().get().heal();
    assert_eq!(eu.findings().await, ["not_home"]);
    assert!(eu.process().replay(true).await.unwrap_err().to_string().starts_with("the home has moved to us"));
}

#[tokio::test(start_paused = true)]
async fn a_region_that_never_returns_is_a_loss_that_a_person_accepts() {
    let (eu, mut us) = two_regions().await;
    eu.win("first", at("2026-01-01"), 10).await;
    eu.switch(false);
    us.survive().await;
    us.sources.remove(0);
    let report = us.process().replay(false).await.unwrap();
    assert_eq!((report.open_gaps.len(), report.holds_back), (1, false));
    assert_eq!(us.process().replay(true).await.unwrap().open_gaps, [""; 0]);
    us.win("second", at("2026-01-01"), 10).await;
    assert_eq!((us.own_levels(), us.process().status().await.accepted_losses.len()), (vec![3], 1));
}

#[tokio::test(start_paused = true)]
async fn a_planned_move_repeats_nothing_though_nothing_was_replicated_and_a_lost_keyspace_then_recovers() {
    let (eu, us) = two_regions().await;
    eu.settle().await;
    eu.wire().get().lag = 1.0;
    eu.grant("opening", 10, Paid::AsEarned).await;
    eu.win("first", at("2026-01-01"), 10).await;
    us.move_here().await;
    us.win("second", at("2026-01-01"), 10).await;
    assert_eq!((eu.own_levels(), us.own_levels(), us.findings().await), (vec![3], vec![4], vec![]));

    us.wire().get().heal();
    us.lose_store().await;
    assert_eq!(us.findings().await, ["replay_due"]);
    us.process().replay(false).await.unwrap();
    assert_eq!((us.total().await, us.levels(), us.findings().await), (30, vec![3, 4], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_home_that_has_returned_does_not_drain_itself_after_a_lost_keyspace() {
    let (eu, us) = two_regions().await;
    eu.grant("first", 10, Paid::Nothing).await;
    us.move_here().await;
    eu.move_here().await;
    eu.lose_store().await;
    let parcels = |region: &World| region.broker.get().committed_records("xp.by-player").count();
    let before = parcels(&eu);
    eu.process().replay(false).await.unwrap();
    // The other region's parcels, and the grant from the grants topic.
    assert_eq!(parcels(&eu) - before, parcels(&us) + 1);
    assert_eq!((eu.total().await, eu.levels(), eu.findings().await), (10, vec![2], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_from_after_a_move_needs_no_former_home() {
    let (eu, mut us) = two_regions().await;
    eu.win("first", at("2026-01-01"), 10).await;
    us.move_here().await;
    until(async || us.findings().await.is_empty()).await;
    let (snapshot, taken_at) = us.snapshot();
    us.sources.remove(0);
    us.restore(snapshot, Some(taken_at)).await;
    us.win("second", at("2026-01-01"), 10).await;
    assert_eq!((us.total().await, us.own_levels(), us.findings().await), (20, vec![3], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_standby_that_takes_no_writes_for_a_minute_is_a_finding() {
    let (eu, _) = two_regions().await;
    until(async || eu.process().status().await.standby.unwrap().behind_seconds == Some(0.0)).await;
    eu.wire().get().is_cut = true;
    let cut_at = now();
    until(async || eu.findings().await.contains(&"standby")).await;
    assert!(now().since(cut_at) > Duration::from_secs(55));
    assert!(eu.process().confirm_standby_repair().await.unwrap_err().to_string().contains("still away"));
    eu.wire().get().heal();
    until(async || eu.process().status().await.standby.unwrap().behind_seconds == Some(0.0)).await;
    assert_eq!(eu.findings().await, ["standby"]);
    assert_eq!(eu.process().confirm_standby_repair().await, Ok(true));
    assert_eq!(eu.findings().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_repair_of_the_standby_does_not_cover_an_outage_after_its_plan() {
    let (eu, _) = two_regions().await;
    let is_in_reach = async || eu.process().status().await.standby.unwrap().behind_seconds == Some(0.0);
    let outage = async || {
        until(is_in_reach).await;
        eu.wire().get().is_cut = true;
        until(async || eu.process().status().await.standby.unwrap().behind_seconds > Some(70.0)).await;
        eu.wire().get().heal();
        until(is_in_reach).await;
    };
    outage().await;
    let deployment = eu.process().deployment();
    let plan = standby_repair::plan(&deployment).await.unwrap();
    outage().await;
    assert!(standby_repair::execute(&deployment, &plan, &crate::operator::author()).await.unwrap());
    assert_eq!(eu.findings().await, ["standby"]);
}

#[tokio::test(start_paused = true)]
async fn a_standby_whose_hints_were_dropped_takes_over_with_all_the_xp_however_much_later() {
    let (eu, us) = two_regions().await;
    until(async || eu.process().status().await.standby.unwrap().behind_seconds == Some(0.0)).await;
    eu.wire().get().is_cut = true;
    eu.win("missed", at("2026-01-01"), 5).await;
    until(async || eu.findings().await.contains(&"standby")).await;
    eu.wire().get().drop_hints();
    eu.wire().get().heal();
    sleep(MARGIN * 4).await;
    assert_eq!(eu.findings().await, ["standby"]);
    us.move_here().await;
    assert_eq!(us.total().await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_region_that_returns_starts_no_change_that_fell_due_while_it_was_away() {
    let (eu, us) = two_regions().await;
    eu.process().change_curves(Curve::new(&[5]).unwrap().into(), false, Some(20_000)).await.unwrap();
    eu.switch(false);
    us.survive().await;
    let before = eu.records("xp.curves").len();
    // The link is back, and has yet to bring the news.
    us.wire().get().is_cut = false;
    eu.switch(true);
    sleep(Duration::from_secs(10)).await;
    assert_eq!(eu.records("xp.curves").len(), before);
    us.wire().get().heal();
    assert_eq!(us.process().replay(false).await.unwrap().open_gaps, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn two_homes_that_have_both_started_a_scheduled_change_agree_on_the_curves() {
    let (eu, us) = two_regions().await;
    eu.process().change_curves(Curve::new(&[5]).unwrap().into(), false, Some(2_000)).await.unwrap();
    us.wire().get().is_cut = true;
    eu.settle().await;
    us.survive().await;
    us.wire().get().heal();
    assert_eq!(us.process().replay(false).await.unwrap().open_gaps, [""; 0]);
    eu.move_here().await;
}

#[tokio::test(start_paused = true)]
async fn a_standby_that_is_added_to_running_instances_is_asked_about_a_later_rollup() {
    let (eu, us) = regions::two(1, &[10, 10, 10]).await;
    eu.keyspace.hides_standby.store(true, Relaxed);
    eu.start_route();
    eu.start_apply(limits(0));
    eu.win("first", at("2026-01-01"), 1).await;
    eu.keyspace.hides_standby.store(false, Relaxed);
    eu.win("second", at("2026-01-01"), 1).await;
    sleep(Duration::from_secs(2)).await;

    // The standby has taken over, and of all that only a rollup has arrived here.
    let later = StoreId::from_u128(u128::MAX >> 1);
    eu.keyspace.memory.tables().sums.get_mut(&ana()).unwrap().0.rollup.generation.0 = later;
    let rows = eu.keyspace.memory.tables().ledger[&ana()].len();
    let asked_at = now();
    until(async || eu.keyspace.memory.tables().contact.reached_at > Some(asked_at)).await;
    {
        let mut tables = us.keyspace.memory.tables();
        tables.id = Some(later);
        tables.home_datacenter = "us".into();
    }
    eu.play("third", at("2026-01-01"), &[("ana", "gnoll", 1)]);
    until(async || eu.keyspace.memory.tables().id == Some(later)).await;
    assert_eq!(eu.keyspace.memory.tables().ledger[&ana()].len(), rows);
}

#[tokio::test(start_paused = true)]
async fn a_player_who_changes_partition_keeps_marks_that_were_only_on_the_old_one() {
    let world = running(1 << 20).await;
    world.settle().await;
    // So that the old partition's own recovery takes longer than the new one's first match.
    let filler = prost::Message::encode_to_vec(&xpledger::wire::v1::LevelUp { level: 2, ..Default::default() });
    (0..2000).for_each(|_| world.produce("xp.level-up", ana().partition(PARTITIONS), filler.clone()));
    world.win("first", at("2026-01-01"), 10).await;
    let count = count_that_moves_ana();
    // As if its owner had died between the commit and the marks.
    world.switch(false);
    for checkpoint in world.keyspace.memory.tables().checkpoints.values_mut().flat_map(|all| all.values_mut()) {
        checkpoint.marked.level_up = 0;
    }
    world.keyspace.memory.tables().sums.get_mut(&ana()).unwrap().0.marks = Default::default();
    let repartition = tokio::spawn(world.process().repartition(count));
    until(async || world.home().partitions == count).await;
    world.play("second", at("2026-01-01"), &[("ana", "gnoll", 10)]);
    world.switch(true);
    assert_eq!(repartition.await.unwrap(), Ok(true));
    world.settle().await;
    let anas = world.level_ups().into_iter().filter(|up| up.player_id == "ana");
    assert_eq!(Vec::from_iter(anas.map(|up| (up.level, up.source_id))), [(2, "first".into()), (3, "second".into())]);
}

#[tokio::test(start_paused = true)]
async fn a_level_whose_match_is_overtaken_in_a_repartition_is_announced_once_and_names_no_match() {
    let world = running(1 << 20).await;
    world.settle().await;
    // No transaction can commit, and the match is stored all the same.
    world.broker.get().record_takes = Duration::from_secs(60);
    world.play("first", at("2026-01-01"), &[("ana", "gnoll", 10)]);
    until(async || world.keyspace.memory.tables().ledger.contains_key(&ana())).await;
    world.broker.get().record_takes = Duration::ZERO;
    world.switch(false);
    let count = count_that_moves_ana();
    world.grow_topics(count).unwrap();
    world.raise_count(count).await;
    // It is in Ana's new partition before the first match is sent on from the old one.
    world.tell_owner([(match_of("second", "2026-01-01", 10), Default::default())]).await;
    world.switch(true);
    world.settle().await;
    let told = Vec::from_iter(world.level_ups().iter().map(|up| (up.level, up.cause(), up.total_xp)));
    assert_eq!((world.total().await, told), (20, vec![(2, Cause::Unspecified, 10), (3, Cause::Match, 20)]));
}

#[tokio::test(start_paused = true)]
async fn an_owner_that_hears_of_a_repartition_after_route_does_not_judge_anothers_player() {
    let count = PARTITIONS + 1;
    // Under the new count they go to a partition that already has an owner, who is not theirs.
    let moves_to_the_other = |id: &PlayerId| (id.partition(PARTITIONS), id.partition(count)) == (1, 0);
    let player = (0..).map(|number| format!("p-{number}").parse().unwrap()).find(moves_to_the_other).unwrap();
    let send = async |home: &Home<_>, id: &str, xp: i64| {
        let item = appending(player.clone(), (match_of(id, "2026-01-01", xp), Default::default()));
        owners::tell_owners(home, [item].into_iter()).await.unwrap();
    };
    // Owners look at the journal once a second.
    for tenths in 0..10 {
        let world = running(1 << 20).await;
        world.start_apply(limits(1 << 20));
        world.grow_topics(count).unwrap();
        sleep(Duration::from_secs(30)).await;
        let before = world.home();
        // So that their owner has them in memory.
        send(&before, "first", 0).await;
        sleep(Duration::from_millis(1000 + 100 * tenths)).await;
        world.raise_count(count).await;
        send(&world.home(), "second", 10).await;
        send(&before, "third", 10).await;
        world.settle().await;
        let mut levels = world.levels();
        levels.sort();
        assert_eq!(levels, [2, 3], "after {tenths} tenths");
        world.switch(false);
    }
}

#[tokio::test(start_paused = true)]
async fn route_takes_nothing_from_the_home_for_topics_of_a_take_over_that_was_given_up() {
    let (eu, us) = regions::two(1, &[10, 10, 10]).await;
    us.names.topics(PARTITIONS).into_iter().for_each(|(topic, partitions)| us.broker.get().create(topic, partitions));
    us.start_route();
    us.switch(true);
    us.play("first", at("2026-01-01"), &[("ana", "gnoll", 1)]);
    until(async || us.broker.get().groups.get("xp.route.us").is_some_and(|group| group.generation > 1)).await;
    eu.start(None, limits(0));
    eu.settle().await;
    assert_eq!(eu.total().await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_walk_does_not_go_on_from_where_it_was_under_a_lower_count() {
    let world = running(0).await;
    world.win("first", at("2026-01-01"), 9).await;
    assert_eq!(world.process().repartition(PARTITIONS + 1).await, Ok(true));
    world.settle().await;
    world.switch(false);
    world.apply_curve(&[9]).await;
    // As a zombie would save it, who has heard of version 2 and not of the repartition.
    for checkpoint in world.keyspace.memory.tables().checkpoints.values_mut().flat_map(|all| all.values_mut()) {
        checkpoint.walk = Some((uuid::Uuid::from_u128(2), i64::MAX));
    }
    world.switch(true);
    world.settle().await;
    assert_eq!(world.levels(), [2]);
}

/// The XP that the rows stand on may be an import whose own row, with its paid levels, has yet to be replicated.
#[tokio::test(start_paused = true)]
async fn a_row_from_another_region_gives_no_level_that_the_entries_here_do_not() {
    let (eu, _) = regions::two(1, &[10, 10, 10]).await;
    eu.start(None, limits(0));
    eu.win("first", at("2026-01-01T12:00:00Z"), 0).await;
    let rows = [("second", "2026-01-01T13:00:00Z", 20, 29), ("third", "2026-01-01T14:00:00Z", 29, 30)];
    let write = stored_ahead(&eu, rows);
    eu.keyspace.memory.write(&[(ana(), write.clone())]).await.unwrap();
    assert_eq!(named_for(&eu, write).await, [(String::new(), 10)]);
}

#[tokio::test(start_paused = true)]
async fn a_former_home_that_meets_a_rollup_of_the_new_one_writes_nothing() {
    let (eu, us) = regions::two(1, &[10, 10, 10]).await;
    eu.start(None, limits(0));
    us.start(None, limits(0));
    eu.win("first", at("2025-12-01"), 1).await;
    us.survive().await;
    us.grant("unseen", 2, Paid::Nothing).await;
    us.switch(false);
    // Replication brings the rollup, and neither the grant in its tail nor the new store id.
    let sums = us.keyspace.memory.tables().sums[&ana()].clone();
    eu.keyspace.memory.tables().sums.insert(ana(), sums);
    let roll_up = Item { player: ana(), cutoff: at("2026-01-05").day(), work: Work::RollUp };
    owners::tell_owners(&eu.process().home, [roll_up].into_iter()).await.unwrap();
    eu.wire().get().is_cut = false;
    until(async || eu.keyspace.memory.tables().home_datacenter == "us").await;
    eu.wire().get().heal();
    assert_eq!(us.total().await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_fact_of_the_former_home_that_is_replicated_late_reaches_the_owners() {
    let (eu, us) = two_regions().await;
    eu.win("first", at("2026-01-01"), 10).await;
    let store = eu.keyspace.memory.tables().id.unwrap();
    us.move_here().await;
    until(async || us.findings().await.is_empty()).await;
    us.keyspace.memory.tables().facts.insert(Fact::Closed { store, gaps: Default::default(), loss: None });
    assert_eq!(us.findings().await, ["walking"]);
    until(async || us.findings().await.is_empty()).await;
}

//! The index of dead letters gives what the topics give, at a cost that does not grow. No instance runs here: each
//! story writes its letters and steps the indexer itself.

use std::ops::Range;

use prost::Message;
use xpledger::control::letters;
use xpledger::ops::dead_letters::{
    self, Closing, LetterFilter, LetterIndexer, LetterList, LettersError, Resolution, dismiss, retry,
};
use xpledger::ports::{Fault, Server};
use xpledger::wire::dead_letter::DeadLetter;
use xpledger::wire::{Reason, Rejection};

use super::*;
use crate::crash::ReplicaSet;
use crate::letters::support;
use crate::link::now;
use crate::world::{TIMING, match_ended};

const LETTERS: &str = "xp.dead-letter";
const CLOSINGS: &str = "xp.closed-letter";

/// Letter 7 cannot be decoded, and names player p-2. Each other is a match that would count if it were retried.
fn letter(number: i64) -> DeadLetter {
    let player = format!("p-{}", number % 5000);
    let (reason, value) = match number {
        7 => (Reason::Undecodable, b"m-7,p-2,gnoll".to_vec()),
        _ => {
            let game = match_ended(&format!("m-{number}"), at("2026-01-01"), &[(&player, "gnoll", 1)]);
            (if number % 3 == 0 { Reason::XpTooHigh } else { Reason::TimeAhead }, game.encode_to_vec())
        }
    };
    DeadLetter::new(Rejection::new(reason, "why"), "eu", MATCHES, 0, number, &value)
}

fn by_id(number: i64) -> LetterFilter {
    LetterFilter { id: Some(letter(number).id), ..LetterFilter::NONE }
}

fn by_reason(reason: Reason) -> LetterFilter {
    LetterFilter { reason: Some(reason.code().into()), ..LetterFilter::NONE }
}

fn by_player(player: &str) -> LetterFilter {
    LetterFilter { player: Some(player.into()), ..LetterFilter::NONE }
}

async fn stopped() -> World {
    let world = World::new(1, &[10, 10, 10]).await;
    world.broker.get().scan_chunk = Some(700);
    world
}

impl World {
    async fn refuse(&self, numbers: Range<i64>) {
        letters::send(&self.process().home, &Vec::from_iter(numbers.map(letter))).await.unwrap();
        sleep(Duration::from_secs(1)).await;
    }

    async fn index_letters(&self) {
        let Process { home, store, .. } = self.process();
        let mut indexer = LetterIndexer::new(TIMING.flush_time);
        indexer.step(&home, &store).await.unwrap();
        sleep(TIMING.flush_time).await;
        indexer.step(&home, &store).await.unwrap();
    }

    async fn list_letters(&self, filter: &LetterFilter) -> LetterList {
        dead_letters::list(&self.process().deployment(), filter, 0..100, 1 << 20).await.unwrap()
    }

    /// How many are open. Every kind of filter must list the same with the store as without it.
    async fn open_by_both(&self) -> usize {
        let mut without_store = self.process().deployment();
        without_store.store = Err(Fault::Unavailable(Server::Cassandra, "down".into()));
        let start = Time::from_millis(START_MS);
        let mut filters = vec![LetterFilter::NONE, by_reason(Reason::XpTooHigh), by_player("p-2"), by_player("p-2100")];
        filters.extend([3, 4, 1500, 2100].map(by_id));
        filters.push(LetterFilter { event: Some("m-1501".into()), ..LetterFilter::NONE });
        filters.push(LetterFilter { source: Some("us".into()), ..LetterFilter::NONE });
        filters.push(LetterFilter { since: Some(start.after(now().since(start) / 4)), ..LetterFilter::NONE });
        for filter in &filters {
            let from_topics = dead_letters::list(&without_store, filter, 0..100, 1 << 20).await.unwrap();
            let json = |list| serde_json::to_value(list).unwrap();
            assert_eq!(json(self.list_letters(filter).await), json(from_topics), "{filter:?}");
        }
        self.process().count_letters(&LetterFilter::NONE).await.unwrap()
    }

    /// Checks the count while the index is behind, and again when it has caught up.
    async fn expect_open(&self, wanted: usize) {
        assert_eq!(self.open_by_both().await, wanted, "behind");
        self.index_letters().await;
        assert_eq!(self.open_by_both().await, wanted, "caught up");
    }

    /// The records of Kafka and the rows of the index that were read since the last call.
    fn reads_for_letters(&self) -> usize {
        self.broker.get().records_read.take() + self.keyspace.cost.letter_rows.swap(0, Relaxed)
    }
}

#[tokio::test(start_paused = true)]
async fn the_index_lists_what_the_topics_hold_through_closings_repeats_and_expiry() {
    let world = stopped().await;
    world.refuse(0..1500).await;
    world.refuse(1500..2500).await;
    world.expect_open(2500).await;
    assert_eq!(world.list_letters(&by_player("p-2")).await.open, 2);

    assert_eq!(world.process().dismiss_letters(by_id(3)).await, Ok(1));
    assert_eq!(world.process().retry_letters(by_id(1500)).await.unwrap().accepted, 1);
    world.expect_open(2498).await;
    assert_eq!(world.list_letters(&by_id(3)).await.closed, Some(Resolution::new(Closing::Dismissed, "support")));
    assert_eq!(world.list_letters(&by_id(1500)).await.closed, Some(Resolution::new(Closing::Retried, "support")));

    // Written again, as after a crash, and followed by enough to fill their block.
    world.refuse(0..10).await;
    world.refuse(2500..3200).await;
    world.expect_open(3198).await;

    // Nine of those that expire have an open repeat, and one letter says that others have expired.
    world.broker.get().expire_records(LETTERS, |_, _| Some(1100));
    world.expect_open(3200 - 1100 - 1 + 9 + 1).await;
    assert_eq!(world.process().dismiss_letters(LetterFilter::NONE).await, Ok(2109));
    world.expect_open(0).await;
    world.expire_all(LETTERS);
    world.expect_open(0).await;
}

#[tokio::test(start_paused = true)]
async fn ten_times_the_letters_cost_status_the_list_and_a_dismissal_only_a_row_for_each_block() {
    let mut reads = Vec::new();
    for letters in [2048, 20_480] {
        let world = stopped().await;
        world.refuse(0..letters / 2).await;
        world.process().dismiss_letters(LetterFilter::NONE).await.unwrap();
        world.refuse(letters / 2..letters).await;
        world.index_letters().await;

        world.reads_for_letters();
        assert_eq!(world.process().status().await.open_dead_letters, Some(letters as usize / 2));
        let status = world.reads_for_letters();
        assert_eq!(world.list_letters(&by_reason(Reason::TimeAhead)).await.dead_letters.len(), 100);
        let list = world.reads_for_letters();
        let last_match = LetterFilter { event: Some(format!("m-{}", letters - 1)), ..LetterFilter::NONE };
        assert_eq!(world.process().dismiss_letters(last_match).await, Ok(1));
        reads.push([status, list, world.reads_for_letters()]);
    }
    // A dismissal reads the summaries three times: to plan, to execute, and to note how far all is closed. The
    // first two also read the match's key once more, to skip from the first open block to the match's.
    let more_blocks = 18;
    let allowed = [more_blocks, more_blocks, 3 * more_blocks + 2];
    for ((few, many), allowed) in reads[0].into_iter().zip(reads[1]).zip(allowed) {
        assert!(few < 2000 && many <= few + allowed, "{reads:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_letter_that_arrives_during_the_question_stays_open() {
    let world = stopped().await;
    let deployment = world.process().deployment();
    world.refuse(0..2).await;
    let plan = dismiss::plan(&deployment, LetterFilter::NONE, None).await.unwrap();
    let as_of = plan.as_of();
    assert_eq!(plan.letters(), 2);
    world.refuse(2..3).await;
    world.index_letters().await;
    // As the console does, which plans again in the request that confirms.
    assert_eq!(dismiss::plan(&deployment, LetterFilter::NONE, Some(as_of)).await.unwrap().letters(), 2);
    assert_eq!(dismiss::execute(&deployment, plan, &support()).await, Ok(2));

    let plan = retry::plan(&deployment, LetterFilter::NONE, None).await.unwrap();
    world.refuse(3..4).await;
    assert_eq!(retry::execute(&deployment, plan, &support()).await.unwrap().accepted, 1);
    assert_eq!(world.list_letters(&by_id(3)).await.open, 1);

    // Nor is the news that the letter has expired dismissed in its place.
    let plan = dismiss::plan(&deployment, LetterFilter::NONE, None).await.unwrap();
    world.expire_all(LETTERS);
    assert_eq!(dismiss::execute(&deployment, plan, &support()).await, Ok(0));
    assert_eq!(world.list_letters(&by_reason(Reason::RecordsLost)).await.open, 1);
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_refused_once_its_offsets_may_hold_other_letters() {
    let world = stopped().await;
    let deployment = world.process().deployment();
    let on_disk = world.broker.get().flushed();
    world.refuse(0..2).await;
    let plan = dismiss::plan(&deployment, LetterFilter::NONE, None).await.unwrap();
    world.crash_kafka(&on_disk);
    world.refuse(2..4).await;
    assert_eq!(dismiss::execute(&deployment, plan, &support()).await, Err(LettersError::PlanOutdated));
    world.expect_open(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_kafka_loses_leaves_its_letter_open_even_if_the_index_had_copied_it() {
    let world = stopped().await;
    world.refuse(0..5).await;
    let on_disk = world.broker.get().flushed();
    assert_eq!(world.process().retry_letters(by_id(3)).await.unwrap().accepted, 1);
    world.refuse(5..6).await;
    world.expect_open(5).await;

    world.crash_kafka(&on_disk);
    assert_eq!(world.list_letters(&by_id(3)).await.open, 1);
    // Other records take the lost offsets.
    world.refuse(1500..1503).await;
    assert_eq!(world.process().dismiss_letters(by_id(4)).await, Ok(1));
    world.expect_open(7).await;
    world.reads_for_letters();
    world.process().count_letters(&LetterFilter::NONE).await.unwrap();
    assert!(world.keyspace.cost.letter_rows.load(Relaxed) > 0, "another index has taken over");
}

#[tokio::test(start_paused = true)]
async fn the_index_is_made_again_after_a_crash_a_lost_keyspace_and_a_topic_that_was_made_again() {
    let world = stopped().await;
    let (empty, _) = world.snapshot();
    world.refuse(0..1100).await;
    world.process().dismiss_letters(by_id(3)).await.unwrap();
    world.expect_open(1099).await;

    for lost in [ReplicaSet::LetterKeys, ReplicaSet::LetterRows, ReplicaSet::LetterSummaries] {
        world.crash_cassandra([(lost, &empty)]);
        world.expect_open(1099).await;
    }
    world.drop_keyspace();
    world.init(Curve::default(), false).await;
    world.expect_open(1099).await;

    world.broker.get().delete(CLOSINGS);
    world.init(Curve::default(), false).await;
    world.expect_open(1100).await;

    world.broker.get().delete(LETTERS);
    world.init(Curve::default(), false).await;
    world.refuse(1500..2700).await;
    world.expect_open(1200).await;
}

#[tokio::test(start_paused = true)]
async fn a_running_instance_indexes_letters_and_stores_no_id_of_a_player_or_a_match() {
    let world = running(1 << 20).await;
    world.refuse(0..10).await;
    until(async || !world.keyspace.memory.tables().letter_summaries.is_empty()).await;
    let tables = world.keyspace.memory.tables();
    assert_eq!(tables.letters.len(), 10);
    let stored = format!("{:?}", (&tables.letter_keys, &tables.letters, &tables.letter_summaries));
    assert!(!stored.contains("p-") && !stored.contains("m-"), "{stored}");
}

//! Filling the index of dead letters.
//!
//! A letter and its closing are on different topics, and two instances may copy them at the same moment. Each side
//! first writes under the letter's key and then reads it, so at least one of them sees both, and marks the letter as
//! closed. A block's summary is made from its rows after they are written, and the fuller summary wins.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use uuid::Uuid;

use super::index::{ITEMS_PER_CALL, LetterIndex, LetterKey, LetterTopic, MirroredLetters};
use super::scan::only_extent;
use crate::control::Home;
use crate::control::durable::Unflushed;
use crate::control::mirror::{Merge, Mirror};
use crate::ports::{
    BLOCK_OFFSETS, BlockSummary, Call, Epoch, Fingerprint, IndexedLetter, Log, Offset, OpenGroup, Record, Result,
    Store, block_of,
};
use crate::wire::closed_letter::{Resolution, decode_note, note_key};
use crate::wire::dead_letter::DeadLetter;
use crate::wire::search;

/// A letter that names more is indexed as unsearchable, which bounds what one letter costs.
const MAX_PLAYERS_INDEXED: usize = 200;
/// Few, because Apply shares the nodes.
const CALLS_AT_ONCE: usize = 4;

/// Copies only records that Kafka has had time to flush. If it copied a retry's closing, and Kafka then lost that
/// together with the retried XP, the letter would stay closed with nothing counted.
pub struct LetterIndexer {
    flush_time: Duration,
    /// The index and Kafka's epoch under which the ends were seen.
    watching: Option<(Uuid, Epoch)>,
    unflushed: Unflushed<TopicEnds>,
}

struct TopicEnds {
    letters: Offset,
    closings: Offset,
}

impl LetterIndexer {
    pub fn new(flush_time: Duration) -> Self {
        Self { flush_time, watching: None, unflushed: Unflushed::new(flush_time) }
    }

    /// Copies what the topics held at an earlier step, at least the flush time ago.
    pub async fn step<L: Log, S: Store>(&mut self, home: &Home<L>, store: &S) -> Result<()> {
        let Some(MirroredLetters { index, mut letters, mut closings }) = MirroredLetters::open(home, store).await?
        else {
            return Ok(());
        };
        let epoch = letters.held.incarnation.kafka;
        if self.watching != Some((index.id, epoch)) {
            *self = Self { watching: Some((index.id, epoch)), ..Self::new(self.flush_time) };
        }
        let ends =
            TopicEnds { letters: only_extent(&letters.retained).end, closings: only_extent(&closings.retained).end };
        let Some(flushed) = self.unflushed.advance(ends) else { return Ok(()) };
        if closings.held.incarnation.kafka != epoch || home.epoch().await? != epoch {
            return Ok(());
        }
        stop_at(&mut letters, flushed.letters);
        stop_at(&mut closings, flushed.closings);
        // Closings first, so that a letter which is closed already is written once.
        closings.catch_up(&mut ClosingMerge { index: &index, note_key: note_key(letters.topic_id) }).await?;
        letters.catch_up(&mut LetterMerge { index: &index }).await
    }
}

fn stop_at<L, S>(mirror: &mut Mirror<'_, L, S>, end: Offset) {
    for extent in mirror.uncopied.values_mut() {
        extent.end = extent.end.min(end).max(extent.start);
    }
}

struct LetterMerge<'a, S> {
    index: &'a LetterIndex<'a, S>,
}

impl<S: Store> Merge for LetterMerge<'_, S> {
    async fn merge(&mut self, records: &[Record]) -> Result<()> {
        if let Some(last) = records.last() {
            self.index.note_copied(LetterTopic::Letters, Fingerprint::of(last)).await?;
        }
        for records in records.chunk_by(|one, next| block_of(one.offset) == block_of(next.offset)) {
            self.merge_block(records).await?;
        }
        Ok(())
    }
}

impl<S: Store> LetterMerge<'_, S> {
    async fn merge_block(&self, records: &[Record]) -> Result<()> {
        let index = self.index;
        let mut letters = Vec::new();
        let mut offsets = Vec::new();
        for Record { key, headers, value, offset, stamped_at, .. } in records {
            let Some(DeadLetter { source, reason, .. }) = DeadLetter::decode(key, headers, Vec::new()) else {
                continue;
            };
            let Ok(id) = Uuid::try_parse_ascii(key) else { continue };
            offsets.extend(keys_of(index, id, value).into_iter().map(|key| (key, *offset)));
            let refused_at = *stamped_at;
            letters.push(IndexedLetter {
                offset: *offset,
                id,
                refused_at,
                source,
                reason,
                repeats: None,
                is_closed: false,
            });
        }
        write_all(offsets.chunks(ITEMS_PER_CALL).map(|some| index.store.save_letter_offsets(some)).collect()).await?;

        let ids: Vec<Uuid> = letters.iter().map(|letter| letter.id).collect();
        for (letter, history) in letters.iter_mut().zip(index.histories(&ids).await?) {
            letter.repeats = history.offsets.range(..letter.offset).next_back().copied();
            letter.is_closed = history.resolution.is_some();
        }
        write_all(letters.chunks(ITEMS_PER_CALL).map(|some| index.store.save_letters(index.id, some)).collect())
            .await?;
        summarise(index, block_of(records[0].offset)).await
    }
}

fn keys_of<S: Store>(index: &LetterIndex<'_, S>, id: Uuid, value: &[u8]) -> BTreeSet<Uuid> {
    let own = index.hash(&LetterKey::Letter(id));
    if value.is_empty() {
        return [own].into();
    }
    let unsearchable = [own, index.hash(&LetterKey::Unsearchable)].into();
    let Some((event, awards)) = search::content(value) else { return unsearchable };
    let players: BTreeSet<&str> = awards.iter().map(|award| award.player_id.as_str()).collect();
    if players.len() > MAX_PLAYERS_INDEXED {
        return unsearchable;
    }
    let players = players.into_iter().map(|player| index.hash(&LetterKey::Player(player)));
    players.chain([own, index.hash(&LetterKey::Event(&event))]).collect()
}

struct ClosingMerge<'a, S> {
    index: &'a LetterIndex<'a, S>,
    note_key: String,
}

impl<S: Store> Merge for ClosingMerge<'_, S> {
    async fn merge(&mut self, records: &[Record]) -> Result<()> {
        let index = self.index;
        let store = index.store;
        if let Some(last) = records.last() {
            index.note_copied(LetterTopic::Closings, Fingerprint::of(last)).await?;
        }
        let mut ids = Vec::new();
        let mut resolutions = Vec::new();
        for record in records {
            if let Some((id, resolution)) = Resolution::decode(&record.key, &record.headers, &record.value) {
                ids.push(id);
                resolutions.push((index.hash(&LetterKey::Letter(id)), resolution));
            }
        }
        write_all(resolutions.chunks(ITEMS_PER_CALL).map(|some| store.save_resolutions(some)).collect()).await?;

        let histories = index.histories(&ids).await?;
        let offsets: BTreeSet<Offset> = histories.into_iter().flat_map(|history| history.offsets).collect();
        let offsets = Vec::from_iter(offsets);
        write_all(offsets.chunks(ITEMS_PER_CALL).map(|some| store.close_letters(index.id, some)).collect()).await?;
        for block in BTreeSet::from_iter(offsets.iter().map(|offset| block_of(*offset))) {
            summarise(index, block).await?;
        }

        let note = records.iter().filter_map(|record| decode_note(&self.note_key, &record.key, &record.value)).max();
        if let Some(closed_before) = note {
            store.save_letter_offsets(&[(index.hash(&LetterKey::ClosedBefore), closed_before)]).await?;
        }
        Ok(())
    }
}

async fn summarise<S: Store>(index: &LetterIndex<'_, S>, block: Offset) -> Result<()> {
    let letters = index.letters(block..block + BLOCK_OFFSETS).await?;
    index.store.save_block_summary(index.id, block, &summary_of(&letters)).await
}

fn summary_of(letters: &[IndexedLetter]) -> BlockSummary {
    let mut facts = 0;
    let mut groups = BTreeMap::new();
    for IndexedLetter { refused_at, source, reason, repeats, is_closed, .. } in letters {
        facts += 1 + i64::from(*is_closed) + i64::from(repeats.is_some());
        if *is_closed || repeats.is_some() {
            continue;
        }
        let group = groups.entry((source, reason)).or_insert_with(|| OpenGroup {
            source: source.clone(),
            reason: reason.clone(),
            count: 0,
            earliest: *refused_at,
            latest: *refused_at,
        });
        group.count += 1;
        group.earliest = group.earliest.min(*refused_at);
        group.latest = group.latest.max(*refused_at);
    }
    let first_repeated = letters.iter().filter(|letter| !letter.is_closed).filter_map(|letter| letter.repeats).min();
    BlockSummary { facts, open: groups.into_values().collect(), first_repeated }
}

async fn write_all(writes: Vec<impl Call<()>>) -> Result<()> {
    stream::iter(writes).buffer_unordered(CALLS_AT_ONCE).try_collect().await
}

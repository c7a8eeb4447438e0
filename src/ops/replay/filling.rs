//! Which gaps a replay fills, and what is recorded of the others.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{Replay, Report, Scope};
use crate::apply::recover::survey;
use crate::control::held::HeldOffsets;
use crate::control::journal;
use crate::control::journal::{Gap, GapKind, Gaps, Journal};
use crate::ledger::StoreId;
use crate::ops::regions::clusters;
use crate::ops::regions::drain::{Drain, Drained};
use crate::ops::source_offsets::Topics;
use crate::ops::{grant, source_offsets, wait};
use crate::ports::{Epoch, Fault, Interruption, Log, Result, Store, TopicIds};
use crate::route::Feed;
use crate::wire::journal::{Fact, Loss, TopicId};

/// Lines of a loss that are shown and recorded.
const MAX_LOSSES_LISTED: usize = 20;

/// What was known before the sources were read.
pub struct Filling {
    gaps: Vec<Gap>,
    pub holds_back: bool,
    /// Of each feed.
    topics: Vec<TopicIds>,
    /// By the gap that each former home has left.
    drained: BTreeMap<Uuid, Drained>,
    /// Under another epoch, Kafka may have lost some of what the replay sent.
    epoch: Epoch,
}

impl<L: Log, S: Store> Replay<'_, L, S> {
    /// `None` if there is no gap for this replay to close.
    pub(super) async fn start_filling(&self, store_id: StoreId) -> Result<Option<Filling>> {
        let Self { home, store, progress, .. } = *self;
        if matches!(self.scope, Scope::Part { .. }) {
            return Ok(None);
        }
        grant::index::catch_up(home, store).await?;
        let Gaps { open, undrained, .. } = survey(home, store).await?.gaps();
        if open.is_empty() && undrained.is_empty() {
            return Ok(None);
        }
        // Only an owner can tell whether its marks are in doubt.
        let recovered_in = wait::recovered(home, store, progress).await?;
        let now = survey(home, store).await?;
        if [recovered_in, now.store_id] != [store_id; 2] {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        let Gaps { mut open, undrained, .. } = now.gaps();
        open.retain(|gap| gap.kind != GapKind::Regrouping);

        let journal = Journal::read(home, store).await?;
        let mut topics = Vec::new();
        for feed in self.feeds {
            topics.push(self.note_topics(feed, &journal).await?);
        }
        let by_player = &home.names.by_player;
        // A home that has returned has refilled this store from its old topics. A drain would only double them.
        let was_here = |gap: &&Gap| {
            journal.move_behind(gap).is_some_and(|moved| moved.left.get(by_player) == now.topics.get(by_player))
        };
        let to_drain: Vec<Gap> = open.iter().filter(|gap| !was_here(gap)).chain(&undrained).cloned().collect();
        let mut drained = self.drain_former_homes(store_id, &to_drain, &journal).await?;
        drained.extend(open.iter().filter(was_here).map(|gap| (gap.id, Drained::default())));
        let gaps = [&open[..], &undrained].concat();
        Ok(Some(Filling { gaps, holds_back: !open.is_empty(), topics, drained, epoch: now.incarnation.kafka }))
    }

    /// The gap may be in the journal itself, and Route tells it of a topic only once.
    async fn note_topics(&self, feed: &Feed<L>, journal: &Journal) -> Result<TopicIds> {
        let Topics { extents, ids } = Topics::of(feed).await?;
        let source = &feed.source.name;
        let is_new =
            |(name, id): &(&String, &TopicId)| !journal.source_topics().any(|known| known == (source, *name, **id));
        let facts = ids.iter().filter(is_new).map(|(name, id)| journal::first_sight(source, name, *id, &extents));
        journal::record(self.home, self.store, &facts.collect::<Vec<_>>()).await?;
        Ok(ids)
    }

    /// The sources' first offsets are looked at only now, because retention may have overtaken the reading.
    pub(super) async fn close(&self, store_id: StoreId, filling: Filling, report: &mut Report) -> Result<Option<Fact>> {
        let Filling { mut gaps, topics: before, drained, epoch, .. } = filling;
        let Self { home, store, .. } = *self;
        let held = HeldOffsets::current(home, store, store_id).await?;
        if held.incarnation.kafka != epoch {
            return Err(Fault::Interrupted(Interruption::ServerRestarted));
        }
        if gaps.iter().any(|gap| gap.kind == GapKind::Input) {
            let mut sources = Vec::new();
            for (feed, before) in self.feeds.iter().zip(before) {
                let mut topics = Topics::of(feed).await?;
                topics.ids.retain(|name, id| before.get(name) == Some(id));
                sources.push((feed.source.name.as_str(), topics));
            }
            let held = held.read(store).await?;
            let journal = Journal::read(home, store).await?;
            report.lost = source_offsets::out_of_reach(&sources, &held, &journal);
        }
        let input_is_filled = report.lost.is_empty();
        let is_filled = |gap: &Gap| match drained.get(&gap.id) {
            Some(drained) => drained.lost.is_empty(),
            None => gap.kind == GapKind::Input && input_is_filled,
        };
        report.lost.extend(drained.values().flat_map(|drained| drained.lost.clone()));
        report.lost.splice(..0, journal::describe(gaps.iter().filter(|gap| !is_filled(gap))));
        if let more @ 1.. = report.lost.len().saturating_sub(MAX_LOSSES_LISTED) {
            report.lost.splice(MAX_LOSSES_LISTED.., [format!("and {more} more")]);
        }
        let loss = match &self.scope {
            Scope::Whole { loss_accepted_by: Some(author) } if !report.lost.is_empty() => {
                Some(Loss { at: home.now(), author: author.clone(), lost: report.lost.clone() })
            }
            _ => None,
        };
        gaps.retain(|gap| loss.is_some() || is_filled(gap));
        report.gaps_closed = gaps.len();
        let closed = gaps.iter().map(|gap| gap.id).collect();
        let closing = (!gaps.is_empty()).then_some(Fact::Closed { store: store_id, gaps: closed, loss });
        journal::record(home, store, closing.as_slice()).await?;
        Ok(closing)
    }

    /// Says for each move's gap what its former home could not give.
    async fn drain_former_homes(
        &self,
        store_id: StoreId,
        gaps: &[Gap],
        journal: &Journal,
    ) -> Result<BTreeMap<Uuid, Drained>> {
        let Self { home, store, feeds, progress, .. } = self;
        let mut all = BTreeMap::new();
        if gaps.iter().all(|gap| gap.kind != GapKind::FormerHome) {
            return Ok(all);
        }
        let clusters = clusters::answering(home, feeds).await;
        for (gap, moved) in gaps.iter().filter_map(|gap| Some((gap, journal.move_behind(gap)?))) {
            let grants = &feeds[0].source;
            let drained = match clusters::find(&clusters, &moved.left) {
                Some(former) => {
                    Drain { home, store: *store, store_id, former, moved, grants, progress }.run(false).await?
                }
                None => Drained::out_of_reach(moved),
            };
            all.insert(gap.id, drained);
        }
        Ok(all)
    }
}

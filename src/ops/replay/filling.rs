//! Which gaps a replay fills, and what is recorded of the others.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::apply::recover::recovery_snapshot;
use crate::control::held::HeldOffsets;
use crate::control::journal::{Gap, GapKind, Gaps, Journal};
use crate::control::{Home, journal};
use crate::ops::regions::clusters;
use crate::ops::regions::drain::{Drain, Drained, NewHome};
use crate::ops::source_offsets::Topics;
use crate::ops::{OnProgress, grant, source_offsets, wait};
use crate::ports::{Epoch, Fault, Interruption, Log, Result, Store, TopicIds};
use crate::primitives::StoreId;
use crate::route::Feed;
use crate::wire::journal::{Fact, Loss, TopicId};

/// Lines of a loss that are shown and recorded.
const MAX_LOSSES_LISTED: usize = 20;

pub struct GapFiller<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    /// As it was when the replay began.
    pub store_id: StoreId,
    /// The grants topic, and then every source.
    pub feeds: &'a [Feed<L>],
    pub progress: OnProgress<'a>,
}

pub struct Filled {
    pub gaps_closed: usize,
    /// What no replay can bring back.
    pub lost: Vec<String>,
    /// The fact that closed them.
    pub closing: Option<Fact>,
}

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

impl<L: Log, S: Store> GapFiller<'_, L, S> {
    /// `None` if there is no gap for this replay to close.
    pub async fn start(&self) -> Result<Option<Filling>> {
        let Self { home, store, store_id, progress, .. } = *self;
        grant::index::catch_up(home, store).await?;
        let Gaps { open, undrained, .. } = recovery_snapshot(home, store).await?.gaps();
        if open.is_empty() && undrained.is_empty() {
            return Ok(None);
        }
        // Only an owner can tell whether its marks are in doubt.
        let recovered_in = wait::recovered(home, store, progress).await?;
        let now = recovery_snapshot(home, store).await?;
        if recovered_in != store_id || now.store_id != store_id {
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
        let mut drained = self.drain_former_homes(&to_drain, &journal).await?;
        drained.extend(open.iter().filter(was_here).map(|gap| (gap.id, Drained::default())));
        let gaps = [&open[..], &undrained].concat();
        Ok(Some(Filling { gaps, holds_back: !open.is_empty(), topics, drained, epoch: now.incarnation.kafka }))
    }

    /// Records the source's topics in the journal. Route does that only once, and the journal may be what was lost.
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
    pub async fn close(&self, filling: Filling, loss_accepted_by: Option<&str>) -> Result<Filled> {
        let Filling { mut gaps, topics: before, drained, epoch, .. } = filling;
        let Self { home, store, store_id, .. } = *self;
        let held = HeldOffsets::current(home, store, store_id).await?;
        if held.incarnation.kafka != epoch {
            return Err(Fault::Interrupted(Interruption::ServerRestarted));
        }
        let mut lost = Vec::new();
        if gaps.iter().any(|gap| gap.kind == GapKind::Input) {
            let mut sources = Vec::new();
            for (feed, before) in self.feeds.iter().zip(before) {
                let mut topics = Topics::of(feed).await?;
                topics.ids.retain(|name, id| before.get(name) == Some(id));
                sources.push((feed.source.name.as_str(), topics));
            }
            let held = held.read(store).await?;
            let journal = Journal::read(home, store).await?;
            lost = source_offsets::out_of_reach(&sources, &held, &journal);
        }
        let input_is_filled = lost.is_empty();
        let is_filled = |gap: &Gap| match drained.get(&gap.id) {
            Some(drained) => drained.lost.is_empty(),
            None => gap.kind == GapKind::Input && input_is_filled,
        };
        lost.extend(drained.values().flat_map(|drained| drained.lost.clone()));
        lost.splice(..0, journal::describe(gaps.iter().filter(|gap| !is_filled(gap))));
        if let more @ 1.. = lost.len().saturating_sub(MAX_LOSSES_LISTED) {
            lost.splice(MAX_LOSSES_LISTED.., [format!("and {more} more")]);
        }
        let accepted_by = loss_accepted_by.filter(|_| !lost.is_empty());
        let loss = accepted_by.map(|author| Loss { at: home.now(), author: author.to_owned(), lost: lost.clone() });
        gaps.retain(|gap| loss.is_some() || is_filled(gap));
        let closed = gaps.iter().map(|gap| gap.id).collect();
        let closing = (!gaps.is_empty()).then_some(Fact::Closed { store: store_id, gaps: closed, loss });
        journal::record(home, store, closing.as_slice()).await?;
        Ok(Filled { gaps_closed: gaps.len(), lost, closing })
    }

    /// Says for each move's gap what its former home could not give.
    async fn drain_former_homes(&self, gaps: &[Gap], journal: &Journal) -> Result<BTreeMap<Uuid, Drained>> {
        let Self { home, store, store_id, feeds, progress } = *self;
        let mut all = BTreeMap::new();
        if gaps.iter().all(|gap| gap.kind != GapKind::FormerHome) {
            return Ok(all);
        }
        let clusters = clusters::answering(home, feeds).await;
        for (gap, moved) in gaps.iter().filter_map(|gap| Some((gap, journal.move_behind(gap)?))) {
            let grants = &feeds[0].source;
            let drained = match clusters::find(&clusters, &moved.left) {
                Some(former) => {
                    Drain { home, store, store_id, former, moved, grants, progress }.run(NewHome::Started).await?
                }
                None => Drained::out_of_reach(moved),
            };
            all.insert(gap.id, drained);
        }
        Ok(all)
    }
}

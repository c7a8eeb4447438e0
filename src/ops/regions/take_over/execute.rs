//! Carrying a take-over out. The former home stops at the fact of the move, and the new one starts at the
//! store id. All that lies between can be done again, so an interrupted take-over is simply repeated.

use std::collections::BTreeMap;

use super::error::TakeOverError;
use super::plan::TakeOverPlan;
use crate::control::erasures::Erasures;
use crate::control::journal::Journal;
use crate::control::mirror::MirroredTable;
use crate::control::{Home, curves, held, journal};
use crate::ops::activity::{Action, AuditEntry, Ending};
use crate::ops::privacy::progress;
use crate::ops::regions::clusters;
use crate::ops::regions::drain::{Drain, FORMER, NewHome};
use crate::ops::{Author, Deployment, OnProgress, curve, init, topics};
use crate::ports::{Checkpoint, Contact, Fault, Interruption, Log, Result, Store, TopicIds};
use crate::wire::announcement::PerOutput;
use crate::wire::input::Source;
use crate::wire::journal::{Fact, Move};

/// An ordinary `init` must follow. Returns what the drains could not bring over.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &TakeOverPlan<L>,
    author: &Author,
    progress: OnProgress<'_>,
) -> Result<Vec<String>, TakeOverError> {
    let store = deployment.store()?;
    let home = &deployment.home.following(&plan.journal);
    let take_over = TakeOver { home, store, grants: &deployment.grants.source, plan, progress };
    let entry = AuditEntry::new(Action::TakeOver, format!("Moved the home to {}", store.datacenter()));
    author.record(deployment, entry, take_over.run(), |_| Ending::Done).await
}

struct TakeOver<'a, L, S> {
    home: &'a Home<L>,
    store: &'a S,
    grants: &'a Source,
    plan: &'a TakeOverPlan<L>,
    progress: OnProgress<'a>,
}

impl<L: Log, S: Store> TakeOver<'_, L, S> {
    async fn run(&self) -> Result<Vec<String>, TakeOverError> {
        let Self { home, store, plan, .. } = *self;
        topics::create_ours(home).await?;
        topics::grow(home, home.partitions).await?;
        home.log.check_topics(&home.names, home.partitions).await?;
        self.carry_curves().await?;

        let topics = home.topic_ids().await?;
        let is_this_one = |last: &&Move| last.topics == topics && last.datacenter == store.datacenter();
        let moved = match plan.journal.unfinished_move().filter(is_this_one) {
            Some(unfinished) => unfinished.clone(),
            None => self.prepare(topics.clone()).await?,
        };
        // The fact of the move is written first. It stops instances here from starting too early, and stops the former
        // home from taking the ids of these topics for gaps of its own.
        let mut facts = vec![Fact::Moved(moved.clone())];
        facts.extend(plan.journal.facts.iter().cloned());
        facts.extend(topics.iter().map(|(name, id)| Fact::Topic { name: name.clone(), id: *id }));
        journal::record(home, store, &facts).await?;
        Erasures::default().sync(home, store, (moved.store, topics[&home.names.erasures])).await?;

        let lost = self.drain_all(&moved).await?;
        // An earlier time as the home may have left progress of players who have been erased since.
        progress::remove_erased(home, store, None).await?;
        store.save_contact(Contact { reached_at: Some(home.now()), ..Contact::default() }).await?;
        store.give_id(moved.store, Some(plan.old_id), home.partitions).await?;
        if store.id().await? != Some(moved.store) {
            return Err(Fault::Interrupted(Interruption::StoreChanged).into());
        }
        Ok(lost)
    }

    async fn carry_curves(&self) -> Result<(), TakeOverError> {
        let Self { home, plan, .. } = *self;
        let wanted = match plan.former() {
            Some(former) => curves::read(&former.home).await?,
            None => self.store.curves().await?,
        };
        if wanted.current().is_none() {
            return Err(TakeOverError::NoCurve);
        }
        if !curve::extend(home, self.store, &wanted).await? {
            return Err(TakeOverError::CurvesDiverged { topic: home.names.curves.clone() });
        }
        Ok(())
    }

    /// Saves what the new store starts from, before anything can use it.
    async fn prepare(&self, topics: TopicIds) -> Result<Move> {
        let Self { home, store, plan, .. } = *self;
        let names = &home.names;
        let id = init::next_id(plan.new_id, &plan.journal, Some(plan.old_id));
        let mut held = held::last_noted(store, plan.old_id).await?;
        // The erasures topic here may be an old one, and has to be filled up again.
        held.retain(|(name, ..), _| name != MirroredTable::Erasures.name() && plan.standby_ends.is_some());

        let ends = home.log.extents(&names.split_by_owner()).await?;
        let mut checkpoints = BTreeMap::new();
        for (&number, old) in plan.checkpoints.iter().filter(|_| plan.standby_ends.is_some()) {
            let (input, level_up) = old.topics.unwrap_or_default();
            for (topic, offset) in
                [(input, old.input), (level_up, old.marked.level_up), (old.revoked_topic, old.marked.revoked)]
            {
                held.insert((FORMER.to_owned(), topic, number), offset);
            }
            // What these topics hold from an earlier time as the home is in the store, or comes by a drain.
            let end = |partition| ends.get(&partition).map_or(0, |extent| extent.end);
            let start = Checkpoint {
                topics: Some((topics[&names.by_player], topics[&names.level_up])),
                input: end(home.input(number)),
                revoked_topic: topics[&names.revoked],
                marked: PerOutput::from_fn(|topic| end(home.output(topic, number))),
                curve_walked: old.curve_walked,
                closings_walked: old.closings_walked.clone(),
                saved_at: old.saved_at,
                ..Checkpoint::default()
            };
            checkpoints.insert(number, start);
        }
        store.save_source_offsets(id, &held).await?;
        store.save_checkpoints(id, &checkpoints).await?;
        let from = plan.standby_ends.map(|_| plan.old_id);
        let datacenter = store.datacenter().to_owned();
        Ok(Move {
            store: id,
            from,
            datacenter,
            topics,
            left: plan.left.clone(),
            at: home.now(),
            read_from: plan.read_from,
        })
    }

    /// Every former home that answers, oldest first. On the way back, this cluster is one of them.
    async fn drain_all(&self, moved: &Move) -> Result<Vec<String>> {
        let Self { home, store, grants, plan, progress } = *self;
        let mut lost = Vec::new();
        let journal = Journal::copy(store).await?;
        let gaps = journal.gaps(&home.names, moved.store, &moved.topics).undrained;
        for (gap, its) in gaps.iter().filter_map(|gap| Some((gap, journal.move_behind(gap)?))) {
            let Some(former) = clusters::find(&plan.clusters, &its.left) else { continue };
            let drain = Drain { home, store, store_id: moved.store, former, moved: its, grants, progress };
            let new_home = if its == moved { NewHome::NotStarted } else { NewHome::Started };
            let mut drained = drain.run(new_home).await?;
            if drained.lost.is_empty() {
                let closing = Fact::Closed { store: moved.store, gaps: [gap.id].into(), loss: None };
                journal::record(home, store, &[closing]).await?;
            }
            lost.append(&mut drained.lost);
        }
        Ok(lost)
    }
}

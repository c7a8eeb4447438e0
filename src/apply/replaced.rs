//! Revocations that Kafka and Cassandra have both lost, though Kafka has kept a level-up that followed them.
//!
//! Such a level-up proves its revocation. It replaces the level-ups of earlier rounds from its own level upwards, and
//! a subscriber who is not told so pays that level twice. So the revocation is made again from the level-up topic.

use std::collections::{BTreeMap, BTreeSet};

use super::outputs;
use super::recover::RecoverySnapshot;
use crate::control::Home;
use crate::group::membership::GroupSession;
use crate::ledger::{Erased, Mark, Round, revocation_id};
use crate::ports::{Extents, Log, Result, Store};
use crate::primitives::{MiniId, PlayerId, Time};
use crate::store::load::Loader;
use crate::wire::announcement::{Announcement, OutputTopic};
use crate::wire::{timestamp, v1};

/// The person's own reason is lost with the revocation.
const REASON: &str = "its revocation was lost in a crash";

type Mini = (PlayerId, MiniId);

/// For some minis, the first level-up of each round that the store has no mark of.
#[derive(Default)]
struct NewRounds(BTreeMap<Mini, BTreeMap<Round, Mark>>);

/// The revocations that the level-ups since a partition's durable point prove, and that neither the topic nor
/// `from_outbox` has. Each mini's are in their order.
pub async fn lost_revocations<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    session: &GroupSession<'_>,
    snapshot: &RecoverySnapshot<'_>,
    number: i32,
    from_outbox: &[(i32, Announcement)],
    erased: &Erased,
) -> Result<Vec<Announcement>> {
    let mut rounds = NewRounds::default();
    let retained = &snapshot.extents[&number].outputs.level_up;
    let durable = snapshot.checkpoint(number).durable.marked.level_up.clamp(retained.start, retained.end);
    let recent = Extents::from([(home.output(OutputTopic::LevelUp, number), durable..retained.end)]);
    outputs::read(home, session, &recent, |announcement| rounds.add(&announcement)).await?;
    rounds.0.retain(|(player, _), _| !erased.has(player));
    rounds.leave_out_marked(&Loader { store, retry_policy: session.retry_policy() }).await?;
    if rounds.0.is_empty() {
        return Ok(Vec::new());
    }

    let mut all = home.output_extents().await?;
    all.retain(|partition, _| rounds.0.keys().any(|(player, _)| home.may_hold(partition.number, player)));
    let mut implied = BTreeMap::new();
    let mut revoked = BTreeSet::new();
    let mut take = |announcement: Announcement| match (rounds.mini_of(&announcement), announcement) {
        (None, _) => {}
        (Some(_), Announcement::Revoked(message)) => drop(revoked.insert(message.level_up_id)),
        (Some(mini), Announcement::LevelUp(message)) => {
            let revocation = rounds.revocation_of(&mini, message, home.now());
            implied.extend(revocation.map(|revocation| (revocation.level_up_id.clone(), revocation)));
        }
    };
    outputs::read(home, session, &all, &mut take).await?;
    from_outbox.iter().for_each(|(_, announcement)| take(announcement.clone()));

    implied.retain(|level_up_id, _| !revoked.contains(level_up_id));
    let mut lost = Vec::from_iter(implied.into_values().map(Announcement::Revoked));
    lost.sort_by_key(Announcement::order);
    Ok(lost)
}

impl NewRounds {
    fn add(&mut self, announcement: &Announcement) {
        if let Announcement::LevelUp(v1::LevelUp { round: round @ 1.., level, .. }) = announcement
            && let Some(mini) = announcement.player_and_mini()
        {
            let mark = Mark { round: *round, level: *level };
            let first = self.0.entry(mini).or_default().entry(mark.round).or_insert(mark);
            *first = mark.min(*first);
        }
    }

    /// A mark is raised only once its revocation is in the outbox. This leaves nothing unless Cassandra has crashed too.
    async fn leave_out_marked<S: Store>(&mut self, loader: &Loader<'_, S>) -> Result<()> {
        let mut players = Vec::from_iter(self.0.keys().map(|(player, _)| player.clone()));
        players.dedup();
        for (player, head) in loader.heads(&players).await? {
            for (mini, mark) in head.marks.0 {
                if let Some(rounds) = self.0.get_mut(&(player.clone(), mini)) {
                    rounds.retain(|round, _| *round > mark.round);
                }
            }
        }
        self.0.retain(|_, rounds| !rounds.is_empty());
        Ok(())
    }

    /// `None` unless it is one of these minis.
    fn mini_of(&self, announcement: &Announcement) -> Option<Mini> {
        announcement.player_and_mini().filter(|mini| self.0.contains_key(mini))
    }

    /// `None` if no new round has replaced the level-up.
    fn revocation_of(&self, mini: &Mini, level_up: v1::LevelUp, now: Time) -> Option<v1::LevelRevoked> {
        let v1::LevelUp { id, player_id, mini_id, level, round, curve, reward, .. } = level_up;
        let first = self.0.get(mini)?.values().find(|first| first.round > round && first.level <= level)?;
        Some(v1::LevelRevoked {
            id: revocation_id(&mini.0, &mini.1, Mark { round: first.round, level }).into(),
            level_up_id: id,
            player_id,
            mini_id,
            level,
            curve,
            reward,
            reason: REASON.into(),
            revoked_at: Some(timestamp(now)),
            round: first.round,
            level_kept: first.level.saturating_sub(1),
            source_id: String::new(),
        })
    }
}

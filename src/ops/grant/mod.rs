//! Grants and imports: all or nothing, and once for each id.

pub mod index;

use std::collections::BTreeMap;
use std::time::Duration;

use prost::Message;
use serde::Serialize;

use super::{OnProgress, loader};
use crate::ledger::{Curve, EventId, Level, MiniId, PlayerId, Time};
use crate::pipeline::Home;
use crate::pipeline::ports::{Fault, Log, Outcome, Outgoing, Store, TopicPartition, Transactor};
use crate::pipeline::retry::Pause;
use crate::wire::input::MAX_AWARDS;
use crate::wire::{timestamp, v1, xp_parts};

/// A grant is held in memory, and goes out in one transaction.
pub const MAX_GRANT_AWARDS: usize = 5_000_000;
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);
/// Two grants at once fence each other, and the loser tries again.
const ATTEMPTS: usize = 10;

pub type Amounts = BTreeMap<(PlayerId, MiniId), Amount>;

#[derive(Clone, Debug)]
pub struct Grant {
    pub id: EventId,
    pub reason: String,
    pub author: String,
    pub amounts: Amounts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub xp: i64,
    pub paid: Paid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paid {
    Nothing,
    UpTo(Level),
    /// Up to the level that the XP gives under the curve of the day.
    AsEarned,
}

impl Amount {
    fn paid_level(self, curve: &Curve) -> Level {
        match self.paid {
            Paid::Nothing => 0,
            Paid::UpTo(level) => level,
            Paid::AsEarned => curve.level(self.xp),
        }
    }
}

/// What has been sent under a grant's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Earlier {
    Nothing,
    TheSame,
    Another,
}

/// Sends the grant if there is [`Earlier::Nothing`]. It needs no store while the grants topic is whole.
pub async fn send<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    grant: &Grant,
    curve: &Curve,
) -> Outcome<Earlier> {
    let mut pause = Pause::up_to(Duration::from_secs(30));
    let mut attempts = 0;
    loop {
        // One fixed id: from here on, whoever else is sending a grant cannot commit it unseen.
        let transactor = home.log.transactor(&home.names.grant_transactions(), TRANSACTION_TIMEOUT).await?;
        let earlier = find(home, store, grant, curve).await?;
        if earlier != Earlier::Nothing {
            return Ok(earlier);
        }
        let partition = TopicPartition::new(&home.names.grants, 0);
        let record =
            |message: v1::XpGranted| Outgoing::new(partition.clone(), grant.id.as_str(), message.encode_to_vec());
        let records: Vec<Outgoing> = messages(grant, curve, home.now()).map(record).collect();
        attempts += 1;
        match transactor.commit(records, None).await {
            Ok(_) => {
                // It has been sent whatever becomes of this, and running instances index it too.
                if let Some(store) = store {
                    index::catch_up(home, store).await.ok();
                }
                return Ok(Earlier::Nothing);
            }
            Err(fault @ Fault::Unavailable(..)) if attempts < ATTEMPTS => pause.after(Err(fault)).await?,
            Err(fault) => return Err(fault),
        }
    }
}

pub async fn find<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    grant: &Grant,
    curve: &Curve,
) -> Outcome<Earlier> {
    let index::Found { parts, doubt } = index::look(home, store, &grant.id).await?;
    if parts.is_empty() {
        return doubt.map_or(Ok(Earlier::Nothing), |doubt| {
            Err(Fault::Fatal(format!("the id may have been used, because {doubt}")))
        });
    }
    let awards =
        grant.amounts.iter().map(|((player, mini), amount)| (player, mini, amount.xp, amount.paid_level(curve)));
    let (ours, sent) = (index::digest(awards), index::total(parts.into_iter()));
    // Paid levels that follow from the curve may have changed with it, and the sheet is still the same sheet.
    let follows_the_curve = grant.amounts.values().any(|amount| amount.paid == Paid::AsEarned);
    let same = ours.amounts == sent.amounts && (follows_the_curve || ours.paid_levels == sent.paid_levels);
    Ok(if same { Earlier::TheSame } else { Earlier::Another })
}

/// The parts of one amount stay in one message, where they add up.
fn messages<'a>(grant: &'a Grant, curve: &'a Curve, now: Time) -> impl Iterator<Item = v1::XpGranted> + 'a {
    let mut amounts = grant.amounts.iter().peekable();
    std::iter::from_fn(move || {
        let mut awards = Vec::new();
        while let Some(((player, mini), amount)) =
            amounts.next_if(|(_, amount)| awards.is_empty() || awards.len() + xp_parts(amount.xp).len() <= MAX_AWARDS)
        {
            let paid_level = Some(amount.paid_level(curve)).filter(|level| *level > 0);
            let award =
                |xp: i32| v1::Award { player_id: player.to_string(), mini_id: mini.to_string(), xp, paid_level };
            awards.extend(xp_parts(amount.xp).map(award));
        }
        (!awards.is_empty()).then(|| v1::XpGranted {
            grant_id: grant.id.to_string(),
            granted_at: Some(timestamp(now)),
            awards,
            reason: grant.reason.clone(),
            author: grant.author.clone(),
        })
    })
}

/// What a grant would do if it were applied now.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Effect {
    /// Players with no XP yet. In a grant, many of them suggest mistyped ids.
    pub new_players: u64,
    pub minis_gaining_levels: u64,
    pub minis_losing_levels: u64,
    pub level_ups: u64,
}

pub async fn effect<S: Store>(store: &S, grant: &Grant, curve: &Curve, progress: OnProgress<'_>) -> Outcome<Effect> {
    let mut ids: Vec<PlayerId> = grant.amounts.keys().map(|(player, _)| player.clone()).collect();
    ids.dedup();
    let (mut effect, mut amounts) = (Effect::default(), grant.amounts.iter().peekable());
    for page in ids.chunks(1000) {
        for (id, player) in page.iter().zip(loader(store).players(page).await?) {
            let totals = player.totals();
            effect.new_players += u64::from(totals.entries == 0);
            while let Some(((_, mini), amount)) = amounts.next_if(|((player, _), _)| player == id) {
                let balance = totals.minis.get(mini).copied().unwrap_or_default();
                let (before, after) = (curve.level(balance.xp), curve.level(balance.xp.saturating_add(amount.xp)));
                effect.minis_gaining_levels += u64::from(after > before);
                effect.minis_losing_levels += u64::from(after < before);
                let settled = player.marks.settled(mini, balance).max(amount.paid_level(curve));
                effect.level_ups += u64::from(after.saturating_sub(settled));
            }
        }
        progress("reading players", 1.0 - amounts.len() as f64 / grant.amounts.len() as f64);
    }
    Ok(effect)
}

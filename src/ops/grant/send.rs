//! Putting a grant on the grants topic: all or nothing, and once for each id.

use std::time::Duration;

use prost::Message;

use super::error::GrantError;
use super::model::{Grant, Paid, Purpose};
use super::refusals::{self, Unpaid};
use super::{digest, index, overlap};
use crate::control::Home;
use crate::curves::CurveSet;
use crate::ops::dead_letters::{self, Resolution};
use crate::ports::{Extents, Fault, Log, Outgoing, Result, Store, TopicPartition, Transactor};
use crate::primitives::Time;
use crate::retry::Backoff;
use crate::wire::input::MAX_AWARDS;
use crate::wire::{timestamp, v1, xp_parts};

/// Messages that are in memory at once. One amount past 32 bits takes up to half a message.
const MESSAGES_AT_ONCE: usize = 64;
pub(super) const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);
/// Two grants at once fence each other, and the loser tries again.
const ATTEMPTS: usize = 10;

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
    curves: &CurveSet,
) -> Result<Earlier, GrantError> {
    let mut backoff = Backoff::up_to(Duration::from_secs(30));
    let mut attempts = 0;
    loop {
        // Every sender uses this one transactional id. Taking it fences the others, so none of them can commit a
        // grant between our check of the id and our commit.
        let transactor = home.log.transactor(&home.names.grant_transactions(), TRANSACTION_TIMEOUT).await?;
        let IdCheck { earlier, refused, read } = check_id(home, store, grant, curves).await?;
        if earlier != Earlier::Nothing {
            return Ok(earlier);
        }
        match &grant.purpose {
            Purpose::Adjustment { id, terms } => overlap::check(home, store, id, terms).await?,
            Purpose::Import => overlap::check_import(home, store, grant, curves).await?,
            Purpose::Grant | Purpose::KeepLevels | Purpose::Undo { .. } => {}
        }
        // This grant takes the place of what was refused under its id, which must not be retried on top of it.
        dead_letters::close(home, &refused.open_letters, &Resolution::replaced_by_a_grant()).await?;
        attempts += 1;
        match commit(home, transactor, grant, curves).await {
            Ok((_, messages)) => {
                // The grant is sent even if this fails, and running instances index it too.
                if let Some(store) = store {
                    index::add_sent(home, store, &grant.id, messages, &read).await.ok();
                }
                return Ok(Earlier::Nothing);
            }
            Err(fault @ Fault::Unavailable(..)) if attempts < ATTEMPTS => backoff.after(Err(fault)).await?,
            Err(fault) => return Err(fault.into()),
        }
    }
}

/// Also returns how many messages the grant took.
pub(super) async fn commit<L: Log>(
    home: &Home<L>,
    mut transactor: L::Transactor,
    grant: &Grant,
    curves: &CurveSet,
) -> Result<(L::Transactor, usize)> {
    let partition = TopicPartition::new(&home.names.grants, 0);
    let record = |message: v1::XpGranted| Outgoing::new(partition.clone(), grant.id.as_str(), message.encode_to_vec());
    let mut records = messages(grant, curves, grant.at.unwrap_or(home.now())).map(record);
    let mut count = 0;
    loop {
        let batch: Vec<Outgoing> = records.by_ref().take(MESSAGES_AT_ONCE).collect();
        count += batch.len();
        if batch.len() < MESSAGES_AT_ONCE {
            let (transactor, _) = transactor.commit(batch, None).await?;
            return Ok((transactor, count));
        }
        transactor = transactor.send_ahead(batch).await?;
    }
}

/// What [`send`] would find under the grant's id.
pub async fn find<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    grant: &Grant,
    curves: &CurveSet,
) -> Result<Earlier, GrantError> {
    Ok(check_id(home, store, grant, curves).await?.earlier)
}

struct IdCheck {
    earlier: Earlier,
    /// What was sent under the id and refused, which does not use the id up.
    refused: Unpaid,
    /// The end of the topic, which the index lacked.
    read: Extents,
}

async fn check_id<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    grant: &Grant,
    curves: &CurveSet,
) -> Result<IdCheck, GrantError> {
    let index::IdUse { mut parts, some_are_lost, read } = index::look(home, store, &grant.id).await?;
    let refused = if parts.is_empty() { Unpaid::default() } else { refusals::unpaid(home, store, &grant.id).await? };
    parts.retain(|part| !refused.parts.contains(part));
    if parts.is_empty() {
        let topic = home.names.grants.clone();
        return match store {
            _ if !some_are_lost => Ok(IdCheck { earlier: Earlier::Nothing, refused, read }),
            Some(_) => Err(GrantError::IdsLost { topic }),
            None => Err(GrantError::IdsOnlyInCassandra { topic }),
        };
    }
    let ours = digest::of_awards(grant.awards(curves));
    let sent = digest::total(parts.into_iter());
    // Paid levels that follow from the curve may have changed with it, and the sheet is still the same sheet.
    let follows_the_curve = grant.amounts.values().any(|amount| amount.paid == Paid::AsEarned);
    let same = ours.amounts == sent.amounts && (follows_the_curve || ours.paid_levels == sent.paid_levels);
    Ok(IdCheck { earlier: if same { Earlier::TheSame } else { Earlier::Another }, refused, read })
}

/// The parts of one amount stay in one message, where they add up. A grant with no amounts is one message too, which
/// keeps its purpose on the topic.
fn messages<'a>(grant: &'a Grant, curves: &'a CurveSet, at: Time) -> impl Iterator<Item = v1::XpGranted> + 'a {
    let mut amounts = grant.amounts.iter().peekable();
    let purpose = serde_json::to_string(&grant.purpose).ok().filter(|_| grant.purpose != Purpose::Grant);
    let mut is_first = true;
    std::iter::from_fn(move || {
        let mut awards = Vec::new();
        while let Some(((player, mini), amount)) =
            amounts.next_if(|(_, amount)| awards.is_empty() || awards.len() + xp_parts(amount.xp).len() <= MAX_AWARDS)
        {
            let paid_level = Some(amount.paid_level(curves.of(mini))).filter(|level| *level > 0);
            let award =
                |xp: i32| v1::Award { player_id: player.to_string(), mini_id: mini.to_string(), xp, paid_level };
            awards.extend(xp_parts(amount.xp).map(award));
        }
        (std::mem::take(&mut is_first) || !awards.is_empty()).then(|| v1::XpGranted {
            grant_id: grant.id.to_string(),
            granted_at: Some(timestamp(at)),
            awards,
            reason: grant.reason.clone(),
            author: grant.author.clone(),
            purpose: purpose.clone().unwrap_or_default(),
        })
    })
}

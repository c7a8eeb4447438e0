//! Grants and imports: all or nothing, and once for each id.

pub mod carry;
pub mod catalog;
pub mod correction;
pub mod effect;
pub mod index;
pub mod messages;
mod overlap;
pub mod refusals;
pub mod summary;

use std::collections::BTreeMap;
use std::time::Duration;

use prost::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::correction::Terms;
use self::refusals::Unpaid;
use super::dead_letters;
use super::dead_letters::Resolution;
use crate::control::Home;
use crate::curves::{Curve, CurveSet, Level};
use crate::ports::{Fault, Log, Outgoing, Result, Store, TopicPartition, Transactor};
use crate::primitives::{EventId, MiniId, PlayerId, Time};
use crate::retry::Backoff;
use crate::wire::input::{MAX_AWARDS, Source};
use crate::wire::{timestamp, v1, xp_parts};

/// A grant is held in memory, and goes out in one transaction.
const MAX_GRANT_AWARDS: usize = 5_000_000;
/// Messages that are in memory at once. One amount past 32 bits takes up to half a message.
const MESSAGES_AT_ONCE: usize = 64;
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);
/// Two grants at once fence each other, and the loser tries again.
const ATTEMPTS: usize = 10;

pub type Amounts = BTreeMap<(PlayerId, MiniId), Amount>;

#[derive(Clone, Debug)]
pub struct Grant {
    pub id: EventId,
    pub reason: String,
    pub author: String,
    /// `None` is when it is sent.
    pub at: Option<Time>,
    pub purpose: Purpose,
    pub amounts: Amounts,
}

/// Why one of our commands made a grant. It is stored on the grants topic as JSON, so fields are only added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Purpose {
    Import,
    KeepLevels,
    /// One round of the adjustment with this id.
    Adjustment {
        id: String,
        terms: Terms,
    },
    /// One round of the undo with this id.
    Undo {
        id: String,
        undoes: String,
    },
    /// What a person typed, or a studio's own tool sent.
    #[default]
    #[serde(other)]
    Grant,
}

impl Purpose {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Grant | Self::KeepLevels => "grant",
            Self::Import => "import",
            Self::Adjustment { .. } => "adjustment",
            Self::Undo { .. } => "undo",
        }
    }
}

impl Grant {
    pub fn new(id: EventId, reason: String, author: String) -> Self {
        Self { id, reason, author, at: None, purpose: Purpose::Grant, amounts: Amounts::new() }
    }

    pub fn players(&self) -> Vec<PlayerId> {
        let mut players: Vec<&PlayerId> = self.amounts.keys().map(|(player, _)| player).collect();
        players.dedup();
        players.into_iter().cloned().collect()
    }

    /// Each player, mini, amount and paid level.
    fn awards<'a>(&'a self, curves: &'a CurveSet) -> impl Iterator<Item = (&'a PlayerId, &'a MiniId, i64, Level)> {
        self.amounts
            .iter()
            .map(|((player, mini), amount)| (player, mini, amount.xp, amount.paid_level(curves.of(mini))))
    }
}

/// For a grant that is being worked out.
pub fn check_size(minis: usize) -> Result<()> {
    let too_many =
        || Fault::Fatal(format!("it concerns more than {MAX_GRANT_AWARDS} minis, which is too many for one grant"));
    (minis <= MAX_GRANT_AWARDS).then_some(()).ok_or_else(too_many)
}

/// Holds each amount to `max_grant_xp`.
pub fn check_amounts<'a>(
    source: &Source,
    mut amounts: impl Iterator<Item = (&'a (PlayerId, MiniId), &'a Amount)>,
) -> Result<()> {
    amounts.try_for_each(|((player, mini), amount)| {
        let too_much = |why| Fault::Fatal(format!("nothing was sent, because for {player}, {why}"));
        source.check_grant_xp(mini, amount.xp).map_err(too_much)
    })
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
    curves: &CurveSet,
) -> Result<Earlier> {
    let mut pause = Backoff::up_to(Duration::from_secs(30));
    let mut attempts = 0;
    loop {
        // One fixed id: from here on, whoever else is sending a grant cannot commit it unseen.
        let transactor = home.log.transactor(&home.names.grant_transactions(), TRANSACTION_TIMEOUT).await?;
        let (earlier, refused) = look(home, store, grant, curves).await?;
        if earlier != Earlier::Nothing {
            return Ok(earlier);
        }
        if let Purpose::Adjustment { id, terms } = &grant.purpose {
            overlap::check(home, id, terms).await?;
        }
        // This grant takes the place of what was refused under its id, which must not be retried on top of it.
        dead_letters::close(home, &refused.open_letters, &Resolution::replaced_by_a_grant()).await?;
        attempts += 1;
        match commit(home, transactor, grant, curves).await {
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

async fn commit<L: Log>(
    home: &Home<L>,
    mut transactor: L::Transactor,
    grant: &Grant,
    curves: &CurveSet,
) -> Result<L::Transactor> {
    let partition = TopicPartition::new(&home.names.grants, 0);
    let record = |message: v1::XpGranted| Outgoing::new(partition.clone(), grant.id.as_str(), message.encode_to_vec());
    let mut records = messages(grant, curves, grant.at.unwrap_or(home.now())).map(record);
    loop {
        let some: Vec<Outgoing> = records.by_ref().take(MESSAGES_AT_ONCE).collect();
        if some.len() < MESSAGES_AT_ONCE {
            return Ok(transactor.commit(some, None).await?.0);
        }
        transactor = transactor.send_ahead(some).await?;
    }
}

pub async fn find<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    grant: &Grant,
    curves: &CurveSet,
) -> Result<Earlier> {
    Ok(look(home, store, grant, curves).await?.0)
}

/// Also says what was sent under the id and refused, which does not use the id up.
async fn look<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    grant: &Grant,
    curves: &CurveSet,
) -> Result<(Earlier, Unpaid)> {
    let index::Found { mut parts, doubt } = index::look(home, store, &grant.id).await?;
    let refused = if parts.is_empty() { Unpaid::default() } else { refusals::unpaid(home, store, &grant.id).await? };
    parts.retain(|part| !refused.parts.contains(part));
    if parts.is_empty() {
        return match doubt {
            None => Ok((Earlier::Nothing, refused)),
            Some(doubt) => Err(Fault::Fatal(format!("the id may have been used, because {doubt}"))),
        };
    }
    let ours = index::digest(grant.awards(curves));
    let sent = index::total(parts.into_iter());
    // Paid levels that follow from the curve may have changed with it, and the sheet is still the same sheet.
    let follows_the_curve = grant.amounts.values().any(|amount| amount.paid == Paid::AsEarned);
    let same = ours.amounts == sent.amounts && (follows_the_curve || ours.paid_levels == sent.paid_levels);
    Ok((if same { Earlier::TheSame } else { Earlier::Another }, refused))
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

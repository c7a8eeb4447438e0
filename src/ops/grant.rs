//! Grants and imports: all or nothing, and once for each id.

use std::collections::BTreeMap;
use std::time::Duration;

use prost::Message;
use serde::Serialize;

use super::{OnProgress, loader};
use crate::ledger::{Balance, Curve, EventId, Level, MiniId, PlayerId, Time};
use crate::pipeline::Home;
use crate::pipeline::ports::{Fault, Log, Outcome, Outgoing, Scan, Store, TopicPartition, Transactor};
use crate::pipeline::retry::Pause;
use crate::wire::input::{self, MAX_AWARDS};
use crate::wire::{timestamp, v1};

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

    /// The curve may have changed since the first sending, and the sheet is still the same sheet.
    fn is(self, sent: Balance) -> bool {
        let same_paid = match self.paid {
            Paid::Nothing => sent.paid_level == 0,
            Paid::UpTo(level) => sent.paid_level == level,
            Paid::AsEarned => sent.paid_level > 0,
        };
        self.xp == sent.xp && same_paid
    }
}

/// What the grants topic holds under a grant's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Earlier {
    Nothing,
    TheSame,
    Another,
}

/// Sends the grant if there is [`Earlier::Nothing`].
pub async fn send<L: Log>(home: &Home<L>, grant: &Grant, curve: &Curve) -> Outcome<Earlier> {
    let mut pause = Pause::up_to(Duration::from_secs(30));
    let mut attempts = 0;
    loop {
        // One fixed id: from here on, whoever else is sending a grant cannot commit it unseen.
        let transactor = home.log.transactor(&home.names.grant_transactions(), TRANSACTION_TIMEOUT).await?;
        let earlier = find(home, grant).await?;
        if earlier != Earlier::Nothing {
            return Ok(earlier);
        }
        let partition = TopicPartition::new(&home.names.grants, 0);
        let record =
            |message: v1::XpGranted| Outgoing::new(partition.clone(), grant.id.as_str(), message.encode_to_vec());
        let records: Vec<Outgoing> = messages(grant, curve, home.now()).map(record).collect();
        attempts += 1;
        match transactor.commit(records, None).await {
            Ok(_) => return Ok(Earlier::Nothing),
            Err(fault @ Fault::Unavailable(..)) if attempts < ATTEMPTS => pause.after(Err(fault)).await?,
            Err(fault) => return Err(fault),
        }
    }
}

pub async fn find<L: Log>(home: &Home<L>, grant: &Grant) -> Outcome<Earlier> {
    let source = home.names.grants_source();
    let mut sent = BTreeMap::<(PlayerId, MiniId), Balance>::new();
    let mut scan = home.log.scan(&home.extents(&home.names.grants).await?)?;
    while let Some(chunk) = scan.next().await? {
        for record in chunk.records {
            let has_id =
                input::decode::<v1::XpGranted>(&record.value).is_ok_and(|other| other.grant_id == grant.id.as_str());
            let accepted = if has_id { source.read(&record.value, Time::MAX).ok().flatten() } else { None };
            for (player, event) in accepted.into_iter().flat_map(|message| message.shares) {
                for award in event.awards {
                    sent.insert((player.clone(), award.mini), Balance { xp: award.xp, paid_level: award.paid_level });
                }
            }
        }
    }
    let same = sent.keys().eq(grant.amounts.keys())
        && grant.amounts.values().zip(sent.values()).all(|(ours, sent)| ours.is(*sent));
    Ok(match (sent.is_empty(), same) {
        (true, _) => Earlier::Nothing,
        (false, true) => Earlier::TheSame,
        (false, false) => Earlier::Another,
    })
}

/// An amount past 32 bits goes as several awards. They stay in one message, where they add up.
fn messages<'a>(grant: &'a Grant, curve: &'a Curve, now: Time) -> impl Iterator<Item = v1::XpGranted> + 'a {
    const MOST: i64 = i32::MAX as i64;
    let parts = |amount: &Amount| amount.xp.unsigned_abs().div_ceil(MOST as u64).max(1) as usize;
    let mut amounts = grant.amounts.iter().peekable();
    std::iter::from_fn(move || {
        let mut awards = Vec::new();
        while let Some(((player, mini), amount)) =
            amounts.next_if(|(_, amount)| awards.is_empty() || awards.len() + parts(amount) <= MAX_AWARDS)
        {
            let (mut left, paid_level) = (amount.xp, Some(amount.paid_level(curve)).filter(|level| *level > 0));
            for _ in 0..parts(amount) {
                let xp = left.clamp(-MOST, MOST);
                left -= xp;
                awards.push(v1::Award {
                    player_id: player.to_string(),
                    mini_id: mini.to_string(),
                    xp: xp as i32,
                    paid_level,
                });
            }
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

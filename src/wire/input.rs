//! Matches and grants: from a record's bytes to one checked event for each player.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use prost::encoding::decode_varint;
use prost_types::Timestamp;

use super::{Format, Reason, Rejection, cut, json, v1};
use crate::ledger::{Award, Event, Kind, Origin};
use crate::primitives::{EventId, IdError, MiniId, PlayerId, Time};

pub const MAX_AWARDS: usize = 1000;
pub const MAX_REASON_BYTES: usize = 1024;
const MAX_LABEL_BYTES: usize = 256;
/// How far an event's time may be ahead of Route's clock.
pub const MAX_AHEAD: Duration = Duration::from_secs(3600);
const YEAR_2000_SECONDS: i64 = 946_684_800;

/// A named stream of input, and the rules for reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    /// A name that starts with `^` is a pattern.
    pub topics: Vec<String>,
    pub kind: Kind,
    pub format: Format,
    /// For one mini in one message. For grants, this is `max_grant_xp`.
    pub max_award_xp: Option<u64>,
    pub count_from: Option<Time>,
}

/// A message that passed every check.
#[derive(Debug, PartialEq, Eq, Clone)]
pub struct Accepted {
    pub time: Time,
    pub origin: Arc<Origin>,
    pub shares: Vec<(PlayerId, Event)>,
}

impl Source {
    pub const GRANTS: &str = "grants";

    pub fn new(name: &str, topic: &str, kind: Kind) -> Self {
        let name = name.to_owned();
        let topics = vec![topic.to_owned()];
        Self { name, topics, kind, format: Format::Protobuf, max_award_xp: None, count_from: None }
    }

    /// Its topics that are not patterns.
    pub fn named_topics(&self) -> impl Iterator<Item = &str> {
        self.topics.iter().map(String::as_str).filter(|topic| !topic.starts_with('^'))
    }

    /// `None` is a match from before `count_from`.
    pub fn read(&self, value: &[u8], now: Time) -> Result<Option<Accepted>, Rejection> {
        if value.is_empty() {
            return Err(Rejection::new(Reason::Empty, "the value is null or empty"));
        }
        match (self.kind, self.format) {
            (Kind::Grant, _) => self.accept_grant(&decode(value)?, now).map(Some),
            (_, Format::Json) => self.read_json_match(value, now).map(|(_, accepted)| accepted),
            (_, Format::Protobuf) => self.accept_match(&decode(value)?, now),
        }
    }

    /// As [`Self::read`] does for a JSON source, and with the message itself.
    pub fn read_json_match(&self, value: &[u8], now: Time) -> Result<(v1::MatchEnded, Option<Accepted>), Rejection> {
        let message = json::read_match(value)?;
        let accepted = self.accept_match(&message, now)?;
        // A match from before `count_from` loses nothing, wherever its XP is.
        if accepted.is_some() {
            json::check_for_misplaced_xp(value, &message.awards)?;
        }
        Ok((message, accepted))
    }

    pub fn accept_match(&self, message: &v1::MatchEnded, now: Time) -> Result<Option<Accepted>, Rejection> {
        let id = id(&message.match_id, "match_id")?;
        let time = event_time(message.ended_at, "ended_at", now)?;
        if self.count_from.is_some_and(|first| time < first) {
            return Ok(None);
        }
        let datacenter = if message.datacenter.is_empty() { &self.name } else { &message.datacenter };
        let origin = Origin {
            arrived_at: now,
            datacenter: cut(datacenter, MAX_LABEL_BYTES).into(),
            mode: cut(&message.mode, MAX_LABEL_BYTES).into(),
            build: cut(&message.build, MAX_LABEL_BYTES).into(),
            ..Origin::default()
        };
        Ok(Some(Accepted { time, origin: origin.into(), shares: self.split(&id, time, &message.awards)? }))
    }

    pub fn accept_grant(&self, message: &v1::XpGranted, now: Time) -> Result<Accepted, Rejection> {
        let id = id(&message.grant_id, "grant_id")?;
        let time = event_time(message.granted_at, "granted_at", now)?;
        let origin = Origin {
            arrived_at: now,
            reason: cut(&message.reason, MAX_REASON_BYTES).into(),
            author: cut(&message.author, MAX_LABEL_BYTES).into(),
            ..Origin::default()
        };
        let shares = self.split(&id, time, &message.awards)?;
        // The limit is for amounts that a person typed. An award that pays levels is an import.
        let typed = shares.iter().flat_map(|(_, event)| &event.awards).filter(|award| award.paid_level == 0);
        for award in typed.filter(|_| message.purpose.is_empty()) {
            self.check_grant_xp(&award.mini, award.xp)?;
        }
        Ok(Accepted { time, origin: origin.into(), shares })
    }

    pub fn check_grant_xp(&self, mini: &MiniId, xp: i64) -> Result<(), Rejection> {
        self.max_award_xp.filter(|limit| xp.unsigned_abs() > *limit).map_or(Ok(()), |limit| {
            Err(Rejection::new(Reason::XpTooHigh, format_args!("{mini} would get {xp}, and max_grant_xp is {limit}")))
        })
    }

    fn split(&self, event: &EventId, time: Time, awards: &[v1::Award]) -> Result<Vec<(PlayerId, Event)>, Rejection> {
        if awards.len() > MAX_AWARDS {
            let message = format!("awards has {} items, and the limit is {MAX_AWARDS}", awards.len());
            return Err(Rejection::new(Reason::TooManyAwards, message));
        }
        let mut added: BTreeMap<(PlayerId, MiniId), (i64, u32)> = BTreeMap::new();
        for (index, award) in awards.iter().enumerate() {
            let player = id(&award.player_id, format_args!("awards[{index}].player_id"))?;
            let mini = id(&award.mini_id, format_args!("awards[{index}].mini_id"))?;
            let (xp, paid_level) = added.entry((player, mini)).or_default();
            *xp += i64::from(award.xp);
            match self.kind {
                Kind::Match | Kind::OutOfSeason => self.check_match_xp(index, award.xp, *xp)?,
                Kind::Grant => *paid_level = award.paid_level().max(*paid_level),
            }
        }
        let mut shares: Vec<(PlayerId, Event)> = Vec::new();
        for ((player, mini), (xp, paid_level)) in added {
            let award = Award { mini, xp, paid_level };
            match shares.last_mut() {
                Some((last, share)) if *last == player => share.awards.push(award),
                _ => shares.push((player, Event::new(time, self.kind, event.clone(), vec![award]))),
            }
        }
        Ok(shares)
    }

    /// The limit holds for a mini's awards together, or repeating one would get round it.
    fn check_match_xp(&self, index: usize, xp: i32, for_mini: i64) -> Result<(), Rejection> {
        if xp < 0 {
            let message = format!("awards[{index}].xp is {xp}, and only a grant can take XP back");
            return Err(Rejection::new(Reason::NegativeXp, message));
        }
        match self.max_award_xp {
            Some(limit) if for_mini.unsigned_abs() > limit => {
                let message = format!("awards[{index}].xp gives its mini {for_mini}, and max_award_xp is {limit}");
                Err(Rejection::new(Reason::XpTooHigh, message))
            }
            _ => Ok(()),
        }
    }
}

fn id<T: FromStr<Err = IdError>>(text: &str, field: impl Display) -> Result<T, Rejection> {
    text.parse().map_err(|error| Rejection::new(Reason::BadId, format_args!("{field} {error}")))
}

pub fn event_time(timestamp: Option<Timestamp>, field: &str, now: Time) -> Result<Time, Rejection> {
    let (reason, problem) = match timestamp {
        None => (Reason::BadTime, "is missing".to_owned()),
        Some(Timestamp { nanos: ..0 | 1_000_000_000.., .. }) => (Reason::BadTime, "has nanos out of range".to_owned()),
        Some(Timestamp { seconds: ..YEAR_2000_SECONDS, .. }) => (Reason::BadTime, "is before 2000".to_owned()),
        Some(timestamp) => match super::time(timestamp) {
            time if time.since(now) <= MAX_AHEAD => return Ok(time),
            time => (Reason::TimeAhead, format!("is {time}, more than an hour ahead of {now}")),
        },
    };
    Err(Rejection::new(reason, format_args!("{field} {problem}")))
}

/// A record's value as a message whose fields are not yet checked.
pub fn decode<M: Input>(value: &[u8]) -> Result<M, Rejection> {
    M::from_value(value)
}

/// A message that producers send.
pub trait Input: Sized {
    fn from_value(value: &[u8]) -> Result<Self, Rejection>;
}

/// `MatchEnded` as it was first released.
#[derive(prost::Message)]
struct FirstFiveFields {
    #[prost(string, tag = "1")]
    match_id: String,
    #[prost(message, optional, tag = "2")]
    ended_at: Option<prost_types::Timestamp>,
    #[prost(message, repeated, tag = "3")]
    awards: Vec<v1::Award>,
    #[prost(string, tag = "4")]
    datacenter: String,
    #[prost(string, tag = "5")]
    mode: String,
}

impl Input for v1::MatchEnded {
    /// Protobuf only, since a source of matches states its format.
    fn from_value(value: &[u8]) -> Result<Self, Rejection> {
        // If a game uses field 6 or later for another type, decoding fails. Then only fields 1 to 5 are read, so `build`
        // and every later field are empty.
        let first_five_fields = |why: Rejection| {
            let FirstFiveFields { match_id, ended_at, awards, datacenter, mode } = protobuf(value).map_err(|_| why)?;
            Ok(Self { match_id, ended_at, awards, datacenter, mode, ..Self::default() })
        };
        protobuf(value).or_else(first_five_fields).map_err(|why: Rejection| {
            let advice = if json::starts_an_object(value) { "; if this is JSON, set format = \"json\"" } else { "" };
            Rejection::new(why.reason, format_args!("{why}{advice}"))
        })
    }
}

impl Input for v1::XpGranted {
    /// Protobuf or JSON, since `xpledger grant` shares the topic with a studio's own tools.
    fn from_value(value: &[u8]) -> Result<Self, Rejection> {
        match protobuf::<Self>(value) {
            // Protobuf can start as JSON does, but the tag of this field is a byte that JSON forbids.
            Ok(grant) if grant.granted_at.is_some() => Ok(grant),
            _ if json::starts_an_object(value) => {
                let grant = json::read_grant(value)?;
                json::check_for_misplaced_xp(value, &grant.awards)?;
                Ok(grant)
            }
            other => other,
        }
    }
}

/// Bare or in Confluent Schema Registry framing.
fn protobuf<M: Message + Default>(value: &[u8]) -> Result<M, Rejection> {
    // No protobuf message starts with a zero byte.
    let bare = if value.starts_with(&[0]) { unframe(value) } else { Some(value) };
    let bare = bare.ok_or_else(|| Rejection::new(Reason::Undecodable, "the Confluent framing is cut short"))?;
    M::decode(bare).map_err(|error| Rejection::new(Reason::Undecodable, error))
}

/// Skips the zero, the four bytes of schema id, and the zigzag count and list of message indexes.
fn unframe(value: &[u8]) -> Option<&[u8]> {
    let mut rest = value.get(5..)?;
    for _ in 0..decode_varint(&mut rest).ok()? / 2 {
        decode_varint(&mut rest).ok()?;
    }
    Some(rest)
}

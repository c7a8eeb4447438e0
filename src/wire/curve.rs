//! Records of the curves topic.

use std::sync::Arc;

use super::format::{CURRENT, FIRST, REWINDS_AND_OWED_GRANTS};
use super::internal::curve_change::Action;
use super::{Unreadable, format, internal};
use crate::curves::{Curve, CurveChange, CurveEdit, CurveRecord, Rule, Rules, Scheduled, Season};
use crate::primitives::{CurveName, MiniPattern, Time};

/// Well under Kafka's usual limit of 1 MB.
const PIECE_BYTES: usize = 512 << 10;

pub fn encode(record: &CurveRecord) -> Vec<u8> {
    let message = match record {
        CurveRecord::Change { change, only_as_version } => {
            internal::CurveChange { only_as_version: only_as_version.unwrap_or(0), ..of_change(change) }
        }
        CurveRecord::Schedule(Scheduled { number, change, replaces }) => internal::CurveChange {
            action: Some(Action::Schedule(*number)),
            replaces: replaces.unwrap_or(0),
            ..of_change(change)
        },
        CurveRecord::Cancel { number } => of_action(Action::Cancel(*number)),
        CurveRecord::Start { number, at } => {
            internal::CurveChange { applied_at: at.millis(), ..of_action(Action::Start(*number)) }
        }
        CurveRecord::Kept { version } => of_action(Action::Kept(*version)),
    };
    format::seal(&message)
}

/// The values for Kafka. If there are several, they must go in one transaction.
pub fn encode_in_pieces(record: &CurveRecord) -> Vec<Vec<u8>> {
    let whole = encode(record);
    let last = match whole.len().div_ceil(PIECE_BYTES) {
        ..=1 => return vec![whole],
        count => count - 1,
    };
    let piece = |(index, bytes): (usize, &[u8])| {
        let action = if index == last { Action::LastPiece } else { Action::Piece };
        format::seal(&of_action(action(bytes.to_vec())))
    };
    whole.chunks(PIECE_BYTES).enumerate().map(piece).collect()
}

fn of_action(action: Action) -> internal::CurveChange {
    internal::CurveChange { format: CURRENT, action: Some(action), ..Default::default() }
}

fn of_change(CurveChange { edit, author, note, applied_at, keep_levels }: &CurveChange) -> internal::CurveChange {
    let curve = |(name, curve): (&CurveName, &Option<Arc<Curve>>)| {
        let rewards = curve.iter().flat_map(|curve| curve.rewards());
        internal::NamedCurve {
            name: name.to_string(),
            xp_to_next: curve.iter().flat_map(|curve| curve.steps()).collect(),
            rewards: rewards.map(|(&level, text)| internal::Reward { level, text: text.to_string() }).collect(),
            has_no_steps: curve.as_ref().is_some_and(|curve| curve.top_level() == 1),
            repeats_last_step: curve.as_ref().is_some_and(|curve| curve.repeats()),
        }
    };
    let rule = |(minis, Rule { curve, season }): (MiniPattern, &Rule)| internal::Rule {
        minis: minis.to_string(),
        curve: curve.to_string(),
        from: season.from.map(Time::millis),
        until: season.until.map(Time::millis),
    };
    let rules = |rules: &Rules| internal::Rules { rules: rules.iter().map(rule).collect() };
    internal::CurveChange {
        format: CURRENT,
        author: author.clone(),
        note: note.clone(),
        applied_at: applied_at.millis(),
        keep_levels: *keep_levels,
        curves: edit.curves.iter().map(curve).collect(),
        rules: edit.rules.as_deref().map(rules),
        ..Default::default()
    }
}

/// Reads a topic's values in order, and puts pieces together.
#[derive(Clone, Default)]
pub struct Decoder {
    pieces: Vec<u8>,
}

impl Decoder {
    /// `None` if more pieces are to come.
    pub fn take(&mut self, bytes: &[u8]) -> Result<Option<CurveRecord>, Unreadable> {
        let message: internal::CurveChange = format::open(bytes)?;
        match message.action.filter(|_| message.format != FIRST) {
            Some(Action::Piece(piece)) => {
                self.pieces.extend(piece);
                Ok(None)
            }
            Some(Action::LastPiece(piece)) => {
                let whole = [std::mem::take(&mut self.pieces), piece].concat();
                decode(&whole).map(Some).map_err(|_| format::damaged(bytes))
            }
            _ => decode(bytes).map(Some),
        }
    }
}

pub fn decode(bytes: &[u8]) -> Result<CurveRecord, Unreadable> {
    record_of(&format::open(bytes)?).ok_or_else(|| format::damaged(bytes))
}

fn record_of(message: &internal::CurveChange) -> Option<CurveRecord> {
    let at = Time::from_millis(message.applied_at);
    let change = || {
        let author = message.author.clone();
        let note = message.note.clone();
        // Up to format 4, the field counted only in a scheduled change.
        let keep_levels =
            message.keep_levels && (message.action.is_some() || message.format >= REWINDS_AND_OWED_GRANTS);
        Some(CurveChange { edit: edit_of(message)?, author, note, applied_at: at, keep_levels })
    };
    Some(match message.action {
        None => {
            let only_as_version = Some(message.only_as_version).filter(|version| *version != 0);
            CurveRecord::Change { change: change()?, only_as_version }
        }
        // Format 1 has no such field, so this is another program's record.
        Some(_) if message.format == FIRST => return None,
        Some(Action::Schedule(number)) => {
            let replaces = Some(message.replaces).filter(|number| *number != 0);
            CurveRecord::Schedule(Scheduled { number, change: change()?, replaces })
        }
        Some(Action::Cancel(number)) => CurveRecord::Cancel { number },
        Some(Action::Start(number)) => CurveRecord::Start { number, at },
        Some(Action::Kept(version)) => CurveRecord::Kept { version },
        Some(Action::Piece(_) | Action::LastPiece(_)) => return None,
    })
}

fn edit_of(message: &internal::CurveChange) -> Option<CurveEdit> {
    if message.format == FIRST {
        return Curve::new(&message.xp_to_next).ok().filter(|curve| curve.top_level() > 1).map(CurveEdit::from);
    }
    let mut edit = CurveEdit::default();
    for internal::NamedCurve { name, xp_to_next, rewards, has_no_steps, repeats_last_step } in &message.curves {
        let rewards = rewards.iter().map(|reward| (reward.level, reward.text.as_str().into()));
        let curve = (*has_no_steps || !xp_to_next.is_empty()).then(|| Curve::new(xp_to_next)).transpose().ok()?;
        edit.curves.insert(
            name.parse().ok()?,
            curve.map(|curve| curve.with_rewards(rewards).with_repeat(*repeats_last_step).into()),
        );
    }
    if let Some(internal::Rules { rules }) = &message.rules {
        edit.rules = Some(rules.iter().map(rule_of).collect::<Option<Rules>>()?.into());
    }
    Some(edit)
}

fn rule_of(rule: &internal::Rule) -> Option<(MiniPattern, Rule)> {
    let season = Season { from: rule.from.map(Time::from_millis), until: rule.until.map(Time::from_millis) };
    Some((rule.minis.parse().ok()?, Rule { curve: rule.curve.parse().ok()?, season }))
}

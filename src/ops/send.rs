//! Producing a file of matches to a source, as a game server would. The file is checked whole before any is sent.

use prost::Message;

use super::{ErrorKind, OnProgress, UseCaseError};
use crate::ports::{Fault, Log, Outgoing, TopicPartition};
use crate::primitives::{PlayerId, Time};
use crate::route::Feed;
use crate::wire::Format;
use crate::wire::input::Source;

/// Under Kafka's usual limit on a record.
const MAX_VALUE_BYTES: usize = 990_000;
const MAX_PROBLEMS_LISTED: usize = 20;
const RECORDS_AT_ONCE: usize = 10_000;

pub struct SendPlan {
    pub topic: String,
    pub matches: Vec<EncodedMatch>,
}

/// In the source's format.
pub struct EncodedMatch {
    id: String,
    /// Their matches stay in one partition, and so in the order of the file.
    first_player: Option<PlayerId>,
    pub value: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("source {name} has only patterns: name a --topic")]
    OnlyPatterns { name: String },
    #[error("nothing was sent, because of bad lines (each must be one whole match):\n  {}", .0.join("\n  "))]
    BadLines(Vec<String>),
    #[error("topic {0} does not exist: run init")]
    NoSuchTopic(String),
    #[error("only part of the file was sent; sending all of it again is safe: {0}")]
    PartlySent(Fault),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for SendError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::OnlyPatterns { .. } | Self::BadLines(_) | Self::NoSuchTopic(_) => ErrorKind::Refused,
            Self::PartlySent(fault) | Self::Fault(fault) => fault.kind(),
        }
    }
}

/// `file` is JSON Lines. It applies the rules that Route will, so that nothing sent becomes a dead letter.
/// With no `topic`, it takes the source's first that is not a pattern.
pub fn plan(source: &Source, topic: Option<&str>, file: &[u8], now: Time) -> Result<SendPlan, SendError> {
    let topic = topic.or_else(|| source.named_topics().next());
    let topic = topic.ok_or_else(|| SendError::OnlyPatterns { name: source.name.clone() })?;
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let mut matches = Vec::new();
    let mut problems = Vec::new();
    let lines = file.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    for (number, line) in (1_u64..).zip(lines).filter(|(_, line)| !line.is_empty()) {
        match encode(source, line, now) {
            Ok(encoded) => matches.push(encoded),
            Err(_) if problems.len() == MAX_PROBLEMS_LISTED => {
                problems.push("and more".to_owned());
                break;
            }
            Err(problem) => problems.push(format!("line {number}: {problem}")),
        }
    }
    if !problems.is_empty() {
        return Err(SendError::BadLines(problems));
    }
    Ok(SendPlan { topic: topic.to_owned(), matches })
}

fn encode(source: &Source, line: &[u8], now: Time) -> Result<EncodedMatch, String> {
    str::from_utf8(line).map_err(|error| format!("save the file as UTF-8: {error}"))?;
    // The JSON reader counts lines too, and only ever sees one.
    let (message, _) = source
        .read_json_match(line, now)
        .map_err(|rejection| rejection.to_string().replace(" at line 1 column ", " at column "))?;
    let value = if source.format == Format::Json { line.to_vec() } else { message.encode_to_vec() };
    if value.len() > MAX_VALUE_BYTES {
        return Err(format!("the match is larger than {MAX_VALUE_BYTES} bytes"));
    }
    let first_player = message.awards.first().and_then(|award| award.player_id.parse().ok());
    Ok(EncodedMatch { id: message.match_id, first_player, value })
}

/// `feed` is that of the source which the plan was made for.
pub async fn execute<L: Log>(feed: &Feed<L>, plan: &SendPlan, progress: OnProgress<'_>) -> Result<(), SendError> {
    let SendPlan { topic, matches } = plan;
    let partitions = feed.log.extents(std::slice::from_ref(topic)).await?.len() as u32;
    if partitions == 0 {
        return Err(SendError::NoSuchTopic(topic.clone()));
    }
    let record = |encoded: &EncodedMatch| {
        let partition = encoded.first_player.as_ref().map_or(0, |player| player.partition(partitions));
        Outgoing::new(TopicPartition::new(topic, partition), &encoded.id, encoded.value.clone())
    };
    let mut sent = 0;
    for some in matches.chunks(RECORDS_AT_ONCE) {
        let records: Vec<_> = some.iter().map(record).collect();
        feed.log.send(&records).await.map_err(SendError::PartlySent)?;
        sent += some.len();
        progress("sending", sent as f64 / matches.len() as f64);
    }
    Ok(())
}

//! `send`: JSON Lines of matches, checked whole and then produced in the source's format.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use serde_json::json;

use super::app::{App, named, read_file};
use crate::kafka::Kafka;
use crate::ops::OnProgress;
use crate::ports::{Log, Outgoing, TopicPartition};
use crate::primitives::{PlayerId, Time};
use crate::route::Feed;
use crate::wire::Format;
use crate::wire::input::Source;

const MAX_FILE_BYTES: u64 = 1 << 30;
/// Under Kafka's usual limit on a record.
const MAX_VALUE_BYTES: usize = 990_000;
const MAX_PROBLEMS_LISTED: usize = 20;
const RECORDS_AT_ONCE: usize = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// One match on each line, or - for standard input
    file: PathBuf,
    /// The source to produce to [default: the first]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The topic [default: the source's first that is not a pattern]
    #[arg(long)]
    topic: Option<String>,
}

pub struct Checked {
    id: String,
    /// Their matches stay in one partition, and so in the order of the file.
    first_player: Option<PlayerId>,
    pub value: Vec<u8>,
}

pub async fn run(app: &App, args: Args) -> Result<()> {
    let feed = args.source.map_or(Ok(&app.sources()[0]), |name| named(app.sources(), &name))?;
    let topic = topic(&feed.source, args.topic.as_deref())?;
    let matches = check(&read_file(&args.file, MAX_FILE_BYTES)?, &feed.source, app.home.now());
    let matches = matches.with_context(|| args.file.display().to_string())?;
    produce(feed, topic, &matches, &app.out.progress()).await?;
    let sent = matches.len();
    app.out.report(&json!({ "sent": sent, "source": feed.source.name, "topic": topic }), || {
        format!("sent {sent} to {topic}")
    })
}

pub fn topic<'a>(source: &'a Source, chosen: Option<&'a str>) -> Result<&'a str> {
    chosen
        .or_else(|| source.named_topics().next())
        .with_context(|| format!("source {} has only patterns: name a --topic", source.name))
}

/// Applies the rules that Route will, so that nothing sent becomes a dead letter.
pub fn check(file: &[u8], source: &Source, now: Time) -> Result<Vec<Checked>> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let check_line = |line: &[u8]| {
        str::from_utf8(line).context("save the file as UTF-8")?;
        let (message, _) = source.read_json_match(line, now)?;
        let value = if source.format == Format::Json { line.to_vec() } else { message.encode_to_vec() };
        ensure!(value.len() <= MAX_VALUE_BYTES, "the match is larger than {MAX_VALUE_BYTES} bytes");
        let first_player = message.awards.first().and_then(|award| award.player_id.parse().ok());
        Ok(Checked { id: message.match_id, first_player, value })
    };
    let mut matches = Vec::new();
    let mut problems = Vec::new();
    let lines = file.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    for (number, line) in (1_u64..).zip(lines).filter(|(_, line)| !line.is_empty()) {
        match check_line(line) {
            Ok(checked) => matches.push(checked),
            Err(_) if problems.len() == MAX_PROBLEMS_LISTED => {
                problems.push("and more".to_owned());
                break;
            }
            // The JSON reader counts lines too, and only ever sees one.
            Err(error) => {
                problems.push(format!("line {number}: {error:#}").replace(" at line 1 column ", " at column "))
            }
        }
    }
    if !problems.is_empty() {
        bail!("nothing was sent, because of bad lines (each must be one whole match):\n  {}", problems.join("\n  "));
    }
    Ok(matches)
}

pub async fn produce(feed: &Feed<Kafka>, topic: &str, matches: &[Checked], progress: OnProgress<'_>) -> Result<()> {
    let partitions = feed.log.extents(&[topic.to_owned()]).await?.len() as u32;
    ensure!(partitions > 0, "topic {topic} does not exist: run init");
    let record = |checked: &Checked| {
        let partition = checked.first_player.as_ref().map_or(0, |player| player.partition(partitions));
        Outgoing::new(TopicPartition::new(topic, partition), &checked.id, checked.value.clone())
    };
    for (index, some) in matches.chunks(RECORDS_AT_ONCE).enumerate() {
        let sent = feed.log.send(&some.iter().map(record).collect::<Vec<_>>()).await;
        sent.context("only part of the file was sent; sending all of it again is safe")?;
        progress("sending", (index * RECORDS_AT_ONCE + some.len()) as f64 / matches.len() as f64);
    }
    Ok(())
}

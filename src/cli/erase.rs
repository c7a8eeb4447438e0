//! `erase`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::app::{App, AuthorArg, explain, read_file};
use super::backend::Backend;
use super::output::{count, or_dash, plain, table};
use super::verdict::Verdict;
use crate::ops::privacy::erase::{ErasePlan, Erasing};
use crate::ops::privacy::remains::{InTopic, Remains, YOURS_TO_DO};
use crate::ops::privacy::{erase, remains};
use crate::primitives::PlayerId;
use crate::sheet;

#[derive(clap::Args)]
pub struct Args {
    /// Their ids can never be used again
    #[arg(value_name = "PLAYER", required_unless_present = "file")]
    players: Vec<PlayerId>,
    /// CSV, TSV or xlsx with the column player
    #[arg(long)]
    file: Option<PathBuf>,
    /// The tab to read, if the workbook has several
    #[arg(long, value_name = "NAME", requires = "file")]
    sheet: Option<String>,
    /// Erase nobody, and say what remains of each player, where, and until when
    #[arg(long, conflicts_with_all = ["file", "yes"])]
    check: bool,
    /// Erase nobody, and say who would be erased, and who is unknown
    #[arg(long, conflicts_with = "check")]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    author: AuthorArg,
}

pub async fn run(
    app: &App<impl Backend>,
    Args { players, file, sheet, check, dry_run, yes, author }: Args,
) -> Result<Verdict> {
    let mut players = BTreeSet::from_iter(players);
    let out = &app.out;
    if let Some(file) = file {
        let listed = sheet::players(&read_file(&file, sheet::MAX_BYTES)?, sheet.as_deref(), |text| out.warn(text));
        players.extend(listed.with_context(|| file.display().to_string())?);
    }
    if check {
        return report_remains(app, &players).await;
    }
    let deployment = app.deployment().await?;
    let plan = erase::plan(&deployment, players).await.map_err(explain)?;
    let ErasePlan { players, erased_before, unknown, .. } = &plan;
    if let Some(warning) = plan.warning() {
        out.warn(warning);
    }
    if dry_run {
        return report_plan(app, &plan).map(|()| Verdict::Fine);
    }
    if let Some(first) = unknown.first().map(|player| plain(player.as_str())) {
        let unknown = count(unknown.len(), "player");
        out.say(&format!(
            "Cassandra holds nothing of {unknown}, such as \"{first}\". Those ids are retired all the same."
        ))?;
    }
    if out.can_ask() && !yes {
        let who = if let [player] = &players[..] { plain(player.as_str()) } else { count(players.len(), "player") };
        out.confirm(&format!("Erase {who}? This cannot be undone, and an erased id never counts again."))?;
    }
    let author = app.author(&author.author);
    let erasing = erase::execute(&deployment, &plan, &author, &out.progress()).await.map_err(explain)?;
    let json = json!({
        "players": players.len(),
        "erased_before": erased_before,
        "unknown": unknown.len(),
        "pending": matches!(erasing, Erasing::Pending { .. }),
    });
    let who = count(players.len(), "player");
    out.report(&json, || match &erasing {
        Erasing::Done => {
            let before = if *erased_before > 0 { format!(" ({erased_before} before)") } else { String::new() };
            format!("erased {who}{before}; `erase PLAYER --check` says what remains")
        }
        Erasing::Pending { why, .. } => {
            format!("the erasure of {who} is pending, and happens when an instance applies it: {}", plain(why))
        }
    })?;
    Ok(Verdict::Fine)
}

/// Those who were erased before are counted, and not named.
fn report_plan(app: &App<impl Backend>, ErasePlan { erased_before, known, unknown, .. }: &ErasePlan) -> Result<()> {
    let json = json!({
        "dry_run": true,
        "players": known.len() + unknown.len() + erased_before,
        "erased_before": erased_before,
        "unknown": unknown.len(),
        "known_players": known,
        "unknown_players": unknown,
    });
    app.out.report(&json, || {
        let known_rows = known.iter().map(|player| [player.to_string(), "would be erased".to_owned()]);
        let unknown_rows =
            unknown.iter().map(|player| [player.to_string(), "unknown; the id would be retired".to_owned()]);
        format!(
            "{}\n\n{} would be erased, {} unknown, {erased_before} erased before. Nothing was changed.",
            table(["player", "effect"], known_rows.chain(unknown_rows)),
            count(known.len(), "player"),
            unknown.len(),
        )
    })
}

async fn report_remains(app: &App<impl Backend>, players: &BTreeSet<PlayerId>) -> Result<Verdict> {
    #[derive(Serialize)]
    struct RemainsReport<'a> {
        #[serde(flatten)]
        remains: &'a Remains,
        yours_to_do: &'a [&'a str],
    }
    let store = app.store().await?;
    let mut ok = true;
    for player in players {
        let remains = remains::find(&app.home, &store, &app.sources, player, &app.out.progress()).await?;
        app.out.report(&RemainsReport { remains: &remains, yours_to_do: &YOURS_TO_DO }, || describe(&remains))?;
        ok &= remains.ok;
    }
    Ok(Verdict::fine_if(ok))
}

fn describe(remains: &Remains) -> String {
    let Remains { player_id, erased, in_cassandra, tombstones_until, topics, unchecked, gone_by, .. } = remains;
    let player = plain(player_id.as_str());
    let in_topic = |InTopic { topic, records, kept_for_ever, gone_by, .. }: &InTopic| {
        let holds = if *records == 0 { "nothing".to_owned() } else { count(records, "record") };
        [format!("topic {topic}"), holds, if *kept_for_ever { "kept for ever".into() } else { or_dash(*gone_by) }]
    };
    let cassandra = match (in_cassandra, tombstones_until) {
        (true, _) => ["the player's data".to_owned(), "kept for ever".to_owned()],
        (false, Some(_)) => {
            ["in its files, tombstones and perhaps the deleted entries".to_owned(), "only by the step below".to_owned()]
        }
        (false, None) => ["nothing".to_owned(), "-".to_owned()],
    };
    let rows = [cassandra].map(|[holds, until]| ["Cassandra".to_owned(), holds, until]).into_iter();
    let mut lines =
        vec![table(["where", "what remains", "gone by"], rows.chain(topics.iter().map(in_topic))), String::new()];
    lines.push(match (erased, in_cassandra, gone_by) {
        (false, ..) => format!("{player} is not erased."),
        (true, true, _) => format!("{player} is erased, and Cassandra still holds their data: erase them again."),
        (true, false, Some(time)) => {
            format!("{player} is erased, and retention will have removed the id from Kafka by {time}.")
        }
        (true, false, None) => format!("{player} is erased."),
    });
    let (of_sources, ours): (Vec<_>, Vec<_>) =
        topics.iter().filter(|topic| topic.kept_for_ever).partition(|topic| topic.source.is_some());
    if !ours.is_empty() {
        lines.push("xpledger's topics are kept for ever: set kafka.retention, and run init.".into());
    }
    if !of_sources.is_empty() {
        lines.push("A source's topic is kept for ever: give it a retention.ms.".into());
    }
    lines.extend(unchecked.iter().map(|problem| format!("Not checked: {}", plain(problem))));
    if let Some(time) = tombstones_until {
        lines.push("\nCassandra may keep deleted entries in its files for years.".into());
        lines.push(format!("After {time}, run this on every node, with the id for PLAYER:"));
        lines.extend(remains.removal.iter().map(|command| format!("  {command}")));
    }
    lines.push("\nThe rest is yours to do:".into());
    lines.extend(YOURS_TO_DO.map(|duty| format!("  {duty}")));
    lines.join("\n")
}

//! `verify`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::app::{App, AuthorArg};
use super::backend::Backend;
use super::output::{count, plain};
use super::verdict::Verdict;
use crate::ops::verify::{self, Flaw, FlawKind};
use crate::primitives::PlayerId;

const MAX_LISTED: usize = 1000;
const REPAIR_DID_NOT_HELP: &str = "A manual edit hides the repair. Stop every instance, TRUNCATE the sums table, run \
    `init --after-restore`, start them, and run `verify --repair` again.";

#[derive(clap::Args)]
pub struct Args {
    /// [default: every player]
    player: Option<PlayerId>,
    /// Have the running instances mend what can be mended
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    author: AuthorArg,
}

pub async fn run(app: &App<impl Backend>, Args { player, repair, author }: Args) -> Result<Verdict> {
    let deployment = app.deployment().await?;
    let is_one_player = player.is_some();
    let mut found = FoundFlaws::default();
    let mut note = |finding: Flaw| found.add(finding);
    let progress = app.out.progress();
    let verified = if repair {
        verify::repair(&deployment, player, &app.author(&author.author), &mut note, &progress).await?
    } else {
        verify::check(&deployment, player, &mut note, &progress).await?
    };
    let FoundFlaws { listed, harmless_listed, open, repaired, harmless, open_kinds } = found;
    let otherwise = if repair { REPAIR_DID_NOT_HELP } else { "Run `verify --repair`." };
    let mut advice: BTreeSet<String> =
        open_kinds.into_iter().map(|kind| what_to_do(kind).unwrap_or(otherwise).to_owned()).collect();
    if harmless > 0 {
        advice.insert(format!(
            "Copies that leave their totals right: {harmless}. Of copies within 14 days only the lowest counts, so if a \
             higher one was meant, `grant` the difference."
        ));
    }
    if let Some(why) = &verified.stuck {
        advice.insert(plain(&format!(
            "{} could not be decided: {why}. Then verify again.",
            count(verified.undecided, "player")
        )));
    }
    advice.extend(verified.gaps.iter().map(|gap| plain(&format!("The ledger may have a gap: {gap}. Run `status`."))));
    let summary = json!({
        "players": verified.players, "undecided": verified.undecided, "open": open, "repaired": repaired,
        "harmless": harmless, "findings": Vec::from_iter(listed.iter().chain(&harmless_listed)),
        "advice": advice, "gaps": verified.gaps,
    });
    app.out.report(&summary, || {
        let mut lines: Vec<String> = listed.iter().map(describe).collect();
        if is_one_player {
            lines.extend(harmless_listed.iter().map(describe));
        }
        let players = count(verified.players, "player");
        lines.push(format!("{players} checked: {} open, {repaired} repaired", count(open, "finding")));
        lines.extend(advice.iter().cloned());
        lines.join("\n")
    })?;
    Ok(Verdict::fine_if(open == 0 && verified.undecided == 0 && verified.gaps.is_empty()))
}

/// Harmless copies are listed apart, so that they crowd out nothing that needs a person.
#[derive(Default)]
struct FoundFlaws {
    listed: Vec<Flaw>,
    harmless_listed: Vec<Flaw>,
    open: u64,
    repaired: u64,
    harmless: u64,
    open_kinds: BTreeSet<FlawKind>,
}

impl FoundFlaws {
    fn add(&mut self, finding: Flaw) {
        if finding.harmless {
            self.harmless += 1;
        } else if finding.repaired {
            self.repaired += 1;
        } else {
            self.open += 1;
            self.open_kinds.insert(finding.kind);
        }
        let list = if finding.harmless { &mut self.harmless_listed } else { &mut self.listed };
        if list.len() < MAX_LISTED {
            list.push(finding);
        }
    }
}

fn describe(Flaw { player_id, kind, detail, repaired, harmless }: &Flaw) -> String {
    let remark = match (repaired, harmless) {
        (true, _) => " (repaired)",
        (_, true) => " (the total is right)",
        _ => "",
    };
    plain(&format!("{player_id}: {}: {detail}{remark}", name(*kind)))
}

fn name(flaw: FlawKind) -> &'static str {
    match flaw {
        FlawKind::WrongSum => "wrong sum",
        FlawKind::WrongRollup => "wrong rollup",
        FlawKind::MarkTrails => "mark trails",
        FlawKind::MarkTooHigh => "mark too high",
        FlawKind::MatchAndGrant => "match and grant",
        FlawKind::NotDeleted => "not deleted",
        FlawKind::Conflict => "conflict",
        FlawKind::Restamped => "restamped copy",
    }
}

/// `None` for a flaw that a repair mends.
fn what_to_do(flaw: FlawKind) -> Option<&'static str> {
    match flaw {
        FlawKind::Restamped => Some(
            "Copies over 14 days apart count twice, as do those that version 0.1 stored in different days. Take back exactly its XP with a negative `grant`.",
        ),
        FlawKind::MatchAndGrant => {
            Some("A match that was sent as a grant too counts twice. Take back exactly its XP with a negative `grant`.")
        }
        FlawKind::MarkTooHigh => Some(
            "A mark cannot be lowered. Stop every instance, TRUNCATE the sums table, run `init --after-restore`, start \
             them, and run `verify --repair`.",
        ),
        _ => None,
    }
}

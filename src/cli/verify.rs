//! `verify`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::Verdict;
use super::app::{App, Author};
use super::output::{count, plain};
use crate::ledger::PlayerId;
use crate::ops::activity::Deed;
use crate::ops::verify::{Flaw, FlawKind, Verifier};

const MAX_LISTED: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// [default: every player]
    player: Option<PlayerId>,
    /// Have the running instances mend what can be mended
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    author: Author,
}

pub async fn run(app: &App, Args { player, repair, author }: Args) -> Result<Verdict> {
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let (mut listed, mut open, mut repaired, mut advice) = (Vec::new(), 0_u64, 0_u64, BTreeSet::new());
    let mut note = |finding: Flaw| {
        if finding.repaired {
            repaired += 1;
        } else {
            open += 1;
            advice.insert(what_to_do(finding.kind, repair).to_owned());
        }
        listed.extend((listed.len() < MAX_LISTED).then_some(finding));
    };
    let verifier = Verifier { home, store: &store, repair, progress: &app.out.progress() };
    let (verify, deed) = (verifier.run(player, &mut note), Deed::new("repair", "Verified the ledger, with repairs"));
    let verified =
        if repair { app.record(Ok(&store), (&author.author, deed), verify, |_| true).await } else { verify.await }?;
    if let Some(why) = &verified.stuck {
        advice.insert(plain(&format!(
            "{} could not be decided: {why}. Then verify again.",
            count(verified.undecided, "player")
        )));
    }
    advice.extend(verified.gaps.iter().map(|gap| plain(&format!("The ledger may have a gap: {gap}. Run `status`."))));
    let summary = json!({
        "players": verified.players, "undecided": verified.undecided, "open": open, "repaired": repaired,
        "findings": listed, "advice": advice, "gaps": verified.gaps,
    });
    app.out.report(&summary, || {
        let line = |Flaw { player_id, kind, detail, repaired }: &Flaw| {
            plain(&format!("{player_id}: {}: {detail}{}", name(*kind), if *repaired { " (repaired)" } else { "" }))
        };
        let total = format!(
            "{} checked: {} open, {repaired} repaired",
            count(verified.players, "player"),
            count(open, "finding")
        );
        listed
            .iter()
            .map(line)
            .chain([total])
            .chain(advice.iter().map(ToString::to_string))
            .collect::<Vec<_>>()
            .join("\n")
    })?;
    Ok(Verdict::fine_if(open == 0 && verified.undecided == 0 && verified.gaps.is_empty()))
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

fn what_to_do(flaw: FlawKind, tried_repair: bool) -> &'static str {
    match flaw {
        FlawKind::Conflict => {
            "Of conflicting copies only the lowest counts. If a higher one was right, `grant` the difference."
        }
        FlawKind::Restamped => "A copy restamped into another day counts twice. Take it back with a negative `grant`.",
        FlawKind::MatchAndGrant => {
            "A match that was sent as a grant too counts twice. Take it back with a negative `grant`."
        }
        FlawKind::MarkTooHigh => {
            "A mark cannot be lowered. Stop every instance, TRUNCATE the sums table, run `init --after-restore`, start \
             them, and run `verify --repair`."
        }
        _ if !tried_repair => "Run `verify --repair`.",
        _ => {
            "A manual edit hides the repair. Stop every instance, TRUNCATE the sums table, run `init --after-restore`, \
             start them, and run `verify --repair` again."
        }
    }
}

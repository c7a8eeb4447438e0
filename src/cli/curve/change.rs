//! `curve apply`, `rollback` and `cancel`.

use anyhow::Result;
use serde_json::{Value, json};

use super::report::Report;
use super::show::describe_scheduled;
use crate::cli::app::{App, Author, text};
use crate::cli::output::count;
use crate::ledger::{CurveEdit, EventId, Time};
use crate::ops::curve::{self, Changed, keep_levels, schedule};
use crate::ops::grant::Amounts;

/// The effect is estimated from this many players, so that a rollback is quick in a game of any size.
const SAMPLE: usize = 20_000;

#[derive(clap::Args)]
pub struct Change {
    /// Grant the XP that stops anyone from losing a level
    #[arg(long)]
    keep_levels: bool,
    /// Why, for `curve history`
    #[arg(long, value_name = "TEXT", value_parser = text::<1024>)]
    pub note: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    author: Author,
}

/// `grants_that_stay` kept levels through the versions that a rollback takes back.
pub async fn apply(
    app: &App,
    edit: CurveEdit,
    args: Change,
    at: Option<Time>,
    grants_that_stay: &[EventId],
) -> Result<()> {
    let (Change { keep_levels, note, yes, author }, out) = (args, &app.out);
    let ((home, store), progress) = (futures::try_join!(app.checked_home(), app.store())?, out.progress());
    let change = curve::Change { home, store: &store, grants: app.grants(), keep_levels, at, progress: &progress };
    let mut prepared = change.prepare(edit, SAMPLE).await?;
    let effect =
        prepared.preview.take().map(|previewed| Report::new(&prepared.current, Some(&prepared.new), previewed));
    if let Some(effect) = &effect {
        out.say(&format!("{}\n", effect.describe()))?;
        for id in grants_that_stay {
            out.warn(&format!(
                "the XP of the grant {id} stays, and with it this announces {}. To take that XP back before \
                 the rollback, run: xpledger grants undo {id} --reason rollback",
                count(effect.all.level_ups, "level-up")
            ));
        }
        if let Some(scheduled) = prepared.scheduled().filter(|_| at.is_none()) {
            out.warn(&format!("{}. At that time it replaces whatever it names", describe_scheduled(&scheduled)));
        }
        if prepared.needs_new_format() {
            out.warn(
                "this is the first use of format 2: an instance that knows only one curve stops until it is upgraded",
            );
        }
        if out.can_ask() && !yes {
            out.confirm(if at.is_some() { "Schedule this change?" } else { "Apply this change?" })?;
        }
    }
    let Changed { version, changed, kept } = prepared.apply(author.author, note.unwrap_or_default()).await?;
    out.say(&match (at, changed) {
        (Some(at), true) => format!("scheduled for {at}; until then, curve version {version} stays in force"),
        (Some(at), false) => format!("this change is scheduled for {at} already"),
        (None, true) => format!("curve version {version} is now in force"),
        (None, false) => format!("curve version {version} is this curve already"),
    })?;
    let granted = kept.map(|sent| tell_of_grant(app, version, sent)).transpose()?;
    if out.json {
        let summary = json!({
            "version": version, "changed": changed, "keep_levels": granted, "scheduled_for": at, "effect": effect,
            "grants_that_stay": grants_that_stay,
        });
        out.print(&summary.to_string())?;
    }
    Ok(())
}

fn tell_of_grant(app: &App, version: u32, sent: Option<Amounts>) -> Result<Value> {
    let (id, amounts) = (keep_levels::grant_id(version), sent.iter().flat_map(Amounts::values));
    let (minis, xp) = amounts.fold((0, 0_i64), |(minis, xp), amount| (minis + 1, xp.saturating_add(amount.xp)));
    app.out.say(&match (&sent, minis) {
        (None, _) => format!("{id} was granted before"),
        (_, 0) => "nobody loses a level, so there is nothing to grant".to_owned(),
        _ => format!("granted {xp} XP to {} as {id}", count(minis, "mini")),
    })?;
    Ok(json!({ "id": id, "sent": minis > 0, "minis": minis, "xp": xp }))
}

pub async fn cancel(app: &App) -> Result<()> {
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let was_due = schedule::cancel(home, &store).await?.map(|scheduled| scheduled.change.applied_at);
    app.out.report(&json!({ "cancelled": was_due.is_some(), "scheduled_for": was_due }), || match was_due {
        Some(at) => format!("withdrew the change that was scheduled for {at}"),
        None => "no change is scheduled".to_owned(),
    })
}

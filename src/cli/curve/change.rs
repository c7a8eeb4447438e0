//! `curve apply`, `rollback` and `cancel`.

use anyhow::Result;
use serde_json::json;

use super::report::describe;
use super::show::describe_scheduled;
use crate::cli::app::{App, Author, text};
use crate::cli::output::count;
use crate::curves::CurveEdit;
use crate::ops::activity::AuditEntry;
use crate::ops::curve;
use crate::ops::curve::keep_levels::{Keeping, Kept};
use crate::ops::curve::{Changed, MAX_NOTE_BYTES, SAMPLE, schedule};
use crate::primitives::{EventId, Time};

#[derive(clap::Args)]
pub struct Change {
    /// Grant the XP that stops anyone from losing a level
    #[arg(long)]
    keep_levels: bool,
    /// Why, for `curve history`
    #[arg(long, value_name = "TEXT", value_parser = text::<MAX_NOTE_BYTES>)]
    pub note: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    author: Author,
}

/// The version that is brought back, and the grants that kept levels through those after it.
pub type Rollback = (u32, Vec<EventId>);

pub async fn apply(
    app: &App,
    edit: CurveEdit,
    args: Change,
    at: Option<Time>,
    rollback: Option<Rollback>,
) -> Result<()> {
    let (rolls_back_to, grants_that_stay) = rollback.unzip();
    let grants_that_stay = grants_that_stay.unwrap_or_default();
    let Change { keep_levels, note, yes, author } = args;
    let out = &app.out;
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let progress = out.progress();
    let change = curve::Change {
        home,
        store: &store,
        grants: app.grants(),
        keep_levels,
        at,
        based_on: None,
        progress: &progress,
    };
    let mut prepared = change.prepare(edit, SAMPLE).await?;
    let effect = prepared.take_report();
    if let Some(effect) = &effect {
        out.say(&format!("{}\n", describe(effect)))?;
        for id in &grants_that_stay {
            out.warn(&format!(
                "the XP of the grant {id} stays, and with it this announces {}. To take that XP back before \
                 the rollback, run: xpledger grants undo {id} --reason rollback",
                count(effect.all.level_ups, "level-up")
            ));
        }
        if let Some(scheduled) = prepared.scheduled().filter(|_| at.is_none()) {
            out.warn(&format!("{}. At that time it replaces whatever it names", describe_scheduled(&scheduled)));
        }
        prepared.format_warning().into_iter().for_each(|warning| out.warn(warning));
        if out.can_ask() && !yes {
            out.confirm(if at.is_some() { "Schedule this change?" } else { "Apply this change?" })?;
        }
    }
    let audit_entry = (author.author.as_str(), prepared.audit_entry().back_to(rolls_back_to));
    let apply = prepared.apply(author.author.clone(), note.unwrap_or_default());
    let done = app.record(Ok(&store), audit_entry, apply, Changed::did_anything).await?;
    let Changed { version, changed, .. } = &done;
    let granted = done.kept_levels();
    out.say(&match (at, changed) {
        (Some(at), true) => format!("scheduled for {at}; until then, curve version {version} stays in force"),
        (Some(at), false) => format!("this change is scheduled for {at} already"),
        (None, true) => format!("curve version {version} is now in force"),
        (None, false) => format!("curve version {version} is this curve already"),
    })?;
    if let Some(keeping) = &done.keeping {
        out.say(&match keeping {
            Keeping::NothingOwed => "it owes no grant, so nothing is sent".to_owned(),
            Keeping::Settled(Kept { minis: 0, .. }) => "nobody loses a level, so there is nothing to grant".to_owned(),
            Keeping::Settled(Kept { id, minis, xp, .. }) => {
                format!("granted {xp} XP to {} as {id}", count(minis, "mini"))
            }
        })?;
    }
    if out.json {
        let summary = json!({
            "version": version, "changed": changed, "keep_levels": granted, "scheduled_for": at, "effect": effect,
            "grants_that_stay": grants_that_stay,
        });
        out.print(&summary.to_string())?;
    }
    Ok(())
}

pub async fn cancel(app: &App, Author { author }: Author) -> Result<()> {
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let cancel = schedule::cancel(home, &store, None);
    let cancelled = app.record(Ok(&store), (&author, AuditEntry::cancellation()), cancel, Option::is_some).await?;
    let was_due = cancelled.map(|scheduled| scheduled.change.applied_at);
    app.out.report(&json!({ "cancelled": was_due.is_some(), "scheduled_for": was_due }), || match was_due {
        Some(at) => format!("withdrew the change that was scheduled for {at}"),
        None => "no change is scheduled".to_owned(),
    })
}

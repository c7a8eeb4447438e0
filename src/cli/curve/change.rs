//! `curve apply`, `remove`, `rollback` and `cancel`.

use anyhow::Result;
use serde_json::json;

use super::report::describe;
use super::show::describe_scheduled;
use crate::cli::app::{App, AuthorArg, explain, text};
use crate::cli::backend::Backend;
use crate::cli::output::count;
use crate::curves::CurveVersion;
use crate::ops::curve::cancel::WhichChange;
use crate::ops::curve::change::{ChangeRequest, ChangeTarget, Changed, IfOverwritten, MAX_NOTE_BYTES, ShowEffect};
use crate::ops::curve::keep_levels::{Keeping, Kept};
use crate::ops::curve::{IfChanged, cancel, change};
use crate::primitives::Time;

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// Grant the XP that stops anyone from losing a level
    #[arg(long)]
    keep_levels: bool,
    /// Why, for `curve history`
    #[arg(long, value_name = "TEXT", value_parser = text::<MAX_NOTE_BYTES>)]
    note: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    author: AuthorArg,
}

/// What only `curve apply` has flags for.
pub struct Terms {
    pub based_on: u32,
    pub at: Option<Time>,
    pub max_level_ups: Option<u64>,
}

impl Terms {
    pub fn now(current: &CurveVersion) -> Self {
        Self { based_on: current.version, at: None, max_level_ups: None }
    }
}

pub async fn apply(
    app: &App<impl Backend>,
    target: ChangeTarget,
    Terms { based_on, at, max_level_ups }: Terms,
    args: ChangeArgs,
) -> Result<()> {
    let ChangeArgs { keep_levels, note, yes, author } = args;
    let out = &app.out;
    let deployment = app.deployment().await?;
    let progress = out.progress();
    let request = ChangeRequest {
        based_on,
        target,
        at,
        replaces: None,
        if_changed: IfChanged::Refuse,
        max_level_ups,
        keep_levels,
        note,
        if_overwritten: IfOverwritten::Allow,
        show_effect: ShowEffect::Yes,
    };
    let plan = change::plan(&deployment, request, &progress).await.map_err(explain)?;
    if let Some(effect) = &plan.effect {
        out.say(&format!("{}\n", describe(effect)))?;
        for id in &plan.grants_that_stay {
            out.warn(&format!(
                "the XP of the grant {id} stays, and with it this announces {}. To take that XP back before \
                 the rollback, run: xpledger grants undo {id} --reason rollback",
                count(effect.all.level_ups, "level-up")
            ));
        }
        for scheduled in plan.overwritten_by() {
            out.warn(&format!("{}. At that time it replaces whatever it names", describe_scheduled(&scheduled)));
        }
        if out.can_ask() && !yes {
            out.confirm(if at.is_some() { "Schedule this change?" } else { "Apply this change?" })?;
        }
    }
    let done = change::execute(&deployment, &plan, &app.author(&author.author), &progress).await.map_err(explain)?;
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
    let levels_to_revoke = plan.levels_to_revoke();
    if levels_to_revoke > 0 && at.is_none() {
        let about = if plan.effect.as_ref().is_some_and(|effect| effect.estimate) { "about " } else { "" };
        let levels = count(levels_to_revoke, "announced level");
        out.say(&format!(
            "this leaves {about}{levels} no longer held. To take the rewards back, run `level-ups revoke --all`"
        ))?;
    }
    if out.json {
        let summary = json!({
            "version": version, "changed": changed, "keep_levels": granted, "scheduled_for": at, "effect": plan.effect,
            "grants_that_stay": plan.grants_that_stay, "levels_to_revoke": levels_to_revoke,
        });
        out.print(&summary.to_string())?;
    }
    Ok(())
}

pub async fn cancel(app: &App<impl Backend>, id: Option<u32>, AuthorArg { author }: AuthorArg) -> Result<()> {
    let deployment = app.deployment().await?;
    let plan = cancel::plan(&deployment, WhichChange { id, due_at: None }).await.map_err(explain)?;
    cancel::execute(&deployment, &plan, &app.author(&author)).await.map_err(explain)?;
    let was_due = plan.scheduled.map(|scheduled| scheduled.at);
    app.out.report(&json!({ "cancelled": was_due.is_some(), "scheduled_for": was_due }), || match was_due {
        Some(at) => format!("withdrew the change that was scheduled for {at}"),
        None => id.map_or("no change is scheduled".to_owned(), |id| format!("no change with the id {id} is scheduled")),
    })
}

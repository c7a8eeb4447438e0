//! `adjust` and `grants undo`.

use anyhow::Result;

use super::summary::{describe, print_sheet};
use crate::cli::app::{App, AuthorArg, explain, text};
use crate::cli::backend::Backend;
use crate::cli::export::FilterArgs;
use crate::cli::output::{count, plain};
use crate::ledger::Factor;
use crate::ops::grant::Terms;
use crate::ops::grant::correction::{self, CorrectionKind, CorrectionReport, CorrectionRequest};
use crate::ops::grant::give::SendQueue;
use crate::ops::grant::plan_token::PlanToken;
use crate::primitives::EventId;
use crate::wire::input::MAX_REASON_BYTES;

#[derive(clap::Args)]
#[command(mut_arg("since", |arg| arg.required(true)), mut_arg("until", |arg| arg.required(true)))]
pub struct AdjustArgs {
    /// How many times the matches are to count: 0.1 takes back nine tenths, 0 all, and 2 pays them again
    #[arg(long, value_name = "F")]
    factor: Factor,
    #[command(flatten)]
    filter: FilterArgs,
    /// Names this adjustment for ever: the same id again corrects only what has arrived since
    #[arg(long)]
    id: EventId,
    #[command(flatten)]
    shared: CorrectionArgs,
}

#[derive(clap::Args)]
pub struct CorrectionArgs {
    /// Why, for the players' history
    #[arg(long, value_name = "TEXT", value_parser = text::<MAX_REASON_BYTES>)]
    reason: String,
    /// Say what it would do, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the dry run's rows as a sheet, and its summary to standard error
    #[arg(long, requires = "dry_run", conflicts_with = "json")]
    csv: bool,
    /// Send exactly the rows of the dry run that printed this, and leave what has arrived since
    #[arg(long, value_name = "PLAN")]
    plan: Option<PlanToken>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    author: AuthorArg,
}

pub async fn adjust(app: &App<impl Backend>, AdjustArgs { factor, filter, id, shared }: AdjustArgs) -> Result<()> {
    run(app, CorrectionKind::Adjustment { id, terms: Terms { factor, filter: filter.checked()? } }, shared).await
}

pub async fn undo(app: &App<impl Backend>, grant: EventId, args: CorrectionArgs) -> Result<()> {
    run(app, CorrectionKind::Undo { grant }, args).await
}

async fn run(app: &App<impl Backend>, kind: CorrectionKind, args: CorrectionArgs) -> Result<()> {
    let out = &app.out;
    let progress = out.progress();
    let deployment = app.deployment().await?;
    let request = CorrectionRequest { kind, reason: args.reason, shown: args.plan };
    let plan = correction::plan(&deployment, request, &progress).await.map_err(explain)?;
    let has_rows = !plan.amounts().is_empty();

    if args.dry_run {
        let report = correction::preview(&deployment, &plan, &progress).await.map_err(explain)?;
        let mut text = describe_report(&report);
        if has_rows {
            text += &format!("\n\nto send exactly this, give --plan {} in place of --dry-run", report.plan);
        }
        if args.csv {
            out.remark(&text);
            return print_sheet(
                &app.out,
                plan.amounts().iter().map(|((player, mini), amount)| (player, mini, amount.xp)),
            );
        }
        return out.report(&report, || text);
    }
    if has_rows && out.can_ask() && !args.yes {
        let report = correction::preview(&deployment, &plan, &progress).await.map_err(explain)?;
        out.confirm(&format!("{}\n\nSend it?", describe(&report.summary)))?;
    }
    let author = app.author(&args.author.author);
    let report = correction::execute(&deployment, plan, &author, &SendQueue::default()).await.map_err(explain)?;
    out.report(&report, || describe_report(&report))
}

fn describe_report(CorrectionReport { summary, entries, levels_to_revoke, .. }: &CorrectionReport) -> String {
    if summary.sent_before && !summary.sent {
        plain(&format!("{} has sent all that is due, so nothing is sent now", summary.id))
    } else if summary.minis == 0 && !summary.sent {
        format!("nothing is sent, because it changes no XP in {}", count(entries, "counted award"))
    } else if *levels_to_revoke > 0 && summary.sent {
        let levels = count(levels_to_revoke, "announced level");
        let advice = format!(
            "{levels} will no longer be held. To take the rewards back, run `level-ups revoke --grant` with the id {}",
            summary.id
        );
        format!("{}\n{}", describe(summary), plain(&advice))
    } else {
        describe(summary)
    }
}

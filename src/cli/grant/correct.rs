//! `adjust` and `grants undo`.

use anyhow::Result;

use super::summary::describe;
use crate::cli::app::{App, Author, text};
use crate::cli::export::FilterArgs;
use crate::cli::output::{count, plain};
use crate::ledger::{Erased, Factor};
use crate::ops::activity::{AuditEntry, Ending};
use crate::ops::grant::correction::{Correction, Corrector, Terms};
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
    common: Common,
}

#[derive(clap::Args)]
pub struct Common {
    /// Why, for the players' history
    #[arg(long, value_name = "TEXT", value_parser = text::<MAX_REASON_BYTES>)]
    reason: String,
    /// Say what it would do, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the dry run's rows as a sheet, and its summary to standard error
    #[arg(long, requires = "dry_run", conflicts_with = "json")]
    csv: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    author: Author,
}

enum What {
    Adjust(EventId, Terms),
    Undo(EventId),
}

pub async fn adjust(app: &App, AdjustArgs { factor, filter, id, common }: AdjustArgs) -> Result<()> {
    run(app, What::Adjust(id, Terms { factor, filter: filter.checked()? }), common).await
}

pub async fn undo(app: &App, id: EventId, common: Common) -> Result<()> {
    run(app, What::Undo(id), common).await
}

async fn run(app: &App, what: What, Common { reason, dry_run, csv, yes, author }: Common) -> Result<()> {
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let out = &app.out;
    let progress = app.out.progress();
    let corrector =
        Corrector { home, store: &store, grants: app.grants(), author: author.author, reason, progress: &progress };
    let correction = match what {
        What::Adjust(id, terms) => corrector.adjust(&id, terms).await?,
        What::Undo(id) => corrector.undo(&id).await?,
    };
    let Correction { id, round, entries, .. } = &correction;
    let is_empty = round.amounts.is_empty();
    let asks = out.can_ask() && !yes && !dry_run;
    if asks && !is_empty {
        out.confirm(&format!("{}\n\nSend it?", describe(&corrector.dry_run(&correction).await?.summary)))?;
    }
    let report = if dry_run {
        corrector.dry_run(&correction).await?
    } else {
        let audit_entry = (corrector.author.as_str(), AuditEntry::grant(round, &Erased::default()));
        let send = async {
            let mut report = correction.report(Some(corrector.send(&correction).await?));
            report.summary.pending = report.summary.sent && app.is_pending(Some(&store)).await;
            anyhow::Ok(report)
        };
        app.record(Ok(&store), audit_entry, send, |report| Ending::from(&report.summary)).await?
    };
    let text = match report.summary.sent_before {
        true => plain(&format!("{id} has sent all that is due, so nothing is sent now")),
        false if is_empty && !report.summary.sent => {
            format!("nothing is sent, because it changes no XP in {}", count(entries, "counted award"))
        }
        false => describe(&report.summary),
    };
    if csv {
        out.remark(&text);
        return super::past::sheet(round.amounts.iter().map(|(key, amount)| (key, amount.xp)));
    }
    out.report(&report, || text)
}

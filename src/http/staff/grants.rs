//! Grants, undos and adjustments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Nothing, Sheet, bad, check_length};
use crate::console::grants;
use crate::curves::MAX_XP;
use crate::http::error::{ApiError, Failure};
use crate::http::input::parse;
use crate::http::staff_api::Call;
use crate::ledger::{Erased, Factor};
use crate::ops::activity::{AuditEntry, Ending};
use crate::ops::grant;
use crate::ops::grant::catalog::{Listed, Row, Shown};
use crate::ops::grant::correction::{Correction, Corrector, Report, Terms};
use crate::ops::grant::summary::Summary;
use crate::ops::grant::{Amount, Amounts, Grant, Paid, catalog, summary};
use crate::ops::scan::Filter;
use crate::ports::{Log, Result, Store};
use crate::primitives::{EventId, MiniPattern, Time};
use crate::sheet;
use crate::wire::input::MAX_REASON_BYTES;

const ROWS_SHOWN: usize = 1000;

#[derive(Serialize, JsonSchema)]
pub struct PastGrants {
    pub grants: Vec<Listed>,
}

pub async fn list<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<PastGrants, Failure> {
    Ok(PastGrants { grants: catalog::list_to_show(call.home(), &*call.erased().await?).await? })
}

pub async fn one<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<Shown, Failure> {
    find(call, &parse("the id", &call.id)?).await
}

pub async fn find<L: Log, S: Store>(call: &Call<L, S>, id: &EventId) -> Result<Shown, Failure> {
    let missing = || ApiError::NotFound(format!("there is no grant {id}, or Kafka no longer keeps it"));
    let (listed, sent) = catalog::find(call.home(), &*call.erased().await?, id).await?.ok_or_else(missing)?;
    Ok(Shown::new(listed, sent, ROWS_SHOWN))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGrant {
    /// Names this grant for ever: the same id again sends nothing.
    id: EventId,
    /// Why, for the players' history.
    reason: String,
    /// Those for one player's mini add up.
    awards: Vec<Row>,
    /// Say what it would do, and send nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSheet {
    id: EventId,
    reason: String,
    /// With the columns player, mini and xp.
    sheet: Option<Sheet>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Granted {
    #[serde(flatten)]
    summary: Summary,
    /// About a sheet's ignored columns and hidden rows.
    warnings: Vec<String>,
}

pub async fn give<L: Log, S: Store>(call: &Call<L, S>, asked: NewGrant) -> Result<Answer<Granted>, Failure> {
    let mut amounts = Amounts::new();
    for (index, Row { player_id, mini_id, xp }) in asked.awards.into_iter().enumerate() {
        let amount = amounts.entry((player_id, mini_id)).or_insert(Amount { xp: 0, paid: Paid::Nothing });
        let sum = amount.xp.checked_add(xp).filter(|sum| (-MAX_XP..=MAX_XP).contains(sum));
        amount.xp = sum.ok_or_else(|| bad(format!("awards[{index}].xp: a mini may get or lose at most {MAX_XP}")))?;
    }
    let grant = Grant { amounts, ..Grant::new(asked.id, asked.reason, call.person.name.clone()) };
    send(call, &grant, asked.dry_run, Vec::new()).await
}

pub async fn give_sheet<L: Log, S: Store>(call: &Call<L, S>, asked: NewSheet) -> Result<Answer<Granted>, Failure> {
    call.progress()("checking the sheet", 0.0);
    let file = asked.sheet.ok_or_else(|| bad("there is no sheet"))?;
    let mut warnings = Vec::new();
    let amounts =
        sheet::amounts(&file.bytes()?, file.tab.as_deref(), Paid::Nothing, |text| warnings.push(text.to_owned()))?;
    let grant = Grant { amounts, ..Grant::new(asked.id, asked.reason, call.person.name.clone()) };
    send(call, &grant, asked.dry_run, warnings).await
}

async fn send<L: Log, S: Store>(
    call: &Call<L, S>,
    grant: &Grant,
    dry_run: bool,
    warnings: Vec<String>,
) -> Result<Answer<Granted>, Failure> {
    check_length("reason", &grant.reason, MAX_REASON_BYTES)?;
    if grant.amounts.is_empty() {
        return Err(bad("there are no awards"));
    }
    grant::check_amounts(&call.api.servers.grants.source, grant.amounts.iter())?;
    let (home, store) = call.begin(dry_run).await?;
    let erased = call.erased().await?;
    let summary = if dry_run {
        summary::dry_run(&home, store, grant, &erased, &call.progress()).await?
    } else {
        let turn = call.api.granting.lock().await;
        let give = async {
            let summary = summary::give(&home, Some(store), grant, &erased).await?;
            drop(turn);
            Result::<_>::Ok(Summary { pending: summary.sent && call.is_pending().await?, ..summary })
        };
        call.record(AuditEntry::grant(grant, &erased), give, |summary| Ending::from(summary)).await?
    };
    let sent = summary.sent;
    Ok(Answer::new(grants::outcome(&summary, &warnings), Granted { summary, warnings }).created_if(sent))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    /// Of the grant, import or adjustment to take back.
    grant_id: EventId,
    reason: String,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adjustment {
    /// Names this adjustment for ever: the same id again corrects only what has arrived since.
    id: EventId,
    reason: String,
    factor: Factor,
    /// Matches from this event time on.
    since: Time,
    /// Matches before this event time.
    until: Time,
    datacenter: Option<String>,
    mode: Option<String>,
    build: Option<String>,
    /// With none, every mini.
    #[serde(default)]
    minis: Vec<MiniPattern>,
    #[serde(default)]
    dry_run: bool,
}

pub async fn undo<L: Log, S: Store>(call: &Call<L, S>, asked: Undo) -> Result<Answer<Report>, Failure> {
    correct(call, asked.reason, asked.dry_run, async |corrector| corrector.undo(&asked.grant_id).await).await
}

pub async fn adjust<L: Log, S: Store>(call: &Call<L, S>, asked: Adjustment) -> Result<Answer<Report>, Failure> {
    let Adjustment { id, reason, factor, since, until, datacenter, mode, build, minis, dry_run } = asked;
    if since >= until {
        return Err(bad("the period must start before it ends"));
    }
    let filter = Filter { since: Some(since), until: Some(until), datacenter, mode, build, minis, kind: None };
    correct(call, reason, dry_run, async |corrector| corrector.adjust(&id, Terms { factor, filter }).await).await
}

async fn correct<L: Log, S: Store>(
    call: &Call<L, S>,
    reason: String,
    dry_run: bool,
    work_out: impl AsyncFnOnce(&Corrector<'_, L, S>) -> Result<Correction>,
) -> Result<Answer<Report>, Failure> {
    check_length("reason", &reason, MAX_REASON_BYTES)?;
    let (home, store) = call.begin(dry_run).await?;
    let author = call.person.name.clone();
    let progress = &call.progress();
    let corrector = Corrector { home: &home, store, grants: &call.api.servers.grants, author, reason, progress };
    let correction = work_out(&corrector).await?;
    let report = if dry_run {
        corrector.dry_run(&correction).await?
    } else {
        let turn = call.api.granting.lock().await;
        let send = async {
            let mut report = correction.report(Some(corrector.send(&correction).await?));
            drop(turn);
            report.summary.pending = report.summary.sent && call.is_pending().await?;
            Result::<_>::Ok(report)
        };
        let audit_entry = AuditEntry::grant(&correction.round, &Erased::default());
        call.record(audit_entry, send, |report| Ending::from(&report.summary)).await?
    };
    let sent = report.summary.sent;
    Ok(Answer::new(grants::correction(&report), report).created_if(sent))
}

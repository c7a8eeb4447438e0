//! Grants, undos and adjustments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Nothing, Sheet, bad, check_length};
use crate::console::grant_reports;
use crate::curves::MAX_XP;
use crate::http::error::Failure;
use crate::http::input::parse;
use crate::http::staff_api::{Call, Mode};
use crate::ledger::Factor;
use crate::ops::grant::catalog::{GrantRow, PastGrantWithRows};
use crate::ops::grant::correction::{self, CorrectionKind, CorrectionReport, CorrectionRequest};
use crate::ops::grant::doubts::{Doubts, SuspectRows};
use crate::ops::grant::give::{self, GrantKind, GrantRequest};
use crate::ops::grant::past::{self, DEFAULT_LIMIT, GrantQuery, MAX_LIMIT, PastGrants, RowQuery};
use crate::ops::grant::summary::GrantSummary;
use crate::ops::grant::{Amount, Amounts, Paid, Terms};
use crate::ops::scan::EntryFilter;
use crate::ports::{Log, Result, Store};
use crate::primitives::{EventId, MiniPattern, PlayerId, Time};
use crate::sheet;
use crate::wire::input::MAX_REASON_BYTES;

const ROWS_SHOWN: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichGrants {
    /// How many of the latest to give: 1,000 by default, and at most 100,000.
    limit: Option<usize>,
    /// The `next_cursor` of the page of later grants.
    cursor: Option<String>,
}

pub async fn list<L: Log, S: Store>(call: &Call<L, S>, asked: WhichGrants) -> Result<PastGrants, Failure> {
    let limit = asked.limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=MAX_LIMIT).contains(&limit) {
        return Err(bad(format!("limit must be from 1 to {MAX_LIMIT}")));
    }
    let cursor = asked.cursor.map(|cursor| parse("cursor", &cursor)).transpose()?;
    Ok(past::list(&call.deployment(), &GrantQuery { limit, cursor, ..GrantQuery::default() }).await?)
}

pub async fn one<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<PastGrantWithRows, Failure> {
    Ok(past::show(&call.deployment(), &parse("the id", &call.id)?, &RowQuery::first(ROWS_SHOWN)).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGrant {
    /// Names this grant for ever: the same id again sends nothing.
    id: EventId,
    /// Why, for the players' history.
    reason: String,
    /// Those for one player's mini add up.
    awards: Vec<GrantRow>,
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
    summary: GrantSummary,
    /// About a sheet's ignored columns and hidden rows.
    warnings: Vec<String>,
    /// Only of a sheet's dry run.
    suspect_rows: Option<SuspectRows>,
}

pub async fn give<L: Log, S: Store>(call: &Call<L, S>, asked: NewGrant) -> Result<Answer<Granted>, Failure> {
    let mut amounts = Amounts::new();
    for (index, GrantRow { player_id, mini_id, xp }) in asked.awards.into_iter().enumerate() {
        let amount = amounts.entry((player_id, mini_id)).or_insert(Amount { xp: 0, paid: Paid::Nothing });
        let sum = amount.xp.checked_add(xp).filter(|sum| (-MAX_XP..=MAX_XP).contains(sum));
        amount.xp = sum.ok_or_else(|| bad(format!("awards[{index}].xp: a mini may get or lose at most {MAX_XP}")))?;
    }
    let request = GrantRequest { id: asked.id, reason: asked.reason, kind: GrantKind::Grant, amounts };
    send(call, request, Mode::of(asked.dry_run), Vec::new(), None).await
}

pub async fn give_sheet<L: Log, S: Store>(call: &Call<L, S>, asked: NewSheet) -> Result<Answer<Granted>, Failure> {
    call.progress()("checking the sheet", 0.0);
    let file = asked.sheet.ok_or_else(|| bad("there is no sheet"))?;
    let mut warnings = Vec::new();
    let bytes = file.bytes()?;
    let tab = file.tab.as_deref();
    let amounts = sheet::amounts(&bytes, tab, Paid::Nothing, |text| warnings.push(text.to_owned()))?;
    let mut suspects = None;
    if asked.dry_run {
        let doubts = Doubts::find(&call.deployment(), &amounts, &call.progress()).await?;
        suspects = Some(sheet::suspect_rows(&bytes, tab, &doubts)?);
    }
    // An amount past the limit refuses the grant, and is one of them.
    let listed = suspects.as_ref().map(grant_reports::suspect_rows).unwrap_or_default();
    let request = GrantRequest { id: asked.id, reason: asked.reason, kind: GrantKind::Grant, amounts };
    send(call, request, Mode::of(asked.dry_run), warnings, suspects)
        .await
        .map_err(|failure| failure.with_detail(listed))
}

async fn send<L: Log, S: Store>(
    call: &Call<L, S>,
    request: GrantRequest,
    mode: Mode,
    warnings: Vec<String>,
    suspect_rows: Option<SuspectRows>,
) -> Result<Answer<Granted>, Failure> {
    check_length("reason", &request.reason, MAX_REASON_BYTES)?;
    if request.amounts.is_empty() {
        return Err(bad("there are no awards"));
    }
    let deployment = call.begin_change(mode).await?;
    let plan = give::plan(&deployment, request)?;
    let summary = match mode {
        Mode::DryRun => give::preview(&deployment, &plan, &call.progress()).await?,
        Mode::Execute => give::execute(&deployment, plan, &call.author(), &call.api.granting).await?,
    };
    let sent = summary.sent;
    Ok(Answer::new(
        grant_reports::outcome(&summary, &warnings, suspect_rows.as_ref()),
        Granted { summary, warnings, suspect_rows },
    )
    .created_if(sent))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    /// Of the grant, import or adjustment to take back.
    grant_id: EventId,
    reason: String,
    /// The `plan` of a dry run, to send exactly the rows that it showed.
    plan: Option<String>,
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
    /// With none, every player.
    player: Option<PlayerId>,
    /// The `plan` of a dry run, to send exactly the rows that it showed.
    plan: Option<String>,
    #[serde(default)]
    dry_run: bool,
}

pub async fn undo<L: Log, S: Store>(call: &Call<L, S>, asked: Undo) -> Result<Answer<CorrectionReport>, Failure> {
    let kind = CorrectionKind::Undo { grant: asked.grant_id };
    correct(call, kind, asked.reason, asked.plan, Mode::of(asked.dry_run)).await
}

pub async fn adjust<L: Log, S: Store>(
    call: &Call<L, S>,
    asked: Adjustment,
) -> Result<Answer<CorrectionReport>, Failure> {
    let Adjustment { id, reason, factor, since, until, datacenter, mode, build, minis, player, plan, dry_run } = asked;
    if since >= until {
        return Err(bad("the period must start before it ends"));
    }
    let filter = EntryFilter {
        since: Some(since),
        until: Some(until),
        datacenter,
        mode,
        build,
        minis,
        player,
        ..EntryFilter::default()
    };
    let kind = CorrectionKind::Adjustment { id, terms: Terms { factor, filter } };
    correct(call, kind, reason, plan, Mode::of(dry_run)).await
}

async fn correct<L: Log, S: Store>(
    call: &Call<L, S>,
    kind: CorrectionKind,
    reason: String,
    shown: Option<String>,
    mode: Mode,
) -> Result<Answer<CorrectionReport>, Failure> {
    check_length("reason", &reason, MAX_REASON_BYTES)?;
    let shown = shown.map(|token| parse("plan", &token)).transpose()?;
    let deployment = call.begin_change(mode).await?;
    let progress = &call.progress();
    let plan = correction::plan(&deployment, CorrectionRequest { kind, reason, shown }, progress).await?;
    let report = match mode {
        Mode::DryRun => correction::preview(&deployment, &plan, progress).await?,
        Mode::Execute => correction::execute(&deployment, plan, &call.author(), &call.api.granting).await?,
    };
    let sent = report.summary.sent;
    Ok(Answer::new(grant_reports::correction(&report), report).created_if(sent))
}

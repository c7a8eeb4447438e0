//! How the by-player partitions are doing: their owners, states and gaps.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::backlog::{Backlog, backlog};
use super::findings::Findings;
use crate::apply::progress_walk;
use crate::apply::recover::recovery_snapshot;
use crate::control::Home;
use crate::control::journal::{GapKind, Gaps, MOVE_UNDER_WAY, describe};
use crate::ports::{Checkpoint, Extents, Log, Result, StateName, Store};
use crate::primitives::Time;

/// An owner saves a checkpoint every second, and a handover takes less than this.
const OWNER_GONE: Duration = Duration::from_secs(15);
/// A checkpoint from further in the future would look fresh long after its owner had gone.
const CLOCKS_DIFFER: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, JsonSchema)]
pub struct ApplyStatus {
    pub partitions: usize,
    /// Those that store entries.
    pub partitions_owned: usize,
    /// How many of those that have an owner are in each state.
    pub states: BTreeMap<&'static str, usize>,
    #[serde(flatten)]
    pub backlog: Backlog,
    /// Committed records that are not yet back in the store.
    pub recovery_due: i64,
    /// A gap is open.
    pub replay_due: bool,
    pub curve_walk_due: bool,
    /// Those whose every mini is on the progress topic. There are none unless `kafka.progress` is on.
    pub partitions_with_progress: usize,
}

pub async fn check<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    curve_version: Option<u32>,
    findings: &mut Findings,
) -> Result<ApplyStatus> {
    let recovery_snapshot = recovery_snapshot(home, store).await?;
    let now = home.now();
    if recovery_snapshot.journal.last_move().is_some_and(|last| last.store > recovery_snapshot.store_id) {
        findings.add("moving", MOVE_UNDER_WAY.into(), "no home is applying until it is finished");
    } else if let Err(replaced) = recovery_snapshot.journal.check_store(recovery_snapshot.store_id) {
        findings.add(
            "store_replaced",
            replaced.to_string(),
            "give every instance and command the same Cassandra cluster",
        );
    }
    let checkpoints: Vec<(i32, Checkpoint)> =
        recovery_snapshot.extents.keys().map(|number| (*number, recovery_snapshot.checkpoint(*number))).collect();
    let inputs: Extents = recovery_snapshot
        .extents
        .iter()
        .map(|(number, retained)| (home.input(*number), retained.input.clone()))
        .collect();
    // An offset past the end was committed for an earlier topic.
    let committed = recovery_snapshot
        .committed
        .iter()
        .filter(|(partition, committed)| inputs.get(partition).is_some_and(|input| committed.offset <= input.end));
    // Where the group has no offset, an owner goes on from the checkpoint.
    let stored = checkpoints.iter().filter(|(_, checkpoint)| checkpoint.topics.is_some());
    let stored = stored.map(|(number, checkpoint)| (home.input(*number), checkpoint.input));
    let done = stored.chain(committed.map(|(partition, committed)| (partition.clone(), committed.offset))).collect();
    let gaps = recovery_snapshot.gaps();
    let backlog = backlog(&home.log, &home.names.apply_group(), &inputs, &done, now).await?;

    let Owners { partitions_owned, states } = check_owners(home, &checkpoints, now, findings);
    let recovery_due = recovery_snapshot.to_refill();
    if recovery_due > 0 {
        let problem = format!("{recovery_due} records are not yet back in Cassandra, so totals read low");
        findings.add("recovering", problem, "wait: running instances refill it");
    }
    if recovery_due == 0 && !recovery_snapshot.rewound.is_empty() {
        let problem = "a server has restarted, and the owners have yet to look for what it lost".into();
        findings.add("recovering", problem, "wait: running instances see to it");
    }
    check_gaps(&gaps, &checkpoints, findings);
    backlog.check("Apply", findings);
    let progress_topic = recovery_snapshot.topics.get(&home.names.progress).copied().unwrap_or_default();
    let walk_due = progress_walk(recovery_snapshot.store_id, progress_topic, curve_version.unwrap_or(0), &gaps);
    Ok(ApplyStatus {
        partitions: checkpoints.len(),
        partitions_owned,
        states,
        backlog,
        recovery_due,
        replay_due: !gaps.open.is_empty(),
        curve_walk_due: checkpoints.iter().any(|(_, checkpoint)| Some(checkpoint.curve_walked) != curve_version),
        partitions_with_progress: checkpoints
            .iter()
            .filter(|(_, checkpoint)| checkpoint.progress_walked == Some(walk_due))
            .count(),
    })
}

struct Owners {
    partitions_owned: usize,
    states: BTreeMap<&'static str, usize>,
}

fn check_owners<L: Log>(
    home: &Home<L>,
    checkpoints: &[(i32, Checkpoint)],
    now: Time,
    findings: &mut Findings,
) -> Owners {
    let is_fresh = |time: Time| now.since(time) < OWNER_GONE && time.since(now) < CLOCKS_DIFFER;
    let mut owned = 0;
    let mut blocked = Vec::new();
    let mut states = BTreeMap::from(StateName::ALL.map(|state| (state.code(), 0)));
    for (number, Checkpoint { saved_at, report, input, .. }) in checkpoints {
        let report = report.as_ref().filter(|report| is_fresh(report.at));
        if let Some(report) = report {
            *states.entry(report.state.code()).or_default() += 1;
        }
        match report.filter(|report| report.state == StateName::Blocked) {
            Some(report) => {
                blocked.push(format!("{} is blocked at offset {input}: {}", home.input(*number), report.cause))
            }
            None => owned += usize::from(is_fresh(*saved_at)),
        }
    }
    if let unowned @ 1.. = checkpoints.len() - owned - blocked.len() {
        let problem = format!("no instance is applying {unowned} of {} partitions", checkpoints.len());
        findings.add("no_owner", problem, "start `xpledger run`, or read its log");
    }
    if let Some(latest) =
        checkpoints.iter().map(|(_, checkpoint)| checkpoint.saved_at).find(|at| at.since(now) >= CLOCKS_DIFFER)
    {
        let problem = format!("an owner's clock said {latest}, and this machine's says {now}");
        findings.add("clock", problem, "set the clock that is wrong right");
    }
    for problem in blocked {
        findings.add("blocked", problem, "its players get no XP until this is mended; the other partitions go on");
    }
    Owners { partitions_owned: owned, states }
}

fn check_gaps(gaps: &Gaps, checkpoints: &[(i32, Checkpoint)], findings: &mut Findings) {
    let kinds: [(&[GapKind], &str, &str); 3] = [
        (
            &[GapKind::Input, GapKind::FormerHome],
            "replay_due",
            "level-ups are held back: run `xpledger replay`, with no filter",
        ),
        (
            &[GapKind::Marks, GapKind::Other],
            "gap",
            "level-ups are held back: see the runbook, then run `xpledger replay --accept-loss`",
        ),
        (&[GapKind::Regrouping], "recovering", "level-ups are held back: wait, since running instances see to it"),
    ];
    for (kinds, code, action) in kinds {
        for problem in describe(gaps.open.iter().filter(|gap| kinds.contains(&gap.kind))) {
            findings.add(code, problem, action);
        }
    }
    for gap in &gaps.undrained {
        findings.add(
            "former_home",
            gap.problem.clone(),
            "once its Kafka is back, run `xpledger replay`, with no filter",
        );
    }
    let owes = |(number, checkpoint): &&(i32, Checkpoint)| {
        !gaps.holds_back(*number) && !gaps.closings.is_subset(&checkpoint.closings_walked)
    };
    if let owing @ 1.. = checkpoints.iter().filter(owes).count() {
        let problem = format!(
            "{owing} partitions have yet to announce the level-ups that a pause, a gap, a move or a repartition held back"
        );
        findings.add("walking", problem, "wait: running instances announce them");
    }
}

//! The shipped commands, run as a person would run them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use xpledger::control::curves;
use xpledger::curves::{Curve, CurveEdit};
use xpledger::memory::Tables;
use xpledger::ops::curve::IfChanged;
use xpledger::ops::curve::cancel::{self, WhichChange};
use xpledger::ops::curve::change::{self, ChangeRequest, ChangeTarget, Changed, IfOverwritten, ShowEffect};
use xpledger::ops::grant::Terms;
use xpledger::ops::grant::correction::{self, CorrectionKind, CorrectionReport, CorrectionRequest};
use xpledger::ops::grant::give::SendQueue;
use xpledger::ops::grant::plan_token::PlanToken;
use xpledger::ops::init::KeyspaceState;
use xpledger::ops::level_ups::revoke::{self, RevokeReport, RevokeScope};
use xpledger::ops::level_ups::{pause, resume};
use xpledger::ops::privacy::erase;
use xpledger::ops::read::in_force;
use xpledger::ops::regions::take_over::{self, FormerHome, TakeOverPlan, TakeOverRequest};
use xpledger::ops::replay::{self, ReplayError, ReplayScope, Replayed, Unfillable};
use xpledger::ops::status::Status;
use xpledger::ops::{
    Author, Deployment, ErrorKind, IfUnrecorded, UseCaseError, init, repartition, rollup, skip, standby_repair, status,
};
use xpledger::ports::{Fault, Offset, Result, Server, TopicPartition};
use xpledger::primitives::{Day, StoreId, Time};
use xpledger::wire::activity::Via;

use super::link::{Link, Odds, now};
use super::log::TwinLog;
use super::store::TwinStore;
use super::world::{Process, World};

/// A command that waits for the instances may wait as long as faults interrupt their every recovery.
/// Progress is promised only once the faults stop, so after this long they do.
const FAULTS_LAST: Duration = Duration::from_secs(600);

/// As on the command line, a change goes ahead even if its audit entry cannot be written.
pub fn author() -> Author {
    Author { name: String::new(), via: Via::Command, if_unrecorded: IfUnrecorded::GoAhead(Arc::new(|_| ())) }
}

/// One type for the errors of every use case, which keeps the kind and the text.
pub fn as_fault(error: impl UseCaseError) -> Fault {
    match error.kind() {
        ErrorKind::Unfinished => Fault::Unavailable(Server::Kafka, error.message()),
        ErrorKind::NotFound | ErrorKind::Conflict | ErrorKind::Refused => Fault::Fatal(error.message()),
    }
}

impl World {
    /// Runs a command again after each crash or failure. Each try meets fewer faults than the last, or a
    /// command of many steps would never get through.
    pub fn command<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        command: impl Fn(Process) -> F + Send + 'static,
    ) -> JoinHandle<T> {
        let world = self.clone();
        tokio::spawn(async move {
            let started = Instant::now();
            let mut exposure = 1.0;
            let mut pause = 10;
            loop {
                let link = Link { exposure, ..world.weather.link() };
                match link.dead.run_until_cancelled(command(world.process_on(link.clone()))).await {
                    Some(Ok(result)) => return result,
                    failed => assert!(
                        started.elapsed() < 2 * FAULTS_LAST,
                        "a command keeps failing without faults: {:?}",
                        failed.map(Result::err)
                    ),
                }
                if started.elapsed() >= FAULTS_LAST {
                    world.weather.get().odds = Odds::default();
                }
                exposure /= 3.0;
                pause = 500.min(pause * 2);
                sleep(Duration::from_millis(pause)).await;
            }
        })
    }

    pub async fn init(&self, first: Curve, after_restore: bool) {
        self.init_with(first, after_restore, None).await;
    }

    pub fn snapshot(&self) -> (Tables, Time) {
        (self.keyspace.memory.tables().clone(), now())
    }

    /// No instance goes on with the backup's store id, as none may be running.
    pub async fn restore(&self, backup: Tables, snapshot_at: Option<Time>) {
        self.kill_instances();
        self.replace_tables(Tables { id: None, tombstones: Default::default(), ..backup });
        self.init_with(Curve::default(), true, snapshot_at).await;
    }

    /// The clock that makes the store's id is far behind, so `init` must see to it that a later id is greater.
    async fn init_with(&self, first: Curve, after_restore: bool, snapshot_at: Option<Time>) {
        self.keyspace.dropped.store(false, Relaxed);
        let keyspace = if after_restore { KeyspaceState::Restored { snapshot_at } } else { KeyspaceState::Intact };
        let plan = init::plan(&first.into(), keyspace, StoreId::from_u128(1)).unwrap();
        let run = move |process: Process| {
            let plan = plan.clone();
            async move { init::execute(&process.deployment(), &plan, &author()).await.map(drop).map_err(as_fault) }
        };
        self.command(run).await.unwrap();
    }
}

impl Process {
    pub fn deployment(&self) -> Deployment<TwinLog, TwinStore> {
        Deployment {
            home: self.home.clone(),
            store: Ok(self.store.clone()),
            grants: self.feeds[0].clone(),
            sources: self.feeds[1..].to_vec(),
            erased_cache: Arc::default(),
        }
    }

    pub async fn status(&self) -> Status {
        status::status(&self.home, Ok(self.store.clone()), &self.feeds).await
    }

    pub async fn replay(self, accept_loss: bool) -> Result<Replayed> {
        let deployment = self.deployment();
        let unfillable = if accept_loss { Unfillable::IsAccepted } else { Unfillable::StaysOpen };
        let plan = replay::plan(&deployment, ReplayScope::Whole(unfillable)).map_err(as_fault)?;
        let author = Author { name: "ops".into(), ..author() };
        replay::execute(&deployment, plan, &author, &|_, _| ()).await.map_err(|error| match error {
            ReplayError::Fault(fault) => fault,
            error => as_fault(error),
        })
    }

    pub async fn change_curves(self, edit: CurveEdit, keep_levels: bool, after_ms: Option<i64>) -> Result<Changed> {
        let deployment = self.deployment();
        let request = self.curve_request(edit, keep_levels, after_ms).await?;
        let plan = change::plan(&deployment, request, &|_, _| ()).await.map_err(as_fault)?;
        change::execute(&deployment, &plan, &author(), &|_, _| ()).await.map_err(as_fault)
    }

    /// Based on the version in force, as the command's is.
    pub async fn curve_request(
        &self,
        edit: CurveEdit,
        keep_levels: bool,
        after_ms: Option<i64>,
    ) -> Result<ChangeRequest> {
        Ok(ChangeRequest {
            based_on: in_force(&curves::read(&self.home).await?, None)?.version,
            target: ChangeTarget::Edit(edit),
            at: after_ms.map(|after| Time::from_millis(self.home.now().millis() + after)),
            replaces: None,
            if_changed: IfChanged::Refuse,
            max_level_ups: None,
            keep_levels,
            note: None,
            if_overwritten: IfOverwritten::Allow,
            show_effect: ShowEffect::No,
        })
    }

    /// Withdraws the change that is due first, and says whether there was one.
    pub async fn cancel_curves(self) -> Result<bool> {
        let deployment = self.deployment();
        let id = curves::read(&self.home).await?.scheduled().first().map(|first| first.number);
        let plan = cancel::plan(&deployment, WhichChange { id, due_at: None }).await.map_err(as_fault)?;
        cancel::execute(&deployment, &plan, &author()).await.map_err(as_fault)?;
        Ok(plan.scheduled.is_some())
    }

    /// Says whether every owner has confirmed it.
    pub async fn pause(self) -> Result<bool> {
        Ok(pause::execute(&self.deployment(), "a bad build", &author()).await?.partitions_unconfirmed == 0)
    }

    pub async fn resume(self) -> Result<()> {
        let deployment = self.deployment();
        let plan = resume::plan(&deployment).await.map_err(as_fault)?;
        resume::execute(&deployment, &plan, &author(), &|_, _| ()).await.map(drop).map_err(as_fault)
    }

    pub async fn revoke(self, scope: RevokeScope) -> Result<RevokeReport> {
        let deployment = self.deployment();
        let plan =
            revoke::plan(&deployment, &scope, "r".parse().unwrap(), "why", &|_, _| ()).await.map_err(as_fault)?;
        revoke::execute(&deployment, &plan, &author(), &|_, _| ()).await.map_err(as_fault)
    }

    pub async fn repartition(self, count: u32) -> Result<bool> {
        let deployment = self.deployment();
        let plan = repartition::plan(&deployment, count).await.map_err(as_fault)?;
        repartition::execute(&deployment, &plan, &author(), &|_, _| ()).await.map_err(as_fault)
    }

    pub async fn roll_up(&self, cutoff: Day) -> Result<usize> {
        rollup::execute(&self.deployment(), &rollup::RollupPlan { cutoff }, &|_, _| ()).await.map_err(as_fault)
    }

    pub async fn skip(self, partition: &TopicPartition, offset: Offset) -> Result<()> {
        let deployment = self.deployment();
        let plan = skip::plan(&deployment, partition.clone(), offset).await.map_err(as_fault)?;
        skip::execute(&deployment, &plan, &author()).await.map_err(as_fault)
    }

    /// Says whether a repair was due.
    pub async fn confirm_standby_repair(self) -> Result<bool> {
        let deployment = self.deployment();
        let plan = standby_repair::plan(&deployment).await.map_err(as_fault)?;
        standby_repair::execute(&deployment, &plan, &author()).await.map_err(as_fault)
    }

    /// Says whether the former home was drained, or `None` if this was the home already.
    pub async fn take_over(self, since: Option<Time>, must_drain: bool) -> Result<Option<bool>> {
        let deployment = self.deployment();
        let new_id = StoreId::from_u128(1);
        let request = TakeOverRequest { former_home: FormerHome::DrainIfItAnswers, since, new_id };
        let plan = take_over::plan(&deployment, request).await.map_err(as_fault)?;
        let drains = plan.as_ref().map(TakeOverPlan::drains);
        if must_drain && drains == Some(false) {
            return Err(Fault::Fatal("nothing was changed".into()));
        }
        if let Some(plan) = plan {
            take_over::execute(&deployment, &plan, &author(), &|_, _| ()).await.map_err(as_fault)?;
        }
        let plan = init::plan(&CurveEdit::default(), KeyspaceState::Intact, new_id).map_err(as_fault)?;
        init::execute(&deployment, &plan, &author()).await.map(|_| drains).map_err(as_fault)
    }

    pub async fn erase(self, player: &str) -> Result<()> {
        let deployment = self.deployment();
        let plan = erase::plan(&deployment, [player.parse().unwrap()].into()).await.map_err(as_fault)?;
        match erase::execute(&deployment, &plan, &author(), &|_, _| ()).await.map_err(as_fault)? {
            erase::Erasing::Done => Ok(()),
            erase::Erasing::Pending { why, .. } => Err(Fault::Fatal(why)),
        }
    }

    /// Plans an adjustment or an undo, and executes that plan.
    pub async fn correct(self, kind: CorrectionKind, shown: Option<PlanToken>) -> Result<CorrectionReport> {
        let deployment = self.deployment();
        let request = CorrectionRequest { kind, reason: String::new(), shown };
        let plan = correction::plan(&deployment, request, &|_, _| ()).await?;
        // As a tool, which does not wait for the instances to apply what it sent.
        let author = Author { via: Via::Route, ..author() };
        Ok(correction::execute(&deployment, plan, &author, &SendQueue::default()).await?)
    }

    /// Of every match.
    pub async fn adjust(self, id: String, factor: String) -> Result<()> {
        let terms = Terms { factor: factor.parse().unwrap(), filter: Default::default() };
        self.correct(CorrectionKind::Adjustment { id: id.parse().unwrap(), terms }, None).await.map(drop)
    }

    pub async fn undo(self, id: String) -> Result<()> {
        self.correct(CorrectionKind::Undo { grant: id.parse().unwrap() }, None).await.map(drop)
    }
}

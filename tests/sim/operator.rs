//! The shipped commands, run as a person would run them.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use xpledger::curves::{Curve, CurveChange, CurveEdit};
use xpledger::ledger::StoreId;
use xpledger::memory::Tables;
use xpledger::ops::curve::{Change, Changed};
use xpledger::ops::grant::correction::{Corrector, Terms};
use xpledger::ops::init::Init;
use xpledger::ops::privacy::erase;
use xpledger::ops::regions::{Plan, TakeOver};
use xpledger::ops::replay::{Replay, Report, Scope};
use xpledger::ops::status::Status;
use xpledger::ops::{init, repartition, status};
use xpledger::ports::{Fault, Result};
use xpledger::primitives::Time;

use super::link::{Link, Odds, now};
use super::log::TwinLog;
use super::store::TwinStore;
use super::world::{Process, World};

/// A command that waits for the instances may wait as long as faults interrupt their every recovery.
/// Progress is promised only once the faults stop, so after this long they do.
const FAULTS_LAST: Duration = Duration::from_secs(600);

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
                exposure = exposure / 3.0;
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
        let first_curve = CurveChange { edit: first.into(), ..CurveChange::default() };
        let init = Init { first_curve, after_restore, snapshot_at, new_id: StoreId::from_u128(1) };
        let run = move |Process { home, store, feeds }| {
            let init = init.clone();
            async move { init::run(&home, &store, &feeds[1..], &init).await.map(drop) }
        };
        self.command(run).await.unwrap();
    }
}

impl Process {
    pub async fn status(&self) -> Status {
        status::status(&self.home, Ok(self.store.clone()), &self.feeds).await
    }

    pub async fn replay(self, accept_loss: bool) -> Result<Report> {
        let scope = Scope::Whole { loss_accepted_by: accept_loss.then(|| "ops".into()) };
        Replay { home: &self.home, store: &self.store, feeds: &self.feeds, scope, progress: &|_, _| () }.run().await
    }

    pub async fn change_curves(self, edit: CurveEdit, keep_levels: bool, after_ms: Option<i64>) -> Result<Changed> {
        let Self { home, store, feeds } = &self;
        let at = after_ms.map(|after| Time::from_millis(home.now().millis() + after));
        let change = Change { home, store, grants: &feeds[0], keep_levels, at, based_on: None, progress: &|_, _| () };
        change.prepare(edit, 0).await?.apply(String::new(), String::new()).await
    }

    pub async fn repartition(self, count: u32) -> Result<bool> {
        repartition::run(&self.home, &self.store, count, &|_, _| ()).await
    }

    /// Says whether the former home was drained, or `None` if this was the home already.
    pub async fn take_over(self, since: Option<Time>, must_drain: bool) -> Result<Option<bool>> {
        let Self { home, store, feeds } = &self;
        let new_id = StoreId::from_u128(1);
        let take_over = TakeOver { home, store, feeds, drains: true, since, new_id, progress: &|_, _| () };
        let plan = take_over.plan().await?;
        let drains = plan.as_ref().map(Plan::drains);
        if must_drain && drains == Some(false) {
            return Err(Fault::Fatal("nothing was changed".into()));
        }
        if let Some(plan) = plan {
            take_over.run(plan).await?;
        }
        let init = Init { first_curve: CurveChange::default(), after_restore: false, snapshot_at: None, new_id };
        init::run(home, store, &feeds[1..], &init).await.map(|_| drains)
    }

    pub async fn erase(self, player: &str) -> Result<()> {
        match erase::erase(&self.home, &self.store, &[player.parse().unwrap()], &|_, _| ()).await? {
            erase::Erasing::Done => Ok(()),
            erase::Erasing::Pending { why, .. } => Err(Fault::Fatal(why)),
        }
    }

    fn corrector(&self) -> Corrector<'_, TwinLog, TwinStore> {
        let Self { home, store, feeds } = self;
        let (author, reason) = Default::default();
        Corrector { home, store, grants: &feeds[0], author, reason, progress: &|_, _| () }
    }

    /// Of every match.
    pub async fn adjust(self, id: String, factor: String) -> Result<()> {
        let corrector = self.corrector();
        let terms = Terms { factor: factor.parse().unwrap(), filter: Default::default() };
        corrector.send(&corrector.adjust(&id.parse().unwrap(), terms).await?).await.map(drop)
    }

    pub async fn undo(self, id: String) -> Result<()> {
        let corrector = self.corrector();
        corrector.send(&corrector.undo(&id.parse().unwrap()).await?).await.map(drop)
    }
}

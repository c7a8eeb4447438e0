//! Where users' requests are worked on. Each has a thread of its own, and only so many run at once, so that
//! no sheet or scan holds up Apply, the game servers' reads, or a quick request.
//!
//! A *job* is kept nowhere but in its thread, and reports on the connection that started it. Every change is
//! safe to repeat, so one whose instance dies is simply sent again, to any instance.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::extract::{FromRequestParts, Path};
use axum::http::Method;
use axum::http::request::Parts;
use futures::FutureExt;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, oneshot, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::concurrency::ConcurrencyLimit;
use super::error::{ApiError, Failure};
use super::session_store::check_not_ended;
use super::users::{AuthMethod, Caller, Person, Users, check_not_forged};
use crate::config::Role;
use crate::control::{Home, journal};
use crate::ledger::Erased;
use crate::ops::grant::give::SendQueue;
use crate::ops::privacy::erased::ErasedCache;
use crate::ops::{Author, Deployment, IfUnrecorded};
use crate::ports::{Fault, Log, Result, Server, Store};
use crate::route::Feed;
use crate::wire::activity::Via;

const MAX_JOBS: usize = 4;
const MAX_QUICK: usize = 32;
/// Long enough for `status` to name a server that is down, and short of a load balancer's minute.
const QUICK_WITHIN: Duration = Duration::from_secs(50);
/// Less than the service waits for its tasks when it stops.
const TIME_TO_FINISH: Duration = Duration::from_secs(3);

pub struct Servers<L, S> {
    pub home: Home<L>,
    pub grants: Feed<L>,
    pub sources: Vec<Feed<L>>,
    /// Filled once Cassandra is reached.
    pub store: Arc<OnceLock<S>>,
}

impl<L, S> Servers<L, S> {
    pub fn store(&self) -> Result<&S> {
        let not_yet = || Fault::Unavailable(Server::Cassandra, "this instance has not reached Cassandra yet".into());
        self.store.get().ok_or_else(not_yet)
    }
}

pub struct StaffApi<L, S> {
    pub servers: Servers<L, S>,
    pub users: Users,
    pub granting: SendQueue,
    /// A large sheet takes ten times its size in memory, which Apply may be sharing.
    pub large_bodies: ConcurrencyLimit,
    erased: Arc<ErasedCache>,
    jobs: ConcurrencyLimit,
    quick: ConcurrencyLimit,
    stop: CancellationToken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Quick,
    /// It may take a large sheet, or read every player.
    Job,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The work is given up if the client leaves.
    DryRun,
    /// The work goes on if the client leaves.
    Execute,
}

impl Mode {
    /// From the `dry_run` field of a request.
    pub fn of(dry_run: bool) -> Self {
        if dry_run { Self::DryRun } else { Self::Execute }
    }
}

/// A user's request that has been let in.
pub struct Call<L, S> {
    pub api: Arc<StaffApi<L, S>>,
    pub person: Person,
    /// What stands for `{id}` in the route's path.
    pub id: String,
    size: Size,
    step: watch::Sender<Progress>,
    is_a_change: AtomicBool,
    _permit: OwnedSemaphorePermit,
}

/// How far some work has come.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Progress {
    doing: &'static str,
    share: f64,
}

/// Work on its thread. Dropping this gives the work up, unless it is a change.
pub struct Running<T> {
    pub step: watch::Receiver<Progress>,
    ended: oneshot::Receiver<Result<T, Failure>>,
}

impl<L: Log, S: Store> StaffApi<L, S> {
    pub fn new(servers: Servers<L, S>, users: Users, stop: CancellationToken) -> Self {
        let jobs = ConcurrencyLimit::new(MAX_JOBS, "jobs");
        let quick = ConcurrencyLimit::new(MAX_QUICK, "requests of users");
        Self {
            servers,
            users,
            granting: SendQueue::default(),
            large_bodies: ConcurrencyLimit::new(1, "uploads of over 1 MiB"),
            erased: Arc::default(),
            jobs,
            quick,
            stop,
        }
    }

    /// The user whom the request is from.
    pub async fn identify(&self, head: &Parts) -> Result<Person, ApiError> {
        self.person(self.users.caller(head).await).await
    }

    /// For the player and curve routes, which game servers may read as well as users.
    pub async fn check_reader(&self, head: &Parts) -> Result<(), ApiError> {
        if self.users.config.reads_are_open() {
            return Ok(());
        }
        if !self.users.config.has_credentials() {
            return Err(ApiError::NoTokenConfigured);
        }
        match self.users.caller(head).await {
            Caller::GameServer => Ok(()),
            Caller::Unlisted(_) | Caller::User(Person { auth_method: AuthMethod::Loopback, .. }) => {
                Err(ApiError::Unauthorized)
            }
            caller => self.person(caller).await.map(drop),
        }
    }

    async fn person(&self, caller: Caller) -> Result<Person, ApiError> {
        match caller {
            Caller::User(person) => Ok(person),
            Caller::InSession(person, session) => {
                check_not_ended(self.servers.store(), &session).await.map(|()| person)
            }
            Caller::Unlisted(name) => {
                Err(ApiError::Forbidden(format!("{name} has no role here: ask an administrator for one")))
            }
            Caller::GameServer | Caller::Nobody => Err(ApiError::Unauthorized),
        }
    }

    /// Before any of the body is read.
    pub async fn admit(
        self: Arc<Self>,
        person: Person,
        head: &mut Parts,
        needed: Role,
        size: Size,
    ) -> Result<Call<L, S>, ApiError> {
        if ![Method::GET, Method::HEAD].contains(&head.method) {
            check_not_forged(&head.headers, person.auth_method)?;
        }
        if !person.role.covers(needed) {
            let needed = needed.name();
            let held = person.role.name();
            return Err(ApiError::Forbidden(format!("this needs the {needed} role, and yours is {held}")));
        }
        let id = Option::<Path<String>>::from_request_parts(head, &()).await;
        let id = id.map_err(|error| ApiError::BadRequest(error.body_text()))?.map(|Path(id)| id).unwrap_or_default();
        let _permit = if size == Size::Job { &self.jobs } else { &self.quick }.enter()?;
        Ok(Call { api: self, person, id, size, step: Default::default(), is_a_change: false.into(), _permit })
    }
}

impl<L: Log, S: Store> Call<L, S> {
    pub fn start<T: Send + 'static>(
        self,
        work: impl AsyncFnOnce(&Self) -> Result<T, Failure> + Send + 'static,
    ) -> Running<T> {
        let runtime = Handle::current();
        let (mut end, ended) = oneshot::channel();
        let step = self.step.subscribe();
        let run = move || {
            let outcome = runtime.block_on(async {
                tokio::select! {
                    biased;
                    done = Box::pin(work(&self)) => done,
                    why = self.given_up(&mut end) => Err(ApiError::Unfinished(why.into()).into()),
                }
            });
            // The permit is released before the client hears, so that its next request is not refused.
            drop(self);
            end.send(outcome).ok();
        };
        // With a command's stack. If there is no thread to be had, `Running` says that the work has ended.
        std::thread::Builder::new().name("user".into()).stack_size(8 << 20).spawn(run).ok();
        Running { step, ended }
    }

    async fn given_up<T>(&self, client: &mut oneshot::Sender<T>) -> &'static str {
        let is_free_to_end = || !self.is_a_change.load(Ordering::Relaxed);
        let when = async |may_end: bool| {
            if !may_end {
                std::future::pending().await
            }
        };
        tokio::select! {
            () = client.closed().then(|()| when(is_free_to_end())) => "the client has gone",
            () = sleep(QUICK_WITHIN).then(|()| when(self.size == Size::Quick && is_free_to_end())) => "the servers took too long",
            () = self.api.stop.cancelled().then(|()| sleep(TIME_TO_FINISH)) => "this instance is stopping",
        }
    }

    pub fn home(&self) -> &Home<L> {
        &self.api.servers.home
    }

    /// With the home as configured, for a request that only looks. It reaches no server.
    pub fn deployment(&self) -> Deployment<L, S> {
        let servers = &self.api.servers;
        Deployment {
            home: servers.home.clone(),
            store: servers.store().cloned(),
            grants: servers.grants.clone(),
            sources: servers.sources.clone(),
            erased_cache: self.api.erased.clone(),
        }
    }

    /// With the home as the journal has it, for a change or its dry run. Call this before the work first waits.
    pub async fn begin_change(&self, mode: Mode) -> Result<Deployment<L, S>> {
        self.set_mode(mode);
        // No route makes a change that the activity log cannot take.
        self.store()?;
        Ok(Deployment { home: journal::check_home(self.home()).await?, ..self.deployment() })
    }

    pub fn set_mode(&self, mode: Mode) {
        self.is_a_change.store(mode == Mode::Execute, Ordering::Relaxed);
    }

    pub fn author(&self) -> Author {
        let via = if self.person.auth_method == AuthMethod::Token { Via::Route } else { Via::Console };
        Author { name: self.person.name.clone(), via, if_unrecorded: IfUnrecorded::Refuse }
    }

    pub fn store(&self) -> Result<&S> {
        self.api.servers.store()
    }

    pub fn progress(&self) -> impl Fn(&'static str, f64) + Sync {
        |doing, share| _ = self.step.send_replace(Progress { doing, share })
    }

    /// For whatever shows records of Kafka, which may name erased players.
    pub async fn erased(&self) -> Result<Arc<Erased>> {
        self.api.erased.current(self.home(), async { self.store().cloned() }).await
    }
}

impl<T> Running<T> {
    /// It may be called again if it was cancelled.
    pub async fn outcome(&mut self) -> Result<T, Failure> {
        (&mut self.ended).await.unwrap_or_else(|_| Err(ApiError::Unfinished("its thread has ended".into()).into()))
    }
}

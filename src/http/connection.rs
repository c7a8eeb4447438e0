//! One connection's socket, and how long its client may keep the server waiting.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};

use crate::telemetry;

/// A load balancer must be the one to close an idle connection, or it may send a request into one that is closing.
/// Most wait 60 s, and Google's waits 600 s.
const IDLE_TIMEOUT: Duration = Duration::from_secs(620);
/// For the rest of a request's head to arrive, and for a client to take a reply.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Phase {
    Idle(Instant),
    ReceivingHead(Instant),
    /// The routes bound this themselves.
    Answering,
}

struct ConnectionState {
    phase: Phase,
    /// Since when a reply has been held in memory because the socket is full, and its place among such replies.
    unread_reply: Option<(Instant, OwnedSemaphorePermit)>,
}

/// What a connection is waiting for.
#[derive(Clone)]
pub struct Waiting(Arc<Mutex<ConnectionState>>);

impl Waiting {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(ConnectionState { phase: Phase::Idle(Instant::now()), unread_reply: None })))
    }

    pub fn request_arrived(&self) {
        self.0.lock().phase = Phase::Answering;
    }

    pub fn reply_made(&self) {
        self.0.lock().phase = Phase::Idle(Instant::now());
    }

    /// Returns when the client has taken too long.
    pub async fn timed_out(&self) {
        loop {
            // No deadline that is set during this sleep can fall before its end.
            let look_again = Instant::now() + CLIENT_TIMEOUT;
            match self.deadline() {
                Some(deadline) if deadline <= Instant::now() => return,
                deadline => sleep_until(deadline.map_or(look_again, |deadline| deadline.min(look_again))).await,
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        match *self.0.lock() {
            ConnectionState { unread_reply: Some((since, _)), .. }
            | ConnectionState { phase: Phase::ReceivingHead(since), .. } => Some(since + CLIENT_TIMEOUT),
            ConnectionState { phase: Phase::Idle(since), .. } => Some(since + IDLE_TIMEOUT),
            ConnectionState { phase: Phase::Answering, .. } => None,
        }
    }
}

/// A socket that keeps its [`Waiting`] up to date.
pub struct Watched<S> {
    pub socket: S,
    pub waiting: Waiting,
    /// Shared by all connections.
    pub unread_reply_permits: Arc<Semaphore>,
}

impl<S> Watched<S> {
    fn note_write(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let mut state = self.waiting.0.lock();
        // A job's reply goes on for as long as the job does.
        if let Phase::Idle(since) = &mut state.phase {
            *since = Instant::now();
        }
        if written.is_pending() && state.unread_reply.is_none() {
            let Ok(place) = self.unread_reply_permits.clone().try_acquire_owned() else {
                telemetry::http_overloaded("too many clients are not reading their replies, so one was cut off");
                return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
            };
            state.unread_reply = Some((Instant::now(), place));
        }
        written
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.socket).poll_read(task, into))?;
        let mut state = self.waiting.0.lock();
        if let Phase::Idle(_) = state.phase {
            state.phase = Phase::ReceivingHead(Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(task, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // Otherwise tokio also says "pending" to give other tasks a turn, which would pass for a full socket.
        let write = std::future::poll_fn(|task| Pin::new(&mut self.socket).poll_write_vectored(task, parts));
        let written = std::pin::pin!(tokio::task::unconstrained(write)).poll(task);
        self.note_write(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    /// hyper flushes once it has written all that it holds.
    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.waiting.0.lock().unread_reply = None;
        Pin::new(&mut self.socket).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(task)
    }
}

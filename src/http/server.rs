//! Accepts connections, with the bounds that axum's own loop lacks. A new connection is never turned away,
//! because it may be a probe: the one that has gone longest without a request makes room for it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::FutureExt;
use hashlink::LinkedHashMap;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use rlimit::Resource;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::connection::{Waiting, Watched};
use crate::telemetry;

const MAX_CONNECTIONS: u32 = 4096;
/// Each is held in memory until its client takes it.
const MAX_UNREAD_REPLIES: usize = 256;
/// hyper takes a URL of up to 64 KiB, and this leaves room for the headers beside it.
const MAX_HEAD_BYTES: usize = 96 << 10;

/// The address at the other end of a request's connection, which may be a proxy's.
#[derive(Clone, Copy)]
pub struct ClientAddress(pub IpAddr);

/// Returns once `stop` is cancelled and the requests in progress are answered.
pub async fn serve(listener: TcpListener, router: Router, stop: CancellationToken) {
    // Half of the process's files are left for Kafka and Cassandra.
    let files = Resource::NOFILE.get_soft().unwrap_or(u64::MAX);
    let server = HttpServer::new(router, (files / 2).min(MAX_CONNECTIONS.into()) as u32, stop.clone());
    // The usual queue of 128 would drop a probe that arrives in a crowd, and TCP tries again only after a second.
    SockRef::from(&listener).listen(MAX_CONNECTIONS as i32).ok();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, peer)) => {
                socket.set_nodelay(true).ok();
                server.admit(socket, ClientAddress(peer.ip())).await;
            }
            Err(error) => {
                telemetry::http_overloaded(&format!("a connection cannot be accepted: {error}"));
                // Most likely out of file descriptors, which trying again at once would not cure.
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(server.permits.acquire_many(server.max_connections).await);
}

struct HttpServer {
    router: Router,
    max_connections: u32,
    permits: Arc<Semaphore>,
    unread_reply_permits: Arc<Semaphore>,
    open: Mutex<OpenConnections>,
    stop: CancellationToken,
}

#[derive(Default)]
struct OpenConnections {
    /// What closes each connection, in the order of their latest requests.
    closers: LinkedHashMap<u64, CancellationToken>,
    last_id: u64,
}

impl HttpServer {
    fn new(router: Router, max_connections: u32, stop: CancellationToken) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(max_connections as usize));
        let unread_reply_permits = Arc::new(Semaphore::new(MAX_UNREAD_REPLIES));
        Arc::new(Self { router, max_connections, permits, unread_reply_permits, open: Mutex::default(), stop })
    }

    async fn admit(
        self: &Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        client: ClientAddress,
    ) {
        if self.permits.available_permits() == 0 {
            self.close_the_quietest();
        }
        let Ok(permit) = self.permits.clone().acquire_owned().await else { return };
        let server = self.clone();
        let (id, closer) = self.register();
        tokio::spawn(async move {
            closer.run_until_cancelled(server.converse(id, socket, client)).await;
            server.open.lock().closers.remove(&id);
            drop(permit);
        });
    }

    fn register(&self) -> (u64, CancellationToken) {
        let OpenConnections { closers, last_id } = &mut *self.open.lock();
        let closer = CancellationToken::new();
        *last_id += 1;
        closers.insert(*last_id, closer.clone());
        (*last_id, closer)
    }

    fn close_the_quietest(&self) {
        let Some((_, closer)) = self.open.lock().closers.pop_front() else { return };
        closer.cancel();
        let most = self.max_connections;
        telemetry::http_overloaded(&format!("all {most} connections are in use, so the quietest was closed"));
    }

    async fn converse(&self, id: u64, socket: impl AsyncRead + AsyncWrite + Unpin, client: ClientAddress) {
        let waiting = &Waiting::start();
        let routes = TowerToHyperService::new(self.router.clone());
        let answer = service_fn(|mut request: hyper::Request<_>| {
            request.extensions_mut().insert(client);
            waiting.request_arrived();
            self.open.lock().closers.to_back(&id);
            routes.call(request).inspect(|_| waiting.reply_made())
        });
        let unread_reply_permits = self.unread_reply_permits.clone();
        let socket = TokioIo::new(Watched { socket, waiting: waiting.clone(), unread_reply_permits });
        // hyper's own timeout for a head would end an idle connection just as soon.
        let connection = http1::Builder::new()
            .header_read_timeout(None)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(socket, answer);
        let until_closed = async {
            let mut connection = std::pin::pin!(connection);
            if self.stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
            }
        };
        tokio::select! { () = until_closed => {}, () = waiting.timed_out() => {} }
    }
}

/// These run on a virtual clock, and on pipes in place of sockets.
#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
    use tokio::time::{Instant, sleep};

    use super::*;

    const PIPE_BYTES: usize = 1024;

    fn server(max_connections: u32) -> Arc<HttpServer> {
        let router = Router::new()
            .route("/small", get(async || "ok"))
            .route("/large", get(async || "x".repeat(10 * PIPE_BYTES) + "ok"))
            .route("/slow", get(|| sleep(Duration::from_secs(30)).map(|()| "ok")));
        HttpServer::new(router, max_connections, CancellationToken::new())
    }

    async fn connect(server: &Arc<HttpServer>) -> DuplexStream {
        let (client, socket) = duplex(PIPE_BYTES);
        server.admit(socket, ClientAddress([127, 0, 0, 1].into())).await;
        client
    }

    async fn ask(client: &mut DuplexStream, path: &str) {
        client.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).await.ok();
    }

    async fn is_answered(client: &mut DuplexStream, path: &str) -> bool {
        ask(client, path).await;
        let mut reply = Vec::new();
        while !reply.ends_with(b"ok") && client.read_buf(&mut reply).await.unwrap() > 0 {}
        reply.ends_with(b"ok")
    }

    async fn seconds_until_all_are_closed(server: &HttpServer) -> u64 {
        let started = Instant::now();
        drop(server.permits.acquire_many(server.max_connections).await);
        started.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_connection_outlives_a_load_balancers() {
        let server = server(1);
        let mut client = connect(&server).await;
        for path in ["/small", "/large", "/slow"] {
            sleep(Duration::from_secs(601)).await;
            assert!(is_answered(&mut client, path).await, "{path}");
        }
        assert_eq!(seconds_until_all_are_closed(&server).await, 620);
    }

    #[tokio::test(start_paused = true)]
    async fn half_a_request_and_a_reply_that_is_not_read_give_up_their_places() {
        let server = server(1);
        for request in ["GET /small HT", "GET /large HTTP/1.1\r\n\r\n"] {
            let mut client = connect(&server).await;
            client.write_all(request.as_bytes()).await.unwrap();
            assert_eq!(seconds_until_all_are_closed(&server).await, 10, "{request}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_quietest_connection_makes_room_for_a_new_one() {
        let server = server(2);
        let mut busy = connect(&server).await;
        let mut quiet = connect(&server).await;
        assert!(is_answered(&mut busy, "/small").await);
        assert!(is_answered(&mut connect(&server).await, "/small").await);
        assert!(is_answered(&mut busy, "/small").await);
        assert!(!is_answered(&mut quiet, "/small").await);
    }

    #[tokio::test(start_paused = true)]
    async fn replies_that_are_not_read_are_bounded_and_hold_up_no_probe() {
        let server = server(MAX_CONNECTIONS);
        let mut clients = Vec::new();
        for _ in 0..2 * MAX_UNREAD_REPLIES {
            let mut client = connect(&server).await;
            ask(&mut client, "/large").await;
            clients.push(client);
        }
        sleep(Duration::from_secs(1)).await;
        assert_eq!(server.open.lock().closers.len(), MAX_UNREAD_REPLIES);
        assert!(is_answered(&mut connect(&server).await, "/small").await);
    }
}

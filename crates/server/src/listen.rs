//! Connections, within bounds on their count and their silence.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, watch};

use crate::Problem;

const MAX_CONNECTIONS: usize = 512;
/// How long a connection may wait for its next request's headers.
const IDLE_TIME: Duration = Duration::from_secs(30);
/// How long requests that are under way may go on after a stop.
pub const GRACE: Duration = Duration::from_secs(30);

/// Tells a connection that its server is stopping, which waits for this to be dropped.
pub struct Ending(watch::Receiver<bool>);

/// Takes `address`, or says how to choose another.
pub async fn bind(address: SocketAddr) -> Result<TcpListener, Problem> {
    let taken =
        |cause| format!("cannot listen on {address}: {cause}; choose another with --listen");
    TcpListener::bind(address).await.map_err(|cause| Problem::bad(taken(cause)))
}

/// What it returns waits for SIGINT or SIGTERM, from now on.
pub fn signalled() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut end) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = end.recv() => {} }
    })
}

/// Answers plain HTTP until `stop`. It then finishes the requests that are under way.
pub async fn serve(listener: TcpListener, routes: Router, stop: impl Future<Output = ()>) {
    accept_all(listener, stop, |socket, ending| speak_http(socket, routes.clone(), ending)).await;
}

/// Gives each connection to a task of its own, until `stop`.
pub async fn accept_all<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    stop: impl Future<Output = ()>,
    attend: impl Fn(TcpStream, Ending) -> F,
) {
    let (places, stopping) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), watch::Sender::new(false));
    let accepting = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((socket, _)) if socket.set_nodelay(true).is_ok() => {
                    let attending = attend(socket, Ending(stopping.subscribe()));
                    tokio::spawn(async move { (attending.await, drop(place)) });
                }
                // Out of descriptors, most likely, until some connection ends.
                _ => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::select! { () = accepting => {}, () = stop => {} }
    drop(listener);
    stopping.send_replace(true);
    let _ = tokio::time::timeout(GRACE, stopping.closed()).await;
}

/// Serves one connection, until it ends or is upgraded. Its failures are the client's to notice.
pub async fn speak_http(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Router,
    Ending(mut stopping): Ending,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME);
    let service = TowerToHyperService::new(routes);
    let mut serving =
        std::pin::pin!(http.serve_connection(TokioIo::new(socket), service).with_upgrades());
    if tokio::select! { _ = &mut serving => false, _ = stopping.wait_for(|&it| it) => true } {
        serving.as_mut().graceful_shutdown();
        let _ = serving.await;
    }
}

//! Accepts TCP connections, and closes those that do nothing.
//!
//! Each connection costs a file descriptor, of which a process often has 1,024. A peer needs no
//! credentials to open that many and then send nothing, or half a header.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Refusal;
use super::endpoint::Endpoint;
use crate::CancellationToken;
use crate::mcp::server::shutdown::FLUSH_TIMEOUT;

/// How long a connection may take to send the headers of its first or next request.
const HEADER_TIMEOUT: Duration = Duration::from_secs(20);

/// The pause after `accept` fails, in which the newest connections can send their requests.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub(super) async fn serve<S>(endpoint: Arc<Endpoint<S>>, listener: TcpListener)
where
    S: Send + Sync + 'static,
{
    endpoint.watch_for_shutdown();
    let closing = &endpoint.tools.shutdown.closing;
    // Connections are tasks of their own, and would go on serving if this future is dropped.
    let _closes_when_dropped = closing.clone().drop_guard();
    // Each connection holds a receiver.
    let connections = watch::Sender::new(());
    let mut close_idle = closing.child_token();
    while let Some(accepted) = closing.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => {
                let open = connections.subscribe();
                let served = serve_connection(endpoint.clone(), stream, close_idle.clone());
                tokio::spawn(async move {
                    served.await;
                    drop(open);
                });
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            // The process is most likely out of descriptors, so idle connections give theirs up.
            Err(error) => {
                tracing::warn!(target: "tooldef", %error, "cannot accept an MCP connection");
                sleep(ACCEPT_BACKOFF).await;
                close_idle.cancel();
                close_idle = closing.child_token();
            }
        }
    }
    drop(listener);
    endpoint.ended().cancelled().await;
    let _ = timeout(FLUSH_TIMEOUT, connections.closed()).await;
    endpoint.tools.drain().await;
}

/// Once `close_idle` is cancelled, the connection ends as soon as it has no request to answer.
async fn serve_connection<S>(
    endpoint: Arc<Endpoint<S>>,
    stream: TcpStream,
    close_idle: CancellationToken,
) where
    S: Send + Sync + 'static,
{
    // Events are small writes, which Nagle's algorithm would hold back.
    let _ = stream.set_nodelay(true);
    let was_used = AtomicBool::new(false);
    let service = service_fn(|request: Request<Incoming>| {
        was_used.store(true, Ordering::Relaxed);
        let endpoint = endpoint.clone();
        async move {
            let path = request.uri().path();
            if matches!(path, "/mcp" | "/mcp/") || endpoint.metadata_at(path).is_some() {
                return Ok::<_, Infallible>(endpoint.handle(request).await);
            }
            Ok(Refusal::new(StatusCode::NOT_FOUND, "The endpoint is /mcp.").into_response())
        }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    let ended = close_idle.run_until_cancelled(&mut connection).await;
    // hyper would wait for the rest of a first header, however little of it has come.
    if ended.is_none() && was_used.load(Ordering::Relaxed) {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

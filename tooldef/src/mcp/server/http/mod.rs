//! The Streamable HTTP transport.

mod body;
mod caller;
mod connections;
mod endpoint;

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use axum::serve::ListenerExt;
use http::{Request, Response};
use http_body::Body;
use tokio::net::TcpListener;

pub use body::ResponseBody;
pub use caller::{Caller, HttpRequest, Refusal};

use super::Server;
use super::shutdown::LAST_ANSWERS;
use endpoint::{Endpoint, Identify};

/// A [`Server`]'s Streamable HTTP endpoint, as a tower service. It answers at whatever path it is
/// mounted. A clone is cheap, and is the same endpoint.
pub struct HttpService<S = ()>(Arc<Endpoint<S>>);

impl<S: Send + Sync + 'static> HttpService<S> {
    pub(super) fn new(server: Server<S>, identify: Identify<S>) -> Self {
        Self(Arc::new(Endpoint::new(server, identify)))
    }

    pub(super) async fn listen(self, listener: TcpListener) -> io::Result<()> {
        let endpoint = self.0.clone();
        endpoint.watch_for_shutdown();
        let closing = endpoint.core.shutdown.closing.clone();
        // Connections are tasks of their own, and would go on serving if this future is dropped.
        let _closes_when_dropped = closing.clone().drop_guard();
        // Events are small writes, which Nagle's algorithm would hold back.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let router = axum::Router::new()
            .route_service("/mcp", self.clone())
            .route_service("/mcp/", self);
        let served =
            axum::serve(listener, router).with_graceful_shutdown(closing.cancelled_owned());
        let ended = endpoint.ended().cancelled();
        let patience = async {
            endpoint.ended().cancelled().await;
            tokio::time::sleep(LAST_ANSWERS).await;
        };
        tokio::select! {
            served = served => served?,
            () = patience => {}
        }
        ended.await;
        Ok(())
    }
}

impl<S, B> tower_service::Service<Request<B>> for HttpService<S>
where
    S: Send + Sync + 'static,
    B: Body<Data: Send> + Send + 'static,
{
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let response = self.0.clone().handle(request);
        Box::pin(async { Ok(response.await) })
    }
}

impl<S> Clone for HttpService<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S> fmt::Debug for HttpService<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService")
            .field("dispatcher", &self.0.core.dispatcher)
            .finish_non_exhaustive()
    }
}

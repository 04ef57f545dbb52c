//! The Streamable HTTP transport.

mod body;
mod endpoint;
mod listener;
mod manager;
mod oauth;
mod request;
mod sessions;
mod settings;
mod table;

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Request, Response};
use http_body::Body;

pub use body::ResponseBody;
pub use request::{HttpRequest, Refusal};
pub(super) use settings::Settings;

use endpoint::Endpoint;

/// A [`Server`](super::Server)'s Streamable HTTP endpoint, as a tower service. It answers at whatever
/// path it is mounted. A clone is cheap, and is the same endpoint.
pub struct HttpService<S = ()>(Arc<Endpoint<S>>);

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
            .field("dispatcher", &self.0.tools)
            .finish_non_exhaustive()
    }
}

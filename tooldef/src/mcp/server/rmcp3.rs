//! Adds a dispatcher's tools to a server of your own, written with version 3 of [`rmcp`].
//!
//! This is the only module whose API has rmcp's types.
//!
//! ```no_run
//! use rmcp::{ServerHandler, ServiceExt};
//! use tokio::net::TcpStream;
//! use tooldef::mcp::{Caller, rmcp3::Mount};
//! use tooldef::{Dispatcher, Session};
//!
//! async fn serve(server: impl ServerHandler, dispatcher: Dispatcher, stream: TcpStream) {
//!     let server = Mount::new(dispatcher).on(server, |_| Ok(Caller::new("local", Session::new(()))));
//!     if let Ok(running) = server.serve(stream).await {
//!         let _ = running.waiting().await;
//!     }
//! }
//! ```

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use rmcp::model::{ErrorData, RequestStateCodec};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};
use tokio::sync::watch;
use tracing::Span;

pub use super::mounted::Mounted;
use super::tools::ServedTools;
use super::{Caller, Listing};
use crate::{Dispatcher, ToolDefinition};

/// A dispatcher's tools, ready to be put [`on`](Self::on) rmcp servers. A clone is cheap.
#[must_use = "a mount does nothing until it is put on a server"]
pub struct Mount<S = ()>(ServedTools<S>);

impl<S: Send + Sync + 'static> Mount<S> {
    /// A mount of these tools.
    pub fn new(dispatcher: Dispatcher<S>) -> Self {
        Self(ServedTools::fixed(dispatcher))
    }

    /// As [`Server::following`](super::Server::following).
    pub fn following(catalogue: watch::Receiver<Dispatcher<S>>) -> Self {
        Self(ServedTools::following(catalogue))
    }

    /// As [`Server::sealing_key`](super::Server::sealing_key).
    pub fn sealing_key(mut self, key: [u8; 32]) -> Self {
        self.0.seal = RequestStateCodec::new_unchecked(key);
        self
    }

    /// As [`Server::listing`](super::Server::listing).
    pub fn listing(
        mut self,
        listing: impl Fn(&ToolDefinition) -> Listing + Send + Sync + 'static,
    ) -> Self {
        self.0.listing = Arc::new(listing);
        self
    }

    /// As [`Server::extract_trace`](super::Server::extract_trace).
    pub fn extract_trace(
        mut self,
        extract: impl Fn(&Span, &HashMap<String, String>) + Send + Sync + 'static,
    ) -> Self {
        self.0.extract_trace = Arc::new(extract);
        self
    }

    /// Returns `server` with these tools beside its own tools, resources and prompts.
    ///
    /// `identify` says who sent each `tools/list`, and each call that is not the server's own. Over
    /// HTTP, `context.extensions` holds the request's [`Parts`](http::request::Parts), with
    /// whatever your middleware has attached to them.
    pub fn on<H: ServerHandler>(
        &self,
        server: H,
        identify: impl Fn(&RequestContext<RoleServer>) -> Result<Caller<S>, ErrorData>
        + Send
        + Sync
        + 'static,
    ) -> Mounted<H, S> {
        Mounted::new(
            &self.0,
            server,
            Box::new(move |context| Ok(identify(context)?.0)),
        )
    }
}

impl<S> Clone for Mount<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S> fmt::Debug for Mount<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mount").field(&self.0).finish()
    }
}

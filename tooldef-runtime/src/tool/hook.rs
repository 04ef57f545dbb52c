//! What a hook around a call is given, and what it returns.
//!
//! `Next` does not own the body. It only signals the dispatcher, which runs the body and sends the
//! result back. So a hook cannot drop a running payment, or start it twice.

use std::fmt;
use std::future::pending;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{ErasedRequest, Request, encode};
use crate::envelope::{Encoded, ErrorKind, Failure};
use crate::types::{ToolDefinition, ToolError};
use crate::util::BoxFuture;

/// The rest of a call, as a [hook](crate::DispatcherBuilder::around) sees it.
///
/// A hook must return a [`Reply`], and gets one only by using this up. So it either runs the tool
/// once, or answers in its place.
#[must_use = "a hook returns what `run` or `answer` gives"]
pub struct Next {
    tool: ToolDefinition,
    proceed: oneshot::Sender<oneshot::Sender<Reply>>,
}

impl Next {
    /// Runs the inner hooks and the tool, with its timeout and retries.
    ///
    /// The hook is not polled again until the tool has ended, so it cannot cut the tool short.
    pub async fn run(self) -> Reply {
        let (sender, reply) = oneshot::channel();
        let _ = self.proceed.send(sender);
        match reply.await {
            Ok(reply) => reply,
            // The call is over, and the hook is about to be dropped.
            Err(_) => pending().await,
        }
    }

    /// Answers with `value`, and does not run the tool.
    pub fn answer(self, value: impl Serialize) -> Reply {
        let outcome = success(&self.tool, &value);
        Reply::new(self.tool, outcome)
    }

    /// Answers with `error`, and does not run the tool. The call then has no effect.
    pub fn refuse(self, error: impl Into<ToolError>) -> Reply {
        let failure = Failure::from_tool(self.tool.name(), error.into());
        Reply::new(self.tool, Err(failure))
    }
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next")
            .field("tool", &self.tool.name())
            .finish_non_exhaustive()
    }
}

/// A call's result on its way out through the hooks.
///
/// It has no effect to set: the dispatcher knows whether a body ran, and says so itself.
#[must_use = "a hook returns its reply"]
pub struct Reply {
    tool: ToolDefinition,
    pub(crate) outcome: Result<Encoded, Failure>,
}

impl Reply {
    pub(crate) fn new(tool: ToolDefinition, outcome: Result<Encoded, Failure>) -> Self {
        Self { tool, outcome }
    }

    /// A copy of a success's result, as [`Envelope::value`](crate::Envelope::value) would give it.
    /// A text lacks what its MCP server has kept from the model, since a hook may pass it on.
    pub fn value(&self) -> Option<Value> {
        let result = self.outcome.as_ref().ok()?;
        let shown = result.shown().filter(|_| result.as_str().starts_with('"'));
        Some(shown.cloned().unwrap_or_else(|| result.to_value()))
    }

    /// Why the call failed.
    pub fn kind(&self) -> Option<ErrorKind> {
        Some(self.outcome.as_ref().err()?.detail.kind)
    }

    /// A failure's sentence for the model.
    pub fn error(&self) -> Option<&str> {
        Some(&self.outcome.as_ref().err()?.sentence)
    }

    /// Makes it a success with `value`. Media that the tool attached stay.
    pub fn with_value(self, value: impl Serialize) -> Self {
        let media = self.outcome.as_ref().map_or(&[][..], Encoded::media);
        let outcome = success(&self.tool, &value).map(|new| new.with_media(media.to_vec()));
        Self::new(self.tool, outcome)
    }

    /// Makes it a failure with `error`.
    pub fn with_error(self, error: impl Into<ToolError>) -> Self {
        let failure = Failure::from_tool(self.tool.name(), error.into());
        Self::new(self.tool, Err(failure))
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("tool", &self.tool.name())
            .field("kind", &self.kind())
            .finish_non_exhaustive()
    }
}

fn success(tool: &ToolDefinition, value: &impl Serialize) -> Result<Encoded, Failure> {
    encode(value).map_err(|error| Failure::from_tool(tool.name(), error))
}

pub(crate) type RunningHook = BoxFuture<'static, Result<Reply, ToolError>>;

/// An application's hook, without its state's type.
#[derive(Clone)]
pub(crate) struct Hook(Arc<dyn Fn(ErasedRequest, Next) -> RunningHook + Send + Sync>);

impl Hook {
    pub(crate) fn new<S, F>(hook: impl Fn(Request<S>, Next) -> F + Send + Sync + 'static) -> Self
    where
        S: Send + Sync + 'static,
        F: Future<Output = Reply> + Send + 'static,
    {
        let hook = Arc::new(hook);
        Self(Arc::new(move |request, next| {
            let hook = hook.clone();
            Box::pin(async move { Ok(hook(request.typed()?, next).await) })
        }))
    }

    /// The hook's future, and where it says that it has called [`Next::run`].
    pub(crate) fn start(
        &self,
        request: ErasedRequest,
    ) -> (RunningHook, oneshot::Receiver<oneshot::Sender<Reply>>) {
        let (proceed, proceeded) = oneshot::channel();
        let tool = request.tool.clone();
        (self.0(request, Next { tool, proceed }), proceeded)
    }
}

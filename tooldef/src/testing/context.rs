use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tooldef_runtime::__private::{attached_media, standalone_context};

use super::lock;
use crate::{Context, Media, Progress, Session, ToolCall};

/// A [`Context`] for calling a tool's function directly. Pass `&cx` for its `#[context]`
/// parameter. It keeps what the function reports and attaches.
#[must_use]
pub struct TestContext {
    context: Context,
    progress: Arc<Mutex<Vec<Progress>>>,
    /// Makes the context again. It is a closure so that the session's type of state stays hidden.
    make: Box<MakeContext>,
}

type MakeContext = dyn Fn(ToolCall, u32, Option<Instant>) -> Context + Send + Sync;

impl TestContext {
    /// The first attempt of a call, in a session of its own, with no id and no deadline.
    pub fn new() -> Self {
        Self::in_session(&Session::new(()))
    }

    /// The same in `session`, for a function that asks for it or for its id.
    pub fn in_session<S: Send + Sync + 'static>(session: &Session<S>) -> Self {
        let session = session.clone();
        let progress = Arc::new(Mutex::new(Vec::new()));
        let reports = progress.clone();
        let make = move |call: ToolCall, attempt, deadline: Option<Instant>| {
            let reports = reports.clone();
            let call = call.with_progress(move |report| lock(&reports).push(report));
            standalone_context(&session, call, attempt, deadline.map(Into::into))
        };
        Self {
            context: make(call(None), 1, None),
            progress,
            make: Box::new(make),
        }
    }

    /// Sets the provider's id for the call.
    pub fn with_call_id(mut self, id: &str) -> Self {
        self.context = (self.make)(call(Some(id)), self.attempt(), self.deadline());
        self
    }

    /// Sets which attempt this is, from 1.
    pub fn with_attempt(mut self, attempt: u32) -> Self {
        self.context = (self.make)(call(self.call_id()), attempt, self.deadline());
        self
    }

    /// Sets the deadline that the function is told. Nothing stops it then.
    pub fn with_deadline(mut self, deadline: Instant) -> Self {
        self.context = (self.make)(call(self.call_id()), self.attempt(), Some(deadline));
        self
    }

    /// What has been reported so far, in order.
    pub fn progress(&self) -> Vec<Progress> {
        lock(&self.progress).clone()
    }

    /// What has been attached so far, in order.
    pub fn media(&self) -> Vec<Media> {
        attached_media(&self.context)
    }
}

/// A context takes only the options of its call, so the call needs no name.
fn call(id: Option<&str>) -> ToolCall {
    ToolCall::new("", "{}").with_id(id.unwrap_or_default())
}

impl Default for TestContext {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for TestContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl fmt::Debug for TestContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestContext").field(&self.context).finish()
    }
}

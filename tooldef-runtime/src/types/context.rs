use std::fmt;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{CallOptions, ErasedSession, Media, Progress, Session, ToolCall};
use crate::util::{catch, lock};

/// What a tool knows of the attempt that it is running in: `#[context] cx: &Context`.
///
/// A clone is cheap, and can move to another task or thread.
#[derive(Clone)]
pub struct Context(Arc<ContextInner>);

struct ContextInner {
    session: Arc<ErasedSession>,
    options: CallOptions,
    attempt: u32,
    deadline: Option<Instant>,
    cancellation: CancellationToken,
    /// `None` once the attempt is over.
    attachments: Mutex<Option<Attachments>>,
}

/// What a body returns through its context, beside its value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attachments {
    pub(crate) media: Vec<Media>,
    /// What the model is sent in place of the value.
    pub(crate) shown: Option<Box<Value>>,
}

impl Context {
    pub(crate) fn new(
        session: Arc<ErasedSession>,
        options: CallOptions,
        attempt: u32,
        deadline: Option<Instant>,
        stop: Option<&CancellationToken>,
    ) -> Self {
        // A token has one parent. Where there are more, the dispatcher passes on the others.
        let parent = stop
            .or(options.cancellation.as_ref())
            .or(session.cancellation.as_ref());
        let cancellation = parent.map(CancellationToken::child_token);
        Self(Arc::new(ContextInner {
            cancellation: cancellation.unwrap_or_default(),
            session,
            options,
            attempt,
            deadline,
            attachments: Mutex::new(Some(Attachments::default())),
        }))
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&str> {
        self.0.options.id.as_deref()
    }

    /// The session's id.
    pub fn session_id(&self) -> &str {
        &self.0.session.id
    }

    /// The session's [scope](Session::scope), which is usually the tenant.
    pub fn scope(&self) -> &str {
        self.0.session.scope()
    }

    /// The session that made the call, or `None` if its state is not an `S`.
    ///
    /// A tool that calls other tools dispatches in this session. It has the caller's id, scope,
    /// actor and hidden tools, and is cancelled when this attempt [is](Self::is_cancelled).
    #[must_use]
    pub fn session<S: Send + Sync + 'static>(&self) -> Option<Session<S>> {
        let session = Session::from_erased(Arc::clone(&self.0.session))?;
        Some(session.with_cancellation(self.0.cancellation.clone()))
    }

    /// Which attempt this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.0.attempt
    }

    /// When this attempt times out. An `inline` tool has no deadline.
    pub fn deadline(&self) -> Option<std::time::Instant> {
        self.0.deadline.map(Instant::into_std)
    }

    /// Whether the body should stop. Long blocking work checks this as it goes.
    ///
    /// It turns true when the host cancels the call or its session, the attempt times out, or the
    /// caller goes away. A keyed body is meant to finish, so only the host cancels it, or the
    /// [ceiling](crate::DispatcherBuilder::lease_ceiling) of its lease. A write is never dropped, so
    /// it stops only where it chooses to.
    pub fn is_cancelled(&self) -> bool {
        let hosts = [&self.0.options.cancellation, &self.0.session.cancellation];
        let mut tokens = hosts.into_iter().flatten().chain([&self.0.cancellation]);
        tokens.any(CancellationToken::is_cancelled)
    }

    /// The same signal as a token, to await or to hand to a library.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.0.cancellation
    }

    /// Tells the call's [listener](crate::ToolCall::with_progress), if any, how far the work is.
    pub fn report(&self, progress: Progress) {
        let Some(listener) = &self.0.options.progress else {
            return;
        };
        let running = lock(&self.0.attachments).is_some();
        if running && catch(|| listener(progress)).is_err() {
            tracing::warn!(target: "tooldef", "a progress listener panicked");
        }
    }

    /// Returns `media` beside the tool's value. An attempt that fails returns none.
    pub fn attach(&self, media: Media) {
        if let Some(attachments) = &mut *lock(&self.0.attachments) {
            attachments.media.push(media);
        }
    }

    /// Ends the attempt: what a clone reports or attaches from now on goes nowhere.
    pub(crate) fn finish(&self) -> Attachments {
        lock(&self.0.attachments).take().unwrap_or_default()
    }
}

/// A context for `call` that belongs to no dispatcher.
pub fn standalone_context<S>(
    session: &Session<S>,
    call: ToolCall,
    attempt: u32,
    deadline: Option<Instant>,
) -> Context {
    Context::new(
        session.erased.clone(),
        call.options,
        attempt,
        deadline,
        None,
    )
}

/// Sends the model `value` in place of the tool's result, which the host still gets.
pub fn show_model(context: &Context, value: Value) {
    if let Some(attachments) = &mut *lock(&context.0.attachments) {
        attachments.shown = Some(Box::new(value));
    }
}

/// What has been attached to `context` so far.
pub fn attached_media(context: &Context) -> Vec<Media> {
    lock(&context.0.attachments)
        .clone()
        .unwrap_or_default()
        .media
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("call_id", &self.call_id())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}

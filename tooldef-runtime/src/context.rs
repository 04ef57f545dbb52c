use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Media;
use crate::call::Details;
use crate::session::ErasedSession;
use crate::support::catch;

/// What a tool knows of the attempt that it is running in: `#[context] cx: &Context`.
///
/// A clone is cheap, and can move to another task or thread.
#[derive(Clone)]
pub struct Context(Arc<Attempt>);

struct Attempt {
    session: Arc<ErasedSession>,
    details: Details,
    number: u32,
    deadline: Option<Instant>,
    cancellation: CancellationToken,
    /// `None` once the attempt is over.
    media: Mutex<Option<Vec<Media>>>,
}

impl Context {
    pub(crate) fn new(
        session: Arc<ErasedSession>,
        details: Details,
        number: u32,
        deadline: Option<Instant>,
        lease_lapsed: Option<&CancellationToken>,
    ) -> Self {
        // A token has one parent. Where there are more, the dispatcher passes on the others'.
        let parent = lease_lapsed
            .or(details.cancellation.as_ref())
            .or(session.cancellation.as_ref());
        let cancellation = parent.map(CancellationToken::child_token);
        Self(Arc::new(Attempt {
            cancellation: cancellation.unwrap_or_default(),
            session,
            details,
            number,
            deadline,
            media: Mutex::new(Some(Vec::new())),
        }))
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&str> {
        self.0.details.id.as_deref()
    }

    /// The session's id.
    pub fn session_id(&self) -> &str {
        &self.0.session.id
    }

    /// Which attempt this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.0.number
    }

    /// When this attempt times out. An `inline` tool has no deadline.
    pub fn deadline(&self) -> Option<std::time::Instant> {
        self.0.deadline.map(Instant::into_std)
    }

    /// Whether the body should stop. Long blocking work checks this as it goes.
    ///
    /// It turns true when the host cancels the call or its session, the attempt times out, or the
    /// caller goes away. A keyed body is meant to finish, so only the host cancels it, or the
    /// [ceiling](crate::DispatcherBuilder::lease_ceiling) of its lease.
    pub fn is_cancelled(&self) -> bool {
        let hosts = [&self.0.details.cancellation, &self.0.session.cancellation];
        let mut tokens = hosts.into_iter().flatten().chain([&self.0.cancellation]);
        tokens.any(CancellationToken::is_cancelled)
    }

    /// The same signal as a token, to await or to hand to a library.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.0.cancellation
    }

    /// Tells the call's [listener](crate::ToolCall::with_progress), if any, how far the work is.
    pub fn report(&self, progress: Progress) {
        let Some(listener) = &self.0.details.progress else {
            return;
        };
        let running = self.media().is_some();
        if running && catch(|| listener(progress)).is_err() {
            tracing::warn!(target: "tooldef", "a progress listener panicked");
        }
    }

    /// Returns `media` beside the tool's value. An attempt that fails returns none.
    pub fn attach(&self, media: Media) {
        if let Some(attached) = &mut *self.media() {
            attached.push(media);
        }
    }

    /// Ends the attempt: what a clone reports or attaches from now on goes nowhere.
    pub(crate) fn finish(&self) -> Vec<Media> {
        self.media().take().unwrap_or_default()
    }

    fn media(&self) -> MutexGuard<'_, Option<Vec<Media>>> {
        self.0.media.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("call_id", &self.call_id())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}

/// How far a tool has come: `Progress::new(3.0).with_total(8.0)`.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Progress {
    done: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Progress {
    /// `done` units of work are finished. The number should rise with each report.
    pub fn new(done: f64) -> Self {
        Self {
            done,
            total: None,
            message: None,
        }
    }

    /// Says how many units there are in all.
    pub fn with_total(mut self, total: f64) -> Self {
        self.total = Some(total);
        self
    }

    /// Adds a line for a person to read.
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    /// The units that are finished.
    pub fn done(&self) -> f64 {
        self.done
    }

    /// The units in all.
    pub fn total(&self) -> Option<f64> {
        self.total
    }

    /// The line for a person.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }
}

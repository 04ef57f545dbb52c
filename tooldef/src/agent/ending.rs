use std::fmt;

use serde_json::Value;

use super::Suspended;
use crate::provider::{Stop, Usage};

/// Why a run ended. `E` is the model's error.
///
/// Its `Debug` form has no text of the model's, since that may repeat a sensitive argument.
#[non_exhaustive]
pub enum Ending<E> {
    /// The model gave its final answer. This is the text of its last reply. What it wrote before a
    /// call, or before the provider paused its turn, is in the history and the events.
    Answer(String),
    /// The model made no call, and did not finish its answer either.
    #[non_exhaustive]
    Unfinished {
        /// Why it stopped.
        stop: Stop,
        /// What it had written.
        text: String,
    },
    /// The model was asked as often as it may be.
    RoundLimit,
    /// The same call failed over and over.
    #[non_exhaustive]
    RepeatedFailure {
        /// The name that the model called. It is empty where no call could be read.
        tool: String,
        /// The last error that the model was given.
        error: String,
    },
    /// The deadline passed.
    Deadline,
    /// The session was cancelled.
    Cancelled,
    /// A call waits for a person. Pass this to [`Agent::resume`](super::Agent::resume).
    Suspended(Suspended),
    /// The model could not be asked. Running the history again repeats no tool.
    ModelFailed(E),
    /// The run has taken as many tokens as it may.
    TokenLimit,
    /// Reply after reply was empty, or lacked the call or the typed answer that was asked for.
    #[non_exhaustive]
    NoAnswer {
        /// The text of the last reply.
        text: String,
    },
}

impl<E: fmt::Display> fmt::Display for Ending<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer(_) => f.write_str("the model answered"),
            Self::Unfinished { stop, .. } => write!(f, "the model did not finish: {stop}"),
            Self::RoundLimit => f.write_str("the limit on rounds was reached"),
            Self::RepeatedFailure { error, .. } => write!(f, "the same call kept failing: {error}"),
            Self::Deadline => f.write_str("the deadline passed"),
            Self::Cancelled => f.write_str("the session was cancelled"),
            Self::Suspended(_) => f.write_str("a call waits for approval"),
            Self::ModelFailed(error) => write!(f, "the model call failed: {error}"),
            Self::TokenLimit => f.write_str("the limit on the run's tokens was reached"),
            Self::NoAnswer { .. } => f.write_str("the model kept replying without a usable answer"),
        }
    }
}

impl<E: fmt::Debug> fmt::Debug for Ending<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer(_) => f.write_str("Answer(..)"),
            Self::Unfinished { stop, .. } => write!(f, "Unfinished {{ stop: {stop:?}, .. }}"),
            Self::RoundLimit => f.write_str("RoundLimit"),
            Self::RepeatedFailure { tool, error } => {
                write!(f, "RepeatedFailure {{ tool: {tool:?}, error: {error:?} }}")
            }
            Self::Deadline => f.write_str("Deadline"),
            Self::Cancelled => f.write_str("Cancelled"),
            Self::Suspended(suspended) => suspended.fmt(f),
            Self::ModelFailed(error) => f.debug_tuple("ModelFailed").field(error).finish(),
            Self::TokenLimit => f.write_str("TokenLimit"),
            Self::NoAnswer { .. } => f.write_str("NoAnswer { .. }"),
        }
    }
}

/// How a run ended, and the history so far.
#[must_use = "a run can end without an answer"]
pub struct Run<E> {
    pub(super) ending: Ending<E>,
    pub(super) history: Vec<Value>,
    pub(super) rounds: u32,
    pub(super) usage: Option<Usage>,
}

impl<E> Run<E> {
    /// Why it ended.
    pub fn ending(&self) -> &Ending<E> {
        &self.ending
    }

    /// The final answer, if there is one.
    pub fn answer(&self) -> Option<&str> {
        match &self.ending {
            Ending::Answer(text) => Some(text),
            _ => None,
        }
    }

    /// The whole history, in which every call has an answer.
    pub fn history(&self) -> &[Value] {
        &self.history
    }

    /// How often the model was asked, counting from before any suspension.
    pub fn rounds(&self) -> u32 {
        self.rounds
    }

    /// The tokens of all replies that reported any, counting from before any suspension.
    pub fn usage(&self) -> Option<Usage> {
        self.usage
    }

    /// The ending and the history.
    pub fn into_parts(self) -> (Ending<E>, Vec<Value>) {
        (self.ending, self.history)
    }
}

/// The history is left out, since its calls may have sensitive arguments.
impl<E: fmt::Debug> fmt::Debug for Run<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("ending", &self.ending)
            .field("rounds", &self.rounds)
            .field("usage", &self.usage)
            .finish_non_exhaustive()
    }
}

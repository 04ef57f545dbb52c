use crate::provider::Turn;
use crate::{Envelope, Progress, ToolCall};

/// A step of a run, for an interface to show. `index` is a call's place in its turn.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The model is being asked.
    #[non_exhaustive]
    Asking {
        /// Counted from 1.
        round: u32,
    },
    /// The next piece of the model's text. Without a stream, it is all of it.
    Text(&'a str),
    /// The model has replied.
    Replied(&'a Turn),
    /// A call is handed to the dispatcher.
    #[non_exhaustive]
    Calling {
        /// Its place in the turn.
        index: usize,
        /// The call.
        call: &'a ToolCall,
    },
    /// A tool has [reported](crate::Context::report) progress, on its own thread.
    #[non_exhaustive]
    Progress {
        /// The call's place in the turn.
        index: usize,
        /// What it reported.
        progress: &'a Progress,
    },
    /// A call has its envelope. These come in order, once the turn's calls have all ended.
    #[non_exhaustive]
    Answered {
        /// The call's place in the turn.
        index: usize,
        /// The name that was called.
        name: &'a str,
        /// The answer, with the host's side.
        envelope: &'a Envelope,
    },
}

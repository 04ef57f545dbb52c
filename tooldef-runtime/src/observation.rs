use std::fmt;

use serde_json::Value;

use crate::session::ErasedSession;
use crate::{Envelope, ToolDefinition};
use tooldef_schema::Document;

pub(crate) type Observer = Box<dyn Fn(&Observation<'_>) + Send + Sync>;

/// A call and its answer, as an [observer](crate::DispatcherBuilder::observe) sees them.
pub struct Observation<'a> {
    pub(crate) session: &'a ErasedSession,
    pub(crate) name: &'a str,
    pub(crate) call_id: Option<&'a str>,
    pub(crate) tool: Option<&'a ToolDefinition>,
    pub(crate) document: Option<&'a Document>,
    pub(crate) envelope: &'a Envelope,
}

impl<'a> Observation<'a> {
    /// The answer.
    pub fn envelope(&self) -> &'a Envelope {
        self.envelope
    }

    /// The tool, unless the name was unknown or hidden.
    pub fn tool(&self) -> Option<&'a ToolDefinition> {
        self.tool
    }

    /// The name that the model sent. It can be anything, so do not make it a metric's label.
    pub fn requested_name(&self) -> &'a str {
        self.name
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&'a str> {
        self.call_id
    }

    /// The session's id.
    pub fn session_id(&self) -> &'a str {
        &self.session.id
    }

    /// A copy of the arguments, if they passed validation.
    pub fn arguments(&self) -> Option<Value> {
        self.document.map(Document::to_value)
    }
}

impl fmt::Debug for Observation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observation")
            .field("requested_name", &self.name)
            .field("call_id", &self.call_id)
            .field("kind", &self.envelope.kind())
            .finish_non_exhaustive()
    }
}

use std::any::Any;
use std::fmt;

use serde_json::Value;
use tooldef_ledger::Call;
use tooldef_schema::Document;

use crate::envelope::Envelope;
use crate::types::{CallOptions, ErasedSession, ToolDefinition, compiled_schema};

pub(crate) type Observer = Box<dyn Fn(&Observation<'_>) + Send + Sync>;

/// A call and what came of it, as an [observer](crate::DispatcherBuilder::observe) or an
/// [auditor](crate::DispatcherBuilder::audit) sees them.
pub struct Observation<'a> {
    pub(crate) occasion: Occasion,
    pub(crate) caller: Caller<'a>,
    pub(crate) name: &'a str,
    pub(crate) tool: Option<&'a ToolDefinition>,
    pub(crate) arguments: Option<ObservedArguments<'a>>,
    pub(crate) envelope: &'a Envelope,
    pub(crate) operator: Option<&'a str>,
}

/// Why an [auditor](crate::DispatcherBuilder::audit) hears of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Occasion {
    /// The caller is about to get the envelope.
    Answered,
    /// The caller dropped the call before it was answered. The envelope is `cancelled`.
    Abandoned,
    /// A write has ended, after its caller was told of a timeout or had gone. The envelope is
    /// the call's real outcome.
    EndedLate,
    /// An operator has [resolved](crate::Desk::resolve) an unknown outcome. The envelope is a
    /// success with their value, or `failed` with no effect.
    Resolved,
    /// Somebody has [approved](crate::Desk::approve) a call at the desk. It has not run, so the
    /// envelope is `approval_required`.
    Approved,
    /// Somebody has [refused](crate::Desk::refuse) a call at the desk. The envelope is `denied`, with
    /// their reason.
    Refused,
    /// An operator has [freed](crate::Desk::forget) a key. The envelope is `failed` with no effect.
    Forgotten,
}

impl Occasion {
    /// The name to store in a trail, such as `ended_late`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::Abandoned => "abandoned",
            Self::EndedLate => "ended_late",
            Self::Resolved => "resolved",
            Self::Approved => "approved",
            Self::Refused => "refused",
            Self::Forgotten => "forgotten",
        }
    }
}

/// Who made a call, as its session or its record says.
pub(crate) struct Caller<'a> {
    pub(crate) session_id: &'a str,
    pub(crate) scope: &'a str,
    pub(crate) actor: Option<&'a str>,
    pub(crate) approver: Option<&'a str>,
    pub(crate) call_id: Option<&'a str>,
    pub(crate) state: Option<&'a (dyn Any + Send + Sync)>,
}

impl<'a> Caller<'a> {
    pub(crate) fn new(session: &'a ErasedSession, options: &'a CallOptions) -> Self {
        Self {
            session_id: &session.id,
            scope: session.scope(),
            actor: session.actor.as_deref(),
            approver: options.approver(),
            call_id: options.id.as_deref(),
            state: Some(&*session.state),
        }
    }

    pub(crate) fn recorded(call: &'a Call) -> Self {
        Self {
            session_id: &call.session_id,
            scope: &call.scope,
            actor: call.actor.as_deref(),
            approver: None,
            call_id: call.call_id.as_deref(),
            state: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum ObservedArguments<'a> {
    Sent(&'a Document),
    Stored(&'a Value),
}

impl<'a> Observation<'a> {
    /// Why the call is reported. For an observer it is always [`Occasion::Answered`].
    pub fn occasion(&self) -> Occasion {
        self.occasion
    }

    /// The answer. It says whether the call was a [replay](Envelope::is_replay).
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
        self.caller.call_id
    }

    /// The session's id.
    pub fn session_id(&self) -> &'a str {
        self.caller.session_id
    }

    /// The session's [scope](crate::Session::scope).
    pub fn scope(&self) -> &'a str {
        self.caller.scope
    }

    /// The session's [actor](crate::Session::with_actor).
    pub fn actor(&self) -> Option<&'a str> {
        self.caller.actor
    }

    /// Who [approved](crate::PendingCall::approve_as) or [refused](crate::PendingCall::refuse_as)
    /// the call. The envelope says whether their answer was accepted.
    pub fn approver(&self) -> Option<&'a str> {
        match self.caller.approver {
            Some(approver) => Some(approver),
            None => self.envelope.notes()?.approver.as_deref(),
        }
    }

    /// Who [resolved](crate::Desk::resolve) the call, or [forgot](crate::Desk::forget) its key.
    pub fn operator(&self) -> Option<&'a str> {
        self.operator
    }

    /// The session's state, if it is an `S`. An act of the desk has no session, and so no state.
    pub fn state<S: 'static>(&self) -> Option<&'a S> {
        self.caller.state?.downcast_ref()
    }

    /// The key of the call's record, if it has one. It is the same for a call, its repeats, its
    /// late end and its resolution, and an [unknown call](tooldef_ledger::UnknownCall::key) has it too.
    pub fn key(&self) -> Option<&'a str> {
        self.envelope.notes()?.key.as_deref()
    }

    /// The call's [plan](crate::Plan), if it came as far as one.
    pub fn plan(&self) -> Option<&'a Value> {
        self.envelope.notes()?.plan.as_ref()
    }

    /// A copy of the arguments, if they passed validation. Sensitive ones are redacted.
    pub fn arguments(&self) -> Option<Value> {
        let arguments = match self.arguments? {
            ObservedArguments::Sent(document) => document.to_value(),
            ObservedArguments::Stored(arguments) => arguments.clone(),
        };
        match self.tool.map(compiled_schema) {
            Some(schema) if schema.has_sensitive() => Some(schema.redact(&arguments)),
            _ => Some(arguments),
        }
    }
}

impl fmt::Debug for Observation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observation")
            .field("occasion", &self.occasion)
            .field("requested_name", &self.name)
            .field("call_id", &self.call_id())
            .field("kind", &self.envelope.kind())
            .finish_non_exhaustive()
    }
}

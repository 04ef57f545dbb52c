use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use tooldef_schema::ValidArguments;

use crate::types::{
    CallOptions, ErasedSession, Session, ToolDefinition, ToolError, compiled_schema,
};

/// A valid call that is about to run, as an authoriser or a hook sees it.
pub struct Request<S = ()> {
    session: Session<S>,
    tool: ToolDefinition,
    arguments: Arc<ValidArguments>,
    options: CallOptions,
}

pub(crate) struct ErasedRequest {
    pub(crate) session: Arc<ErasedSession>,
    pub(crate) tool: ToolDefinition,
    pub(crate) arguments: Arc<ValidArguments>,
    pub(crate) options: CallOptions,
}

impl ErasedRequest {
    pub(super) fn typed<S: Send + Sync + 'static>(self) -> Result<Request<S>, ToolError> {
        let session = Session::from_erased(self.session)
            .ok_or_else(|| ToolError::internal("the session's state is of another type"))?;
        Ok(Request {
            session,
            tool: self.tool,
            arguments: self.arguments,
            options: self.options,
        })
    }
}

impl<S> Request<S> {
    /// The session that makes the call.
    pub fn session(&self) -> &Session<S> {
        &self.session
    }

    /// The session's state.
    pub fn state(&self) -> &S {
        self.session.state()
    }

    /// The tool that is called.
    pub fn tool(&self) -> &ToolDefinition {
        &self.tool
    }

    /// The arguments as the body will get them: valid, and with their defaults, serde's included.
    ///
    /// One value can have many spellings, such as `500` and `"500.00"`. To decide on a value, read
    /// it with [`argument`](Self::argument).
    pub fn arguments(&self) -> &Value {
        self.arguments.values(self.tool())
    }

    /// The argument `name`, decoded as the body's parameter of type `T` would be.
    ///
    /// # Errors
    ///
    /// The tool has no such argument, `T` refuses it, or it is an omitted field whose default
    /// cannot be seen, for want of `Serialize`. Passed on with `?`, the error lets nothing run.
    pub fn argument<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Result<T, ToolError> {
        // A misspelt name would read as `None`, and the check that it feeds would pass.
        let document = &self.arguments.document;
        if !document.contains(name) && self.tool.input_schema()["properties"][name].is_null() {
            let tool = self.tool().name();
            return Err(ToolError::internal(format!(
                "`{tool}` has no argument `{name}`"
            )));
        }
        let schema = compiled_schema(self.tool());
        let argument = if schema.is_literal_argument(document, name) {
            document.argument(name)
        } else {
            let reading = self.arguments.reading(self.tool());
            reading.argument(schema, document, name)
        };
        argument.map_err(|violation| ToolError::internal(violation.clause))
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&str> {
        self.options.id.as_deref()
    }

    /// Whether the call was held before, and now comes with a person's yes.
    #[must_use]
    pub fn is_approved(&self) -> bool {
        self.options.verdict.is_some()
    }

    /// Who said yes, if the host [named](crate::PendingCall::approve_as) them.
    pub fn approver(&self) -> Option<&str> {
        self.options.approver()
    }
}

impl<S> fmt::Debug for Request<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("session", &self.session)
            .field("tool", &self.tool().name())
            .field("call_id", &self.call_id())
            .finish_non_exhaustive()
    }
}

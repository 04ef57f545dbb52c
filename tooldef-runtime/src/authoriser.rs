use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::call::Details;
use crate::session::ErasedSession;
use crate::support::BoxFuture;
use crate::{Session, ToolDefinition, ToolError};

/// An authoriser's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub enum Decision {
    /// The call may run, if every other authoriser agrees.
    Allow,
    /// The call may not run.
    #[non_exhaustive]
    Deny {
        /// What the model is told.
        reason: String,
    },
    /// The call may run once a person approves it.
    #[non_exhaustive]
    Hold {
        /// What the person is told. The model is not.
        reason: String,
    },
}

impl Decision {
    /// Denies the call, with a reason for the model.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny {
            reason: reason.into(),
        }
    }

    /// Holds the call, with a reason for the person who is asked.
    pub fn hold(reason: impl Into<String>) -> Self {
        Self::Hold {
            reason: reason.into(),
        }
    }
}

/// A valid call that is about to run, as an authoriser sees it.
pub struct Request<S = ()> {
    session: Session<S>,
    question: Question,
}

#[derive(Clone)]
pub(crate) struct Question {
    pub(crate) tool: ToolDefinition,
    pub(crate) arguments: Arc<Value>,
    pub(crate) details: Details,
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
        &self.question.tool
    }

    /// The arguments that the body will get: validated, normalised, and with their defaults.
    pub fn arguments(&self) -> &Value {
        &self.question.arguments
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&str> {
        self.question.details.id.as_deref()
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

type Answer = BoxFuture<'static, Result<Decision, ToolError>>;
type Ask = dyn Fn(&Arc<ErasedSession>, Question) -> Option<Answer> + Send + Sync;

/// An application's authoriser, without its state's type.
#[derive(Clone)]
pub(crate) struct Authoriser(Arc<Ask>);

impl Authoriser {
    pub(crate) fn new<S, F>(authoriser: impl Fn(Request<S>) -> F + Send + Sync + 'static) -> Self
    where
        S: Send + Sync + 'static,
        F: Future<Output = Result<Decision, ToolError>> + Send + 'static,
    {
        Self(Arc::new(move |session, question| {
            let session = Session::from_erased(session)?;
            Some(Box::pin(authoriser(Request { session, question })))
        }))
    }

    pub(crate) async fn ask(
        &self,
        session: &Arc<ErasedSession>,
        question: Question,
    ) -> Result<Decision, ToolError> {
        let answer = self.0(session, question);
        let mismatch = || ToolError::internal("the session's state is of another type");
        answer.ok_or_else(mismatch)?.await
    }
}

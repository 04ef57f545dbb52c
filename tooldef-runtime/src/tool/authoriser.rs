use std::sync::Arc;

use super::{ErasedRequest, Request};
use crate::types::ToolError;
use crate::util::BoxFuture;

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
    /// The call may run once somebody other than the actor has reviewed and approved it.
    #[non_exhaustive]
    Hold {
        /// What the reviewer is told. The model is not.
        reason: String,
    },
    /// The call may run once the actor has confirmed it.
    #[non_exhaustive]
    Confirm {
        /// What the actor is told. The model is not.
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

    /// Holds the call for review by somebody other than the actor.
    pub fn hold(reason: impl Into<String>) -> Self {
        Self::Hold {
            reason: reason.into(),
        }
    }

    /// Holds the call until the actor confirms it.
    pub fn confirm(reason: impl Into<String>) -> Self {
        Self::Confirm {
            reason: reason.into(),
        }
    }
}

type Answer = BoxFuture<'static, Result<Decision, ToolError>>;

/// An application's authoriser, without its state's type.
#[derive(Clone)]
pub(crate) struct Authoriser(Arc<dyn Fn(ErasedRequest) -> Result<Answer, ToolError> + Send + Sync>);

impl Authoriser {
    pub(crate) fn new<S, F>(authoriser: impl Fn(Request<S>) -> F + Send + Sync + 'static) -> Self
    where
        S: Send + Sync + 'static,
        F: Future<Output = Result<Decision, ToolError>> + Send + 'static,
    {
        Self(Arc::new(move |request| {
            Ok(Box::pin(authoriser(request.typed()?)))
        }))
    }

    pub(crate) async fn ask(&self, request: ErasedRequest) -> Result<Decision, ToolError> {
        self.0(request)?.await
    }
}

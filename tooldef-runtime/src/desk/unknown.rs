//! The calls whose outcome is unknown, and what an operator found out about them.

use std::sync::Arc;

use tooldef_ledger::store::StoreError;
use tooldef_ledger::{Resolution, ResolveError, UnknownCall};
use tooldef_schema::check_result;

use super::{Act, Desk};
use crate::dispatcher::{Dispatcher, DispatcherInner};
use crate::engine::Occasion;
use crate::envelope::{Encoded, Envelope, ErrorKind, Failure, Notes};

impl Desk {
    /// Up to `limit` of this scope's unknown outcomes. A call whose process died is among them once
    /// its [lease](crate::DispatcherBuilder::lease) has lapsed.
    ///
    /// # Errors
    ///
    /// The store failed, or holds a record of a newer format.
    pub async fn unknown(&self, limit: usize) -> Result<Vec<UnknownCall>, StoreError> {
        let mut calls = self.ledger().unknown(Some(&self.scope), "", limit).await?;
        calls.sort_by_key(UnknownCall::started_at);
        Ok(calls)
    }

    /// Records what `by` found out about the unknown call `id`.
    ///
    /// # Errors
    ///
    /// The call's outcome is not unknown, the result breaks its schema, or the store failed.
    pub async fn resolve(
        &self,
        id: &str,
        resolution: Resolution,
        by: &str,
    ) -> Result<(), ResolveError> {
        resolve(&self.dispatcher, Some(&self.scope), id, resolution, by).await
    }
}

impl<S> Dispatcher<S> {
    /// Up to `limit` unknown outcomes of all scopes, in the order of their ids. For the next page, pass
    /// the last id as `after`. The [desk](Self::desk) has those of one scope.
    ///
    /// # Errors
    ///
    /// The store failed, or holds a record of a newer format.
    pub async fn unknown_calls(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<UnknownCall>, StoreError> {
        let ledger = &self.inner.engine.ledger;
        ledger.unknown(None, after.unwrap_or(""), limit).await
    }

    /// Records what `operator` found out about the unknown call `id`, whatever its scope.
    ///
    /// # Errors
    ///
    /// The same as those of [`Desk::resolve`].
    pub async fn resolve_as(
        &self,
        operator: &str,
        id: &str,
        resolution: Resolution,
    ) -> Result<(), ResolveError> {
        resolve(&self.inner, None, id, resolution, operator).await
    }
}

async fn resolve(
    dispatcher: &Arc<DispatcherInner>,
    scope: Option<&str>,
    id: &str,
    resolution: Resolution,
    operator: &str,
) -> Result<(), ResolveError> {
    let engine = &dispatcher.engine;
    let outcome = engine.ledger.find_unknown(id).await?;
    let call = outcome.recorded().clone();
    if scope.is_some_and(|scope| scope != call.scope) {
        return Err(ResolveError::NotUnknown);
    }
    let mut envelope = match resolution.into_result() {
        Some(value) => {
            let tool = dispatcher.catalogue.get(&call.tool);
            if let Some(tool) = tool {
                check_result(&tool.definition, &value)
                    .map_err(|violation| ResolveError::InvalidResult(violation.to_string()))?;
            }
            let value = Encoded::new(&value)
                .map_err(|error| ResolveError::InvalidResult(error.to_string()))?;
            Envelope::new(Ok(value), &engine.settings.limits)
        }
        None => {
            let text = format!(
                "`{}` failed: an operator found that it had no effect",
                call.tool
            );
            engine.failed(Failure::new(ErrorKind::Failed, text))
        }
    };
    let result = envelope.is_ok().then(|| envelope.to_stored());
    envelope.set_notes(Notes {
        key: Some(outcome.key().to_owned()),
        plan: outcome.plan().cloned(),
        approver: outcome.approver().map(str::to_owned),
    });
    let act = Act::new(dispatcher, Occasion::Resolved, Some(operator));
    engine
        .ledger
        .resolve(&outcome, result, move |()| act.report(&call, &envelope))
        .await
}

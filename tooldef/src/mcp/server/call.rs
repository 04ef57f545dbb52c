//! Dispatches one `tools/call` request.

use std::pin::pin;

use http::request::Parts;
use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorData, Extensions};
use rmcp::service::RequestContext;
use serde_json::Value;
use tracing::Instrument;

use super::revision::Revision;
use super::tools::ServedTools;
use super::{approval, progress, result, trace};
use crate::{Dispatcher, Envelope, Session, ToolCall};

pub(super) type Answer = Result<CallToolResponse, ErrorData>;

/// A call's arguments as the client wrote them. Our own transports send them with the params.
#[derive(Clone)]
pub(super) struct RawArguments(pub(super) String);

/// What a transport has attached to a request, either directly or to the HTTP request around it.
pub(super) fn attached<T: Send + Sync + 'static>(extensions: &Extensions) -> Option<&T> {
    let over_http = || extensions.get::<Parts>()?.extensions.get();
    extensions.get().or_else(over_http)
}

pub(super) async fn serve<S>(
    tools: &ServedTools<S>,
    session: &Session<S>,
    mut params: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Answer {
    let parsed;
    let arguments = if let Some(RawArguments(text)) = attached(&context.extensions) {
        text
    } else {
        parsed = Value::Object(params.arguments.take().unwrap_or_default()).to_string();
        &parsed
    };
    let call = CallRequest {
        tools,
        session,
        arguments,
        params: &params,
        context,
    };
    let is_known = tools.current().definition(session, &params.name).is_some();
    let span = trace::span(tools, is_known.then_some(&params.name), context);
    call.serve().instrument(span).await
}

pub(super) struct CallRequest<'a, S> {
    pub(super) tools: &'a ServedTools<S>,
    pub(super) session: &'a Session<S>,
    pub(super) arguments: &'a str,
    pub(super) params: &'a CallToolRequestParams,
    pub(super) context: &'a RequestContext<RoleServer>,
}

impl<S> CallRequest<'_, S> {
    async fn serve(&self) -> Answer {
        if let Some(state) = &self.params.request_state {
            return approval::resume(self, state).await;
        }
        // The call gets no id: JSON-RPC ids start again on every connection, so one would make
        // different calls look like repeats.
        let call = ToolCall::new(&*self.params.name, self.arguments);
        let dispatcher = self.tools.current();
        let envelope = self.dispatch(&dispatcher, call).await;
        match envelope.pending() {
            Some(pending) => approval::ask(self, pending).await,
            None => self.answer(&dispatcher, &envelope),
        }
    }

    /// When the client cancels, the call's token is cancelled and its future is still awaited.
    /// Dropping the future would leave the call without an envelope for the observers.
    pub(super) async fn dispatch(&self, dispatcher: &Dispatcher<S>, call: ToolCall) -> Envelope {
        let token = self.tools.shutdown.calls.child_token();
        let (call, reports) = progress::listen(call.with_cancellation(token.clone()), self.context);
        let mut answer = pin!(reports.forward_during(dispatcher.dispatch(self.session, call)));
        tokio::select! {
            biased;
            () = self.context.ct.cancelled() => token.cancel(),
            envelope = &mut answer => return envelope,
        }
        answer.await
    }

    /// `dispatcher` is the one that ran the call, which may no longer be the current one.
    pub(super) fn answer(&self, dispatcher: &Dispatcher<S>, envelope: &Envelope) -> Answer {
        let tool = dispatcher.definition(self.session, &self.params.name);
        let revision = Revision::of(self.context);
        result::from_envelope(envelope, tool, &revision, &self.tools.validators).map(Into::into)
    }
}

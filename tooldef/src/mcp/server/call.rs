//! Dispatches one `tools/call` request.

use std::pin::pin;

use http::request::Parts;
use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorData, Extensions};
use rmcp::service::RequestContext;
use serde_json::Value;
use tooldef_runtime::__private::target;
use tracing::Instrument;

use super::revision::Revision;
use super::tools::ServedTools;
use super::{approval, listing, progress, result, trace};
use crate::{Dispatcher, Envelope, Session, ToolCall, ToolDefinition};

pub(super) type Answer = Result<CallToolResponse, ErrorData>;

/// A call's arguments as the client wrote them. Our own transports send them with the params.
#[derive(Clone)]
pub(super) struct RawArguments(pub(super) String);

/// What a transport has attached to a request, either directly or to the HTTP request around it.
pub(super) fn attached<T: Send + Sync + 'static>(extensions: &Extensions) -> Option<&T> {
    match extensions.get() {
        Some(attached) => Some(attached),
        None => extensions.get::<Parts>()?.extensions.get(),
    }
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
    // The call gets no id: JSON-RPC ids start again on every connection, so one would make
    // different calls look like repeats.
    let call = ToolCall::new(&*params.name, arguments);
    let dispatcher = tools.current();
    let tool = target(&dispatcher, session, &call);
    let span = trace::span(tools, tool.map(ToolDefinition::name), context);
    let request = CallRequest {
        tools,
        session,
        arguments,
        params: &params,
        context,
    };
    let answer = async {
        match &params.request_state {
            Some(state) => approval::resume(&request, state).await,
            None => request.run(&dispatcher, tool, call).await,
        }
    };
    let answer = answer.instrument(span.clone()).await;
    trace::finish(&span, &answer);
    answer
}

pub(super) struct CallRequest<'a, S> {
    pub(super) tools: &'a ServedTools<S>,
    pub(super) session: &'a Session<S>,
    pub(super) arguments: &'a str,
    pub(super) params: &'a CallToolRequestParams,
    pub(super) context: &'a RequestContext<RoleServer>,
}

impl<S> CallRequest<'_, S> {
    /// Dispatches `call` to `tool`. If the call is held, the caller is asked to approve it.
    pub(super) async fn run(
        &self,
        dispatcher: &Dispatcher<S>,
        tool: Option<&ToolDefinition>,
        call: ToolCall,
    ) -> Answer {
        let envelope = self.dispatch(dispatcher, call).await;
        // A review waits at the desk, since the caller may not approve their own call.
        if let Some(pending) = envelope.pending()
            && !pending.is_review()
        {
            return Box::pin(approval::ask(self, pending)).await;
        }
        let revision = Revision::of(self.context);
        // A client that called through `call_tool` holds the result to no schema.
        let published = match tool {
            Some(tool) if tool.name() == self.params.name => {
                listing::output_schema(tool, &revision)
            }
            _ => None,
        };
        result::from_envelope(&envelope, tool, published, &revision).map(Into::into)
    }

    /// When the client cancels, the call's token is cancelled and its future is still awaited.
    /// Dropping the future would leave the call without an envelope for the observers.
    async fn dispatch(&self, dispatcher: &Dispatcher<S>, call: ToolCall) -> Envelope {
        let _dispatching = self.tools.shutdown.dispatching.subscribe();
        let token = self.tools.shutdown.calls.child_token();
        let call = call.with_cancellation(token.clone());
        let mut answer = pin!(progress::dispatch(
            dispatcher,
            self.session,
            call,
            self.context
        ));
        let envelope = tokio::select! {
            biased;
            () = self.context.ct.cancelled() => {
                token.cancel();
                answer.await
            }
            envelope = &mut answer => envelope,
        };
        self.tools.note_unfinished(dispatcher);
        envelope
    }
}

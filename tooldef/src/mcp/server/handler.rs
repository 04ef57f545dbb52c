//! Answers the SDK's requests from the dispatcher.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorData, Extensions, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, RequestStateCodec, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};

use super::listing::{self, Era};
use super::shutdown::Shutdown;
use super::{Server, approval, message, progress, result};
use crate::{Dispatcher, Envelope, Session, ToolCall};

const REVISIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2026_07_28,
];

/// What all the requests of a running server share.
pub(super) struct Core<S> {
    pub(super) dispatcher: Dispatcher<S>,
    pub(super) seal: RequestStateCodec,
    pub(super) shutdown: Shutdown,
    info: ServerConfig,
}

impl<S> Core<S> {
    pub(super) fn new(server: Server<S>) -> Arc<Self> {
        Arc::new(Self {
            shutdown: Shutdown::new(&server.shutdown, server.grace),
            dispatcher: server.dispatcher,
            seal: server.seal,
            info: server.info,
        })
    }

    pub(super) fn message_limit(&self) -> usize {
        message::limit(&self.dispatcher.limits())
    }
}

/// What a transport sends along with a request, in its extensions.
pub(super) struct Delivery<S> {
    pub(super) session: Session<S>,
    /// A call's arguments, as the client wrote them.
    pub(super) arguments: String,
}

impl<S: Send + Sync + 'static> Delivery<S> {
    fn of(extensions: &Extensions) -> Result<&Arc<Self>, ErrorData> {
        let over_http = || extensions.get::<http::request::Parts>()?.extensions.get();
        let lost = || ErrorData::internal_error("The request came without a session.", None);
        extensions.get().or_else(over_http).ok_or_else(lost)
    }
}

pub(super) struct Handler<S> {
    pub(super) core: Arc<Core<S>>,
    /// The called tool, if the SDK is to compare HTTP headers with its arguments.
    pub(super) mirrored: Option<Tool>,
}

impl<S: Send + Sync + 'static> ServerHandler for Handler<S> {
    fn get_info(&self) -> ServerConfig {
        self.core.info.clone()
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Borrowed(REVISIONS)
    }

    fn get_tool(&self, _name: &str) -> Option<Tool> {
        self.mirrored.clone()
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if (page.and_then(|page| page.cursor)).is_some_and(|cursor| !cursor.is_empty()) {
            let reason = "The cursor is not one of this server's: its list has one page.";
            return Err(ErrorData::invalid_params(reason, None));
        }
        let session = &Delivery::of(&context.extensions)?.session;
        let era = Era::of(&context);
        let definitions = self.core.dispatcher.definitions(session);
        let tools = definitions.iter().map(|tool| listing::tool(tool, era));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let delivery = Delivery::of(&context.extensions)?;
        let exchange = Exchange {
            core: &self.core,
            session: &delivery.session,
            arguments: &delivery.arguments,
            request: &request,
            context: &context,
        };
        if let Some(state) = &request.request_state {
            return approval::resume(&exchange, state).await;
        }
        // The call gets no id: JSON-RPC ids start again on every connection, so one would make
        // different calls look like repeats.
        let call = ToolCall::new(&*request.name, exchange.arguments);
        let envelope = exchange.dispatch(call).await;
        match envelope.pending() {
            Some(pending) => approval::ask(&exchange, pending).await,
            None => exchange.answer(&envelope),
        }
    }
}

/// One `tools/call` request, on its way to an answer.
pub(super) struct Exchange<'a, S> {
    pub(super) core: &'a Core<S>,
    pub(super) session: &'a Session<S>,
    pub(super) arguments: &'a str,
    pub(super) request: &'a CallToolRequestParams,
    pub(super) context: &'a RequestContext<RoleServer>,
}

impl<S> Exchange<'_, S> {
    /// A cancelled call is told so and not dropped, so that it is recorded and observed.
    pub(super) async fn dispatch(&self, call: ToolCall) -> Envelope {
        let token = self.core.shutdown.calls.child_token();
        let (call, reports) = progress::listen(call.with_cancellation(token.clone()), self.context);
        let dispatch = self.core.dispatcher.dispatch(self.session, call);
        let mut answer = std::pin::pin!(reports.forward_during(dispatch));
        tokio::select! {
            biased;
            () = self.context.ct.cancelled() => token.cancel(),
            envelope = &mut answer => return envelope,
        }
        answer.await
    }

    pub(super) fn answer(&self, envelope: &Envelope) -> Result<CallToolResponse, ErrorData> {
        let era = Era::of(self.context);
        let tool = (self.core.dispatcher).definition(self.session, &self.request.name);
        let schema = tool.and_then(|tool| listing::output_schema(tool, era));
        result::from_envelope(envelope, schema).map(CallToolResponse::from)
    }
}

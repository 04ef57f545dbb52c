//! The body of an imported tool.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, GetExtensions, GetMeta, ServerResult,
};
use serde_json::Value;
use tooldef_runtime::__private::tenant;
use tracing::Span;

use super::parameter_headers::ParameterHeaders;
use super::pool::backoff;
use super::result;
use super::server::Server;
use crate::{Context, Session, ToolError};

/// How often a server may ask for a call to be continued.
const MAX_ROUNDS: u32 = 10;

pub(super) type InjectTrace = Box<dyn Fn(&Span, &mut HashMap<String, String>) + Send + Sync>;

/// What is needed to call one tool.
pub(super) struct Route {
    pub(super) server: Arc<Server>,
    pub(super) name: Cow<'static, str>,
    pub(super) headers: ParameterHeaders,
}

pub(super) struct Caller {
    pub(super) state: Arc<dyn Any + Send + Sync>,
    pub(super) scope: Option<String>,
    /// The scope, if the host gave the session one, or else a gateway's caller.
    pub(super) tenant: Option<String>,
    pub(super) actor: Option<String>,
    pub(super) context: Context,
}

impl Caller {
    pub(super) fn new<S: Send + Sync + 'static>(state: Arc<S>, context: Context) -> Self {
        let session = context.session::<S>();
        let session = session.as_ref();
        Self {
            state,
            scope: session.map(|session| session.scope().to_owned()),
            tenant: session.and_then(tenant).map(str::to_owned),
            actor: session.and_then(Session::actor).map(str::to_owned),
            context,
        }
    }
}

/// In the stateless revision a server can answer with its state so far, to be sent back to it. So a
/// call may take several rounds.
pub(super) async fn call(
    route: Arc<Route>,
    arguments: Value,
    caller: Caller,
) -> Result<Value, ToolError> {
    let server = &route.server;
    let mirrored = route.headers.mirror(&arguments);
    let mut params = CallToolRequestParams::new(route.name.clone());
    if let Value::Object(arguments) = arguments {
        params.arguments = Some(arguments);
    }
    let mut trace = HashMap::new();
    if let Some(inject) = &server.inject_trace {
        inject(&Span::current(), &mut trace);
        trace.retain(|_, value| !value.is_empty());
    }
    for round in 0..MAX_ROUNDS {
        let mut request = ClientRequest::CallToolRequest(CallToolRequest::new(params.clone()));
        request.extensions_mut().insert(mirrored.clone());
        for (key, value) in &trace {
            request
                .get_meta_mut()
                .insert(key.clone(), value.as_str().into());
        }
        let answer = server.request(request, Some(&caller)).await;
        let unfinished = match answer.map_err(|failure| failure.into_tool_error(&server.prefix)) {
            Ok(ServerResult::InputRequiredResult(unfinished)) => unfinished,
            Ok(answer) => return result::read(answer, &caller.context),
            Err(error) if round == 0 => return Err(error),
            // Whatever became of this request, the earlier rounds did run.
            Err(error) => {
                let told = format!("it was left unfinished: {error}");
                return Err(ToolError::new(told).with_cause(error));
            }
        };
        let asks = unfinished
            .input_requests
            .is_some_and(|requests| !requests.is_empty());
        if asks || unfinished.request_state.is_none() {
            let told = "its server asked for input that cannot be given here";
            return Err(ToolError::new(told));
        }
        params.request_state = unfinished.request_state;
        tokio::time::sleep(backoff(round.min(1))).await;
    }
    let told = format!("its server had not finished after {MAX_ROUNDS} rounds");
    Err(ToolError::new(told))
}

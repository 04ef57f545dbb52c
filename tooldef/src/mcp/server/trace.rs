//! The span of one `tools/call`. Its fields follow OpenTelemetry's conventions for MCP.

use std::collections::HashMap;

use http::request::Parts;
use rmcp::RoleServer;
use rmcp::model::CallToolResponse;
use rmcp::service::RequestContext;
use tracing::Span;
use tracing::field::Empty;

use super::call::Answer;
use super::tools::ServedTools;

/// The keys of W3C Trace Context and Baggage, which are the same in `_meta` and in HTTP.
const KEYS: [&str; 3] = ["traceparent", "tracestate", "baggage"];

/// The size up to which W3C Baggage asks that a value be passed on.
const MAX_VALUE_BYTES: usize = 8192;

/// `tool` is `None` for a name that the model made up, which must not name a span.
///
/// rmcp runs every request of a connection under that connection's span, which would put a whole
/// day's calls into one trace. So the parent is the span of the HTTP request, or else none.
pub(super) fn span<S>(
    tools: &ServedTools<S>,
    tool: Option<&str>,
    context: &RequestContext<RoleServer>,
) -> Span {
    let request = context.extensions.get::<Parts>();
    let parent = request.and_then(|request| request.extensions.get::<Span>()?.id());
    let mut carrier = collect(|key| context.meta.get(key)?.as_str());
    // Where the request has a span, the host's middleware has already read these headers.
    if carrier.is_empty() && parent.is_none() {
        carrier = collect(|key| request?.headers.get(key)?.to_str().ok());
    }
    let span = tracing::info_span!(
        target: "tooldef",
        parent: parent,
        "tools/call",
        otel.name = tool.map(|tool| format!("tools/call {tool}")),
        otel.kind = "server",
        mcp.method.name = "tools/call",
        gen_ai.tool.name = tool,
        jsonrpc.request.id = format!("{:.128}", context.id.to_string()),
        "error.type" = Empty,
        rpc.response.status_code = Empty,
        otel.status_code = Empty,
    );
    if !carrier.is_empty() {
        (tools.extract_trace)(&span, &carrier);
    }
    span
}

/// Marks the span of a call that has failed.
pub(super) fn finish(span: &Span, answer: &Answer) {
    match answer {
        Ok(CallToolResponse::Complete(result)) if result.is_error == Some(true) => {
            span.record("error.type", "tool_error");
        }
        Ok(_) => return,
        Err(error) => {
            let code = error.code.0.to_string();
            span.record("error.type", &code);
            span.record("rpc.response.status_code", &code);
        }
    }
    span.record("otel.status_code", "error");
}

fn collect<'a>(get: impl Fn(&str) -> Option<&'a str>) -> HashMap<String, String> {
    let mut carrier = HashMap::new();
    for key in KEYS {
        if let Some(value) = get(key)
            && value.len() <= MAX_VALUE_BYTES
        {
            carrier.insert(key.to_owned(), value.to_owned());
        }
    }
    carrier
}

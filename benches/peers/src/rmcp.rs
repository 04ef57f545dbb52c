use rmcp::handler::server::tool::{ToolCallContext, ToolRouter};
use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{CallToolRequestParams, CallToolResponse, RequestId};
use rmcp::service::{RequestContext, serve_directly};
use rmcp::{Peer, RoleServer, ServerHandler, tool, tool_router};
use serde_json::Value;

use crate::Contender;
use crate::work::{self, Order, Pair, Receipt};

struct Server;

#[tool_router]
impl Server {
    /// Add two integers.
    #[tool]
    async fn add(&self, Parameters(pair): Parameters<Pair>) -> String {
        (pair.a + pair.b).to_string()
    }

    /// Add two integers, later.
    #[tool]
    async fn hold(&self, Parameters(pair): Parameters<Pair>) -> String {
        work::hold(pair.a, pair.b).await.to_string()
    }

    /// Price an order.
    #[tool]
    async fn place_order(&self, Parameters(order): Parameters<Order>) -> Json<Receipt> {
        Json(work::place_order(order.customer, &order.lines))
    }
}

impl ServerHandler for Server {}

/// rmcp's `ToolRouter`, built once and called directly, so that no transport is measured.
pub struct Rmcp {
    router: ToolRouter<Server>,
    peer: Peer<RoleServer>,
}

impl Contender for Rmcp {
    const NAME: &str = "rmcp";

    fn new() -> Self {
        // Every call needs a `Peer`, and only a running service hands one out.
        let service = serve_directly(Server, (tokio::io::empty(), tokio::io::sink()), None);
        Self {
            router: Server::tool_router(),
            peer: service.peer().clone(),
        }
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let arguments = serde_json::from_str(arguments).expect("an object");
        let call = ToolCallContext::new(
            &Server,
            CallToolRequestParams::new(tool).with_arguments(arguments),
            RequestContext::new(RequestId::Number(1), self.peer.clone()),
        );
        match self.router.call(call).await {
            Ok(CallToolResponse::Complete(result)) => {
                serde_json::to_string(&result).expect("results serialise")
            }
            other => panic!("the call did not complete: {other:?}"),
        }
    }

    fn result(answer: Value) -> Value {
        let text = answer["content"][0]["text"].as_str().expect("a text block");
        serde_json::from_str(text).expect("JSON in the text block")
    }
}

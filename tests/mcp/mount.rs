//! A dispatcher's tools inside a server that was written with rmcp, over rmcp's own transports.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    ErrorData, ListResourcesResult, ListToolsResult, PaginatedRequestParams, Resource,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tooldef::mcp::Caller;
use tooldef::mcp::rmcp3::Mount;

use crate::approval::{reply, yes};
use crate::client::{Dialect, Events, HANDSHAKE, Lines, REVISIONS, STATELESS, Web};
use crate::client::{failure, listen, names, notification, soon, text};
use crate::fixtures::{self, Shop};

pub struct Greeter;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greeting {
    name: String,
}

#[rmcp::tool_router]
impl Greeter {
    #[rmcp::tool(description = "Greet someone.")]
    fn greet(&self, Parameters(Greeting { name }): Parameters<Greeting>) -> String {
        format!("Hello, {name}.")
    }

    #[rmcp::tool(description = "The shop has this tool now, and the old one was left behind.")]
    fn send(&self) -> String {
        "unguarded".into()
    }
}

#[rmcp::tool_handler]
impl ServerHandler for Greeter {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_resources();
        ServerConfig::new(capabilities.build()).with_instructions("Be kind.")
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let card = Resource::new("card://greeting", "card");
        Ok(ListResourcesResult::with_all_items(vec![card]))
    }
}

fn mount() -> Mount<Shop> {
    Mount::new(fixtures::builder().build().unwrap())
}

pub async fn connect(server: impl ServerHandler, revision: &'static str) -> Lines {
    let serve = |input, output| async move {
        server
            .serve((input, output))
            .await
            .unwrap()
            .waiting()
            .await?;
        Ok(())
    };
    Lines::open_with(serve, Dialect::new(revision)).await
}

async fn over_streams(host: impl ServerHandler, revision: &'static str) -> (Lines, Arc<Shop>) {
    let shop = Arc::default();
    let session = fixtures::session(&shop);
    let server = mount().on(host, move |_| Ok(Caller::new("local", session.clone())));
    (connect(server, revision).await, shop)
}

/// The bearer token is the caller's name. The mount is made anew for each of rmcp's handlers.
async fn over_http() -> (String, Arc<Shop>) {
    let shop = Arc::<Shop>::default();
    let state = shop.clone();
    let identify = move |context: &RequestContext<RoleServer>| {
        let headers = &context.extensions.get::<Parts>().unwrap().headers;
        let session = fixtures::session(&state);
        match headers["authorization"].to_str().unwrap() {
            "Bearer banned" => Err(ErrorData::invalid_request("Go away.", None)),
            "Bearer panic" => panic!("the host has a bug"),
            "Bearer guest" => {
                let session = session.with_visibility(|tool| tool.is_read_only());
                Ok(Caller::new("guest", session))
            }
            name => Ok(Caller::new(name, session.with_scope(name))),
        }
    };
    let dispatcher = fixtures::builder().build().unwrap();
    let service = StreamableHttpService::new(
        move || Ok(Mount::new(dispatcher.clone()).on(Greeter, identify.clone())),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default(),
    );
    let (listener, url) = listen().await;
    let app = axum::Router::new().route_service("/mcp", service);
    tokio::spawn(axum::serve(listener, app).into_future());
    (url, shop)
}

#[tokio::test]
async fn the_hosts_tools_and_resources_stand_beside_ours() {
    for revision in REVISIONS {
        let (mut client, _) = over_streams(Greeter, revision).await;
        let list = client
            .ask(client.dialect.request("tools/list", json!({})))
            .await;
        assert_eq!(names(&list)[..3], ["greet", "add", "delete"]);
        if revision == STATELESS {
            assert_eq!(list["result"]["cacheScope"], "private");
        }
        assert_eq!(
            text(&client.call("greet", json!({"name": "Ada"})).await),
            "Hello, Ada."
        );
        assert_eq!(
            text(&client.call("add", json!({"a": 1, "b": 2})).await),
            "3"
        );
        let resources = client
            .ask(client.dialect.request("resources/list", json!({})))
            .await;
        assert_eq!(resources["result"]["resources"][0]["name"], "card");
    }
}

#[tokio::test]
async fn validation_media_progress_and_approval_hold() {
    for revision in REVISIONS {
        let (mut client, shop) = over_streams(Greeter, revision).await;
        let invalid = client.call("add", json!({"a": "1", "b": 2})).await;
        assert!(failure(&invalid).contains("/a must be an integer"));
        // rmcp has rounded this to a float that would pass for the smallest integer.
        let too_small = client
            .dialect
            .raw_call("add", r#"{"a":-9223372036854775809,"b":0}"#);
        assert!(failure(&client.ask(too_small).await).contains("/a must be"));

        let media = client.call("media", json!({})).await;
        assert_eq!(media["result"]["content"][0]["type"], "image");

        let mut report = client
            .dialect
            .call("report", json!({"amounts": [3], "divisor": 1}));
        report["params"]["_meta"]["progressToken"] = "p".into();
        assert_eq!(client.ask(report).await["params"]["progress"], 3.0);
        assert_eq!(text(&client.next().await), "null");

        let call = client.dialect.call("delete", json!({"path": "a"}));
        let question = client.ask(&call).await;
        assert_eq!(shop.runs(), 0);
        let done = client.ask(reply(&call, &question, yes())).await;
        assert_eq!(text(&done), "deleted a, bin: true");
    }
}

#[tokio::test]
async fn cancellation_reaches_the_body() {
    for revision in REVISIONS {
        let (mut client, shop) = over_streams(Greeter, revision).await;
        client.send(client.dialect.call("wait", json!({}))).await;
        soon(shop.started.notified()).await;
        client
            .send(notification("cancelled", json!({"requestId": 1})))
            .await;
        soon(shop.cancelled.notified()).await;
    }
}

#[tokio::test]
async fn keys_and_approvals_outlive_rmcps_handlers() {
    let (url, _) = over_http().await;
    for revision in [HANDSHAKE, STATELESS] {
        for (caller, expected) in [("ada", "A1: refund 1"), ("bob", "A1: refund 2")] {
            let web = Web::open(&url, caller, revision).await;
            assert_eq!(
                text(&web.call("refund", json!({"order": "A1"})).await),
                expected
            );
        }
    }
    let ada = Web::open(&url, "ada", STATELESS).await;
    let call = ada.dialect.call("delete", json!({"path": "a"}));
    let retry = reply(&call, &ada.ask(&call).await, yes());
    let bob = Web::open(&url, "bob", STATELESS).await;
    assert_eq!(bob.ask(&retry).await["error"]["code"], -32602);
    assert_eq!(text(&ada.ask(&retry).await), "deleted a, bin: true");

    let ada = Web::open(&url, "ada", HANDSHAKE).await;
    let call = ada.dialect.call("delete", json!({"path": "b"}));
    let mut events = Events::new(ada.send(&call).await);
    ada.send(&reply(&call, &events.next().await, yes())).await;
    assert_eq!(text(&events.next().await), "deleted b, bin: true");
}

#[tokio::test]
async fn a_hidden_tool_is_unknown_even_if_the_host_has_one_of_its_name() {
    let (url, shop) = over_http().await;
    for revision in [HANDSHAKE, STATELESS] {
        let guest = Web::open(&url, "guest", revision).await;
        let list = guest
            .ask(&guest.dialect.request("tools/list", json!({})))
            .await;
        assert_eq!(
            names(&list),
            ["greet", "add", "media", "page", "prose", "report"]
        );
        let unknown = guest.call("nothing", json!({})).await;
        assert_eq!(unknown["error"]["code"], -32602);
        for hidden in ["send", "refund"] {
            assert_eq!(guest.call(hidden, json!({})).await, unknown);
        }
    }
    assert_eq!(shop.runs(), 0);
    let ada = Web::open(&url, "ada", STATELESS).await;
    assert_eq!(text(&ada.call("send", json!({})).await), "1");
}

#[tokio::test]
async fn a_caller_who_cannot_be_named_is_answered_and_runs_nothing() {
    let (url, shop) = over_http().await;
    for (caller, code) in [("banned", -32600), ("panic", -32603)] {
        let web = Web::open(&url, caller, STATELESS).await;
        assert_eq!(web.call("send", json!({})).await["error"]["code"], code);
    }
    assert_eq!(shop.runs(), 0);
}

#[tokio::test]
async fn a_host_without_tools_gains_the_capability() {
    struct Empty;
    impl ServerHandler for Empty {}

    let (mut client, _) = over_streams(Empty, STATELESS).await;
    let found = client
        .ask(client.dialect.request("server/discover", json!({})))
        .await;
    assert_eq!(found["result"]["capabilities"], json!({"tools": {}}));
    assert_eq!(
        client.call("ad", json!({})).await["error"]["data"]["available"][0],
        "add"
    );
}

#[tokio::test]
async fn our_tools_are_on_only_the_first_of_the_hosts_pages() {
    struct Paged;
    impl ServerHandler for Paged {
        async fn list_tools(
            &self,
            page: Option<PaginatedRequestParams>,
            _: RequestContext<RoleServer>,
        ) -> Result<ListToolsResult, ErrorData> {
            let cursor = page.and_then(|page| page.cursor);
            let name = cursor.clone().unwrap_or("first".into());
            let tool = Tool::new(name, "A tool.", serde_json::Map::new());
            let mut list = ListToolsResult::with_all_items(vec![tool]);
            list.next_cursor = cursor.is_none().then(|| "second".into());
            Ok(list)
        }
    }

    let (mut client, _) = over_streams(Paged, HANDSHAKE).await;
    let first = client
        .ask(client.dialect.request("tools/list", json!({})))
        .await;
    assert_eq!(names(&first)[..2], ["first", "add"]);
    let page = json!({"cursor": first["result"]["nextCursor"]});
    let second = client.ask(client.dialect.request("tools/list", page)).await;
    assert_eq!(names(&second), ["second"]);
    assert_eq!(second["result"]["nextCursor"], Value::Null);
}

//! A server and a mount that follow a catalogue as it changes.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::watch;
use tooldef::mcp::rmcp3::Mount;
use tooldef::mcp::{Caller, Server};
use tooldef::{Dispatcher, DynamicTool, ToolError};

use crate::approval::{reply, yes};
use crate::client::{Dialect, Events, HANDSHAKE, Lines, STATELESS, Site, Web, names, soon, text};
use crate::fixtures::{self, Shop};
use crate::mount::{Greeter, connect};

const CHANGED: &str = "notifications/tools/list_changed";

fn only(name: &str, result: Value, schema: Value) -> Dispatcher<Shop> {
    let body = move |_| std::future::ready(Ok::<_, ToolError>(result.clone()));
    let tool = DynamicTool::new(name, "New.", json!({}), body).output_schema(schema);
    Dispatcher::builder(tool).build().unwrap()
}

fn fresh() -> Dispatcher<Shop> {
    only("fresh", "new".into(), json!({"type": "string"}))
}

fn shop() -> watch::Sender<Dispatcher<Shop>> {
    watch::Sender::new(fixtures::builder().build().unwrap())
}

fn subscription(dialect: &Dialect, notifications: Value) -> Value {
    let params = json!({"notifications": notifications});
    let mut request = dialect.request("subscriptions/listen", params);
    request["id"] = "subscription".into();
    request
}

async fn open(
    catalogue: &watch::Sender<Dispatcher<Shop>>,
    revision: &'static str,
) -> (Lines, Arc<Shop>) {
    let shop = Arc::default();
    let server = Server::following(catalogue.subscribe());
    let client = Lines::open(server, fixtures::session(&shop), Dialect::new(revision));
    (client.await, shop)
}

#[tokio::test]
async fn a_change_is_announced_and_served() {
    for revision in [HANDSHAKE, STATELESS] {
        let catalogue = shop();
        let identify = |_: &_| Ok(Caller::new("local", fixtures::session(&Arc::default())));
        let mounted = Mount::following(catalogue.subscribe()).on(Greeter, identify);
        let mut clients = [
            open(&catalogue, revision).await.0,
            connect(mounted, revision).await,
        ];
        for client in clients.iter_mut().filter(|_| revision == STATELESS) {
            let listen = subscription(&client.dialect, json!({"toolsListChanged": true}));
            let accepted = client.ask(listen).await;
            assert_eq!(
                accepted["params"]["notifications"]["toolsListChanged"],
                true
            );
        }
        catalogue.send_replace(fresh());
        for client in &mut clients {
            assert_eq!(client.next().await["method"], CHANGED);
            let list = client
                .ask(client.dialect.request("tools/list", json!({})))
                .await;
            assert_eq!(names(&list).last(), Some(&"fresh"));
            assert_eq!(text(&client.call("fresh", json!({})).await), "new");
            assert_eq!(client.call("add", json!({})).await["error"]["code"], -32602);
        }
    }
}

#[tokio::test]
async fn over_http_each_era_hears_of_a_change_on_its_own_stream() {
    for revision in [HANDSHAKE, STATELESS] {
        let catalogue = shop();
        let site = Site::start(Server::following(catalogue.subscribe())).await;
        let web = Web::open(&site.url, "ada", revision).await;
        let request = if revision == STATELESS {
            web.post(&subscription(
                &web.dialect,
                json!({"toolsListChanged": true}),
            ))
        } else {
            web.request(reqwest::Method::GET)
        };
        let mut events = Events::new(request.send().await.unwrap());
        if revision == STATELESS {
            events.next().await;
        }
        catalogue.send_replace(fresh());
        assert_eq!(events.next().await["method"], CHANGED);
    }
}

#[tokio::test]
async fn only_a_server_that_follows_declares_changes() {
    for (server, expected) in [
        (fixtures::server(), json!({})),
        (
            Server::following(shop().subscribe()),
            json!({"listChanged": true}),
        ),
    ] {
        let session = fixtures::session(&Arc::default());
        let mut client = Lines::open(server, session, Dialect::new(STATELESS)).await;
        let hello = client.ask(Dialect::new(HANDSHAKE).initialize()).await;
        assert_eq!(hello["result"]["capabilities"]["tools"], expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscription_gets_only_what_it_asked_for_and_does_not_delay_the_end() {
    let catalogue = shop();
    let (mut client, _) = open(&catalogue, STATELESS).await;
    client
        .ask(subscription(
            &client.dialect,
            json!({"promptsListChanged": true}),
        ))
        .await;
    catalogue.send_replace(fresh());
    assert_eq!(text(&client.call("fresh", json!({})).await), "new");
    let closed = tokio::time::Instant::now();
    client.close().await;
    assert_eq!(client.next().await["id"], "subscription");
    soon(client.served).await.unwrap().unwrap();
    assert_eq!(closed.elapsed().as_secs(), 0);
    // Nothing of the connection is left to watch the catalogue.
    soon(catalogue.closed()).await;
}

#[tokio::test]
async fn a_running_call_finishes_on_its_tool_but_a_waiting_one_does_not_start() {
    let catalogue = shop();
    let (mut running, shop) = open(&catalogue, STATELESS).await;
    running.send(running.dialect.call("wait", json!({}))).await;
    soon(shop.started.notified()).await;
    let (mut waiting, untouched) = open(&catalogue, HANDSHAKE).await;
    let call = waiting.dialect.call("delete", json!({"path": "a"}));
    let question = waiting.ask(&call).await;

    catalogue.send_replace(fresh());
    shop.release.notify_one();
    assert_eq!(text(&running.next().await), "1");
    assert_eq!(waiting.next().await["method"], CHANGED);
    let answer = waiting.ask(reply(&call, &question, yes())).await;
    assert_eq!(answer["error"]["code"], -32602);
    assert_eq!(untouched.runs(), 0);
}

#[tokio::test]
async fn a_replaced_tool_is_held_to_its_new_output_schema() {
    let catalogue = watch::Sender::new(fresh());
    let (mut client, _) = open(&catalogue, STATELESS).await;
    assert_eq!(text(&client.call("fresh", json!({})).await), "new");
    catalogue.send_replace(only("fresh", 7.into(), json!({"type": "integer"})));
    assert_eq!(text(&client.call("fresh", json!({})).await), "7");
}

//! Each call has a trace of its own, or continues its client's, as OpenTelemetry sees it.

use std::sync::Arc;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde_json::json;
use tooldef::mcp::{Caller, Import, Server};
use tooldef::{Dispatcher, Session, tool, tools};
use tracing::subscriber::DefaultGuard;
use tracing::{Instrument, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;

use crate::client::{Dialect, Events, HANDSHAKE, Lines, STATELESS, Site, Web, listen, soon, text};
use crate::fixtures::{self, Shop};
use crate::subscriber::subscribe_on_this_thread;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

fn trace_of(span: &Span) -> String {
    span.context().span().span_context().trace_id().to_string()
}

/// Return the id of the trace in which this runs.
#[tool]
async fn trace_id() -> String {
    trace_of(&Span::current())
}

/// These tests run on one thread, so the server's tasks have this subscriber too.
fn subscribe() -> DefaultGuard {
    let tracer = SdkTracerProvider::builder().build().tracer("test");
    let layer = tracing_opentelemetry::layer().with_tracer(tracer);
    subscribe_on_this_thread(tracing_subscriber::registry().with(layer))
}

fn server() -> Server<Shop> {
    traced(Dispatcher::builder(tools![trace_id]).build().unwrap())
}

fn traced<S: Send + Sync + 'static>(dispatcher: Dispatcher<S>) -> Server<S> {
    Server::new(dispatcher).extract_trace(|span, carrier| {
        span.set_parent(TraceContextPropagator::new().extract(carrier))
            .unwrap();
    })
}

#[tokio::test]
async fn a_call_continues_its_clients_trace_or_starts_its_own() {
    let _subscriber = subscribe();
    let site = Site::start(server()).await;
    for revision in [HANDSHAKE, STATELESS] {
        let session = fixtures::session(&Arc::default());
        let mut lines = Lines::open(server(), session, Dialect::new(revision)).await;
        let web = Web::open(&site.url, "ada", revision).await;
        let plain = web.dialect.call("trace_id", json!({}));
        let mut traced = plain.clone();
        traced["params"]["_meta"]["traceparent"] = TRACEPARENT.into();

        assert_eq!(text(&lines.ask(&traced).await), TRACE);
        assert_eq!(text(&web.ask(&traced).await), TRACE);
        let by_header = web.post(&plain).header("traceparent", TRACEPARENT).send();
        assert_eq!(
            text(&Events::new(by_header.await.unwrap()).next().await),
            TRACE
        );

        let mut traces = std::collections::HashSet::from([TRACE.to_owned(), "0".repeat(32)]);
        for _ in 0..2 {
            assert!(traces.insert(text(&lines.ask(&plain).await).to_owned()));
            assert!(traces.insert(text(&web.ask(&plain).await).to_owned()));
        }
    }
}

#[tokio::test]
async fn a_call_is_part_of_the_applications_request() {
    let _subscriber = subscribe();
    let anyone = async |_| Ok(Caller::new("local", fixtures::session(&Arc::default())));
    let in_a_span = async |request, next: axum::middleware::Next| {
        let span = tracing::info_span!("request");
        let trace = trace_of(&span).parse().unwrap();
        let mut response = next.run(request).instrument(span).await;
        response.headers_mut().insert("trace", trace);
        response
    };
    let app = axum::Router::new()
        .route_service("/mcp", server().into_service(anyone))
        .layer(axum::middleware::from_fn(in_a_span));
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, app).into_future());
    for revision in [HANDSHAKE, STATELESS] {
        let web = Web::open(&url, "", revision).await;
        let response = web.send(&web.dialect.call("trace_id", json!({}))).await;
        let trace = response.headers()["trace"].clone();
        assert_eq!(text(&Events::new(response).next().await), trace);
    }
}

#[tokio::test]
async fn a_trace_continues_through_a_server_and_its_import() {
    let _subscriber = subscribe();
    let far = Site::start(server()).await;
    let import = Import::url("far", &far.url)
        .header("Authorization", "Bearer gateway")
        .inject_trace(|span, carrier| {
            TraceContextPropagator::new().inject_context(&span.context(), carrier);
        });
    let imported = soon(import.connect()).await.unwrap();
    let gateway = traced(Dispatcher::builder(imported).build().unwrap());
    let mut client = Lines::open(gateway, Session::new(()), Dialect::new(STATELESS)).await;
    let mut call = client.dialect.call("far_trace_id", json!({}));
    let own = client.ask(&call).await;
    assert_ne!(text(&own), TRACE);
    call["params"]["_meta"]["traceparent"] = TRACEPARENT.into();
    assert_eq!(text(&client.ask(&call).await), TRACE);
}

#[tokio::test]
async fn a_calls_span_has_its_requests_id_and_says_how_it_failed() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let printer = tracing_subscriber::fmt()
        .with_span_events(tracing_subscriber::fmt::format::FmtSpan::CLOSE)
        .with_writer(log.reopen().unwrap());
    let _subscriber = subscribe_on_this_thread(printer.finish());
    let (mut client, _) = Lines::shop(STATELESS).await;
    for (id, name, arguments, expected) in [
        ("good", "add", json!({"a": 1, "b": 2}), None),
        ("bad", "add", json!({}), Some(r#"error.type="tool_error""#)),
        (
            "unknown",
            "nothing",
            json!({}),
            Some(r#"error.type="-32602""#),
        ),
    ] {
        let mut call = client.dialect.call(name, arguments);
        call["id"] = id.into();
        client.ask(call).await;
        let printed = std::fs::read_to_string(log.path()).unwrap();
        let id = format!("jsonrpc.request.id={id:?}");
        let closed = printed.lines().rfind(|line| line.contains(&id)).unwrap();
        assert_eq!(
            closed.contains("error.type"),
            expected.is_some(),
            "{closed}"
        );
        assert!(closed.contains(expected.unwrap_or_default()), "{closed}");
    }
}

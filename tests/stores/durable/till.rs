//! A dispatcher with a connection of its own to a store, as another process would have.

use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tooldef::{Dispatcher, DispatcherBuilder, Effect, Envelope, ErrorKind, Session, ToolCall};

use super::site::Site;
use crate::shop::{self, Body, Desk, soon};

pub struct Till {
    pub dispatcher: Dispatcher<Desk>,
    session: Session<Desk>,
    bodies: mpsc::UnboundedReceiver<Body>,
}

/// A call whose body has started.
pub struct Payment {
    pub caller: JoinHandle<Envelope>,
    pub body: Body,
}

pub fn call(tool: &str, order: &str) -> ToolCall {
    ToolCall::new(tool, json!({"order": order, "cents": 5}))
}

impl Till {
    pub async fn open(site: &Site) -> Self {
        Self::new(shop::builder(site.open().await))
    }

    pub fn new(builder: DispatcherBuilder<Desk>) -> Self {
        let (started, bodies) = mpsc::unbounded_channel();
        Self {
            dispatcher: builder.build().unwrap(),
            session: Session::new(Desk { caller: 0, started })
                .with_id("chat")
                .with_scope("shop"),
            bodies,
        }
    }

    pub fn send(&self, call: ToolCall) -> JoinHandle<Envelope> {
        let dispatcher = self.dispatcher.clone();
        let session = self.session.clone();
        tokio::spawn(async move { dispatcher.dispatch(&session, call).await })
    }

    pub async fn started(&mut self, mut caller: JoinHandle<Envelope>) -> Payment {
        tokio::select! {
            body = soon("a body", self.bodies.recv()) => Payment { caller, body: body.unwrap() },
            envelope = &mut caller => panic!("the body did not run: {envelope:?}"),
        }
    }

    pub async fn start(&mut self, call: ToolCall) -> Payment {
        self.started(self.send(call)).await
    }

    /// The answer to a call that must not run.
    pub async fn answer(&mut self, call: ToolCall) -> Envelope {
        tokio::select! {
            envelope = soon("an answer", self.send(call)) => envelope.unwrap(),
            _ = self.bodies.recv() => panic!("a body ran"),
        }
    }

    pub async fn expect_replay(&mut self, call: ToolCall, receipt: &str) {
        let envelope = self.answer(call).await;
        assert_eq!(envelope.value(), Some(&json!(receipt)), "{envelope:?}");
        assert!(envelope.is_replay());
    }

    pub async fn expect_unavailable(&mut self, call: ToolCall) -> String {
        let envelope = self.answer(call).await;
        assert_eq!(envelope.kind(), Some(ErrorKind::Unavailable), "{envelope}");
        assert_eq!(envelope.effect(), Some(Effect::None));
        envelope.cause().unwrap().to_string()
    }

    /// Waits until a call is unknown, and gives its id.
    pub async fn unknown(&self) -> String {
        let list = async || self.dispatcher.unknown_calls(None, 1).await.unwrap().pop();
        eventually("an unknown call", list).await.id().to_owned()
    }
}

impl Payment {
    /// Ends the body, whose caller must get its result.
    pub async fn succeed(self, receipt: &str) {
        self.body.end.send(Ok(receipt.to_owned())).unwrap();
        let envelope = soon("the result", self.caller).await.unwrap();
        assert_eq!(envelope.value(), Some(&json!(receipt)), "{envelope:?}");
        assert!(!envelope.is_replay());
    }
}

pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    soon(what, poll).await
}

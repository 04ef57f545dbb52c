//! A model that says what a test tells it to.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Mutex;
use std::{fmt, io, thread};

use serde_json::Value;

use super::lock;
use super::wire::{Reply, ScriptedCall, Voice};
use crate::agent::Model;
use crate::provider::{Prompt, Provider, Turn};

/// What a [`ScriptedModel`] does when it is asked once.
#[derive(Clone, Debug)]
#[must_use]
pub struct Step(Action);

#[derive(Clone, Debug)]
enum Action {
    Reply(Reply),
    Raw(Vec<u8>),
    Fail(String),
    Hang,
}

impl Step {
    /// Replies with `text`.
    pub fn text(text: impl Into<String>) -> Self {
        Self(Action::Reply(Reply {
            text: text.into(),
            ..Reply::default()
        }))
    }

    /// Calls a tool. The arguments are a `json!` value, or text that need not be JSON.
    pub fn call(name: &str, arguments: impl fmt::Display) -> Self {
        Self::text("").and_call(name, arguments)
    }

    /// Replies with `body`, which is in the provider's own format, such as a recorded reply.
    pub fn raw(body: impl Into<Vec<u8>>) -> Self {
        Self(Action::Raw(body.into()))
    }

    /// Fails with `message`, as when the provider cannot be reached.
    pub fn fail(message: impl Into<String>) -> Self {
        Self(Action::Fail(message.into()))
    }

    /// Never replies.
    pub fn hang() -> Self {
        Self(Action::Hang)
    }

    /// Adds a call to the same reply.
    ///
    /// # Panics
    ///
    /// The step began with neither [`text`](Self::text) nor [`call`](Self::call).
    #[track_caller]
    pub fn and_call(mut self, name: &str, arguments: impl fmt::Display) -> Self {
        self.reply().calls.push(ScriptedCall {
            id: None,
            name: name.to_owned(),
            arguments: arguments.to_string(),
        });
        self
    }

    /// Sets the id of the latest call. Otherwise it gets one that no other call has.
    ///
    /// # Panics
    ///
    /// The step has no call.
    #[track_caller]
    pub fn with_id(mut self, id: &str) -> Self {
        let call = self.reply().calls.last_mut();
        call.expect("`with_id` must follow a call").id = Some(id.to_owned());
        self
    }

    /// Makes the reply end at the token limit.
    ///
    /// # Panics
    ///
    /// As for [`and_call`](Self::and_call).
    #[track_caller]
    pub fn cut_off(mut self) -> Self {
        self.reply().is_cut_off = true;
        self
    }

    #[track_caller]
    fn reply(&mut self) -> &mut Reply {
        match &mut self.0 {
            Action::Reply(reply) => reply,
            _ => panic!("only a step of text or calls can be added to"),
        }
    }
}

/// A model that follows a script, in any provider's format.
///
/// The provider builds each request and reads each reply, as it would for a real model. A provider
/// with a format of its own gets ready-made turns instead, whose history holds their text alone.
/// Give it [`Step::raw`] where its calls must be in the history.
///
/// # Panics
///
/// It is asked when no step is left, or dropped while one is.
pub struct ScriptedModel {
    provider: Box<dyn Provider>,
    voice: Voice,
    steps: Mutex<VecDeque<Step>>,
    histories: Mutex<Vec<Vec<Value>>>,
    requests: Mutex<Vec<Value>>,
}

impl ScriptedModel {
    /// A model that takes one of `steps` each time that it is asked.
    pub fn new(provider: impl Provider + 'static, steps: impl IntoIterator<Item = Step>) -> Self {
        Self {
            voice: Voice::of(&provider),
            provider: Box::new(provider),
            steps: Mutex::new(steps.into_iter().collect()),
            histories: Mutex::default(),
            requests: Mutex::default(),
        }
    }

    /// The body of each request so far.
    pub fn requests(&self) -> Vec<Value> {
        lock(&self.requests).clone()
    }

    /// The history that each request was made from.
    pub fn histories(&self) -> Vec<Vec<Value>> {
        lock(&self.histories).clone()
    }
}

impl Model for ScriptedModel {
    type Error = io::Error;

    fn provider(&self) -> &dyn Provider {
        &*self.provider
    }

    async fn ask(&self, prompt: Prompt<'_>, _: &mut (dyn FnMut(&str) + Send)) -> io::Result<Turn> {
        let request = self.provider.request(prompt).map_err(io::Error::other)?;
        lock(&self.requests).push(request);
        lock(&self.histories).push(prompt.messages().to_vec());
        let Some(Step(action)) = lock(&self.steps).pop_front() else {
            let number = lock(&self.requests).len();
            let last = prompt.messages().last().unwrap_or(&Value::Null);
            panic!("the script has no step for request {number}, which ends with {last}");
        };
        match action {
            Action::Reply(reply) => self.voice.say(&*self.provider, &reply),
            Action::Raw(body) => self.provider.read(&body),
            Action::Fail(message) => return Err(io::Error::other(message)),
            Action::Hang => pending().await,
        }
        .map_err(io::Error::other)
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        let unused = lock(&self.steps);
        // A second panic would abort the process, and hide the first.
        assert!(
            unused.is_empty() || thread::panicking(),
            "the script has unused steps: {unused:?}"
        );
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel")
            .field("steps", &*lock(&self.steps))
            .finish_non_exhaustive()
    }
}

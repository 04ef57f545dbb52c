//! A dispatcher with one tool, which returns its argument.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tooldef::{Dispatcher, Registry, Session, ToolCall};

/// An [`Echo`] whose argument, `value`, has this type and these `#[arg]` options.
macro_rules! echo {
    ($($declaration:tt)*) => { $crate::harness::Echo::new(registry!($($declaration)*)) };
}

macro_rules! registry {
    ($kind:ty $(, $($option:tt)+)?) => {{
        /// Return the argument.
        #[tooldef::tool(read_only, inline)]
        fn echo(
            #[state] runs: &std::sync::atomic::AtomicUsize,
            $(#[arg($($option)+)])? value: $kind,
        ) -> $kind {
            runs.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            value
        }
        tooldef::tools![echo]
    }};
}

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Echo {
    dispatcher: Dispatcher<AtomicUsize>,
    session: Session<AtomicUsize>,
    pub input: Value,
    pub output: Value,
}

/// The tool's result, or the paths of the violations relative to the argument.
pub type Answer = Result<Value, Vec<String>>;

impl Echo {
    pub fn new(registry: Registry<AtomicUsize>) -> Self {
        let dispatcher = Dispatcher::builder(registry).build().unwrap();
        let session = Session::new(AtomicUsize::new(0));
        let definition = json!(dispatcher.definitions(&session))[0].take();
        let (input, output) = (
            definition["input_schema"].clone(),
            definition["output_schema"].clone(),
        );
        Self {
            dispatcher,
            session,
            input,
            output,
        }
    }

    /// The published schema of the argument.
    pub fn schema(&self) -> &Value {
        &self.input["properties"]["value"]
    }

    pub fn send(&self, value: &Value) -> Answer {
        self.call(ToolCall::new("echo", json!({"value": value}).to_string()))
    }

    /// Dispatches, and checks that the body ran if and only if the call succeeded.
    pub fn call(&self, call: ToolCall) -> Answer {
        let envelope = RUNTIME.block_on(self.dispatcher.dispatch(&self.session, call));
        let mut envelope: Value =
            serde_json::from_str(&serde_json::to_string(&envelope).unwrap()).unwrap();
        let runs = self.session.state().swap(0, Ordering::Relaxed);
        assert_eq!(runs, usize::from(envelope["ok"] == true), "{envelope}");
        if runs == 1 {
            return Ok(envelope["value"].take());
        }
        assert_eq!(
            envelope["detail"]["kind"], "invalid_arguments",
            "{envelope}"
        );
        let violations = envelope["detail"]["violations"].as_array().unwrap().iter();
        let paths = violations.map(|violation| violation["path"].as_str().unwrap());
        let mut paths: Vec<_> = paths
            .map(|path| path.strip_prefix("/value").unwrap().to_owned())
            .collect();
        paths.sort();
        paths.dedup();
        Err(paths)
    }

    #[track_caller]
    pub fn accepts(&self, value: Value) {
        assert_eq!(self.send(&value), Ok(value));
    }

    #[track_caller]
    pub fn refuses(&self, value: Value, paths: &[&str]) {
        assert_eq!(self.send(&value).expect_err("accepted"), paths, "{value}");
    }
}

//! A tool's body with its types erased: what `#[tool]` and `DynamicTool` both produce.

use std::any::Any;
use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::MappedMutexGuard;
use tooldef_ledger::{Renewal, SharedTransaction};
use tooldef_schema::{CompiledSchema, Document, Violation};

use super::PlanSlot;
use crate::envelope::Encoded;
use crate::types::{Context, ErasedSession, IdempotencyKey, ToolError};

/// What a body returned, already as JSON text.
pub type Outcome = Result<Encoded, ToolError>;

/// Decodes the arguments and, if the invocation may proceed, calls the function.
pub type Handler = Box<dyn for<'a> Fn(&mut Invocation<'a>) -> Started<'a> + Send + Sync>;

/// What calling a handler led to.
pub enum Started<'a> {
    /// The function was not called: this is a dry run, or an argument was refused.
    Stopped,
    /// A synchronous function returned.
    Done(Outcome),
    /// An asynchronous function is ready to be polled.
    Running(Pin<Box<dyn Future<Output = Outcome> + Send + 'a>>),
    /// The handler of an [`Amount`](super::Amount) has worked it out.
    Amount(u64),
}

/// Serialises a tool's result.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Outcome {
    Encoded::new(value).map_err(ToolError::internal)
}

/// Why a handler is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// To decode the arguments and call the function.
    Run,
    /// To see whether the parameters' types take the arguments.
    DryRun,
}

/// What a call has from the ledger and from its plan.
#[derive(Default)]
pub(crate) struct Supplies {
    pub(crate) forwarded: Option<IdempotencyKey>,
    pub(crate) renewal: Option<Arc<Renewal>>,
    pub(crate) transaction: Option<SharedTransaction>,
    pub(crate) plan: PlanSlot,
}

/// Everything that one attempt may borrow, and what the handler found as it decoded.
pub struct Invocation<'a> {
    pub(crate) schema: &'a CompiledSchema,
    pub(crate) document: &'a Document,
    pub(crate) session: &'a Arc<ErasedSession>,
    pub(crate) context: Option<&'a Context>,
    pub(crate) supplies: Option<&'a Supplies>,
    pub(crate) mode: Mode,
    pub(crate) violations: Vec<Violation>,
    /// Whether the handler was let through to the function, so that an effect is possible.
    pub(crate) proceeded: Cell<bool>,
}

impl<'a> Invocation<'a> {
    /// Decodes one argument, or records why its type refuses it.
    pub fn argument<T: Deserialize<'a>>(&mut self, name: &str) -> Option<T> {
        self.accept(self.document.argument(name))
    }

    /// Decodes a type whose fields are the arguments, all but those in `except`.
    pub fn flattened<T: Deserialize<'a>>(&mut self, except: &[&str]) -> Option<T> {
        self.accept(self.document.flattened(except))
    }

    /// A copy of all the arguments.
    pub fn arguments(&self) -> Value {
        self.document.to_value()
    }

    #[inline]
    fn accept<T>(&mut self, decoded: Result<T, Violation>) -> Option<T> {
        decoded
            .map_err(|violation| self.violations.push(violation))
            .ok()
    }

    /// The session's state.
    pub fn state<S: 'static>(&self) -> Option<&'a S> {
        self.session.state.downcast_ref()
    }

    /// The same, for a body that cannot borrow it.
    pub fn shared_state<S: Send + Sync + 'static>(&self) -> Option<Arc<S>> {
        self.session.state.clone().downcast().ok()
    }

    /// The attempt's context, if the tool declared that it uses one.
    #[inline]
    pub fn context(&self) -> Option<&'a Context> {
        self.context
    }

    /// The key to forward, if the tool declared that it does.
    #[inline]
    pub fn key(&self) -> Option<&'a IdempotencyKey> {
        self.supplies?.forwarded.as_ref()
    }

    /// The connection of the call's transaction, if the tool declared that it takes a `T`.
    pub fn transaction<T: Any>(&self) -> Option<MappedMutexGuard<'a, T>> {
        self.supplies?.transaction.as_ref()?.connection()
    }

    /// Where the tool's plan is to be put.
    pub fn plan_slot(&self) -> Option<&'a PlanSlot> {
        Some(&self.supplies?.plan)
    }

    /// The call's plan, once it is made.
    pub fn plan<T: Any>(&self) -> Option<&'a T> {
        self.supplies?.plan.get()?.value.downcast_ref()
    }

    /// Whether to call the function. Ask after every argument is decoded.
    #[inline]
    pub fn proceed(&mut self) -> bool {
        let decoded = self.schema.end_decoding(self.document);
        if self.violations.is_empty() {
            self.accept(decoded);
        }
        self.proceeded
            .set(self.mode == Mode::Run && self.violations.is_empty());
        self.proceeded.get()
    }
}

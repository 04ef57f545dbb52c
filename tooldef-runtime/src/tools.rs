//! What can be added to a registry.

use std::sync::Arc;

use crate::Registry;

/// One or more tools for sessions whose state is `S`: what [`Registry::with`] takes.
///
/// It is implemented for a [`Registry`], for a [`DynamicTool`](crate::DynamicTool), and for a type
/// with a `#[tool]` impl block, by value or in an [`Arc`](std::sync::Arc).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be added to a registry",
    label = "expected `tools![...]`, a `DynamicTool`, or a value with a `#[tool]` impl block",
    note = "list functions as `tools![name]`; for methods, put `#[tool]` on the impl block and on each method",
    note = "a value with tools must be `Send + Sync + 'static`, because calls share it between threads"
)]
pub trait Tools<S> {
    /// Returns a registry of these tools alone.
    fn into_registry(self) -> Registry<S>;
}

/// Implemented by the type of a `#[tool]` impl block.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[tool]` impl block",
    note = "put `#[tool]` on the impl block and on each method that is a tool"
)]
pub trait Methods<S> {
    /// Adds each of the block's tools.
    fn register(this: &Arc<Self>, registry: &mut Registry<S>);
}

// An application cannot write this impl, since `Arc` is foreign to it.
impl<S: State, T: Methods<S>> Tools<S> for Arc<T> {
    fn into_registry(self) -> Registry<S> {
        let mut registry = Registry::new();
        T::register(&self, &mut registry);
        registry
    }
}

/// What a session's state must be.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a session's state, because calls share it between threads",
    note = "it must be `Send + Sync + 'static`: use `Arc` for `Rc`, and `Mutex` or an atomic for `Cell` and `RefCell`"
)]
pub trait State: Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<S: Send + Sync + 'static> State for S {}

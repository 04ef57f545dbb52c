//! What can be added to a registry.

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

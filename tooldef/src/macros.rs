//! The macros, and their reference.

#[doc = include_str!("tool.md")]
pub use tooldef_macros::tool;
#[doc(hidden)]
pub use tooldef_macros::tools as __tools;

/// Lists [`#[tool]`](tool) functions as a [`Registry`](crate::Registry).
///
/// It takes paths and `use` aliases. The registry suits any session state that
/// [`Provides`](crate::Provides) what the tools borrow. A model can reach only what is listed, and
/// two tools of one name do not compile.
///
/// ```
/// use tooldef::{Registry, tool, tools};
///
/// /// Tell the time.
/// #[tool(read_only)]
/// fn clock() -> &'static str {
///     "noon"
/// }
///
/// mod billing {
///     /// Refund an order.
///     #[tooldef::tool]
///     pub async fn refund(order: String) {}
/// }
///
/// let registry: Registry<()> = tools![clock, billing::refund];
/// ```
///
/// An entry may carry `#[cfg(...)]`.
#[macro_export]
macro_rules! tools {
    ($($tools:tt)*) => {
        $crate::__tools!($crate; $($tools)*)
    };
}

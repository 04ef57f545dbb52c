//! How a session's state lends its parts to tools.

/// State that can lend a `T` to a tool's `#[state]` parameter.
///
/// Every type provides itself, so a session whose state is a `Db` serves `#[state] db: &Db` as it
/// is. Larger state implements the trait once for each part, which may be a trait object. Listing
/// a tool for state that lacks a part is a compile error.
///
/// ```
/// use tooldef::{Provides, Registry, tool, tools};
///
/// trait Clock: Send + Sync {
///     fn hour(&self) -> u8;
/// }
///
/// struct App {
///     clock: Box<dyn Clock>,
/// }
///
/// impl Provides<dyn Clock> for App {
///     fn provide(&self) -> &(dyn Clock + 'static) {
///         &*self.clock
///     }
/// }
///
/// /// Tell the hour.
/// #[tool(read_only)]
/// fn hour(#[state] clock: &dyn Clock) -> u8 {
///     clock.hour()
/// }
///
/// let registry: Registry<App> = tools![hour];
/// ```
#[diagnostic::on_unimplemented(
    message = "the session's state `{Self}` does not provide `{T}`",
    label = "a `#[state]` parameter here needs `&{T}`",
    note = "write `impl Provides<{T}> for {Self}`, or give the session state that has such an impl"
)]
pub trait Provides<T: ?Sized> {
    /// Lends the part.
    fn provide(&self) -> &T;
}

#[diagnostic::do_not_recommend]
impl<T> Provides<T> for T {
    fn provide(&self) -> &T {
        self
    }
}

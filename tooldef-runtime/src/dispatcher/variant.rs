use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::Dispatcher;
use crate::tool::{BuildError, Registry, Tool, Tools};

/// A dispatcher's tools with some changes. [`Dispatcher::variant`] starts one.
///
/// ```
/// use tooldef::{Dispatcher, tool, tools};
///
/// /// Say whether the shop is open.
/// #[tool(read_only)]
/// fn is_open() -> bool { true }
///
/// /// Close the shop for the day.
/// #[tool]
/// fn close() {}
///
/// let for_staff: Dispatcher = Dispatcher::builder(tools![is_open, close]).build()?;
/// let for_customers = for_staff.variant().remove("close").build()?;
/// # Ok::<_, tooldef::BuildError>(())
/// ```
#[must_use = "a variant does nothing until it is built"]
pub struct Variant<'a, S = ()> {
    base: &'a Dispatcher<S>,
    kept: BTreeMap<&'a str, &'a Arc<Tool>>,
    added: Registry<S>,
}

impl<'a, S> Variant<'a, S> {
    pub(super) fn new(base: &'a Dispatcher<S>) -> Self {
        let tools = base.inner.catalogue.own.iter();
        Self {
            base,
            kept: tools.map(|tool| (tool.name(), tool)).collect(),
            added: Registry::new(),
        }
    }

    /// Adds tools. The dispatcher's own authorisers and hooks apply to them.
    pub fn with(mut self, tools: impl Tools<S>) -> Self {
        self.added = self.added.with(tools);
        self
    }

    /// Puts each of `tools` in the place of the dispatcher's tool with its name.
    ///
    /// It stays in that tool's groups: their authorisers and hooks still apply, outside any of its
    /// own, and it is deferred if that tool was. To leave them, [remove](Self::remove) and
    /// [add](Self::with) it.
    pub fn replace(mut self, tools: impl Tools<S>) -> Self {
        let mut tools = tools.into_registry();
        self.added.faults.append(&mut tools.faults);
        for mut entry in tools.entries {
            let Some(old) = self.take("replace", &entry.declaration.name) else {
                continue;
            };
            entry
                .authorisers
                .splice(..0, old.authorisers.iter().cloned());
            entry.hooks.splice(..0, old.hooks.iter().cloned());
            entry.declaration.options.deferred |= old.options.deferred;
            self.added.entries.push(entry);
        }
        self
    }

    /// Removes the dispatcher's tool `name`.
    pub fn remove(mut self, name: &str) -> Self {
        self.take("remove", name);
        self
    }

    /// Compiles the new tools. The others are shared as they are.
    ///
    /// # Errors
    ///
    /// Reports what [`DispatcherBuilder::build`](crate::DispatcherBuilder::build) would, and each
    /// name to replace or remove that the dispatcher does not have.
    pub fn build(self) -> Result<Dispatcher<S>, BuildError> {
        let base = &self.base.inner;
        let kept = self.kept.into_values().cloned().collect();
        let catalogue = base.compiler.catalogue(
            &base.engine.settings,
            kept,
            self.added.entries,
            self.added.faults,
        )?;
        Ok(Dispatcher::new(
            base.engine.clone(),
            base.compiler.clone(),
            catalogue,
        ))
    }

    fn take(&mut self, method: &str, name: &str) -> Option<&'a Arc<Tool>> {
        let tool = self.kept.remove(name);
        if tool.is_none() {
            self.added.faults.push(format!(
                "`{method}` names `{name}`, which is not registered"
            ));
        }
        tool
    }
}

impl<S> fmt::Debug for Variant<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variant")
            .field("kept", &self.kept.keys())
            .field("added", &self.added)
            .finish_non_exhaustive()
    }
}

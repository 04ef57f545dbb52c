//! Turns declared tools into a catalogue, for a dispatcher and for each of its variants.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::Settings;
use crate::tool::{
    BuildError, Capacities, Catalogue, CatalogueExtension, Entry, Execution, RetryPolicy, Tool,
    ToolDefaults,
};

/// The settings of a builder that go into each tool.
pub(super) struct Compiler {
    pub(super) timeout: Duration,
    pub(super) retry: RetryPolicy,
    /// By the tool's name, as the next is too. They hold for a variant's tool of that name.
    pub(super) timeouts: HashMap<String, Duration>,
    pub(super) former_names: HashMap<String, String>,
    pub(super) extension: Option<Arc<dyn CatalogueExtension>>,
    pub(super) capacities: Capacities,
}

impl Compiler {
    /// A catalogue of the `compiled` tools and the `new` ones, unless there are `faults`.
    pub(super) fn catalogue(
        &self,
        settings: &Settings,
        mut compiled: Vec<Arc<Tool>>,
        new: Vec<Entry>,
        mut faults: Vec<String>,
    ) -> Result<Catalogue, BuildError> {
        compiled.extend(self.compile(settings, new, &mut faults));
        compiled.sort_by(|one, other| one.name().cmp(other.name()));
        let mut from_extension = Vec::new();
        if let Some(extension) = &self.extension {
            let definitions: Vec<_> = compiled
                .iter()
                .map(|tool| tool.definition.clone())
                .collect();
            let entries = extension.tools(&definitions).into_iter().map(Entry::from);
            from_extension = self.compile(settings, entries.collect(), &mut faults);
        }
        let catalogue = Catalogue::new(
            compiled,
            from_extension,
            self.extension.clone(),
            &mut faults,
        );
        if faults.is_empty() {
            Ok(catalogue)
        } else {
            Err(BuildError { faults })
        }
    }

    fn compile(
        &self,
        settings: &Settings,
        mut entries: Vec<Entry>,
        faults: &mut Vec<String>,
    ) -> Vec<Arc<Tool>> {
        let defaults = ToolDefaults {
            timeout: self.timeout,
            retry: self.retry,
            limits: &settings.limits,
            capacities: &self.capacities,
            is_guarded: !(settings.authorisers.is_empty() && settings.hooks.is_empty()),
        };
        entries.sort_by(|one, other| one.declaration.name.cmp(&other.declaration.name));
        // Reported here too, since a tool that does not compile never reaches the catalogue.
        entries.dedup_by(|later, earlier| {
            let name = &later.declaration.name;
            let is_repeated = *name == earlier.declaration.name;
            if is_repeated {
                faults.push(format!("two tools are named `{name}`"));
            }
            is_repeated
        });
        let mut tools = Vec::new();
        for mut entry in entries {
            let name = entry.declaration.name.clone();
            let options = &mut entry.declaration.options;
            match self.timeouts.get(&name) {
                Some(_) if options.execution == Execution::Inline => {
                    faults.push(format!("`tool_timeout` names `{name}`, which is `inline`"));
                }
                Some(&timeout) => options.timeout = Some(timeout),
                None => {}
            }
            if let Some(former_name) = self.former_names.get(&name) {
                options.former_name = Some(former_name.clone());
            }
            match Tool::compile(entry, &defaults) {
                Ok(tool) => tools.push(Arc::new(tool)),
                Err(fault) => faults.push(format!("tool `{name}`: {fault}")),
            }
        }
        tools
    }
}

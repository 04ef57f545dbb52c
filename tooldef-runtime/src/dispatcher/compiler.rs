//! Turns declared tools into a catalogue, for a dispatcher and for each of its variants.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tooldef_ledger::store::Store;

use crate::engine::Settings;
use crate::tool::{
    BuildError, Capacities, Catalogue, CatalogueExtension, Declaration, Entry, Execution,
    KeySource, RetryPolicy, Tool, ToolDefaults,
};

/// The settings of a builder that go into each tool.
pub(super) struct Compiler {
    pub(super) timeout: Duration,
    pub(super) retry: RetryPolicy,
    /// By the tool's name. They hold for a variant's tool of that name.
    pub(super) timeouts: HashMap<String, Duration>,
    pub(super) store: Option<Arc<dyn Store>>,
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
            let tools = extension.tools(&definitions, &settings.limits);
            let entries = tools.into_iter().map(Entry::from);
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
            if let Err(fault) = self.check_ledger(settings, &entry.declaration) {
                faults.push(format!("tool `{name}`: {fault}"));
            }
            match Tool::compile(entry, &defaults) {
                Ok(tool) => tools.push(Arc::new(tool)),
                Err(fault) => faults.push(format!("tool `{name}`: {fault}")),
            }
        }
        tools
    }

    /// Whether the store and the caps are there that `tool` needs.
    fn check_ledger(&self, settings: &Settings, tool: &Declaration) -> Result<(), String> {
        for (index, amount) in tool.amounts.iter().enumerate() {
            let cap = &amount.cap;
            if settings.cap(cap).is_none() {
                return Err(format!(
                    "it spends from `{cap}`, which is no cap; add `.cap(Cap::new({cap:?}, LIMIT))`"
                ));
            }
            if tool.amounts[..index]
                .iter()
                .any(|earlier| earlier.cap == *cap)
            {
                return Err(format!("it spends from `{cap}` twice"));
            }
        }
        if let Some(wanted) = tool.options.transaction {
            let lender = self.store.as_ref().and_then(|store| store.transactions());
            if lender.is_none_or(|lender| lender.connection_type() != wanted.id) {
                return Err(format!(
                    "its `#[transaction]` needs a store that lends a `{}`; write \
                     `.store(Arc::new(SqlxStore::new(pool).await?))`, with the feature `sqlx09`",
                    wanted.name
                ));
            }
        }
        if self.store.is_none() && (tool.options.key != KeySource::None || !tool.amounts.is_empty())
        {
            return Err(
                "a key or a cap needs a store that outlasts the process. In production write \
                 `.store(Arc::new(SqliteStore::open(\"tooldef.db\").await?))` or \
                 `.store(Arc::new(PostgresStore::connect(url).await?))`, and in tests \
                 `.store(Arc::new(MemoryStore::new()))`; all are in `tooldef::store`"
                    .into(),
            );
        }
        Ok(())
    }
}

//! The tools of one dispatcher.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Declaration, Tool};
use crate::envelope::{ErrorKind, Failure};
use crate::types::{Arguments, ErasedSession, Limits, Repair, Repairer, ToolCall, ToolDefinition};
use crate::util::{abridge, catch};

/// No provider takes a longer list of tools than this, and a model has seen that list already.
const MAX_NAMES_OFFERED: usize = 128;

/// A quick hash will do, since a model only looks names up and never adds one.
type ByName = HashMap<Box<str>, Arc<Tool>, foldhash::fast::RandomState>;

/// Adds tools that stand in front of a catalogue's own, as search does.
pub trait CatalogueExtension: Send + Sync + 'static {
    /// The tools to add to a catalogue that has these.
    fn tools(&self, catalogue: &[ToolDefinition], limits: &Limits) -> Vec<Declaration>;

    /// The name of its tool whose calls wrap another.
    fn wrapper(&self) -> &str;

    /// The name and arguments of the call within the wrapper's `arguments`, if they hold one.
    fn unwrap(&self, arguments: &Arguments, limits: &Limits) -> Option<(String, Arguments)>;
}

pub(crate) struct Wrapped {
    pub(crate) name: String,
    arguments: Arguments,
    repairs: Vec<Repair>,
}

pub(crate) struct Catalogue {
    /// The application's tools, sorted by name. An extension's are not among them.
    pub(crate) own: Vec<Arc<Tool>>,
    /// The tools that are not deferred, sorted by name.
    listed: Vec<ToolDefinition>,
    by_name: ByName,
    extension: Option<Arc<dyn CatalogueExtension>>,
}

impl Catalogue {
    /// Adds to `faults` each name that two tools claim.
    pub(crate) fn new(
        own: Vec<Arc<Tool>>,
        from_extension: Vec<Arc<Tool>>,
        extension: Option<Arc<dyn CatalogueExtension>>,
        faults: &mut Vec<String>,
    ) -> Self {
        let mut by_name = ByName::default();
        let mut listed = Vec::new();
        for tool in own.iter().chain(&from_extension) {
            if by_name.insert(tool.name().into(), tool.clone()).is_some() {
                faults.push(format!("two tools are named `{}`", tool.name()));
            }
            if !tool.options.deferred {
                listed.push(tool.definition.clone());
            }
        }
        listed.sort_by(|one, other| one.name().cmp(other.name()));
        Self {
            own,
            listed,
            by_name,
            extension,
        }
    }

    /// The tool `name`, whoever may see it.
    #[inline]
    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_name.get(name)
    }

    /// The call that `call` wraps, if it wraps one. A wrapper is repaired as any call is.
    #[inline]
    pub(crate) fn wrapped(
        &self,
        call: &ToolCall,
        limits: &Limits,
        repairer: Option<&Repairer>,
    ) -> Option<Wrapped> {
        let extension = self.extension.as_ref()?;
        if call.name != extension.wrapper() {
            return None;
        }
        if let Some((name, arguments)) = extension.unwrap(&call.arguments, limits) {
            return Some(Wrapped {
                name,
                arguments,
                repairs: Vec::new(),
            });
        }
        // Any other value may be too deep for a repairer to copy.
        let (Arguments::Text(text) | Arguments::Value(Value::String(text))) = &call.arguments
        else {
            return None;
        };
        if text.len() > limits.argument_bytes() {
            return None;
        }
        let (repairer, wrapper) = (repairer?, self.get(&call.name)?);
        let repaired = catch(|| repairer(&wrapper.definition, &call.arguments, limits)).ok()??;
        let (name, arguments) = extension.unwrap(&repaired.arguments, limits)?;
        Some(Wrapped {
            name,
            arguments,
            repairs: repaired.repairs,
        })
    }

    /// Makes `call` the call that it wraps, if it wraps one, and says what had to be repaired.
    #[inline]
    pub(crate) fn unwrap(
        &self,
        call: &mut ToolCall,
        limits: &Limits,
        repairer: Option<&Repairer>,
    ) -> Vec<Repair> {
        let Some(wrapped) = self.wrapped(call, limits, repairer) else {
            return Vec::new();
        };
        call.name = wrapped.name;
        call.arguments = wrapped.arguments;
        wrapped.repairs
    }

    /// The tool that `call` names, if the session may see it.
    #[inline]
    pub(crate) fn resolve(&self, session: &ErasedSession, call: &ToolCall) -> Option<&Arc<Tool>> {
        let tool = self.get(call.name())?;
        session.sees(&tool.definition).then_some(tool)
    }

    pub(crate) fn listed(&self, session: &ErasedSession) -> impl Iterator<Item = &ToolDefinition> {
        self.listed.iter().filter(|tool| session.sees(tool))
    }

    pub(crate) fn unknown_tool(&self, session: &ErasedSession, name: &str) -> Failure {
        let mut names = self.listed(session).map(|tool| tool.name().to_owned());
        let available: Vec<_> = names.by_ref().take(MAX_NAMES_OFFERED).collect();
        let choice = if available.is_empty() {
            "No tools are available".to_owned()
        } else if names.next().is_some() {
            format!("Some of the available tools are: {}", available.join(", "))
        } else {
            format!("The available tools are: {}", available.join(", "))
        };
        let name = abridge(name, 100);
        let mut text = format!("There is no tool named `{}`. {choice}", name.escape_debug());
        if self.extension.is_some() {
            text.push_str(". A search may find others");
        }
        let mut failure = Failure::new(ErrorKind::UnknownTool, text);
        failure.detail.available = Some(available);
        failure
    }
}

//! The tools of one dispatcher.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Declaration, Tool};
use crate::envelope::{ErrorKind, Failure};
use crate::types::{Arguments, ErasedSession, Limits, ToolCall, ToolDefinition};
use crate::util::abridge;

/// No provider takes a longer list of tools than this, and a model has seen that list already.
const MAX_NAMES_OFFERED: usize = 128;

/// A quick hash will do, since a model only looks names up and never adds one.
type ByName = HashMap<Box<str>, Arc<Tool>, foldhash::fast::RandomState>;

/// Adds tools that stand in front of a catalogue's own, as search does.
pub trait CatalogueExtension: Send + Sync + 'static {
    /// The tools to add to a catalogue that has these.
    fn tools(&self, catalogue: &[ToolDefinition]) -> Vec<Declaration>;

    /// The name and arguments of the call that `call` wraps, if it wraps one.
    fn unwrap(&self, call: &ToolCall, limits: &Limits) -> Option<(String, Arguments)>;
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
        let tools = || own.iter().chain(&from_extension);
        let mut by_name = ByName::default();
        for tool in tools() {
            if by_name.insert(tool.name().into(), tool.clone()).is_some() {
                faults.push(format!("two tools are named `{}`", tool.name()));
            }
        }
        let listed = tools().filter(|tool| !tool.options.deferred);
        let mut listed: Vec<_> = listed.map(|tool| tool.definition.clone()).collect();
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

    /// The name and arguments of the call that `call` wraps, if it wraps one.
    #[inline]
    pub(crate) fn wrapped(&self, call: &ToolCall, limits: &Limits) -> Option<(String, Arguments)> {
        self.extension.as_ref()?.unwrap(call, limits)
    }

    /// The call that `call` wraps, with its id and options, or else `call` itself.
    #[inline]
    pub(crate) fn unwrap(&self, mut call: ToolCall, limits: &Limits) -> ToolCall {
        if let Some((name, arguments)) = self.wrapped(&call, limits) {
            call.name = name;
            call.arguments = arguments;
        }
        call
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

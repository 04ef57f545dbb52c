//! Finds the tool by its exact name, among those that the session may see.

use std::sync::Arc;

use crate::dispatcher::Shared;
use crate::failure::Failure;
use crate::session::ErasedSession;
use crate::support::abridge;
use crate::tool::Tool;
use crate::{ErrorKind, ToolDefinition};

impl Shared {
    #[inline]
    pub(crate) fn resolve(&self, session: &ErasedSession, name: &str) -> Option<&Arc<Tool>> {
        (self.by_name.get(name)).filter(|tool| session.sees(&tool.definition))
    }

    pub(crate) fn visible(&self, session: &ErasedSession) -> impl Iterator<Item = &ToolDefinition> {
        let all = self.sorted.iter().map(|tool| &tool.definition);
        all.filter(|tool| session.sees(tool))
    }

    pub(super) fn unknown_tool(&self, session: &ErasedSession, name: &str) -> Failure {
        let available: Vec<_> =
            (self.visible(session).map(|tool| tool.name().to_owned())).collect();
        let choice = match available.is_empty() {
            true => "No tools are available".to_owned(),
            false => format!("The available tools are: {}", available.join(", ")),
        };
        let name = abridge(name, 100);
        let text = format!("There is no tool named `{}`. {choice}", name.escape_debug());
        let mut failure = Failure::new(ErrorKind::UnknownTool, text);
        failure.detail.available = Some(available);
        failure
    }
}

//! Holds tools that come from elsewhere to what a manifest says of them.

use tooldef_runtime::__private::{Declaration, retain};

use super::{Change, Entry, Manifest, Report, Severity};
use crate::{Registry, Tools};

impl Manifest {
    /// Those of `tools` that are as this manifest has them, and why each other one is left out.
    ///
    /// It is for imported MCP tools, whose server can change them at any time. A tool is left out,
    /// and logged, if it is new, has another description or schema, or is newly safe to repeat.
    /// Pass the tools as the dispatcher is to get them, with your own options and prefix.
    pub fn pin<S>(&self, tools: impl Tools<S>) -> (Registry<S>, Vec<Change>) {
        let mut registry = tools.into_registry();
        let mut left_out = Vec::new();
        retain(&mut registry, |tool| {
            let Some((severity, reason)) = difference(self.tools.get(&tool.name), tool) else {
                return true;
            };
            tracing::warn!(target: "tooldef", tool = tool.name, reason, "a pinned tool was left out");
            Report::new(&tool.name, &mut left_out)
                .add(severity, format!("{reason}, so it is left out"));
            false
        });
        (registry, left_out)
    }
}

fn difference(pinned: Option<&Entry>, tool: &Declaration) -> Option<(Severity, &'static str)> {
    let Some(pinned) = pinned else {
        return Some((Severity::Breaking, "it is not in the manifest"));
    };
    let may_repeat = pinned.read_only || pinned.idempotent;
    if (tool.options.read_only && !pinned.read_only) || (tool.options.idempotent && !may_repeat) {
        let reason = "it is newly marked `read_only` or `idempotent`";
        return Some((Severity::Unsafe, reason));
    }
    let mut current = Entry {
        description: tool.description.clone(),
        input_schema: tool.input.json().cloned().unwrap_or_default(),
        output_schema: tool.output_schema.clone(),
        ..Entry::default()
    };
    current.normalise();
    let reason = if current.description != pinned.description {
        "its description differs from the manifest's"
    } else if current.input_schema != pinned.input_schema {
        "its input schema differs from the manifest's"
    } else if current.output_schema != pinned.output_schema {
        "its output schema differs from the manifest's"
    } else {
        return None;
    };
    Some((Severity::Breaking, reason))
}

//! Rules for `example`. Its types, and what it may leave out, are left to the compiler.

use super::options::unfit_name;
use crate::errors::Errors;
use crate::model::Tool;

pub fn name_arguments(tool: &Tool, errors: &mut Errors) {
    let examples = tool.options.examples.iter();
    for example in examples.filter_map(|example| example.value.as_ref()) {
        let names: Vec<_> = example.iter().map(|(name, _)| name.to_string()).collect();
        for (at, (name, _)) in example.iter().enumerate() {
            if let Some(problem) = unfit_name(tool, &names[at], &names[..at], "example()") {
                errors.at(name, format!("`example` names `{name}`{problem}"));
            }
        }
    }
}

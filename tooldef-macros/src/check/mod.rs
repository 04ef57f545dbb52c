//! The rules that a definition must keep. To add one, write a function, list it here, and give it a
//! case in `tests/ui`.

mod bounds;
mod examples;
mod key;
mod naming;
mod options;
mod rmcp;
mod signature;

use crate::errors::Errors;
use crate::model::{Item, ItemKind, Tool};

type Rule = fn(&Tool, &mut Errors);

/// A tool that breaks one of these cannot be called by generated code.
const SIGNATURE_RULES: &[Rule] = &[
    signature::is_safe,
    signature::is_not_generic,
    signature::parameters_are_concrete,
    signature::shares_self,
    signature::arguments_have_names,
    rmcp::parameters_are_flattened,
    rmcp::request_is_not_an_argument,
    signature::arguments_are_owned_or_shared,
    signature::injected_parameters_are_shared,
    signature::borrows_end_with_the_call,
    signature::has_one_plan_and_transaction,
    signature::plan_suits_the_function,
    signature::transaction_is_awaited,
];

const RULES: &[Rule] = &[
    naming::tool_name_is_portable,
    naming::argument_names_are_portable,
    naming::argument_names_differ,
    naming::is_described,
    naming::labels_are_not_blank,
    options::read_only_changes_nothing,
    options::group_is_on_the_block,
    options::inline_is_synchronous,
    options::inline_has_no_timeout,
    options::retries_are_safe,
    options::retry_settings_have_retries,
    options::concurrency_is_not_zero,
    key::is_a_template,
    key::names_an_operation,
    key::resend_has_a_key,
    options::caps_differ,
    options::flatten_stands_alone,
    examples::name_arguments,
    bounds::are_not_empty,
    bounds::contain_the_default,
];

pub fn item(item: &Item, errors: &mut Errors) {
    let tools = match &item.kind {
        ItemKind::Function(_, tool) => std::slice::from_ref(&**tool),
        ItemKind::Block(block) => &block.tools,
    };
    for tool in tools {
        for rule in RULES.iter().chain(SIGNATURE_RULES) {
            rule(tool, errors);
        }
    }
    naming::tool_names_differ(tools, errors);
}

/// Whether code that calls the tool would compile without echoing an error.
pub fn is_callable(tool: &Tool) -> bool {
    keeps(tool, SIGNATURE_RULES)
}

pub fn has_sound_key(tool: &Tool) -> bool {
    is_callable(tool) && keeps(tool, &[key::names_an_operation])
}

pub fn is_well_named(tool: &Tool) -> bool {
    keeps(tool, &[naming::tool_name_is_portable])
}

/// Whether a parameter that an example lacks was left out, and not just misspelt.
pub fn has_sound_examples(tool: &Tool) -> bool {
    is_callable(tool) && keeps(tool, &[examples::name_arguments])
}

fn keeps(tool: &Tool, rules: &[Rule]) -> bool {
    let mut errors = Errors::default();
    for rule in rules {
        rule(tool, &mut errors);
    }
    errors.is_empty()
}

//! Rules for which options go together.

use syn::Ident;

use crate::errors::{Errors, nearest, quoted};
use crate::model::{Injected, Options, Role, Tool, given, key, value};

pub fn read_only_changes_nothing(tool: &Tool, errors: &mut Errors) {
    let options = &tool.options;
    if options.read_only.is_none() {
        return;
    }
    if let Some(destructive) = key(&options.destructive) {
        errors.at(
            destructive,
            "a tool cannot be both `read_only` and `destructive`; remove the one that is not true",
        );
    }
    if let Some(keyed) = key(&options.idempotency_key).or(tool.borrows(Injected::Key)) {
        errors.at(
            keyed,
            "a `read_only` tool has no effect for an `idempotency_key` to guard; remove one of \
             the two",
        );
    } else if let Some(per_actor) = key(&options.key_per_actor) {
        errors.at(
            per_actor,
            "a `read_only` tool has no key to hold for each actor; remove one of the two",
        );
    }
}

pub fn group_is_on_the_block(tool: &Tool, errors: &mut Errors) {
    if let Some(group) = key(&tool.options.group) {
        errors.at(
            group,
            "`group` names the tools of a whole impl block; move it to the block's `#[tool]`",
        );
    }
}

pub fn inline_is_synchronous(tool: &Tool, errors: &mut Errors) {
    if let (Some(inline), Some(_)) = (key(&tool.options.inline), tool.signature.asyncness) {
        errors.at(
            inline,
            "`inline` keeps a synchronous function off the blocking pool, and an `async fn` never \
             goes there; remove `inline`",
        );
    }
}

pub fn inline_has_no_timeout(tool: &Tool, errors: &mut Errors) {
    let options = &tool.options;
    if options.inline.is_some()
        && !tool.is_async()
        && let Some(option) = key(&options.timeout).or(key(&options.retry_on_timeout))
    {
        errors.at(
            option,
            format!(
                "`{option}` cannot work with `inline`, since nothing can interrupt the calling \
                 thread; remove one of the two"
            ),
        );
    }
}

pub fn retries_are_safe(tool: &Tool, errors: &mut Errors) {
    let options = &tool.options;
    let Some(option) = key(&options.retries).or(retry_setting(options)) else {
        return;
    };
    if is_safe_to_repeat(tool) || value(&options.retries) == Some(&0) {
        return;
    }
    let message = if options.idempotency_key.is_some() {
        format!(
            "`{option}` could repeat this tool's effect: `idempotency_key` stops a repeated call, \
             but not a second attempt within one\ntake `#[idempotency_key] key: &IdempotencyKey` \
             and forward the key to the service, or remove `{option}`"
        )
    } else {
        format!(
            "`{option}` could repeat this tool's effect\nif running it twice is safe, mark it \
             `idempotent` or `read_only`; if not, forward an `#[idempotency_key]` parameter to \
             the service, or remove `{option}`"
        )
    };
    errors.at(option, message);
}

pub fn retry_settings_have_retries(tool: &Tool, errors: &mut Errors) {
    if value(&tool.options.retries) == Some(&0)
        && let Some(option) = retry_setting(&tool.options)
    {
        errors.at(
            option,
            format!("`{option}` has no effect with `retries = 0`; remove one of the two"),
        );
    }
}

fn retry_setting(options: &Options) -> Option<&Ident> {
    key(&options.backoff).or(key(&options.retry_on_timeout))
}

fn is_safe_to_repeat(tool: &Tool) -> bool {
    tool.options.read_only.is_some()
        || tool.options.idempotent.is_some()
        || tool.borrows(Injected::Key).is_some()
        || tool.borrows(Injected::Transaction).is_some()
}

pub fn concurrency_is_not_zero(tool: &Tool, errors: &mut Errors) {
    if let Some((option, 0)) = given(&tool.options.concurrency) {
        errors.at(
            option,
            "`concurrency = 0` would let no call run; give at least 1, or leave it out for no \
             limit",
        );
    }
}

pub fn flatten_stands_alone(tool: &Tool, errors: &mut Errors) {
    for (_, argument) in tool.arguments() {
        if argument.flatten.is_none() {
            continue;
        }
        let others = [
            key(&argument.default),
            key(&argument.range),
            key(&argument.length),
            key(&argument.pattern),
            key(&argument.rename),
            key(&argument.description),
        ];
        for option in others.into_iter().flatten() {
            errors.at(
                option,
                format!(
                    "`{option}` cannot go with `flatten`, since the model sees only the type's \
                     fields; say it on a field, with `#[serde(...)]` or `#[schemars(...)]`"
                ),
            );
        }
    }
}

pub fn caps_differ(tool: &Tool, errors: &mut Errors) {
    let amounts = tool.amounts();
    for (at, (cap, _)) in amounts.iter().enumerate() {
        if amounts[..at].iter().any(|(earlier, _)| earlier == cap) {
            errors.at(
                cap,
                format!("`spends` names `{cap}` twice; add the amounts up"),
            );
        }
    }
}

/// Why an option cannot list `name` after the `earlier` ones, as the end of a sentence. `empty` is
/// how the option is written with no names.
pub fn unfit_name(tool: &Tool, name: &str, earlier: &[String], empty: &str) -> Option<String> {
    let Some(parameter) = tool.parameter(name) else {
        let fix = suggest_argument(tool, name, empty);
        return Some(format!(", which is not a parameter; {fix}"));
    };
    if let Role::Injected(_, marker) = &parameter.role {
        return Some(format!(
            ", a `#[{marker}]` parameter; name only arguments that the model sends"
        ));
    }
    let is_repeated = earlier.iter().any(|other| other == name);
    is_repeated.then(|| " twice; remove one".to_owned())
}

fn suggest_argument(tool: &Tool, written: &str, empty: &str) -> String {
    let idents = tool
        .arguments()
        .filter_map(|(parameter, _)| parameter.ident());
    let names: Vec<_> = idents.map(ToString::to_string).collect();
    let written = written.trim_start_matches("r#");
    match nearest(written, names.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None if names.is_empty() => format!("this tool has no arguments, so write `{empty}` alone"),
        None => format!("choose from {}", quoted(&names)),
    }
}

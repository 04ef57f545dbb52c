//! Rules for the signature of the function.

use quote::ToTokens;
use syn::{Pat, ReceiverKind, Safety};

use crate::errors::Errors;
use crate::model::{Injected, Role, Tool};
use crate::syntax::{Lifetimes, find_word, generic_names, has_word, is_opaque, reference};

pub fn is_safe(tool: &Tool, errors: &mut Errors) {
    if let Safety::Unsafe(keyword) = &tool.signature.safety {
        errors.at(
            keyword,
            "a tool cannot be `unsafe`, since a model will not keep its contract; check the \
             arguments in a safe function, and use an `unsafe` block there",
        );
    }
}

pub fn is_not_generic(tool: &Tool, errors: &mut Errors) {
    if let Some(name) = generic_names(&tool.signature.generics).next() {
        errors.at(
            name,
            format!(
                "a tool has one schema, so it cannot be generic over `{name}`; use a concrete \
                 type, or move `{name}` to a `#[tool]` impl block"
            ),
        );
    }
}

pub fn parameters_are_concrete(tool: &Tool, errors: &mut Errors) {
    for parameter in &tool.parameters {
        if !is_opaque(&parameter.ty) {
            continue;
        }
        let fix = match parameter.role {
            Role::Argument(_) => "such as `String`",
            Role::Injected(..) => "or `&dyn Trait`",
        };
        errors.at(
            &parameter.ty,
            format!("a tool's parameter cannot be `impl Trait`; use a concrete type, {fix}"),
        );
    }
}

pub fn shares_self(tool: &Tool, errors: &mut Errors) {
    let Some(receiver) = tool.signature.receiver() else {
        return;
    };
    let mutability = match &receiver.kind {
        ReceiverKind::Reference(_, _, mutability) => Some(*mutability),
        ReceiverKind::Typed(_, ty) => reference(ty).map(|ty| ty.mutability),
        _ => None,
    };
    let message = match mutability {
        Some(None) => return,
        Some(Some(_)) => {
            "calls may run at the same time, so a tool takes `&self`; keep what changes in a \
             `Mutex` or an atomic"
        }
        None if has_word(receiver, "Arc") => {
            "a tool may be called many times, so it takes `self: &Arc<Self>`; clone that to move it \
             into a task"
        }
        None => "a tool may be called many times, so it takes `&self`, not `self` by value",
    };
    errors.at(receiver, message);
}

pub fn arguments_have_names(tool: &Tool, errors: &mut Errors) {
    for (parameter, _) in tool.arguments() {
        if parameter.ident().is_some() || parameter.is_flattened() {
            continue;
        }
        let fix = match parameter.pattern {
            _ if super::rmcp::replacement(&parameter.pattern, &parameter.ty).is_some() => continue,
            Pat::Struct(_) => "to make these fields the arguments, mark it `#[arg(flatten)]`",
            Pat::Wild(_) => "name this parameter, or remove it",
            _ => "name this parameter, and take it apart in the body",
        };
        errors.at(
            &parameter.pattern,
            format!("the model sends each argument by name; {fix}"),
        );
    }
}

pub fn arguments_are_owned_or_shared(tool: &Tool, errors: &mut Errors) {
    for (parameter, _) in tool.arguments() {
        if reference(&parameter.ty).is_some_and(|ty| ty.mutability.is_some()) {
            errors.at(
                &parameter.ty,
                "an argument cannot be `&mut`, since the model would never see the change; take \
                 it by value, or mark it `#[state]` and take `&T` with a `Mutex` inside",
            );
        }
    }
}

pub fn injected_parameters_are_shared(tool: &Tool, errors: &mut Errors) {
    for parameter in &tool.parameters {
        let Role::Injected(injected, marker) = &parameter.role else {
            continue;
        };
        let borrowed = reference(&parameter.ty);
        let is_mutable = borrowed.map(|ty| ty.mutability.is_some());
        let problem = match (injected, is_mutable) {
            (Injected::Transaction, Some(true)) => continue,
            (Injected::Transaction, _) => "lends its connection to this call alone",
            (_, Some(false)) => continue,
            (_, Some(true)) => "is shared, so it cannot be `&mut`",
            (_, None) => "is borrowed, not owned",
        };
        let target = spell(borrowed.map_or(&parameter.ty, |ty| &ty.elem));
        let fix = match injected {
            Injected::State if borrowed.is_some() => {
                format!("`&{target}`, and keep what changes in a `Mutex` or an atomic")
            }
            Injected::State | Injected::Plan => format!("`&{target}`"),
            Injected::Transaction => format!("`&mut {target}`"),
            Injected::Context => "`&Context`".to_owned(),
            Injected::Key => "`&IdempotencyKey`".to_owned(),
        };
        errors.at(
            &parameter.ty,
            format!("`#[{marker}]` {problem}; take {fix}"),
        );
    }
}

pub fn has_one_plan_and_transaction(tool: &Tool, errors: &mut Errors) {
    for (at, parameter) in tool.parameters.iter().enumerate() {
        let earlier = &tool.parameters[..at];
        if let Role::Injected(kind, marker) = &parameter.role
            && matches!(kind, Injected::Plan | Injected::Transaction)
            && earlier.iter().any(|other| other.is(*kind))
        {
            errors.at(
                marker,
                format!("a tool has only one `#[{marker}]`; remove this parameter"),
            );
        }
    }
}

pub fn plan_suits_the_function(tool: &Tool, errors: &mut Errors) {
    if !tool.is_async()
        && let Some(plan) = &tool.plan
        && !has_word(plan, "async")
        && let Some(keyword) = find_word(plan, &|word| word == "await")
    {
        errors.at(keyword, "a plan is its function's first line, so it can `await` only in an `async fn`; make the tool one");
    }
}

pub fn transaction_is_awaited(tool: &Tool, errors: &mut Errors) {
    if !tool.is_async()
        && let Some(marker) = tool.borrows(Injected::Transaction)
    {
        errors.at(marker, "a `#[transaction]` must be rolled back when its call times out, and a thread cannot be stopped; make the tool an `async fn`");
    }
}

pub fn borrows_end_with_the_call(tool: &Tool, errors: &mut Errors) {
    for parameter in &tool.parameters {
        let borrows = match parameter.role {
            Role::Argument(_) => Lifetimes::of(&parameter.ty).of_references,
            // Only the outer reference counts, since what is injected may hold a `&'static`.
            Role::Injected(..) => vec![reference(&parameter.ty).and_then(|ty| ty.lifetime.clone())],
        };
        if let Some(lifetime) = borrows.iter().flatten().find(|name| name.ident == "static") {
            errors.at(
                lifetime,
                "a parameter is borrowed only for the call; remove `'static`",
            );
        }
    }
}

/// Prints a type as people write it, without the spaces that `to_string` puts round punctuation.
fn spell(ty: &syn::Type) -> String {
    let spaced = ty.to_token_stream().to_string();
    let marks = [
        (" <", "<"),
        ("< ", "<"),
        (" >", ">"),
        (" ,", ","),
        (" :: ", "::"),
        ("& ", "&"),
    ];
    marks
        .iter()
        .fold(spaced, |text, (from, to)| text.replace(from, to))
}

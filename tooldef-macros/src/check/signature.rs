//! Rules for the signature of the function.

use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Lifetime, Pat, ReceiverKind, Safety, TypeReference};

use crate::errors::Errors;
use crate::model::{Injected, Role, Tool};
use crate::syntax::{find_word, is_opaque, reference};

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
    let generics = &tool.signature.generics;
    let types = generics.type_params().map(|generic| &generic.ident);
    let constants = generics.const_params().map(|generic| &generic.ident);
    if let Some(name) = types.chain(constants).next() {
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
    for parameter in tool
        .parameters
        .iter()
        .filter(|parameter| is_opaque(&parameter.ty))
    {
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
    match mutability {
        Some(None) => {}
        Some(Some(_)) => errors.at(
            receiver,
            "calls may run at the same time, so a tool takes `&self`; keep what changes in a \
             `Mutex` or an atomic",
        ),
        None if find_word(receiver, &|word| word == "Arc").is_some() => errors.at(
            receiver,
            "a tool may be called many times, so it takes `self: &Arc<Self>`; clone that to move it \
             into a task",
        ),
        None => errors.at(
            receiver,
            "a tool may be called many times, so it takes `&self`, not `self` by value",
        ),
    }
}

pub fn arguments_have_names(tool: &Tool, errors: &mut Errors) {
    for (parameter, _) in tool
        .arguments()
        .filter(|(parameter, _)| parameter.ident().is_none() && !parameter.is_flattened())
    {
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
        if *injected == Injected::Transaction {
            let borrowed = reference(&parameter.ty);
            if borrowed.is_none_or(|ty| ty.mutability.is_none()) {
                let target = spell(borrowed.map_or(&parameter.ty, |ty| &ty.elem));
                errors.at(&parameter.ty, format!("`#[transaction]` lends its connection to this call alone; take `&mut {target}`"));
            }
            continue;
        }
        let (problem, target) = match reference(&parameter.ty) {
            None => ("is borrowed, not owned", &parameter.ty),
            Some(ty) if ty.mutability.is_some() => ("is shared, so it cannot be `&mut`", &*ty.elem),
            Some(_) => continue,
        };
        let fix = match injected {
            Injected::State if reference(&parameter.ty).is_some() => format!(
                "`&{}`, and keep what changes in a `Mutex` or an atomic",
                spell(target)
            ),
            Injected::State | Injected::Plan | Injected::Transaction => {
                format!("`&{}`", spell(target))
            }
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
        if let Role::Injected(kind @ (Injected::Plan | Injected::Transaction), marker) =
            &parameter.role
            && tool.parameters[..at]
                .iter()
                .any(|earlier| earlier.is(*kind))
        {
            errors.at(
                marker,
                format!("a tool has only one `#[{marker}]`; remove this parameter"),
            );
        }
    }
}

pub fn plan_suits_the_function(tool: &Tool, errors: &mut Errors) {
    if tool.signature.asyncness.is_none()
        && let Some(plan) = &tool.plan
        && find_word(plan, &|word| word == "async").is_none()
        && let Some(keyword) = find_word(plan, &|word| word == "await")
    {
        errors.at(keyword, "a plan is its function's first line, so it can `await` only in an `async fn`; make the tool one");
    }
}

pub fn transaction_is_awaited(tool: &Tool, errors: &mut Errors) {
    if tool.signature.asyncness.is_none()
        && let Some(marker) = tool.borrows(Injected::Transaction)
    {
        errors.at(marker, "a `#[transaction]` must be rolled back when its call times out, and a thread cannot be stopped; make the tool an `async fn`");
    }
}

pub fn borrows_end_with_the_call(tool: &Tool, errors: &mut Errors) {
    for parameter in &tool.parameters {
        let mut borrows = Borrows(Vec::new());
        match parameter.role {
            Role::Argument(_) => borrows.visit_type_mut(&mut parameter.ty.clone()),
            // What is injected may itself hold a `&'static`.
            Role::Injected(..) => borrows
                .0
                .extend(reference(&parameter.ty).and_then(|ty| ty.lifetime.clone())),
        }
        if let Some(lifetime) = borrows.0.iter().find(|lifetime| lifetime.ident == "static") {
            errors.at(
                lifetime,
                "a parameter is borrowed only for the call; remove `'static`",
            );
        }
    }
}

/// The lifetime of each reference in a type.
struct Borrows(Vec<Lifetime>);

impl VisitMut for Borrows {
    fn visit_type_reference_mut(&mut self, ty: &mut TypeReference) {
        self.0.extend(ty.lifetime.clone());
        visit_mut::visit_type_reference_mut(self, ty);
    }
}

/// A type as people write it: printed tokens have a space round every mark.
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

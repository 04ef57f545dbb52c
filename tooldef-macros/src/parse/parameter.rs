//! Reads what each parameter is for, and takes off the attributes that the compiler would refuse.

use syn::spanned::Spanned;
use syn::{Attribute, Expr, FnArg, Ident, Meta, Pat, PatType, Signature, parse_quote};

use super::{docs, options};
use crate::errors::{Errors, nearest};
use crate::model::{Argument, Injected, Parameter, Role, Setting};
use crate::syntax::is_rmcp_parameters;

/// The helper attributes, and what each has the dispatcher lend.
const HELPERS: [(&str, Option<Injected>); 6] = [
    ("arg", None),
    ("state", Some(Injected::State)),
    ("context", Some(Injected::Context)),
    ("idempotency_key", Some(Injected::Key)),
    ("plan", Some(Injected::Plan)),
    ("transaction", Some(Injected::Transaction)),
];

pub fn has_helpers(signature: &Signature) -> bool {
    signature.inputs.iter().any(|input| match input {
        FnArg::Typed(typed) => typed.attrs.iter().any(is_helper),
        FnArg::Receiver(_) => false,
    })
}

fn is_helper(attr: &Attribute) -> bool {
    HELPERS.iter().any(|(name, _)| attr.path().is_ident(name))
}

/// Returns the parameters, and the expression of the first that is a plan.
pub fn take_all(signature: &mut Signature, errors: &mut Errors) -> (Vec<Parameter>, Option<Expr>) {
    let mut parameters = Vec::new();
    let mut plans = Vec::new();
    for input in &mut signature.inputs {
        match input {
            FnArg::Typed(typed) => parameters.push(take(typed, &mut plans, errors)),
            FnArg::Receiver(receiver) => {
                for helper in take_helpers(&mut receiver.attrs, errors) {
                    errors.at(
                        &helper.meta,
                        format!("`self` takes no `#[{}]`; remove it", helper.name),
                    );
                }
            }
        }
    }
    (parameters, plans.into_iter().next())
}

fn take(typed: &mut PatType, plans: &mut Vec<Expr>, errors: &mut Errors) -> Parameter {
    let docs = docs::of(&typed.attrs);
    let mut helpers = take_helpers(&mut typed.attrs, errors);
    let marker = helpers
        .extract_if(.., |helper| helper.injects.is_some())
        .next();
    let role = if let Some(marker) = marker
        && let Some(injected) = marker.injects
    {
        if injected == Injected::Plan {
            plans.extend(plan(&marker.meta, errors));
            // Clippy would ask for `&str` in place of `&String`, but the plan decides this type.
            typed.attrs.push(parse_quote!(#[allow(clippy::ptr_arg)]));
        } else if !matches!(marker.meta, Meta::Path(_)) {
            let message = format!("`#[{}]` takes no options; write it alone", marker.name);
            errors.at(&marker.meta, message);
        }
        report_others(&marker.name, helpers, errors);
        Role::Injected(injected, marker.name)
    } else {
        Role::Argument(Box::new(argument(typed, docs, helpers, errors)))
    };
    Parameter {
        pattern: (*typed.pat).clone(),
        ty: (*typed.ty).clone(),
        role,
    }
}

fn argument(
    typed: &PatType,
    docs: Vec<Expr>,
    helpers: Vec<Helper>,
    errors: &mut Errors,
) -> Argument {
    let mut argument = Argument {
        docs,
        ..Argument::default()
    };
    for helper in helpers {
        match helper.meta {
            Meta::List(list) if !list.tokens.is_empty() => {
                options::of_argument(list.tokens, &mut argument, errors)
            }
            meta => errors.at(
                meta,
                "`#[arg]` takes options, as in `#[arg(default = 20)]`; a parameter is an \
                 argument without it",
            ),
        }
    }
    // `Parameters(request): Parameters<T>` has no name to be sent under, so it must be flattened.
    if is_rmcp_parameters(&typed.ty) && matches!(*typed.pat, Pat::TupleStruct(_) | Pat::Wild(_)) {
        argument.flatten.get_or_insert_with(|| Setting {
            key: Ident::new("flatten", typed.pat.span()),
            value: Some(()),
        });
    }
    argument
}

fn plan(meta: &Meta, errors: &mut Errors) -> Option<Expr> {
    if let Meta::List(list) = meta
        && !list.tokens.is_empty()
    {
        return errors.keep(list.parse_args());
    }
    errors.at(
        meta,
        "`#[plan]` takes the expression that makes the plan, as in `#[plan(check(order).await)]`",
    );
    None
}

/// Reports each helper that stands beside the marker `name`.
fn report_others(name: &Ident, helpers: Vec<Helper>, errors: &mut Errors) {
    for other in helpers {
        let message = match other.injects {
            None => format!(
                "`#[arg]` is for what the model sends, and it never sees a `#[{name}]` parameter; \
                 remove one of the two"
            ),
            Some(_) => {
                format!("this parameter is already marked `#[{name}]`; remove one of the two")
            }
        };
        errors.at(other.meta, message);
    }
}

struct Helper {
    /// Spelt correctly, even if it was not written so.
    name: Ident,
    injects: Option<Injected>,
    meta: Meta,
}

/// Removes the doc comment and the helper attributes, and returns the helpers.
fn take_helpers(attrs: &mut Vec<Attribute>, errors: &mut Errors) -> Vec<Helper> {
    let mut helpers = Vec::new();
    attrs.retain(|attr| {
        let Some(written) = attr.path().get_ident() else {
            return true;
        };
        if written == "doc" {
            return false;
        }
        if written == "serde" || written == "schemars" {
            errors.at(
                written,
                format!(
                    "`#[{written}]` has no effect on a parameter; use `#[arg(...)]`, or put it on \
                     a type of your own"
                ),
            );
            return false;
        }
        let near = nearest(&written.to_string(), HELPERS.map(|(name, _)| name));
        let Some((name, injects)) = HELPERS.into_iter().find(|(name, _)| Some(*name) == near)
        else {
            return true;
        };
        if written != name {
            errors.at(
                written,
                format!("a parameter has no attribute `#[{written}]`; did you mean `#[{name}]`?"),
            );
        }
        helpers.push(Helper {
            name: Ident::new(name, written.span()),
            injects,
            meta: attr.meta.clone(),
        });
        false
    });
    helpers
}

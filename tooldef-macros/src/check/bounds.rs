//! Rules for `range`, `length` and `default`, as far as literals show. Constants are left to the
//! compiler and to `build()`.

use syn::Expr;

use crate::errors::Errors;
use crate::model::{Bounds, Slot, Tool, given, value};
use crate::syntax::{Number, array_length, bare_expr, string};

pub fn are_not_empty(tool: &Tool, errors: &mut Errors) {
    for (_, argument) in tool.arguments() {
        for option in [&argument.range, &argument.length] {
            if let Some((option, bounds)) = given(option)
                && is_empty(bounds)
            {
                errors.at(option, Bounds::empty_message(option));
            }
        }
    }
}

pub fn contain_the_default(tool: &Tool, errors: &mut Errors) {
    for (_, argument) in tool.arguments() {
        let Some(default) = value(&argument.default) else {
            continue;
        };
        let plain = without_some(default);
        if let Some(side) = violated_side(Number::of(plain), &argument.range) {
            errors.at(
                default,
                format!("this `default` is {side} of `range`; change one of the two"),
            );
        }
        if let Some(side) = violated_side(length(plain), &argument.length) {
            errors.at(
                default,
                format!(
                    "the length of this `default` is {side} of `length`; change one of the two"
                ),
            );
        }
    }
}

fn ends(bounds: &Bounds) -> [Option<Number>; 2] {
    [&bounds.min, &bounds.max].map(|end| value(end).and_then(Number::of))
}

fn is_empty(bounds: &Bounds) -> bool {
    matches!(ends(bounds), [Some(min), Some(max)] if min.exceeds(max))
}

/// The side on which `number` is out of bounds. Empty bounds are skipped, since
/// [`are_not_empty`] reports them.
fn violated_side(number: Option<Number>, bounds: &Slot<Bounds>) -> Option<&'static str> {
    let number = number?;
    match ends(value(bounds).filter(|bounds| !is_empty(bounds))?) {
        [Some(min), _] if min.exceeds(number) => Some("below the `min`"),
        [_, Some(max)] if number.exceeds(max) => Some("above the `max`"),
        _ => None,
    }
}

/// The length of a string or array literal, as JSON Schema counts it.
fn length(default: &Expr) -> Option<Number> {
    let length = array_length(default).or_else(|| Some(string(default)?.chars().count()))?;
    length.try_into().ok().map(Number::Integer)
}

fn without_some(default: &Expr) -> &Expr {
    if let Expr::Call(call) = bare_expr(default)
        && matches!(&*call.func, Expr::Path(function) if function.path.is_ident("Some"))
        && let Some(inner) = call.args.first()
    {
        return inner;
    }
    default
}

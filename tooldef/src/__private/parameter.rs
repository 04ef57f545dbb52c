//! One trait for each kind of parameter, so that a wrong type draws one error in the user's words.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, IdempotencyKey, Provides};
use tooldef_runtime::__private::Invocation;
use tooldef_schema::Parameter;

/// A type that the model can send.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's argument",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "if the model sends it, take it by value (`&str` and `&[T]` may be borrowed) and add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to its type",
    note = "if the application supplies it, mark the parameter `#[state]`, `#[context]` or `#[idempotency_key]`"
)]
pub trait Argument<'a>: Sized {
    /// Describes the argument.
    fn parameter(name: &'static str) -> Parameter;

    /// Reads the argument. If that fails, the call has recorded why.
    fn decode(call: &mut Invocation<'a>, name: &str) -> Option<Self>;

    /// The same for a type whose fields are the arguments, all but those in `except`.
    fn decode_flattened(call: &mut Invocation<'a>, except: &[&str]) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<'a, T: Deserialize<'a> + JsonSchema> Argument<'a> for T {
    fn parameter(name: &'static str) -> Parameter {
        let mut parameter = Parameter::of::<T>(name);
        parameter.refuse_unless_flattened(super::from_rmcp::misuse::<T>());
        parameter
    }

    fn decode(call: &mut Invocation<'a>, name: &str) -> Option<T> {
        call.argument(name)
    }

    fn decode_flattened(call: &mut Invocation<'a>, except: &[&str]) -> Option<T> {
        call.flattened(except)
    }
}

/// Borrows a `#[state]` parameter from the session.
pub fn state<'a, S: Provides<T> + 'static, T: ?Sized>(call: &Invocation<'a>) -> Option<&'a T> {
    call.state::<S>().map(S::provide)
}

/// The type of a `#[context]` parameter.
#[diagnostic::on_unimplemented(
    message = "a `#[context]` parameter cannot be a `&{Self}`",
    label = "expected `tooldef::Context`",
    note = "to borrow from the session's state, mark the parameter `#[state]`"
)]
pub trait ContextParameter {
    /// Borrows it from the call.
    fn of<'a>(call: &Invocation<'a>) -> Option<&'a Self>;
}

#[diagnostic::do_not_recommend]
impl ContextParameter for Context {
    fn of<'a>(call: &Invocation<'a>) -> Option<&'a Self> {
        call.context()
    }
}

/// The type of an `#[idempotency_key]` parameter.
#[diagnostic::on_unimplemented(
    message = "an `#[idempotency_key]` parameter cannot be a `&{Self}`",
    label = "expected `tooldef::IdempotencyKey`",
    note = "to make a key from the model's arguments, name them in `#[tool(idempotency_key = \"refund:{{order}}\")]`"
)]
pub trait KeyParameter {
    /// Borrows it from the call.
    fn of<'a>(call: &Invocation<'a>) -> Option<&'a Self>;
}

#[diagnostic::do_not_recommend]
impl KeyParameter for IdempotencyKey {
    fn of<'a>(call: &Invocation<'a>) -> Option<&'a Self> {
        call.key()
    }
}

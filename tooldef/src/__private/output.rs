//! Tells a function's value from its error, by the traits of what it returns.

use std::error::Error;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use super::{fall_back, from_rmcp, hidden_err};
use crate::ToolError;
use tooldef_runtime::__private::{Outcome, encode};

/// An error may be its own source, so a chain of them is cut here.
const MAX_CAUSES: usize = 32;

/// A type that can be sent to the model.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's result",
    label = "needs `Serialize`",
    note = "if it is a wrapper, such as rmcp's `Json<T>`, return the `T` without it",
    note = "add `#[derive(serde::Serialize)]` to a type of your own; if it is a future, make the tool an `async fn`"
)]
pub trait Output {
    /// Writes it as JSON.
    fn encode(&self) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Output for T {
    fn encode(&self) -> Outcome {
        let json = encode(self)?;
        if from_rmcp::is_result::<T>() {
            return from_rmcp::outcome(&json);
        }
        hidden_err::refuse_error(self, json)
    }
}

/// A type that can stand for a failure.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's error",
    label = "`{Self}` is not an error",
    note = "return a `ToolError` or a string",
    note = "a type of your own can implement `std::error::Error` instead, and also `ExpectedError` for the model to read its message"
)]
pub trait Failure {
    /// Keeps it from the model.
    fn internal(self) -> ToolError;
}

#[diagnostic::do_not_recommend]
impl<'e, E: Into<Box<dyn Error + 'e>>> Failure for E {
    fn internal(self) -> ToolError {
        let error = self.into();
        if let Some(error) = from_rmcp::error::<E>(&error) {
            return error;
        }
        // The error may borrow or not be `Send`, so the host gets only its text and its sources'.
        let causes = std::iter::successors(Some(&*error), |&error| error.source());
        let causes: Vec<_> = causes.take(MAX_CAUSES).map(ToString::to_string).collect();
        ToolError::internal(causes.join(": "))
    }
}

/// A `Result` that serde would write as a value, `Err` and all.
pub trait NestedResult {}

impl<T, E> NestedResult for &Result<T, E> {}
impl<T, E> NestedResult for &mut Result<T, E> {}
impl<T, E> NestedResult for Box<Result<T, E>> {}
impl<T, E> NestedResult for Rc<Result<T, E>> {}
impl<T, E> NestedResult for Arc<Result<T, E>> {}
impl<T, E> NestedResult for Option<Result<T, E>> {}
impl<T, E, F> NestedResult for Result<Result<T, E>, F> {}
impl<T, E, F> NestedResult for Result<Option<Result<T, E>>, F> {}

/// No type implements this. It exists only to give a nested `Result` this error.
#[diagnostic::on_unimplemented(
    message = "the inner `Err` of `{Self}` would reach the model as a success",
    label = "a `Result` inside another type",
    note = "return one `Result`, by value and outermost: use `?` on the inner one, or `transpose` an `Option`"
)]
pub trait Outermost {
    /// Never called.
    fn outcome(self) -> Outcome;
}

/// The return type shows no borrow, so its error can be handed to the host as it is.
pub struct Owned;

/// The return type borrows. Its error may too, and no trait can tell, so the host gets its text.
pub struct Borrowing;

/// Starts the search for the `finish` that suits a returned value.
pub fn returned<R, O>(_: &R, _ownership: O) -> Nested<(R, O)> {
    Nested(PhantomData)
}

pub struct Nested<R>(PhantomData<R>);
pub struct Converts<R>(PhantomData<R>);
pub struct Sendable<R>(PhantomData<R>);
pub struct Fallible<R>(PhantomData<R>);
pub struct Plain<R>(PhantomData<R>);

fall_back!(Nested => Converts => Sendable => Fallible => Plain);

// Each `finish` has type parameters of its own, so that an error points at its argument, which the
// macro spans over the whole return type.

impl<R: NestedResult, O> Nested<(R, O)> {
    pub fn finish(&self, result: impl Outermost) -> Outcome {
        result.outcome()
    }
}

impl<T, E: Into<ToolError>, O> Converts<(Result<T, E>, O)> {
    pub fn finish(&self, result: Result<impl Output, E>) -> Outcome {
        result.map_err(E::into)?.encode()
    }
}

impl<T, E: Into<Box<dyn Error + Send + Sync>>> Sendable<(Result<T, E>, Owned)> {
    pub fn finish(&self, result: Result<impl Output, E>) -> Outcome {
        match result.map_err(E::into) {
            Ok(value) => value.encode(),
            Err(error) => {
                Err(from_rmcp::error::<E>(&error).unwrap_or_else(|| ToolError::internal(error)))
            }
        }
    }
}

impl<T, E, O> Fallible<(Result<T, E>, O)> {
    pub fn finish(&self, result: Result<impl Output, impl Failure>) -> Outcome {
        result.map_err(Failure::internal)?.encode()
    }
}

impl<T> Plain<T> {
    pub fn finish(&self, value: impl Output) -> Outcome {
        value.encode()
    }
}

pub(super) type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

fn schema_of<T: JsonSchema>() -> Option<SchemaOf> {
    (!from_rmcp::is_result::<T>()).then_some(SchemaGenerator::subschema_for::<T>)
}

/// Starts the search for the `schema` of a return type. Any type has an answer, so that a bad one
/// is reported by `finish` alone.
pub struct Returns<R>(PhantomData<R>);
pub struct UndescribedOk<R>(PhantomData<R>);
pub struct Described<R>(PhantomData<R>);
pub struct Undescribed<R>(PhantomData<R>);

fall_back!(Returns => UndescribedOk => Described => Undescribed);

impl<R> Returns<R> {
    /// The probe for `R`.
    pub const PROBE: Self = Self(PhantomData);
}

impl<T: JsonSchema, E> Returns<Result<T, E>> {
    /// The schema of the `Ok` type.
    pub fn schema(&self) -> Option<SchemaOf> {
        schema_of::<T>()
    }
}

impl<T, E> UndescribedOk<Result<T, E>> {
    pub fn schema(&self) -> Option<SchemaOf> {
        None
    }
}

impl<T: JsonSchema> Described<T> {
    pub fn schema(&self) -> Option<SchemaOf> {
        schema_of::<T>()
    }
}

impl<T> Undescribed<T> {
    pub fn schema(&self) -> Option<SchemaOf> {
        None
    }
}

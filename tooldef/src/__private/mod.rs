//! Everything that generated code calls. None of it is public API: it changes with the macros,
//! which are pinned to the same version.
//!
//! The macros see only syntax, so types are judged here. Where the answer depends on which traits
//! a type has, a probe dereferences to ever more general probes, and method lookup stops at the
//! first whose impl applies.

mod constants;
mod constraint;
mod declare;
mod example;
pub(crate) mod from_rmcp;
mod hidden_err;
mod hint;
mod kind;
mod output;
mod parameter;
mod plan;
mod traits;

pub use std::clone::Clone;
pub use std::default::Default;
pub use std::option::Option::{self, None, Some};
pub use std::primitive::{f64, str, u64};
pub use std::sync::Arc;
pub use std::time::Duration;
pub use std::vec::Vec;

pub use self::constants::{Names, require, require_text};
pub use self::constraint::{bound, default, flatten, length, pattern, range};
pub use self::declare::{ArgumentSpec, Builder, Function, Listed, Shared, Spec, running, strings};
pub use self::declare::{function_handler, method_handler, register_all};
pub use self::example::example;
pub use self::hint::Hint;
pub use self::kind::Probe;
pub use self::output::{Borrowing, Owned, Returns, returned};
pub use self::parameter::{Argument, ContextParameter, KeyParameter, state};
pub use self::plan::{Planning, keep_plan};
pub use self::traits::{Fallback, Traits};
pub use crate::{Provides, Registry, Tools};
pub use serde_json::Value;
pub use tooldef_runtime::__private::{Execution, KeySource, compiled_schema};
pub use tooldef_runtime::__private::{Invocation, Methods, Started, State};
pub use tooldef_runtime::__private::{Outcome, PlanSlot, TransactionType};

/// Makes each probe dereference to the next.
macro_rules! fall_back {
    ($first:ident $(=> $rest:ident)+) => { fall_back!(@ $first $($rest)+); };
    (@ $last:ident) => {};
    (@ $probe:ident $next:ident $($rest:ident)*) => {
        impl<T> std::ops::Deref for $probe<T> {
            type Target = $next<T>;

            fn deref(&self) -> &$next<T> {
                &$next(std::marker::PhantomData)
            }
        }
        fall_back!(@ $next $($rest)*);
    };
}
use fall_back;

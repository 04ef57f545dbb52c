//! What the expression of a `#[plan]` parameter must give.

use serde::Serialize;
use tooldef_runtime::__private::PlanSlot;

use crate::{Plan, ToolError};

/// The type of the expression. If it leaves its error type open, that is `ToolError`.
pub type Planning<T, E = ToolError> = Result<Plan<T>, E>;

/// The type of a `#[plan]` parameter, without its `&`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a plan",
    label = "needs `Serialize`, `Send` and `Sync`",
    note = "people are shown a plan's JSON, so add `#[derive(serde::Serialize)]` to the type"
)]
pub trait PlanValue: Sized {
    /// Keeps `plan` for the body.
    fn keep(plan: Plan<Self>, slot: &PlanSlot);
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + Send + Sync + 'static> PlanValue for T {
    fn keep(plan: Plan<T>, slot: &PlanSlot) {
        slot.fill(plan);
    }
}

/// Keeps the plan for the body, or hands back the error.
pub fn keep_plan<T: PlanValue, E>(slot: &PlanSlot, made: Result<Plan<T>, E>) -> Result<(), E> {
    made.map(|plan| T::keep(plan, slot))
}

use std::any::Any;
use std::sync::OnceLock;

use serde::Serialize;
use tooldef_ledger::Holds;

use super::{Outcome, encode};

/// What a call will do, as the expression of a `#[plan(…)]` parameter works it out.
///
/// People are shown its JSON. After a yes it is made again, and the call is held again if the JSON
/// differs. So leave out of the JSON what changes by itself, such as the time or the order of a
/// `HashSet`, and put in it all that the body acts on.
///
/// ```
/// use tooldef::{Plan, ToolError, tool};
///
/// fn check(cents: u64) -> Result<Plan<u64>, ToolError> {
///     match cents {
///         0 => Err(ToolError::new("there is nothing to refund")),
///         1..=10_000 => Ok(Plan::new(cents)),
///         _ => Ok(Plan::new(cents).hold("it is more than 100.00")),
///     }
/// }
///
/// /// Pay some of an order's price back.
/// #[tool(idempotency_key = "refund:{order}")]
/// async fn refund(order: &str, cents: u64, #[plan(check(cents))] amount: &u64) -> String {
///     format!("refunded {amount} cents of {order}")
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Plan<T> {
    value: T,
    holds: Holds,
}

impl<T> Plan<T> {
    /// A plan that the body may carry out at once.
    pub fn new(value: T) -> Self {
        Self {
            value,
            holds: Holds::default(),
        }
    }

    /// Holds the call for review by somebody other than the actor.
    pub fn hold(mut self, reason: impl Into<String>) -> Self {
        self.holds.review(reason.into());
        self
    }

    /// Holds the call until the actor confirms it.
    pub fn confirm(mut self, reason: impl Into<String>) -> Self {
        self.holds.confirm(reason.into());
        self
    }

    /// What the body will be given.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// Why the call is held, if it is.
    pub fn reasons(&self) -> &[String] {
        &self.holds.reasons
    }
}

/// Where a call's plan waits for its body.
#[derive(Default)]
pub struct PlanSlot(OnceLock<Planned>);

pub(crate) struct Planned {
    pub(crate) value: Box<dyn Any + Send + Sync>,
    pub(crate) json: Outcome,
    pub(crate) holds: Holds,
}

impl PlanSlot {
    /// Keeps `plan`.
    pub fn fill<T: Serialize + Send + Sync + 'static>(&self, plan: Plan<T>) {
        let _ = self.0.set(Planned {
            json: encode(&plan.value),
            value: Box::new(plan.value),
            holds: plan.holds,
        });
    }

    pub(crate) fn get(&self) -> Option<&Planned> {
        self.0.get()
    }
}

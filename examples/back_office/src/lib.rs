//! A back office in which a model looks up and refunds the orders of two tenants.

mod approvals;
pub mod audit;
pub mod database;
mod model;
mod policy;
pub mod routes;
mod runs;
pub mod staff;
mod tools;

use std::sync::Arc;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tooldef::store::Store;
use tooldef::{BuildError, Dispatcher, Session, tools};

use database::Database;
use staff::Staff;

/// In a tool, `?` turns this into an `internal` envelope, and only the log gets its text.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// What the tools of one session work with. The model cannot see or choose any of it.
pub struct Desk {
    tenant: &'static str,
    database: Database,
    limiter: Arc<DefaultKeyedRateLimiter<&'static str>>,
}

/// What all requests share.
#[derive(Clone)]
pub struct Office {
    pub dispatcher: Dispatcher<Desk>,
    pub database: Database,
    limiter: Arc<DefaultKeyedRateLimiter<&'static str>>,
}

impl Office {
    /// `quota` is how many tool calls each tenant may make.
    pub fn new(
        database: Database,
        store: Arc<dyn Store>,
        quota: Quota,
    ) -> Result<Self, BuildError> {
        let refunds = tools![tools::refund].authorise(policy::check_refund);
        let trail = database.clone();
        let dispatcher = Dispatcher::builder(tools![tools::list_orders].with(refunds))
            .store(store)
            .around(policy::limit_rate)
            .audit(move |call| audit::record(&trail, call))
            .build()?;
        Ok(Self {
            dispatcher,
            database,
            limiter: Arc::new(RateLimiter::keyed(quota)),
        })
    }

    /// The scope is the tenant, so an order is refunded once whoever asks, in any conversation.
    pub fn session(&self, staff: Staff, conversation: &str) -> Session<Desk> {
        let desk = Desk {
            tenant: staff.tenant,
            database: self.database.clone(),
            limiter: self.limiter.clone(),
        };
        Session::new(desk)
            .with_id(conversation)
            .with_scope(staff.tenant)
            .with_actor(staff.name)
    }
}

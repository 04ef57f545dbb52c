//! A back office in which a model looks up, refunds and reships the orders of two tenants.

mod audit;
mod desk;
mod model;
pub mod routes;
mod runs;
pub mod staff;
mod tools;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;
use tooldef::store::SqlxStore;
use tooldef::{Cap, Dispatcher, Session, tools};

use audit::Trail;
use staff::Staff;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// What the tools of one session work with. The model cannot see or choose any of it.
pub struct Shop {
    tenant: &'static str,
    pool: SqlitePool,
}

/// What all requests share.
#[derive(Clone)]
pub struct Office {
    pub dispatcher: Dispatcher<Shop>,
    pub pool: SqlitePool,
    pub trail: Trail,
}

impl Office {
    /// One file holds the shop's tables and tooldef's, so that one commit can write to both.
    pub async fn open(file: &Path) -> Result<Self, Error> {
        let options = SqliteConnectOptions::new().filename(file);
        let pool = SqlitePool::connect_with(options.create_if_missing(true)).await?;
        let schema = sqlx::raw_sql(include_str!("schema.sql"));
        schema.execute(&pool).await?;

        let trail = Trail::start(pool.clone());
        let auditor = trail.clone();
        let tools = tools![tools::list_orders, tools::refund, tools::reship];
        let dispatcher = Dispatcher::builder(tools)
            .store(Arc::new(SqlxStore::new(pool.clone()).await?))
            .cap(Cap::new("refunded_cents", 50_000).per(Duration::from_secs(86_400)))
            .audit(move |call| auditor.record(call))
            .build()?;
        Ok(Self {
            dispatcher,
            pool,
            trail,
        })
    }

    /// The scope is the tenant, so an order is refunded once whoever asks, in any conversation.
    pub fn session(&self, staff: Staff, conversation: &str) -> Session<Shop> {
        let shop = Shop {
            tenant: staff.tenant,
            pool: self.pool.clone(),
        };
        Session::new(shop)
            .with_id(conversation)
            .with_scope(staff.tenant)
            .with_actor(staff.name)
    }
}

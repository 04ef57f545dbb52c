//! The log of who asked, who approved and what happened.

use serde_json::{Value, json};
use sqlx::SqlitePool;
use tokio::sync::{mpsc, oneshot};
use tooldef::Observation;

use crate::Error;

/// An auditor must not block, so the entries are queued, and one task writes them in order.
#[derive(Clone)]
pub struct Trail(mpsc::UnboundedSender<Job>);

enum Job {
    Write { tenant: String, entry: String },
    Flush(oneshot::Sender<()>),
}

impl Trail {
    pub fn start(pool: SqlitePool) -> Self {
        let (sender, jobs) = mpsc::unbounded_channel();
        tokio::spawn(write(pool, jobs));
        Self(sender)
    }

    pub fn record(&self, call: &Observation<'_>) {
        let entry = json!({
            "occasion": call.occasion().as_str(),
            "conversation": call.session_id(),
            "actor": call.actor(),
            "approver": call.approver(),
            "operator": call.operator(),
            "tool": call.requested_name(),
            "arguments": call.arguments(),
            "plan": call.plan(),
            "key": call.key(),
            "outcome": call.envelope().kind().map_or("ok", |kind| kind.as_str()),
            "error": call.envelope().error(),
            "replay": call.envelope().is_replay(),
        });
        let (tenant, entry) = (call.scope().to_owned(), entry.to_string());
        // This fails only once the runtime has stopped.
        let _ = self.0.send(Job::Write { tenant, entry });
    }

    /// Waits until all that was recorded before is written.
    pub async fn flush(&self) -> Result<(), Error> {
        let (sender, written) = oneshot::channel();
        self.0.send(Job::Flush(sender))?;
        Ok(written.await?)
    }
}

async fn write(pool: SqlitePool, mut jobs: mpsc::UnboundedReceiver<Job>) {
    while let Some(job) = jobs.recv().await {
        match job {
            Job::Write { tenant, entry } => {
                let insert = sqlx::query("INSERT INTO audit (tenant, entry) VALUES (?, ?)");
                if let Err(error) = insert.bind(tenant).bind(&entry).execute(&pool).await {
                    tracing::error!(%error, %entry, "an audit entry was not written");
                }
            }
            Job::Flush(written) => _ = written.send(()),
        }
    }
}

/// A tenant's entries, the oldest first.
pub async fn read(pool: &SqlitePool, tenant: &str) -> Result<Vec<Value>, Error> {
    let select = "SELECT json_set(entry, '$.time', time) FROM audit WHERE tenant = ? ORDER BY id";
    let select = sqlx::query_scalar::<_, String>(select).bind(tenant);
    let rows = select.fetch_all(pool).await?;
    let entries = rows.iter().map(|row| Ok(serde_json::from_str(row)?));
    entries.collect()
}

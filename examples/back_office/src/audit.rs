//! The log of who asked, who approved and what happened.

use serde_json::{Value, json};
use tooldef::Observation;

use crate::Error;
use crate::database::Database;

/// An auditor must not block, so this only queues the write.
pub fn record(database: &Database, call: &Observation<'_>) {
    let entry = json!({
        "occasion": call.occasion().as_str(),
        "conversation": call.session_id(),
        "actor": call.actor(),
        "approver": call.approver(),
        "operator": call.operator(),
        "tool": call.requested_name(),
        "arguments": call.arguments(),
        "key": call.key(),
        "outcome": call.envelope().kind().map_or("ok", |kind| kind.as_str()),
        "replay": call.envelope().is_replay(),
    });
    let row = (call.scope().to_owned(), entry.to_string());
    database.spawn(move |connection| {
        let insert = "INSERT INTO audit (tenant, entry) VALUES (?1, ?2)";
        if let Err(error) = connection.execute(insert, row) {
            tracing::error!(%error, %entry, "an audit entry was not written");
        }
    });
}

/// A tenant's entries, the oldest first.
pub async fn read(database: &Database, tenant: &'static str) -> Result<Vec<Value>, Error> {
    let entries = database.run(move |connection| {
        let mut select = connection.prepare(
            "SELECT json_set(entry, '$.time', time) FROM audit WHERE tenant = ?1 ORDER BY id",
        )?;
        let entries = select.query_map([tenant], |row| row.get::<_, String>(0))?;
        entries
            .map(|entry| Ok(serde_json::from_str(&entry?)?))
            .collect()
    });
    entries.await
}

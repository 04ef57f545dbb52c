//! The runs that wait for a manager. They are in the database, so they outlast the process.

use tooldef::agent::Suspended;
use uuid::Uuid;

use crate::Error;
use crate::database::Database;
use crate::staff::Staff;

/// `run` can approve its own calls, so it never leaves the server. A client gets only the id.
pub struct Approval {
    pub id: Uuid,
    pub asker: Staff,
    pub conversation: String,
    pub run: Suspended,
}

pub async fn save(database: &Database, approval: Approval) -> Result<(), Error> {
    let row = (
        approval.id.to_string(),
        approval.asker.tenant,
        approval.asker.name,
        approval.conversation,
        serde_json::to_string(&approval.run)?,
    );
    let saved = database.run(move |connection| {
        connection.execute("INSERT INTO approvals VALUES (?1, ?2, ?3, ?4, ?5)", row)?;
        Ok(())
    });
    saved.await
}

pub async fn list(database: &Database, tenant: &'static str) -> Result<Vec<Approval>, Error> {
    let approvals = database.run(move |connection| {
        let select = "SELECT * FROM approvals WHERE tenant = ?1 ORDER BY rowid";
        let mut select = connection.prepare(select)?;
        select.query_and_then([tenant], read)?.collect()
    });
    approvals.await
}

pub async fn find(
    database: &Database,
    tenant: &'static str,
    id: Uuid,
) -> Result<Option<Approval>, Error> {
    let approval = database.run(move |connection| {
        let select = "SELECT * FROM approvals WHERE tenant = ?1 AND id = ?2";
        let mut select = connection.prepare(select)?;
        let mut found = select.query_and_then((tenant, id.to_string()), read)?;
        found.next().transpose()
    });
    approval.await
}

pub async fn remove(database: &Database, id: Uuid) -> Result<(), Error> {
    let removed = database.run(move |connection| {
        connection.execute("DELETE FROM approvals WHERE id = ?1", [id.to_string()])?;
        Ok(())
    });
    removed.await
}

fn read(row: &rusqlite::Row) -> Result<Approval, Error> {
    Ok(Approval {
        id: row.get::<_, String>("id")?.parse()?,
        asker: Staff::named(&row.get::<_, String>("asker")?).ok_or("the asker is unknown")?,
        conversation: row.get("conversation")?,
        run: serde_json::from_str(&row.get::<_, String>("run")?)?,
    })
}

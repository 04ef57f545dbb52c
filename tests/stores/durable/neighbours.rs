//! The store in a database, and behind a pooler, that an application uses too.

use std::sync::Arc;

use tokio_postgres::{Client, SimpleQueryMessage};
use tooldef::store::{PostgresStore, Record, Store};

use super::server::connect;
use super::site::{Site, open, refusal};
use crate::shop::HOUR;

/// Every setting of the session, its prepared statements and its advisory locks.
async fn session_state(client: &Client) -> Vec<String> {
    let state = "
        SELECT name || '=' || setting FROM pg_settings WHERE name <> 'application_name'
        UNION SELECT 'backend ' || pg_backend_pid()
        UNION SELECT 'prepared ' || statement FROM pg_prepared_statements
        UNION SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
        ORDER BY 1";
    let text = |message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    };
    let messages = client.simple_query(state).await.unwrap();
    messages.into_iter().filter_map(text).collect()
}

/// The pooler has one connection to the server, so the application and the store take turns on it.
#[tokio::test(flavor = "multi_thread")]
async fn the_store_neither_changes_a_pooled_session_nor_depends_on_it() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let name = &site.name;
    let pooler = format!("{}?dbname=single", site.server().pgbouncer_url);
    let application = connect(&pooler).await;
    let habits = "SET default_transaction_isolation = serializable; SET synchronous_commit = off";
    application.batch_execute(habits).await.unwrap();
    let before = session_state(&application).await;

    let store = open(&format!("{pooler}&schema={name}")).await.unwrap();
    site.execute(
        "ALTER TABLE tooldef_records ADD CHECK (current_setting('synchronous_commit') = 'on'
            AND current_setting('transaction_isolation') = 'read committed')",
    )
    .await;
    assert_eq!(
        store.insert(&Record::new("a", "first")).await.unwrap(),
        None
    );
    assert_eq!(store.unknown("", 10).await.unwrap().len(), 1);
    assert!(store.take_over("a", "first", "second", HOUR).await.unwrap());
    assert!(store.renew("a", "second", HOUR).await.unwrap());
    assert!(store.finish("a", "second", "{}", HOUR).await.unwrap());
    assert!(store.get("a").await.unwrap().is_some());
    assert!(store.remove("a", "second").await.unwrap());
    assert_eq!(session_state(&application).await, before);
}

#[tokio::test]
async fn default_privileges_do_not_reach_the_tables() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let name = &site.name;
    let visitor = format!("Anon; {name}");
    site.execute(&format!(
        r#"CREATE ROLE "{visitor}";
           ALTER DEFAULT PRIVILEGES IN SCHEMA {name} GRANT ALL ON TABLES TO "{visitor}";
           ALTER DEFAULT PRIVILEGES IN SCHEMA {name} GRANT SELECT ON TABLES TO PUBLIC;
           CREATE TABLE orders (name text)"#
    ))
    .await;
    let reachable = format!(
        "SELECT tablename FROM pg_tables WHERE schemaname = '{name}' AND has_table_privilege(
            '{visitor}', schemaname || '.' || tablename, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')
         ORDER BY 1"
    );
    site.open().await;
    assert_eq!(site.column(&reachable).await, ["orders"]);

    // What is granted on purpose stays.
    site.execute(&format!(
        r#"GRANT SELECT ON tooldef_records TO "{visitor}""#
    ))
    .await;
    site.open().await;
    assert_eq!(site.column(&reachable).await, ["orders", "tooldef_records"]);
}

#[tokio::test]
async fn a_named_schema_is_created_and_has_its_own_tables() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let on_the_path = site.open().await;
    on_the_path.insert(&Record::new("a", "path")).await.unwrap();

    let name = format!("Pay\"; $$ 'ö {}", site.name);
    let named = async || {
        let builder = PostgresStore::builder(&format!("{}&schema=overridden", site.address));
        Arc::new(builder.schema(&name).connect().await.unwrap())
    };
    let record = Record::new("a", "named");
    assert_eq!(named().await.insert(&record).await.unwrap(), None);
    assert_eq!(named().await.get("a").await.unwrap(), Some(record));
    let owners = format!(
        r#"SELECT owner FROM "{}".tooldef_records"#,
        name.replace('"', "\"\"")
    );
    assert_eq!(site.column(&owners).await, ["named"]);
}

/// Empty tables in the first schema would let every recorded call run again.
#[tokio::test]
async fn tables_further_along_the_search_path_are_kept() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let name = &site.name;
    let record = Record::new("a", "owner");
    site.open().await.insert(&record).await.unwrap();
    site.execute(&format!("CREATE SCHEMA {name}_first")).await;

    let address = site.address.replace("%3D", &format!("%3D{name}_first,"));
    let store = open(&address).await.unwrap();
    assert_eq!(store.get("a").await.unwrap(), Some(record));

    let error = refusal(&site.address.replace("%3D", "%3Dmissing_")).await;
    assert!(error.contains("`schema=NAME`"), "{error}");
}

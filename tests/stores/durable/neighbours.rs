//! The store in a database, and behind a pooler, that an application uses too.

use tokio_postgres::{Client, SimpleQueryMessage};
use tooldef::store::PostgresStore;

use super::server::connect;
use super::site::{Site, open, refusal};
use crate::rows::{claim, get, put, set, unknown};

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
#[ignore = "needs PostgreSQL"]
async fn the_store_neither_changes_a_pooled_session_nor_depends_on_it() {
    let site = Site::postgres().await;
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
    assert!(claim(&*store, "a", "first").await.unwrap());
    assert_eq!(unknown(&*store).await, ["a"]);
    assert!(get(&*store, "a").await.unwrap().is_some());
    set(&*store, "a", None).await.unwrap();
    assert_eq!(session_state(&application).await, before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn default_privileges_do_not_reach_the_tables() {
    let site = Site::postgres().await;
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
#[ignore = "needs PostgreSQL"]
async fn a_named_schema_is_created_and_has_its_own_tables() {
    let site = Site::postgres().await;
    let on_the_path = site.open().await;
    put(&*on_the_path, "a", "path").await.unwrap();

    let name = format!("Pay\"; $$ 'ö {}", site.name);
    let named = async || {
        let builder = PostgresStore::builder(&format!("{}&schema=overridden", site.address));
        builder.schema(&name).connect().await.unwrap()
    };
    assert!(claim(&named().await, "a", "named").await.unwrap());
    assert_eq!(get(&named().await, "a").await.unwrap().unwrap(), "named");
    let owners = format!(
        r#"SELECT data FROM "{}".tooldef_records"#,
        name.replace('"', "\"\"")
    );
    assert_eq!(site.column(&owners).await, ["named"]);
}

/// Empty tables in the first schema would let every recorded call run again.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tables_further_along_the_search_path_are_kept() {
    let site = Site::postgres().await;
    let name = &site.name;
    put(&*site.open().await, "a", "kept").await.unwrap();
    site.execute(&format!("CREATE SCHEMA {name}_first")).await;

    let address = site.address.replace("%3D", &format!("%3D{name}_first,"));
    let store = open(&address).await.unwrap();
    assert_eq!(get(&*store, "a").await.unwrap().unwrap(), "kept");

    let error = refusal(&site.address.replace("%3D", "%3Dmissing_")).await;
    assert!(error.contains("`schema=NAME`"), "{error}");
}

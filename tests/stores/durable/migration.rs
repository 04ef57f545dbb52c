//! Tables of format version 1.

use futures_util::future::join_all;
use serde_json::json;

use super::child::{Process, kind, paid, pay};
use super::site::{Site, open, refusal};
use crate::rows::{put, unknown};

on_each_store!(records_of_version_1_are_read);
on_every_driver!(
    many_hosts_migrate_every_row_once,
    empty_tables_get_the_layout_of_new_ones,
    a_migration_that_fails_changes_nothing,
);

fn pick<T>(site: &Site, sqlite: T, postgres: T) -> T {
    if site.server.is_some() {
        postgres
    } else {
        sqlite
    }
}

/// The year 2001, as each database wrote it.
fn past(site: &Site) -> &'static str {
    pick(
        site,
        "1000000000000000",
        "timestamptz '2001-09-09 01:46:40Z'",
    )
}

async fn create_version_1(site: &Site) {
    let sqlite = include_str!("version1.sqlite.sql");
    site.execute(pick(site, sqlite, include_str!("version1.postgres.sql")))
        .await;
}

const CALL: &str = r#"{"version":1,"tool":"pay","scope":"shop","session_id":"c55f6305044a38983d37abf262b1a4eb","call_id":"c2","idempotency_key":null,"arguments":{"cents":7,"order":"A2"},"started_at_ms":1798230185040,"doubt":null}"#;

async fn add_unknown_calls(site: &Site, count: usize) {
    site.execute(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         INSERT INTO tooldef_records SELECT 'a' || n, 'b', 'c', {}, '{CALL}', NULL FROM numbers",
        past(site)
    ))
    .await;
}

/// The payments example of release 0.1.0 wrote these records. Only their times were changed.
async fn records_of_version_1_are_read(site: Site) {
    let past = past(&site);
    let future = pick(
        &site,
        "4000000000000000",
        "timestamptz '2096-10-02 07:06:40Z'",
    );
    let result = r#"{"version":1,"envelope":{"ok":true,"value":{"order":"A1","cents":5},"error":null,"detail":null}}"#;
    create_version_1(&site).await;
    site.execute(&format!(
        "INSERT INTO tooldef_records VALUES (
            '34e8725d18b74b97bdd4e8ce6181b34659c07037824f70a8ada66a10117563de',
            '8b9c02e2976d78dae3b43fe7d3e9c9d2',
            'dcc65a671ba9d3352b01a767e710706cf050ef856bf4a912fc30bbb31d405652',
            {future}, '', '{result}'
        ), (
            'e7b281ea349fc41f349a7f3046ad8d272f44ae8b14043f42eafa5f25aa15c094',
            '9de748d3568c1c5126d2ea10fd64d023',
            '9c79113e3c197d08809eb76445c7bc7f48079ba52e3d08b48c80bfe880c39fdc',
            {past}, '{CALL}', NULL
        )"
    ))
    .await;

    let input = [pay("A1", 5), pay("A1", 6), pay("A2", 7)].concat();
    let envelopes = Process::payments(&site, &[]).await.answer(input).await;
    let kinds: Vec<_> = envelopes.iter().map(kind).collect();
    assert_eq!(kinds, ["ok", "conflict", "outcome_unknown"]);
    assert_eq!(envelopes[0]["value"], json!({"order": "A1", "cents": 5}));
    assert!(paid(&site).is_empty());

    let operator = Process::payments(&site, &["unknown"]).await;
    let listed = operator.answer("").await;
    let wanted = json!({
        "id": listed[0]["id"], "tool": "pay", "call_id": "c2",
        "arguments": {"order": "A2", "cents": 7}, "started_at": 1_798_230_185,
    });
    assert_eq!(listed, [wanted]);
}

async fn many_hosts_migrate_every_row_once(site: Site) {
    create_version_1(&site).await;
    add_unknown_calls(&site, 1000).await;
    for store in join_all((0..6).map(|_| site.open())).await {
        assert!(store.has_version_1_records());
        assert_eq!(unknown(&*store).await.len(), 1000);
    }
    assert_eq!(site.count("until_us = 1000000000000000").await, 1000);
    // An old release asks this, and opens no version but 1.
    let newest = "SELECT CAST(max(version) AS text) FROM tooldef_format";
    assert_eq!(site.column(newest).await, ["2"]);

    site.execute("DELETE FROM tooldef_records").await;
    assert!(site.open().await.has_version_1_records());
}

async fn empty_tables_get_the_layout_of_new_ones(site: Site) {
    let sqlite = "
        SELECT tbl_name || c.name || c.type || c.\"notnull\" || c.pk
        FROM sqlite_schema AS s, pragma_table_info(s.name) AS c WHERE s.type = 'table'
        UNION SELECT sql FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL ORDER BY 1";
    let postgres = "
        SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, collation_name)
        FROM information_schema.columns WHERE table_schema = current_schema()
        UNION SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema() ORDER BY 1";
    let layout = pick(&site, sqlite, postgres);
    site.open().await;
    let created = site.column(layout).await;
    assert!(created.concat().contains("tooldef_waiting"));

    site.execute("DROP TABLE tooldef_format; DROP TABLE tooldef_records")
        .await;
    create_version_1(&site).await;
    assert!(!site.open().await.has_version_1_records());
    assert_eq!(site.column(layout).await, created);
}

async fn a_migration_that_fails_changes_nothing(site: Site) {
    create_version_1(&site).await;
    add_unknown_calls(&site, 300).await;
    // The last step needs this name for an index.
    site.execute("CREATE TABLE tooldef_waiting (name text)")
        .await;
    assert!(refusal(&site.address).await.contains("tooldef_waiting"));
    assert_eq!(site.count("owner = 'b'").await, 300);

    site.execute("DROP TABLE tooldef_waiting").await;
    assert_eq!(unknown(&*site.open().await).await.len(), 300);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn only_the_owner_migrates_and_the_grants_stay() {
    let site = Site::postgres().await;
    let name = &site.name;
    create_version_1(&site).await;
    add_unknown_calls(&site, 3).await;
    site.execute(&format!(
        "CREATE ROLE {name} LOGIN PASSWORD 'secret';
         GRANT USAGE ON SCHEMA {name} TO {name};
         GRANT SELECT ON tooldef_format TO {name};
         GRANT SELECT, INSERT, UPDATE, DELETE ON tooldef_records TO {name};
         ALTER DEFAULT PRIVILEGES IN SCHEMA {name} GRANT SELECT ON TABLES TO PUBLIC"
    ))
    .await;
    let worker = format!("{}&user={name}&password=secret", site.address);
    let error = refusal(&worker).await;
    assert!(error.contains("once as their owner"), "{error}");

    let grants = "SELECT relname || relacl::text FROM pg_class
        WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' ORDER BY 1";
    let before = site.column(grants).await;
    site.open().await;
    assert_eq!(site.column(grants).await, before);
    let store = open(&worker).await.unwrap();
    put(&*store, "new", "").await.unwrap();
    assert_eq!(unknown(&*store).await.len(), 4);
}

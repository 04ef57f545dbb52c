//! The tables: their making, their format, their indexes and their sweep.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tooldef::store::Record;

use super::child::{Process, kind, paid, pay};
use super::site::{Site, refusal};
use super::till::eventually;

#[expect(dead_code, reason = "only the statements that search are explained")]
#[path = "../../../tooldef/src/store/postgres/sql.rs"]
mod postgres_sql;
#[expect(dead_code, reason = "only the statements that search are explained")]
#[path = "../../../tooldef/src/store/sqlite/sql.rs"]
mod sqlite_sql;

on_each_store!(
    many_stores_create_the_tables_at_once,
    records_of_version_1_are_read,
    new_tables_have_the_layout_of_version_1,
    a_newer_format_is_refused,
    expired_records_are_deleted_in_bounded_steps,
    searches_use_their_indexes,
    the_longest_duration_does_not_overflow,
);

fn pick<T>(site: &Site, sqlite: T, postgres: T) -> T {
    if site.server.is_some() {
        postgres
    } else {
        sqlite
    }
}

/// The years 2001 and 2096, as each database writes them.
fn past_and_future(site: &Site) -> [&'static str; 2] {
    let sqlite = ["1000000000000000", "4000000000000000"];
    pick(
        site,
        sqlite,
        [
            "timestamptz '2001-09-09 01:46:40Z'",
            "timestamptz '2096-10-02 07:06:40Z'",
        ],
    )
}

async fn create_version_1(site: &Site) {
    let sqlite = include_str!("version1.sqlite.sql");
    site.execute(pick(site, sqlite, include_str!("version1.postgres.sql")))
        .await;
}

async fn many_stores_create_the_tables_at_once(site: Site) {
    let stores = join_all((0..12).map(|_| site.open())).await;
    let record = Record::new("a", "owner");
    let found = join_all(stores.iter().map(|store| store.insert(&record))).await;
    assert_eq!(
        found
            .iter()
            .filter(|found| matches!(found, Ok(None)))
            .count(),
        1
    );
    let versions = site
        .column("SELECT CAST(version AS text) FROM tooldef_format")
        .await;
    assert_eq!(versions, ["1"]);
}

/// The payments example of release 0.1.0 wrote these records. Only their times were changed.
async fn records_of_version_1_are_read(site: Site) {
    let [past, future] = past_and_future(&site);
    let unknown = "e7b281ea349fc41f349a7f3046ad8d272f44ae8b14043f42eafa5f25aa15c094";
    let call = r#"{"version":1,"tool":"pay","scope":"shop","session_id":"c55f6305044a38983d37abf262b1a4eb","call_id":"c2","idempotency_key":null,"arguments":{"cents":7,"order":"A2"},"started_at_ms":1798230185040,"doubt":null}"#;
    let result = r#"{"version":1,"envelope":{"ok":true,"value":{"order":"A1","cents":5},"error":null,"detail":null}}"#;
    create_version_1(&site).await;
    site.execute(&format!(
        "INSERT INTO tooldef_records VALUES (
            '34e8725d18b74b97bdd4e8ce6181b34659c07037824f70a8ada66a10117563de',
            '8b9c02e2976d78dae3b43fe7d3e9c9d2',
            'dcc65a671ba9d3352b01a767e710706cf050ef856bf4a912fc30bbb31d405652',
            {future}, '', '{result}'
        ), (
            '{unknown}',
            '9de748d3568c1c5126d2ea10fd64d023',
            '9c79113e3c197d08809eb76445c7bc7f48079ba52e3d08b48c80bfe880c39fdc',
            {past}, '{call}', NULL
        )"
    ))
    .await;

    let input = [pay("A1", 5), pay("A1", 6), pay("A2", 7)].concat();
    let envelopes = Process::payments(&site, &[]).await.answer(input).await;
    let kinds: Vec<_> = envelopes.iter().map(kind).collect();
    assert_eq!(kinds, ["ok", "conflict", "outcome_unknown"]);
    assert_eq!(envelopes[0]["value"], json!({"order": "A1", "cents": 5}));
    assert!(paid(&site).is_empty());

    let listed = Process::payments(&site, &["unknown"])
        .await
        .answer("")
        .await;
    let wanted = json!({
        "id": unknown, "tool": "pay", "call_id": "c2",
        "arguments": {"order": "A2", "cents": 7}, "started_at": 1_798_230_185,
    });
    assert_eq!(listed, [wanted]);
}

async fn new_tables_have_the_layout_of_version_1(site: Site) {
    let sqlite = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name";
    let postgres = "
        SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable, collation_name)
        FROM information_schema.columns WHERE table_schema = current_schema()
        UNION SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema() ORDER BY 1";
    let layout = async || {
        let text = site.column(pick(&site, sqlite, postgres)).await.join("; ");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let _store = site.open().await;
    let created = layout().await;
    site.execute("DROP TABLE tooldef_format; DROP TABLE tooldef_records")
        .await;
    create_version_1(&site).await;
    assert!(created.contains("tooldef_expiry"));
    assert_eq!(created, layout().await);
}

async fn a_newer_format_is_refused(site: Site) {
    site.execute("CREATE TABLE tooldef_format (version integer)")
        .await;
    assert!(
        refusal(&site.address)
            .await
            .contains("no known format version")
    );
    site.execute("INSERT INTO tooldef_format VALUES (2)").await;
    let error = refusal(&site.address).await;
    assert!(
        error.contains("format version 2") && error.contains("upgrade tooldef"),
        "{error}"
    );
}

/// Adds records whose owner is `label`.
async fn fill(site: &Site, label: &str, count: usize, until: &str, result: &str) {
    site.execute(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         INSERT INTO tooldef_records SELECT '{label}' || n, '{label}', '', {until}, '', {result} FROM numbers"
    ))
    .await;
}

async fn expired_records_are_deleted_in_bounded_steps(site: Site) {
    let store = site.open().await;
    let [past, future] = past_and_future(&site);
    fill(&site, "expired", 600, past, "'{}'").await;
    fill(&site, "unknown", 10, past, "NULL").await;
    fill(&site, "finished", 10, future, "'{}'").await;
    let mut keys = 0..;
    for (inserts, left) in [(1, 344), (64, 88), (64, 0)] {
        for key in keys.by_ref().take(inserts) {
            store
                .insert(&Record::new(key.to_string(), "new"))
                .await
                .unwrap();
        }
        let swept = async || Some(site.count("owner = 'expired'").await).filter(|n| *n <= left);
        assert_eq!(eventually("a sweep", swept).await, left);
    }
    assert_eq!(site.count("owner IN ('unknown', 'finished')").await, 20);
}

/// This is what keeps the sweep and the operator's list cheap among a million records.
async fn searches_use_their_indexes(site: Site) {
    let _store = site.open().await;
    fill(&site, "finished", 20_000, past_and_future(&site)[1], "'{}'").await;
    site.execute("ANALYZE tooldef_records").await;
    let explain = pick(&site, "EXPLAIN QUERY PLAN", "EXPLAIN");
    let sqlite = [sqlite_sql::SWEEP, sqlite_sql::UNKNOWN].map(|sql| sql.replace('?', ""));
    let postgres = [
        postgres_sql::SWEEP.replace("$1", "256"),
        postgres_sql::UNKNOWN
            .replace("$1", "''")
            .replace("$2", "100"),
    ];
    let searches = pick(&site, sqlite, postgres);
    for (search, index) in searches
        .iter()
        .zip(["tooldef_expiry", "tooldef_unfinished"])
    {
        let plan = site.column(&format!("{explain} {search}")).await.join("\n");
        let reads_all = plan.contains("Seq Scan") || plan.contains("SCAN");
        assert!(plan.contains(index) && !reads_all, "{plan}");
    }
}

async fn the_longest_duration_does_not_overflow(site: Site) {
    let store = site.open().await;
    let mut record = Record::new("a", "owner");
    record.time_left = Duration::MAX;
    store.insert(&record).await.unwrap();
    let left = store.get("a").await.unwrap().unwrap().time_left;
    assert!(left > Duration::from_secs(100 * 365 * 24 * 60 * 60));
}

//! What can go wrong with a server and its connections.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::net::TcpListener;
use tooldef::store::{Kind, PostgresStore, Record, check_contract};

use super::proxy::Proxy;
use super::server::{Server, connect};
use super::site::{Site, open, refusal};
use super::till::{Till, call, eventually};
use crate::rows::{claim, get, put};
use crate::shop::{self, soon};

/// The store's connections that meet `condition`.
fn backends(site: &Site, condition: &str) -> String {
    let name = &site.name;
    format!(
        "FROM pg_stat_activity WHERE application_name = '{name}' AND pid <> pg_backend_pid() AND {condition}"
    )
}

pub async fn until_one_is_blocked(site: &Site) {
    let blocked = format!("SELECT pid {}", backends(site, "wait_event_type = 'Lock'"));
    eventually("a wait for a lock", async || {
        site.column(&blocked).await.pop()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_update_sees_a_transaction_of_sqlx_that_commits_while_it_waits() {
    let site = Site::postgres().await;
    let store = site.open().await;
    let lender = site.open_sqlx().await;
    let keys = ["a".to_owned()];
    let (mut rows, rival) = lender.transactions().unwrap().begin(&keys).await.unwrap();
    rows.set("a", Some(Record::new(Kind::Lasting, rows.now())));
    let commit = async {
        until_one_is_blocked(&site).await;
        rival.commit(&rows).await.unwrap();
    };
    let (has_it, ()) = tokio::join!(claim(&*store, "a", "ours"), commit);
    assert!(!has_it.unwrap());
}

/// A renewal that has read the open claim would otherwise write it back over the result.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_result_waits_for_whoever_has_locked_its_key() {
    let site = Site::postgres().await;
    let mut till = Till::open(&site).await;
    let payment = till.start(call("named", "A1")).await;
    let keys = site.column("SELECT key FROM tooldef_records").await;
    let lender = site.open_sqlx().await;
    let (mut rows, rival) = lender.transactions().unwrap().begin(&keys).await.unwrap();
    rows.set(&keys[0], rows.get(&keys[0]).cloned());
    let write_back = async {
        until_one_is_blocked(&site).await;
        rival.commit(&rows).await.unwrap();
    };
    tokio::join!(payment.succeed("1"), write_back);
    till.expect_replay(call("named", "A1"), "1").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_statement_that_was_given_up_does_not_hold_up_the_next() {
    let site = Site::postgres().await;
    let store = PostgresStore::builder(&site.address)
        .pool_size(1)
        .connect()
        .await
        .unwrap();
    put(&store, "a", "first").await.unwrap();
    let lock = connect(&site.address).await;
    lock.batch_execute("BEGIN; SELECT FROM tooldef_records FOR UPDATE")
        .await
        .unwrap();
    tokio::select! {
        renewed = put(&store, "a", "second") => panic!("it did not wait: {renewed:?}"),
        () = until_one_is_blocked(&site) => {}
    }
    assert!(soon("a read", get(&store, "a")).await.unwrap().is_some());
    let blocked = format!("SELECT pid {}", backends(&site, "wait_event_type = 'Lock'"));
    assert_eq!(
        site.column(&blocked).await.len(),
        1,
        "the read waited for it to end"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_connection_that_breaks_under_a_claim_costs_no_call() {
    let site = Site::postgres().await;
    let mut till = Till::open(&site).await;
    let lock = connect(&site.address).await;
    lock.batch_execute("BEGIN; LOCK tooldef_records")
        .await
        .unwrap();
    let caller = till.send(call("named", "A1"));
    until_one_is_blocked(&site).await;
    let blocked = backends(&site, "wait_event_type = 'Lock'");
    site.execute(&format!("SELECT pg_terminate_backend(pid) {blocked}"))
        .await;
    lock.batch_execute("COMMIT").await.unwrap();
    till.started(caller).await.succeed("1").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_pool_stays_within_its_size() {
    let site = Site::postgres().await;
    let store = PostgresStore::builder(&site.address)
        .pool_size(3)
        .connect()
        .await
        .unwrap();
    for outcome in join_all((0..500).map(|key| put(&store, &key.to_string(), ""))).await {
        outcome.unwrap();
    }
    let used = backends(&site, "query = 'COMMIT'");
    assert!((1..=3).contains(&site.column(&format!("SELECT pid {used}")).await.len()));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_servers_defaults_do_not_weaken_the_store() {
    let site = Site::postgres().await;
    let settings = "%20-cdefault_transaction_isolation%3Dserializable%20-csynchronous_commit%3Doff\
                    %20-ctimezone%3DPacific/Chatham";
    let store = open(&format!("{}{settings}", site.address)).await.unwrap();
    let durable = "CHECK (current_setting('synchronous_commit') = 'on')";
    site.execute(&format!("ALTER TABLE tooldef_records ADD {durable}"))
        .await;
    check_contract(store).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_that_cannot_create_tables_can_use_them() {
    let site = Site::postgres().await;
    let name = &site.name;
    let password = site.server().password();
    site.execute(&format!(
        "CREATE ROLE {name} LOGIN PASSWORD 'a@b/c?'; GRANT USAGE ON SCHEMA {name} TO {name}"
    ))
    .await;
    let address = site.address.replace(
        &format!("tooldef:{password}"),
        &format!("{name}:a%40b%2Fc%3F"),
    );
    assert!(refusal(&address).await.contains("permission denied"));

    site.open().await;
    site.execute(&format!(
        "GRANT SELECT ON tooldef_format TO {name};
         GRANT SELECT, INSERT, UPDATE, DELETE ON tooldef_records TO {name}"
    ))
    .await;
    let store = Arc::new(PostgresStore::connect(&address).await.unwrap());
    let mut till = Till::new(shop::builder(store));
    till.start(call("named", "A1")).await.succeed("1").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_cannot_hold_every_text_is_refused() {
    let site = Site::postgres().await;
    let name = &site.name;
    site.execute(&format!(
        "CREATE DATABASE {name} ENCODING LATIN1 TEMPLATE template0"
    ))
    .await;
    let error = refusal(&site.address.replace("/postgres?", &format!("/{name}?"))).await;
    assert!(
        error.contains("LATIN1") && error.contains("UTF8"),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_password_is_never_shown() {
    let server = Server::shared();
    let wrong = refusal(&server.url.replace(server.password(), "hunter2")).await;
    assert!(
        wrong.contains("authentication failed") && !wrong.contains("hunter2"),
        "{wrong}"
    );

    let password = server.password().to_owned();
    let store = PostgresStore::connect(&Site::on(server).await.address).await;
    assert!(!format!("{:?}", store.unwrap()).contains(&password));
}

/// A listener that never answers stands in for the server, so a URL that got through would hang.
#[tokio::test]
async fn a_bad_url_is_explained_without_its_password() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap();
    let cases = [
        (
            "mysql://app:hunter2@HOST/app",
            "must start with `postgres://`",
        ),
        ("postgres://app:x@hunter2@HOST/app", "`%40`"),
        ("postgres://app:x/hunter2@HOST/app", "`%2F`"),
        (
            "postgres://HOST/app?password=x&hunter2=y",
            "an option that is unknown",
        ),
        (
            "postgres://app:hunter2@HOST/app?colour=red",
            "unknown option `colour`",
        ),
        (
            "postgres://app:hunter2/app",
            "invalid value for option `port`",
        ),
        ("postgres://app:hunter2@/app", "names no host"),
        (
            "postgres://app:hunter2@HOST/app?sslmode=allow",
            "`sslmode` must be",
        ),
        (
            "postgres://app:hunter2@HOST/app?sslmode=verify-ca",
            "needs `sslrootcert=FILE`",
        ),
        (
            "postgres://app:hunter2@HOST/app?sslmode=require&sslrootcert=system",
            "verify-full",
        ),
        (
            "postgres://app:hunter2@HOST/app?sslrootcert=missing.pem",
            "missing.pem",
        ),
        (
            "postgres://app:hunter2@HOST/app?sslrootcert=Cargo.toml",
            "no PEM certificate",
        ),
        (
            "postgres://app:hunter2@HOST/app?sslcert=app.crt",
            "not supported",
        ),
        ("postgres://app:x?hunter2@HOST/app", "`%3F`"),
        (
            "postgres://app:hunter2@HOST/app?gssencmode=require",
            "`gssencmode`",
        ),
        (
            "postgres://app:hunter2@HOST/app?port=1,2",
            "different numbers",
        ),
        (
            "postgres://app:hunter2@HOST/app?user%3Dx%20dbname=y",
            "an option that is unknown",
        ),
        ("colour=red password=hunter2", "unknown option `colour`"),
        ("password=x hunter2=y", "an option that is unknown"),
        ("password=x hunter2", "`key=value` pairs"),
        ("password='hunter2", "not closed"),
        ("", "must start with `postgres://`"),
    ];
    for (url, wanted) in cases {
        let error = refusal(&url.replace("HOST", &host.to_string())).await;
        assert!(
            error.contains(wanted) && !error.contains("hunter2"),
            "{url}: {error}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_answers_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://app@{}/app", listener.local_addr().unwrap());
    let error = tokio::time::timeout(Duration::from_secs(15), refusal(&url)).await;
    assert!(error.unwrap().contains("cannot open the PostgreSQL store"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_small_pool_opens_no_more_connections_than_its_size() {
    let site = Site::postgres().await;
    let proxy = Proxy::start(&site).await;
    let store = PostgresStore::builder(&proxy.address)
        .pool_size(3)
        .connect()
        .await
        .unwrap();
    for found in join_all((0..50).map(|_| get(&store, "a"))).await {
        assert_eq!(found.unwrap(), None);
    }
    assert_eq!(proxy.connections(), 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_server_ends_a_statement_that_waits_too_long() {
    let site = Site::postgres().await;
    let builder = PostgresStore::builder(&site.address).statement_timeout(Duration::from_secs(1));
    let store = builder.connect().await.unwrap();
    let lock = connect(&site.address).await;
    lock.batch_execute("BEGIN; LOCK tooldef_records")
        .await
        .unwrap();
    let error = put(&store, "a", "").await.unwrap_err();
    assert!(error.to_string().contains("statement timeout"), "{error}");

    lock.batch_execute("COMMIT").await.unwrap();
    assert_eq!(get(&store, "a").await.unwrap(), None);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_claim_that_was_given_up_behind_a_lock_is_not_made_later() {
    let site = Site::postgres().await;
    let store = site.open().await;
    let lock = connect(&site.address).await;
    lock.batch_execute("BEGIN; LOCK tooldef_records")
        .await
        .unwrap();
    tokio::select! {
        found = put(&*store, "a", "") => panic!("it did not wait: {found:?}"),
        () = until_one_is_blocked(&site) => {}
    }
    // Taking the lock again waits for the end of the claim's transaction.
    lock.batch_execute("COMMIT; BEGIN; LOCK tooldef_records; COMMIT")
        .await
        .unwrap();
    assert_eq!(site.count("true").await, 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_outlives_the_runtime_that_opened_it() {
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let site = runtime().block_on(Site::postgres());
    let store = runtime().block_on(site.open());
    assert!(runtime().block_on(claim(&*store, "a", "owner")).unwrap());
}

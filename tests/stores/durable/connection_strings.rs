//! Connection strings in the forms that hosts hand out, and passwords that change.

use std::sync::{Arc, Mutex};

use tokio::net::TcpListener;
use tooldef::store::PostgresStore;

use super::proxy::Proxy;
use super::site::Site;
use crate::rows::{get, put};

/// `DECOY` is a port that never answers, and the folder `none` has no socket.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_form_reaches_the_server_that_libpq_would() {
    let site = Site::postgres().await;
    let over_tcp = [
        "postgresql://tooldef:SECRET@127.0.0.1:DECOY/postgres?port=PORT&OURS",
        "postgres://other:wrong@:PORT/other?host=127.0.0.1&user=tooldef&password=SECRET&dbname=postgres&OURS",
        "postgres:///postgres?host=DIR/none&host=localhost&port=PORT&user=tooldef&password=SECRET&OURS",
        "postgres://tooldef:SECRET@DIR%2Fnone:DECOY,localhost:PORT/postgres?target_session_attrs=primary&OURS",
        "URL?sslmode=require&supa=base-pooler.x&pgbouncer=true&connection_limit=1&OURS",
        "URL?gssencmode=disable&keepalives_count=3&client_encoding=UTF8&sslsni=1&options=&OURS",
        " URL?load_balance_hosts=random&fallback_application_name=unused&OURS\n",
        "host=127.0.0.1 port=PORT dbname=postgres user=tooldef password=SECRET sslmode=require PAIRS",
        "hostaddr = '127.0.0.1'\tport= PORT\ndbname ='post\\gres' user=tool\\def password='SECRET' PAIRS",
    ];
    let over_the_socket = [
        "postgres://tooldef:SECRET@localhost:PORT/postgres?host=DIR&OURS",
        "postgres://tooldef:SECRET@:PORT/postgres?host=DIR&sslmode=require&OURS",
        "postgres://tooldef:SECRET@DIR:PORT,localhost:PORT/postgres?sslmode=require&OURS",
        "host=DIR port=PORT dbname=postgres user=tooldef password=SECRET sslmode=require PAIRS",
    ];
    let decoy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let decoy_port = decoy.local_addr().unwrap().port().to_string();
    let server = site.server();
    let folder = server.folder.to_str().unwrap();
    let forms = over_tcp.iter().chain(&over_the_socket);
    for (number, form) in forms.enumerate() {
        let label = format!("{}_{number}", site.name);
        let ours = format!("schema={}&application_name={label}", site.name);
        let folder = if form.contains("PAIRS") {
            folder.to_owned()
        } else {
            folder.replace('/', "%2F")
        };
        let text = form
            .replace("URL", &server.url)
            .replace("SECRET", server.password())
            .replace("PORT", server.port())
            .replace("DECOY", &decoy_port)
            .replace("OURS", &ours)
            .replace("PAIRS", &ours.replace('&', " "))
            .replace("DIR", &folder);
        let store = PostgresStore::connect(&text).await;
        let store = store.unwrap_or_else(|error| panic!("{form}: {error}"));
        put(&store, &label, "").await.unwrap();

        assert_eq!(site.count(&format!("key = '{label}'")).await, 1, "{form}");
        let uses_the_socket = format!(
            "SELECT DISTINCT (client_port = -1)::text FROM pg_stat_activity
             WHERE application_name = '{label}' AND state IS NOT NULL"
        );
        let wanted = over_the_socket.contains(form).to_string();
        assert_eq!(site.column(&uses_the_socket).await, [wanted], "{form}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_user_and_a_password_may_hold_any_character() {
    let site = Site::postgres().await;
    let name = &site.name;
    site.execute(&format!(
        r#"CREATE ROLE "{name}@project.iam" LOGIN PASSWORD 'it''s \ a://ö&=+';
           GRANT ALL ON SCHEMA {name} TO "{name}@project.iam""#
    ))
    .await;
    let port = site.server().port();
    let encoded = "it's%20%5C%20a:%2F%2F%C3%B6%26=+";
    let forms = [
        format!(
            "postgres://{name}%40project.iam:{encoded}@localhost:{port}/postgres?schema={name}"
        ),
        format!(
            "postgres://localhost:{port}/postgres?schema={name}&user={name}@project.iam&password={encoded}"
        ),
        format!(
            r"host=localhost port={port} dbname=postgres schema={name} user={name}@project.iam password='it\'s \\ a://ö&=+'"
        ),
    ];
    for form in forms {
        let store = PostgresStore::connect(&form).await;
        store.unwrap_or_else(|error| panic!("{form}: {error}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn each_new_connection_asks_for_the_password() {
    let site = Site::postgres().await;
    let name = &site.name;
    site.execute(&format!(
        "CREATE ROLE {name} LOGIN PASSWORD 'monday'; GRANT ALL ON SCHEMA {name} TO {name}"
    ))
    .await;
    let proxy = Proxy::start(&site).await;
    let vault = Arc::new(Mutex::new(Ok("monday")));
    let secret = vault.clone();
    let builder = PostgresStore::builder(&format!("{}&user={name}", proxy.address))
        .password(move || std::future::ready(secret.lock().unwrap().map(str::to_owned)));
    assert!(!format!("{builder:?}").contains(site.server().password()));
    let store = builder.connect().await.unwrap();

    site.execute(&format!("ALTER ROLE {name} PASSWORD 'tuesday'"))
        .await;
    proxy.cut_next_commit();
    let error = get(&store, "a").await.unwrap_err().to_string();
    assert!(
        error.contains("authentication failed") && !error.contains("monday"),
        "{error}"
    );

    *vault.lock().unwrap() = Err("the vault is sealed");
    let error = get(&store, "a").await.unwrap_err().to_string();
    assert!(error.contains("the vault is sealed"), "{error}");

    *vault.lock().unwrap() = Ok("tuesday");
    assert_eq!(get(&store, "a").await.unwrap(), None);
}

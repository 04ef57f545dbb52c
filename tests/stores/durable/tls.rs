//! TLS against a real server, whose certificate is for the name `localhost`.

use tooldef::store::{PostgresStore, Record, Store};

use super::server::Server;
use super::site::Site;

const ENCRYPTED: Result<bool, &str> = Ok(true);
const PLAIN: Result<bool, &str> = Ok(false);

/// Each case is a host, options, and whether the connection is encrypted or why it is refused.
async fn expect(site: &Site, cases: &[(&str, &str, Result<bool, &str>)]) {
    let folder = site.server.as_ref().unwrap().folder.to_str().unwrap();
    let folder = folder.replace('/', "%2F");
    for (host, options, wanted) in cases {
        let label = format!("case_{}", fastrand::u64(..));
        let url = site.address.replace("127.0.0.1", host);
        let url = format!("{url}&application_name={label}&{options}").replace("DIR", &folder);
        match (PostgresStore::connect(&url).await, wanted) {
            (Ok(store), Ok(encrypted)) => {
                assert_eq!(
                    store.insert(&Record::new(&label, "owner")).await.unwrap(),
                    None
                );
                let used = format!(
                    "SELECT DISTINCT ssl::text FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                     WHERE application_name = '{label}' AND state IS NOT NULL"
                );
                assert_eq!(
                    site.column(&used).await,
                    [encrypted.to_string()],
                    "{host} {options}"
                );
            }
            (Err(error), Err(reason)) if error.to_string().contains(reason) => {}
            (got, _) => panic!("{host} {options}: wanted {wanted:?}, got {got:?}"),
        }
    }
}

#[tokio::test]
async fn each_mode_checks_what_it_does_in_libpq() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let name = "localhost";
    let address = "127.0.0.1";
    let stranger = Err("UnknownIssuer");
    let wrong_name = Err("not valid for name");
    let cases = [
        (name, "", PLAIN),
        (name, "sslmode=disable", PLAIN),
        (address, "sslmode=prefer", ENCRYPTED),
        (address, "sslmode=require", ENCRYPTED),
        (
            name,
            "sslmode=require&sslrootcert=DIR/self-signed.crt",
            stranger,
        ),
        (
            address,
            "sslmode=verify-ca&sslrootcert=DIR/ca.crt",
            ENCRYPTED,
        ),
        (
            name,
            "sslmode=verify-ca&sslrootcert=DIR/self-signed.crt",
            stranger,
        ),
        (
            name,
            "sslmode=verify-full&sslrootcert=DIR/ca.crt",
            ENCRYPTED,
        ),
        (
            address,
            "sslmode=verify-full&sslrootcert=DIR/ca.crt",
            wrong_name,
        ),
        (name, "sslmode=verify-full", Err("certificate")),
        (name, "sslrootcert=system", Err("certificate")),
        (name, "sslrootcert=DIR/ca.crt", ENCRYPTED),
        (address, "sslrootcert=DIR/ca.crt", wrong_name),
        ("DIR", "sslmode=require", PLAIN),
    ];
    expect(&site, &cases).await;
}

#[tokio::test]
async fn a_server_may_be_its_own_root_or_have_no_tls() {
    let Some(server) = Server::private() else {
        return;
    };
    let site = Site::on(server).await;
    let server = site.server.as_ref().unwrap();
    let restart_with = async |settings: &[&str]| {
        for setting in settings {
            site.execute(&format!("ALTER SYSTEM SET {setting}")).await;
        }
        server.control("stop");
        server.control("start");
    };

    restart_with(&[
        "ssl_cert_file = '../self-signed.crt'",
        "ssl_key_file = '../self-signed.key'",
    ])
    .await;
    let cases = [
        ("localhost", "sslrootcert=DIR/self-signed.crt", ENCRYPTED),
        (
            "127.0.0.1",
            "sslrootcert=DIR/self-signed.crt",
            Err("not valid for name"),
        ),
        ("localhost", "sslrootcert=DIR/ca.crt", Err("certificate")),
    ];
    expect(&site, &cases).await;

    restart_with(&["ssl = off"]).await;
    let cases = [
        ("localhost", "sslmode=prefer", PLAIN),
        ("localhost", "sslmode=require", Err("does not support TLS")),
        (
            "localhost",
            "sslrootcert=DIR/ca.crt",
            Err("does not support TLS"),
        ),
    ];
    expect(&site, &cases).await;
}

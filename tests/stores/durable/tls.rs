//! TLS against a real server, whose certificate is for the name `localhost`.

use std::fs;
use std::process::Command;

use tooldef::store::PostgresStore;

use super::server::Server;
use super::site::Site;
use crate::rows::put;

const ENCRYPTED: Result<bool, &str> = Ok(true);
const PLAIN: Result<bool, &str> = Ok(false);

/// Each case is a host, options, and whether the connection is encrypted or why it is refused.
async fn expect(site: &Site, cases: &[(&str, &str, Result<bool, &str>)]) {
    let folder = site.server().folder.to_str().unwrap();
    let folder = folder.replace('/', "%2F");
    for (host, options, wanted) in cases {
        let label = format!("case_{}", fastrand::u64(..));
        let url = site.address.replace("127.0.0.1", host);
        let url = format!("{url}&application_name={label}&{options}").replace("DIR", &folder);
        match (PostgresStore::connect(&url).await, wanted) {
            (Ok(store), Ok(encrypted)) => {
                put(&store, &label, "").await.unwrap();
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

async fn restart_with(site: &Site, settings: &[&str]) {
    for setting in settings {
        site.execute(&format!("ALTER SYSTEM SET {setting}")).await;
    }
    site.server().control("stop");
    site.server().control("start");
}

/// Makes `NAME.crt` for `server.key` as PostgreSQL's manual does. With OpenSSL before 3.2 that is
/// an X.509 version 1 certificate.
fn sign_without_extensions(site: &Site, name: &str) {
    let script = format!(
        "openssl req -new -key server.key -subj /CN={name} |
         openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 2 -out {name}.crt"
    );
    let mut shell = Command::new("sh");
    let ended = shell
        .args(["-c", &script])
        .current_dir(&site.server().folder)
        .output()
        .unwrap();
    assert!(ended.status.success(), "{ended:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_mode_checks_what_it_does_in_libpq() {
    let site = Site::postgres().await;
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
        (
            name,
            "host=DIR&sslmode=verify-full&sslrootcert=missing.pem",
            PLAIN,
        ),
        (address, "ssl=true&sslsni=0", ENCRYPTED),
        (name, "ssl=true&sslmode=verify-full", Err("certificate")),
        ("", "hostaddr=127.0.0.1&sslmode=require", ENCRYPTED),
        (
            name,
            "sslmode=prefer&sslrootcert=DIR/self-signed.crt",
            stranger,
        ),
        (
            name,
            "sslrootcert=DIR/self-signed.crt",
            Err("`sslrootcert=FILE`"),
        ),
    ];
    expect(&site, &cases).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_may_be_its_own_root_or_have_no_tls() {
    let server = Server::private();
    let site = Site::on(server).await;
    restart_with(
        &site,
        &[
            "ssl_cert_file = '../self-signed.crt'",
            "ssl_key_file = '../self-signed.key'",
        ],
    )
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

    restart_with(&site, &["ssl = off"]).await;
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

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn old_certificates_and_ciphers_are_met_as_libpq_meets_them() {
    let server = Server::private();
    let site = Site::on(server).await;
    sign_without_extensions(&site, "localhost");
    let cases = [
        ("localhost", "sslmode=require", ENCRYPTED),
        ("localhost", "sslmode=prefer", ENCRYPTED),
        (
            "localhost",
            "sslmode=verify-ca&sslrootcert=DIR/localhost.crt",
            ENCRYPTED,
        ),
        (
            "localhost",
            "sslmode=verify-ca&sslrootcert=DIR/self-signed.crt",
            Err("certificate"),
        ),
    ];
    restart_with(&site, &["ssl_cert_file = '../localhost.crt'"]).await;
    expect(&site, &cases).await;
    restart_with(&site, &["ssl_max_protocol_version = 'TLSv1.2'"]).await;
    expect(&site, &cases).await;

    // rustls has no CBC ciphers.
    restart_with(&site, &["ssl_ciphers = 'ECDHE-ECDSA-AES128-SHA'"]).await;
    let cases = [
        ("localhost", "sslmode=prefer", PLAIN),
        ("localhost", "sslmode=require", Err("TLS handshake")),
    ];
    expect(&site, &cases).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_may_ask_for_a_client_certificate() {
    let server = Server::private();
    let site = Site::on(server).await;
    sign_without_extensions(&site, "tooldef");
    let rules = "hostssl all all 127.0.0.1/32 cert\nhostnossl all all 127.0.0.1/32 password\n";
    fs::write(site.server().folder.join("data/pg_hba.conf"), rules).unwrap();
    restart_with(&site, &["ssl_ca_file = '../ca.crt'"]).await;
    let cases = [
        (
            "localhost",
            "sslrootcert=DIR/ca.crt&sslcert=DIR/tooldef.crt&sslkey=DIR/server.key",
            ENCRYPTED,
        ),
        ("localhost", "sslmode=require", Err("client certificate")),
        ("localhost", "sslmode=prefer", PLAIN),
        (
            "localhost",
            "sslmode=require&sslcert=DIR/tooldef.crt&sslkey=DIR/ca.crt",
            Err("`sslkey`"),
        ),
    ];
    expect(&site, &cases).await;
}

//! The PostgreSQL server that `.ci/postgres` started.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tokio_postgres::{Client, NoTls};

pub struct Server {
    pub url: String,
    pub pgbouncer_url: String,
    pub folder: PathBuf,
    /// The script that keeps a private server until its input is closed.
    keeper: Option<Child>,
}

impl Server {
    pub fn shared() -> Self {
        let url = env::var("TOOLDEF_TEST_POSTGRES").expect("run this test under .ci/postgres");
        let folder = env::var_os("TOOLDEF_TEST_POSTGRES_DIR").expect("set by .ci/postgres");
        Self {
            url,
            pgbouncer_url: env::var("TOOLDEF_TEST_PGBOUNCER").expect("set by .ci/postgres"),
            folder: folder.into(),
            keeper: None,
        }
    }

    /// A server for one test, which may stop it or change its settings.
    pub fn private() -> Self {
        Self::shared();
        let report = r#"echo "$TOOLDEF_TEST_POSTGRES $TOOLDEF_TEST_PGBOUNCER $TOOLDEF_TEST_POSTGRES_DIR"; cat"#;
        let mut keeper = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/postgres"))
            .args(["sh", "-c", report])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(keeper.stdout.take().unwrap()).lines().next();
        let line = line.expect("the server did not start").unwrap();
        let (url, rest) = line.split_once(' ').unwrap();
        let (pgbouncer_url, folder) = rest.split_once(' ').unwrap();
        Self {
            url: url.to_owned(),
            pgbouncer_url: pgbouncer_url.to_owned(),
            folder: folder.into(),
            keeper: Some(keeper),
        }
    }

    /// `start`, `stop` or `crash`.
    pub fn control(&self, action: &str) {
        assert!(self.keeper.is_some(), "other tests use this server");
        let status = Command::new(self.folder.join("control"))
            .arg(action)
            .status();
        assert!(status.unwrap().success(), "the server did not {action}");
    }

    pub fn port(&self) -> &str {
        self.url.rsplit([':', '/']).nth(1).unwrap()
    }

    pub fn password(&self) -> &str {
        self.url.split([':', '@']).nth(2).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(keeper) = &mut self.keeper {
            let _ = keeper.wait();
        }
    }
}

pub async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

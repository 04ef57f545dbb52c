//! Makes connections, and talks over them.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use tokio::time::timeout;
use tokio_postgres::config::{LoadBalanceHosts, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::sql::{Row, Statement};
use crate::util::error_chain;

pub(super) const NO_ANSWER: &str = "the server did not answer in time";

const PASSWORD_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type PasswordSource =
    Box<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

pub(super) struct Connection {
    pub(super) client: Client,
    pub(super) socket: Socket,
}

impl Connection {
    fn new<S>((client, socket): (Client, S)) -> Self
    where
        S: Future<Output = Result<(), tokio_postgres::Error>> + Send + 'static,
    {
        let socket = Socket(socket.boxed().fuse());
        Self { client, socket }
    }
}

/// The half of a connection that reads and writes. It is polled by whoever waits for an answer,
/// and not by a task of its own. So nothing is sent once that caller has gone, and an answer that
/// has arrived is never missed because such a task is queued behind thousands of others.
pub(super) struct Socket(Fuse<BoxFuture<'static, Result<(), tokio_postgres::Error>>>);

impl Socket {
    /// Runs `work`, which uses the client. If the connection ends, the client's requests fail.
    pub(super) async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            // Answers are read before `work` can judge them late, and its requests go out at once.
            let _ = self.0.poll_unpin(context);
            let output = work.as_mut().poll(context);
            if output.is_pending() {
                let _ = self.0.poll_unpin(context);
            }
            output
        })
        .await
    }

    /// Notices if the server closed the connection while it was idle.
    pub(super) fn is_closed(&mut self) -> bool {
        (&mut self.0).now_or_never();
        self.0.is_terminated()
    }
}

pub(super) struct Connector {
    pub(super) hosts: Vec<Config>,
    pub(super) tls: Option<MakeRustlsConnect>,
    pub(super) password: Option<PasswordSource>,
}

impl Connector {
    /// Connects to the first host that takes us.
    pub(super) async fn connect(&self) -> Result<Connection, String> {
        let mut hosts = self.hosts.clone();
        if let Some(source) = &self.password {
            let password = timeout(PASSWORD_TIMEOUT, source()).await;
            let password = password.unwrap_or_else(|elapsed| Err(elapsed.to_string()));
            let password = password.map_err(|cause| format!("there is no password: {cause}"))?;
            for host in &mut hosts {
                host.password(&password);
            }
        }
        if hosts
            .iter()
            .any(|host| host.get_load_balance_hosts() == LoadBalanceHosts::Random)
        {
            fastrand::shuffle(&mut hosts);
        }
        let mut causes = Vec::new();
        for host in hosts {
            // The driver's timeout covers only the socket. As much again is for the handshake.
            let limit = host.get_connect_timeout().copied().unwrap_or_default();
            match timeout(limit.saturating_mul(2), self.connect_to(host)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(error)) => causes.push(with_advice(describe(&error))),
                Err(_) => causes.push(NO_ANSWER.to_owned()),
            }
        }
        Err(causes.join("; "))
    }

    async fn connect_to(&self, mut host: Config) -> Result<Connection, tokio_postgres::Error> {
        let Some(tls) = &self.tls else {
            return host.connect(NoTls).await.map(Connection::new);
        };
        match host.connect(tls.clone()).await {
            Err(error) if host.get_ssl_mode() == SslMode::Prefer && is_about_tls(&error) => {
                let plain = host.ssl_mode(SslMode::Disable).connect(NoTls).await;
                plain.map(Connection::new).map_err(|_| error)
            }
            outcome => outcome.map(Connection::new),
        }
    }
}

/// The rows of all the statements in `sql`.
pub(super) async fn query(client: &Client, sql: &str) -> Result<Vec<Row>, tokio_postgres::Error> {
    let mut rows = Vec::new();
    for message in client.simple_query(sql).await? {
        if let SimpleQueryMessage::Row(found) = message {
            let mut row = Row::new();
            for column in 0..found.len() {
                row.push(found.try_get(column)?.map(str::to_owned));
            }
            rows.push(row);
        }
    }
    Ok(rows)
}

/// How many rows `statement` gives.
pub(super) async fn execute(
    client: &Client,
    statement: &Statement<'_>,
) -> Result<usize, tokio_postgres::Error> {
    if statement.parameters.is_empty() {
        return Ok(query(client, &statement.sql).await?.len());
    }
    let mut parameters: Vec<(&(dyn ToSql + Sync), Type)> = Vec::new();
    for text in &statement.parameters {
        parameters.push((text, Type::TEXT));
    }
    Ok(client.query_typed(&statement.sql, &parameters).await?.len())
}

/// The driver's own text is as bare as "db error", and the reason is in its sources. The server's
/// details are left out, since they can quote a row.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match error.as_db_error() {
        Some(refusal) => format!("{} (SQLSTATE {})", refusal.message(), refusal.code().code()),
        None => error_chain(error),
    }
}

/// Whether the handshake failed, or `pg_hba.conf` may take only plain connections. A certificate
/// that fails the user's own check is no reason to go without one. The driver keeps the kinds of
/// its errors private, which leaves their text.
fn is_about_tls(error: &tokio_postgres::Error) -> bool {
    let text = describe(error);
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || (text.contains("TLS handshake") && !text.contains("invalid peer certificate"))
}

/// Many hosts, such as RDS and Supabase, sign their certificates with a root of their own.
fn with_advice(mut cause: String) -> String {
    if cause.contains("UnknownIssuer") {
        cause.push_str("; name the host's root certificate with `sslrootcert=FILE`");
    }
    cause
}

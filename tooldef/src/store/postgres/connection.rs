//! Makes connections.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use tokio::time::timeout;
use tokio_postgres::config::{LoadBalanceHosts, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::fault::{NO_ANSWER, describe};

const PASSWORD_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type PasswordSource =
    Box<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

pub(super) struct Connection {
    pub(super) client: Client,
    pub(super) socket: Socket,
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
    pub(super) tls: MakeRustlsConnect,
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
        let is_balanced = |host: &Config| host.get_load_balance_hosts() == LoadBalanceHosts::Random;
        if hosts.iter().any(is_balanced) {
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
        let (client, socket) = match host.connect(self.tls.clone()).await {
            Err(error) if host.get_ssl_mode() == SslMode::Prefer && is_about_tls(&error) => {
                let plain = host.ssl_mode(SslMode::Disable).connect(self.tls.clone());
                plain.await.map_err(|_| error)?
            }
            outcome => outcome?,
        };
        let socket = Socket(socket.boxed().fuse());
        Ok(Connection { client, socket })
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

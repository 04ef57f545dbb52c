//! Connections: making them, lending them, and dropping those that may be broken.

use std::error::Error;
use std::iter::successors;

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, Runtime};
use tokio_postgres::Row;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::ToSql;

use super::{sql, tls, url};
use crate::store::StoreError;
use crate::store::table::check_format;

const DEFAULT_SIZE: usize = 10;

pub(super) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(super) struct Connections(pub(super) Pool);

pub(super) enum Fault {
    /// The connection broke, so the statement may or may not have run.
    Lost(StoreError),
    Other(StoreError),
}

impl Connections {
    pub(super) async fn open(url: &str) -> Result<Self, StoreError> {
        let (config, trust) = url::parse(url).map_err(StoreError::new)?;
        let tls = tokio::task::spawn_blocking(move || tls::connector(&trust)).await;
        let tls = tls.map_err(StoreError::new)?.map_err(StoreError::new)?;
        // The driver's timeout is for each host's socket. This one covers the handshake too.
        let hosts = config.get_hosts().len().max(config.get_hostaddrs().len());
        let turns = u32::try_from(hosts + 1).unwrap_or(u32::MAX);
        let timeout = config
            .get_connect_timeout()
            .map(|each| each.saturating_mul(turns));
        let set_up = Hook::async_fn(|client, _| {
            Box::pin(async {
                client
                    .batch_execute(sql::SESSION)
                    .await
                    .map_err(HookError::Backend)
            })
        });
        let pool = Pool::builder(Manager::new(config, tls))
            .max_size(DEFAULT_SIZE)
            .runtime(Runtime::Tokio1)
            .create_timeout(timeout)
            .post_create(set_up);
        let connections = Self(pool.build().map_err(StoreError::new)?);
        connections.prepare_tables().await?;
        Ok(connections)
    }

    /// Tables that exist are left alone, so a role without the right to create can use them.
    async fn prepare_tables(&self) -> Result<(), StoreError> {
        let mut client = self.borrow().await?;
        let survey = async {
            let transaction = client.transaction().await?;
            transaction.batch_execute(sql::LOCK_CREATION).await?;
            let found = transaction.query_one(sql::SURVEY, &[]).await?;
            let encoding: String = found.try_get(0)?;
            if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
                return Ok(Err(StoreError::new(format!(
                    "the database's encoding is {encoding}, which cannot hold every result; use UTF8"
                ))));
            }
            if !found.try_get::<_, bool>(1)? {
                transaction.batch_execute(sql::CREATE).await?;
            }
            let version = transaction.query_one(sql::FORMAT, &[]).await?.try_get(0)?;
            transaction.commit().await?;
            Ok::<_, tokio_postgres::Error>(check_format(version))
        };
        survey.await.map_err(|error| describe(&error))?
    }

    async fn borrow(&self) -> Result<Object, StoreError> {
        self.0.get().await.map_err(|error| match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                describe(&error)
            }
            PoolError::Timeout(_) => StoreError::new("the server did not answer in time"),
            other => describe(&other),
        })
    }

    /// Whether the statement changed a row.
    pub(super) async fn change(&self, sql: &str, values: Parameters<'_>) -> Result<bool, Fault> {
        let mut loan = Loan(None);
        let client = loan.0.insert(self.borrow().await?);
        let run = async {
            client
                .execute(&client.prepare_cached(sql).await?, values)
                .await
        };
        let changed = run.await.map_err(|error| self.fault(&error))?;
        loan.give_back();
        Ok(changed > 0)
    }

    pub(super) async fn query(&self, sql: &str, values: Parameters<'_>) -> Result<Vec<Row>, Fault> {
        let mut loan = Loan(None);
        let client = loan.0.insert(self.borrow().await?);
        let run = async {
            client
                .query(&client.prepare_cached(sql).await?, values)
                .await
        };
        let rows = run.await.map_err(|error| self.fault(&error))?;
        loan.give_back();
        Ok(rows)
    }

    fn fault(&self, error: &tokio_postgres::Error) -> Fault {
        // A server that has become a standby is as good as lost: its name may lead elsewhere now.
        let only_the_statement = error.as_db_error().is_some_and(|refusal| {
            refusal.parsed_severity() == Some(Severity::Error)
                && *refusal.code() != SqlState::READ_ONLY_SQL_TRANSACTION
        });
        if only_the_statement {
            return Fault::Other(describe(error));
        }
        // What broke one connection has probably broken the idle ones, which would each fail a call.
        self.0.retain(|_, _| false);
        Fault::Lost(describe(error))
    }
}

/// A connection in use. It is closed unless it is given back: after an error or a dropped future
/// it may be dead or still at work, and the next statement would queue behind that.
struct Loan(Option<Object>);

impl Loan {
    fn give_back(mut self) {
        self.0 = None;
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

/// Runs a statement that is safe to repeat, and runs it again if its connection breaks.
pub(super) async fn retrying<T, F>(statement: impl Fn() -> F) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, Fault>>,
{
    match statement().await {
        Err(Fault::Lost(_)) => Ok(statement().await?),
        outcome => Ok(outcome?),
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Other(error)
    }
}

impl From<Fault> for StoreError {
    fn from(fault: Fault) -> Self {
        let (Fault::Lost(error) | Fault::Other(error)) = fault;
        error
    }
}

/// The driver's own text is as bare as "db error", and the reason is in its sources. The server's
/// details are left out, since they can quote a row.
pub(super) fn describe(error: &(dyn Error + 'static)) -> StoreError {
    let refusal = error
        .downcast_ref()
        .and_then(tokio_postgres::Error::as_db_error);
    if let Some(refusal) = refusal {
        let message = refusal.message();
        let code = refusal.code().code();
        return StoreError::new(format!("{message} (SQLSTATE {code})"));
    }
    let chain = successors(Some(error), |&error| error.source());
    StoreError::new(
        chain
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": "),
    )
}

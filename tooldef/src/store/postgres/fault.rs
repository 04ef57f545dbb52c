//! How a statement fails, and the words for it.

use std::error::Error;
use std::iter::successors;

use tokio_postgres::error::{Severity, SqlState};

use crate::store::StoreError;

#[derive(Clone)]
pub(super) enum Fault {
    /// The statement may or may not have run, and another connection may do better.
    Lost(String),
    /// The server refused the statement, or there is no connection to be had.
    Refused(String),
}

pub(super) const NO_ANSWER: &str = "the server did not answer in time";

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        // A server that has become a standby is as good as lost: its name may lead elsewhere now.
        let only_the_statement = error.as_db_error().is_some_and(|refusal| {
            refusal.parsed_severity() == Some(Severity::Error)
                && *refusal.code() != SqlState::READ_ONLY_SQL_TRANSACTION
        });
        if only_the_statement {
            Self::Refused(describe(&error))
        } else {
            Self::Lost(describe(&error))
        }
    }
}

impl From<Fault> for StoreError {
    fn from(fault: Fault) -> Self {
        let (Fault::Lost(cause) | Fault::Refused(cause)) = fault;
        Self::new(cause)
    }
}

/// The driver's own text is as bare as "db error", and the reason is in its sources. The server's
/// details are left out, since they can quote a row.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    if let Some(refusal) = error.as_db_error() {
        let message = refusal.message();
        let code = refusal.code().code();
        return format!("{message} (SQLSTATE {code})");
    }
    let chain = successors(Some(error as &dyn Error), |&error| error.source());
    let texts: Vec<_> = chain.map(ToString::to_string).collect();
    texts.join(": ")
}

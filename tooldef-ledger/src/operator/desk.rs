//! How a person at the desk names a held call, and why their act may fail.

use std::error::Error;
use std::fmt;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::ROW_DIGITS;
use crate::store::StoreError;

/// Names one showing of a held call. A call that is held again with another plan or a new reason has
/// another, so a yes is never given to what its approver did not see.
///
/// It displays, parses and serialises as hexadecimal digits, which can stand in a URL.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ApprovalId([u8; 96]);

impl ApprovalId {
    pub(super) fn row_and_ticket(&self) -> (String, String) {
        let (row, ticket) = self.as_str().split_at(ROW_DIGITS);
        (row.to_owned(), ticket.to_owned())
    }

    fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl FromStr for ApprovalId {
    type Err = DeskError;

    fn from_str(text: &str) -> Result<Self, DeskError> {
        match <[u8; 96]>::try_from(text.as_bytes()) {
            Ok(digits) if digits.iter().all(u8::is_ascii_hexdigit) => Ok(Self(digits)),
            _ => Err(DeskError::NotWaiting),
        }
    }
}

impl fmt::Display for ApprovalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for ApprovalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ApprovalId({self})")
    }
}

impl Serialize for ApprovalId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for ApprovalId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(D::Error::custom)
    }
}

/// Why an act of the `Desk` was not recorded.
#[derive(Debug)]
#[non_exhaustive]
pub enum DeskError {
    /// No call with this id waits in this scope. It was answered, has expired, or has been held again
    /// with something new to show.
    NotWaiting,
    /// The approver has no name or, for a review, is the actor.
    NeedsReviewer,
    /// The call to forget is not valid, or has no finished key in this scope.
    NotFinished,
    /// The store failed. If the act may have landed, it is completed and audited once the store is
    /// back.
    Store(StoreError),
}

impl From<StoreError> for DeskError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl fmt::Display for DeskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotWaiting => "no call with this id is waiting",
            Self::NeedsReviewer => {
                "somebody other than the person who asked must approve this call"
            }
            Self::NotFinished => "no call has finished under this key",
            Self::Store(_) => "the store failed",
        })
    }
}

impl Error for DeskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}

//! The connections to one server, each opened again when it is lost.
//!
//! A server keeps state for a connection, such as a cart, a login or an open transaction. So each
//! scope, and each owner of credentials within it, has its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use http::HeaderMap;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tooldef_ledger::util::lock;

use super::ImportError;
use super::connection::{Connection, Endpoint, Target};
use super::failure::{Failure, NotOpened};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A request waits out a backoff of up to this long. A longer one is passed to its caller.
const MAX_BACKOFF_WAIT: Duration = Duration::from_secs(1);
/// Once an attempt to connect is this old, the failures before it no longer count.
const BACKOFF_RESET: Duration = Duration::from_secs(60);

/// How long to wait after this many failures in a row.
pub(super) fn backoff(failures: u32) -> Duration {
    let factor = 2u32.saturating_pow(failures);
    FIRST_BACKOFF.saturating_mul(factor).min(MAX_BACKOFF)
}

/// Whom a connection serves.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) owner: String,
    /// `None` for sessions without a scope, and for reading the list of tools.
    pub(super) scope: Option<String>,
}

/// A connection whose slot is not given up while this is held.
pub(super) struct Lease {
    pub(super) connection: Arc<Connection>,
    _request: Arc<()>,
}

#[derive(Default)]
pub(super) struct Pool(Mutex<HashMap<Key, Slot>>);

impl Pool {
    pub(super) async fn lease(
        &self,
        endpoint: &Arc<Endpoint>,
        key: Key,
        credentials: &HeaderMap,
        is_for_a_call: bool,
    ) -> Result<Lease, Failure> {
        let (opening, _request) = {
            let mut slots = lock(&self.0);
            let mut slot = match slots.remove(&key) {
                Some(slot) => slot,
                None => new_slot(&mut slots, endpoint, &key)?,
            };
            slot.last_used = Some(Instant::now());
            slot.has_served |= is_for_a_call;
            slot.credentials.send_replace(credentials.clone());
            let slot = slots.entry(key).or_insert(slot);
            (slot.opening(endpoint)?, slot.requests.clone())
        };
        let connection = opening.await.outcome.map_err(Failure::NotOpened)?;
        Ok(Lease {
            connection,
            _request,
        })
    }
}

fn new_slot(
    slots: &mut HashMap<Key, Slot>,
    endpoint: &Endpoint,
    key: &Key,
) -> Result<Slot, Failure> {
    // A connection that has only listed the tools holds nobody's state. Handing it on means that an
    // application with one scope runs one child.
    let unscoped = Key {
        owner: key.owner.clone(),
        scope: None,
    };
    if slots.get(&unscoped).is_some_and(|slot| !slot.has_served)
        && let Some(slot) = slots.remove(&unscoped)
    {
        return Ok(slot);
    }
    while slots.len() >= endpoint.max_sessions {
        let oldest_idle = slots
            .iter()
            .filter(|(_, slot)| Arc::strong_count(&slot.requests) == 1)
            .min_by_key(|(_, slot)| slot.last_used);
        match (oldest_idle, &endpoint.target) {
            (Some((key, _)), _) => slots.remove(&key.clone()),
            (None, Target::Command(_)) => return Err(Failure::Crowded),
            // A session over HTTP costs little beside its request, so it may pass the limit.
            (None, Target::Url { .. }) => break,
        };
    }
    Ok(Slot::default())
}

/// One key's connection.
#[derive(Default)]
struct Slot {
    latest: Option<Opening>,
    /// How many attempts in a row have failed, or were lost before they answered a call.
    failures: u32,
    /// The owner's newest headers, for the requests that the SDK makes by itself.
    credentials: watch::Sender<HeaderMap>,
    last_used: Option<Instant>,
    /// Whether a call was sent here, and so may have left state on the server.
    has_served: bool,
    /// Each request under way holds a clone.
    requests: Arc<()>,
}

/// An attempt to connect, which all the requests that need it wait for.
type Opening = Shared<BoxFuture<'static, Attempt>>;

#[derive(Clone)]
struct Attempt {
    outcome: Result<Arc<Connection>, NotOpened>,
    ended: Instant,
}

impl Slot {
    /// The attempt that is under way or has given a live connection, or else a new one.
    fn opening(&mut self, endpoint: &Arc<Endpoint>) -> Result<Opening, Failure> {
        let Some(latest) = &self.latest else {
            return Ok(self.open(endpoint, Duration::ZERO));
        };
        let Some(attempt) = latest.clone().now_or_never() else {
            return Ok(latest.clone());
        };
        let age = attempt.ended.elapsed();
        let was_healthy = match &attempt.outcome {
            Ok(connection) if !connection.is_lost() => return Ok(latest.clone()),
            Ok(connection) => connection.has_answered_a_call(),
            // The server is up, and the next credentials may be better.
            Err(error) => error.refusal.is_some(),
        };
        if was_healthy || age >= BACKOFF_RESET {
            self.failures = 0;
            return Ok(self.open(endpoint, Duration::ZERO));
        }
        let delay = backoff(self.failures).saturating_sub(age);
        if delay > MAX_BACKOFF_WAIT {
            let last_error = attempt.outcome.err().map(|failed| failed.error);
            return Err(Failure::BackingOff { delay, last_error });
        }
        self.failures = self.failures.saturating_add(1);
        Ok(self.open(endpoint, delay))
    }

    /// Connects in a task of its own. Otherwise a server that needs ten seconds to start could
    /// never be restarted by calls that time out after five.
    fn open(&mut self, endpoint: &Arc<Endpoint>, delay: Duration) -> Opening {
        let endpoint = endpoint.clone();
        let credentials = self.credentials.subscribe();
        // Dropping the set aborts the task, which stops a child that nobody wants any more.
        let mut task = JoinSet::new();
        task.spawn(async move {
            tokio::time::sleep(delay).await;
            let outcome = Connection::open(&endpoint, credentials).await;
            Attempt::ended_with(outcome.map(Arc::new))
        });
        let attempt = async move {
            if let Some(Ok(attempt)) = task.join_next().await {
                return attempt;
            }
            let error = ImportError::new("the task that connects panicked or was stopped");
            Attempt::ended_with(Err(error.into()))
        };
        self.latest.insert(attempt.boxed().shared()).clone()
    }
}

impl Attempt {
    fn ended_with(outcome: Result<Arc<Connection>, NotOpened>) -> Self {
        let ended = Instant::now();
        Self { outcome, ended }
    }
}

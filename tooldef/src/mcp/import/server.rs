//! A server that outlasts its connections. Each owner of credentials has one, which is opened
//! again when it is lost.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use http::HeaderMap;
use rmcp::model::{ClientRequest, ServerResult};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::call::{Caller, InjectTrace};
use super::connection::{Connection, Endpoint, Target};
use super::credentials::{FetchCredentials, header_map};
use super::failure::{Failure, NotOpened};
use super::parameter_headers::ParameterHeaders;
use super::{CredentialsRequest, ImportError};
use crate::ToolError;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A request waits out a backoff of up to this long. A longer one is passed to its caller.
const MAX_BACKOFF_WAIT: Duration = Duration::from_secs(1);
/// Once an attempt to connect is this old, the failures before it no longer count.
const BACKOFF_RESET: Duration = Duration::from_secs(60);
const MAX_OWNERS: usize = 256;
const MAX_IDLE: Duration = Duration::from_secs(600);

/// How long to wait after this many failures in a row.
pub(super) fn backoff(failures: u32) -> Duration {
    let factor = 2u32.saturating_pow(failures);
    FIRST_BACKOFF.saturating_mul(factor).min(MAX_BACKOFF)
}

pub(super) struct Server {
    pub(super) prefix: String,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) credentials: Option<FetchCredentials>,
    pub(super) inject_trace: Option<InjectTrace>,
    /// By the owner of the credentials.
    pub(super) slots: Mutex<HashMap<String, Slot>>,
}

/// Credentials whose headers have been checked.
#[derive(Default, PartialEq)]
struct Identity {
    owner: String,
    headers: HeaderMap,
}

impl Server {
    /// Sends a request for a caller or, with none, for the host.
    ///
    /// It is sent again only after a failure that proves that it did not run: once on a new
    /// connection, and once with new credentials.
    pub(super) async fn request(
        &self,
        request: ClientRequest,
        caller: Option<&Caller>,
    ) -> Result<ServerResult, Failure> {
        let mut identity = before_deadline(caller, self.identity(caller, false)).await?;
        let mut reconnected = false;
        let mut refreshed = false;
        loop {
            let answer = async {
                let connection = before_deadline(caller, self.connection(&identity)).await?;
                let context = caller.map(|caller| &caller.context);
                let headers = identity.headers.clone();
                let answer = connection.send(request.clone(), headers, context).await;
                if matches!(answer, Err(Failure::Lost)) {
                    connection.signals.lost.cancel();
                }
                answer
            };
            match answer.await {
                Err(Failure::Lost) if !reconnected => reconnected = true,
                Err(failure) if failure.is_unauthorised() && !refreshed => {
                    let fresh = before_deadline(caller, self.identity(caller, true)).await?;
                    if fresh == identity {
                        return Err(failure);
                    }
                    identity = fresh;
                    refreshed = true;
                }
                answer => return answer,
            }
        }
    }

    /// The connection on which the list of tools is read.
    pub(super) async fn host_connection(&self) -> Result<Arc<Connection>, Failure> {
        let identity = self.identity(None, false).await?;
        self.connection(&identity).await
    }

    /// Only HTTP has headers, so a child's annotations need not be valid.
    pub(super) fn parameter_headers(&self, schema: &Value) -> Result<ParameterHeaders, String> {
        match self.endpoint.target {
            Target::Command(_) => Ok(ParameterHeaders::default()),
            Target::Url { .. } => ParameterHeaders::of(schema),
        }
    }

    async fn identity(
        &self,
        caller: Option<&Caller>,
        was_refused: bool,
    ) -> Result<Identity, Failure> {
        let Some(fetch) = &self.credentials else {
            return Ok(Identity::default());
        };
        let request = CredentialsRequest {
            state: caller.map(|caller| caller.state.clone()),
            session_id: caller.map(|caller| caller.context.session_id().to_owned()),
            scope: caller.and_then(|caller| caller.scope.clone()),
            actor: caller.and_then(|caller| caller.actor.clone()),
            was_refused,
        };
        let credentials = fetch(request).await.map_err(Failure::NoCredentials)?;
        let headers = header_map(&credentials.headers).map_err(|error| {
            Failure::NoCredentials(ToolError::internal(error.under(self.prefix.clone())))
        })?;
        Ok(Identity {
            owner: credentials.owner,
            headers,
        })
    }

    async fn connection(&self, identity: &Identity) -> Result<Arc<Connection>, Failure> {
        let opening = {
            let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
            if !slots.contains_key(&identity.owner) {
                make_room(&mut slots);
            }
            let slot = slots
                .entry(identity.owner.clone())
                .or_insert_with(Slot::new);
            slot.last_used = Instant::now();
            slot.credentials.send_replace(identity.headers.clone());
            slot.opening(&self.endpoint)?
        };
        opening.await.outcome.map_err(Failure::NotOpened)
    }
}

/// Gives up a little before the call times out. The dispatcher would report a timeout as a possible
/// effect, although the request has not been sent.
async fn before_deadline<T>(
    caller: Option<&Caller>,
    preparation: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let Some(deadline) = caller.and_then(|caller| caller.context.deadline()) else {
        return preparation.await;
    };
    let left = Instant::from_std(deadline).saturating_duration_since(Instant::now());
    let prepared = tokio::time::timeout(left - left / 10, preparation).await;
    prepared.unwrap_or(Err(Failure::NotReady))
}

/// A running call holds its connection, so it is not disturbed when its slot goes.
fn make_room(slots: &mut HashMap<String, Slot>) {
    slots.retain(|_, slot| slot.last_used.elapsed() < MAX_IDLE);
    if slots.len() >= MAX_OWNERS
        && let Some((oldest, _)) = slots.iter().min_by_key(|(_, slot)| slot.last_used)
    {
        slots.remove(&oldest.clone());
    }
}

/// One owner's connection.
pub(super) struct Slot {
    latest: Option<Opening>,
    /// How many attempts in a row have failed, or were lost before they answered a call.
    failures: u32,
    /// The owner's newest headers, for the requests that the SDK makes by itself.
    credentials: watch::Sender<HeaderMap>,
    last_used: Instant,
}

/// An attempt to connect, which all the requests that need it wait for.
type Opening = Shared<BoxFuture<'static, Attempt>>;

#[derive(Clone)]
struct Attempt {
    outcome: Result<Arc<Connection>, NotOpened>,
    ended: Instant,
}

impl Slot {
    fn new() -> Self {
        Self {
            latest: None,
            failures: 0,
            credentials: watch::Sender::default(),
            last_used: Instant::now(),
        }
    }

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
            let joined = task.join_next().await.and_then(Result::ok);
            let broken = || ImportError::new("the task that connects panicked or was stopped");
            joined.unwrap_or_else(|| Attempt::ended_with(Err(broken().into())))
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

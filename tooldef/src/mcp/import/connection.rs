//! One conversation with a server: how it is opened, and how a request is sent on it.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::HeaderMap;
use rmcp::model::{
    CancelledNotificationParam, ClientCapabilities, ClientConfig, ClientRequest, GetExtensions,
    ProtocolVersion, RequestId, ServerResult, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
    RunningService, Subscription,
};
use rmcp::{Peer, RoleClient};
use tokio::sync::watch;
use tokio::time::timeout;

use super::ImportError;
use super::child::Child;
use super::exchange::{ExchangeError, HttpError};
use super::failure::{Failure, NotOpened};
use super::http::HttpClient;
use super::transport::{Signals, SignedIn, Watched};
use crate::{CancellationToken, Context};

/// How long a cancelled call waits for its notice to go out. The process may be about to end.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

/// Where a server is, and the limits on talking to it.
pub(super) struct Endpoint {
    pub(super) target: Target,
    pub(super) timeout: Duration,
    pub(super) reply_bytes: usize,
    pub(super) max_sessions: usize,
}

pub(super) enum Target {
    Command(Box<dyn Fn() -> Command + Send + Sync>),
    Url {
        url: String,
        client: reqwest::Client,
    },
}

/// Dropping it ends the session, and stops a child process.
pub(super) struct Connection {
    client: RunningService<RoleClient, ClientConfig>,
    pub(super) signals: Arc<Signals>,
    answered_a_call: AtomicBool,
}

impl Connection {
    /// Asks for the stateless revision first. Many older servers refuse, or end at once, if the
    /// first request is not `initialize`, so they get a second start that opens with that.
    pub(super) async fn open(
        endpoint: &Endpoint,
        credentials: watch::Receiver<HeaderMap>,
    ) -> Result<Self, NotOpened> {
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        let opened = timeout(endpoint.timeout, async {
            let mut started = Self::start(endpoint, credentials.clone(), newest).await?;
            if started.as_ref().is_err_and(shows_an_old_server) {
                started =
                    Self::start(endpoint, credentials, ClientLifecycleMode::Initialize).await?;
            }
            Ok(started?)
        });
        opened.await.map_err(|_| {
            ImportError::new(format!("it did not answer within {:?}", endpoint.timeout))
        })?
    }

    /// The outer error is for a child that did not start, and the inner one for its handshake.
    async fn start(
        endpoint: &Endpoint,
        credentials: watch::Receiver<HeaderMap>,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Result<Self, ClientInitializeError>, ImportError> {
        let config = ClientConfig::new(ClientCapabilities::default(), crate::mcp::this_library())
            .with_protocol_version(ProtocolVersion::V_2025_11_25);
        let signals = Arc::<Signals>::default();
        let client = match &endpoint.target {
            Target::Command(command) => {
                let transport = Watched {
                    transport: Child::start(command(), endpoint.reply_bytes)?,
                    signals: signals.clone(),
                };
                config.serve_with_lifecycle(transport, lifecycle).await
            }
            Target::Url { url, client } => {
                let client = HttpClient {
                    client: client.clone(),
                    credentials,
                    signals: signals.clone(),
                    reply_bytes: endpoint.reply_bytes,
                };
                let transport = Watched {
                    transport: client.into_transport(url),
                    signals: signals.clone(),
                };
                config.serve_with_lifecycle(transport, lifecycle).await
            }
        };
        Ok(client.map(|client| Self {
            client,
            signals,
            answered_a_call: AtomicBool::new(false),
        }))
    }

    pub(super) fn is_lost(&self) -> bool {
        self.signals.lost.is_cancelled() || self.client.is_transport_closed()
    }

    pub(super) fn has_answered_a_call(&self) -> bool {
        self.answered_a_call.load(Ordering::Relaxed)
    }

    /// Sends one request, and reports its progress to the call's `context`. If the call is
    /// cancelled, or the future is dropped, the server is told to cancel too.
    pub(super) async fn send(
        &self,
        mut request: ClientRequest,
        credentials: HeaderMap,
        context: Option<&Context>,
    ) -> Result<ServerResult, Failure> {
        let mut progress = self.signals.expect_progress();
        request.extensions_mut().insert(progress.token.clone());
        request.extensions_mut().insert(SignedIn(credentials));
        let options = PeerRequestOptions::no_options();
        let cancellation = match context {
            Some(context) => context.cancellation().clone(),
            None => CancellationToken::new(),
        };
        let sending = self.client.send_cancellable_request(request, options);
        let sent = match cancellation.run_until_cancelled(sending).await {
            Some(Ok(sent)) => sent,
            Some(Err(_)) => return Err(Failure::Lost),
            None => return Err(Failure::NotReady),
        };
        let mut cancel = CancelOnDrop {
            peer: &self.client,
            id: Some(sent.id.clone()),
        };
        let mut answer = std::pin::pin!(sent.await_response());
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut answer => break answer,
                () = cancellation.cancelled() => {
                    let notice = CancelledNotificationParam::new(cancel.id.take(), None);
                    let _ = timeout(CANCEL_TIMEOUT, self.client.notify_cancelled(notice)).await;
                    return Err(Failure::Cancelled);
                }
                Some(report) = progress.reports.recv() => {
                    if let Some(context) = context {
                        context.report(report);
                    }
                }
            }
        };
        cancel.id = None;
        if let Some(context) = context {
            while let Ok(report) = progress.reports.try_recv() {
                context.report(report);
            }
            if answer.is_ok() {
                self.answered_a_call.store(true, Ordering::Relaxed);
            }
        }
        answer.map_err(Failure::from)
    }

    /// In the stateless revision, a server tells of a changed list only on a subscription.
    pub(super) async fn subscribe(&self) -> Option<Subscription> {
        let server = self.client.peer_info()?;
        let notifies = server.capabilities.tools.as_ref()?.list_changed == Some(true);
        if !notifies || server.protocol_version.has_initialize() {
            return None;
        }
        let filter = SubscriptionFilter::builder().tools_list_changed().build();
        self.client.listen(filter).await.ok()
    }
}

/// Whether a failure of `server/discover` shows a server that wants `initialize`. An outage, a
/// refusal of the credentials and an error of the stateless revision show nothing of the kind.
fn shows_an_old_server(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::JsonRpcError(_) => false,
        ClientInitializeError::NoCompatibleProtocolVersion {
            server_supported, ..
        } => server_supported.iter().any(ProtocolVersion::has_initialize),
        ClientInitializeError::TransportError { error, .. } => match error.error.downcast_ref() {
            Some(HttpError::Client(ExchangeError::Refused(refusal))) => {
                refusal.rejects_the_method()
            }
            Some(HttpError::Client(ExchangeError::Network(error))) => !error.is_connect(),
            _ => true,
        },
        _ => true,
    }
}

/// Tells the server to cancel a request whose future is dropped, as a read-only call's is.
struct CancelOnDrop<'a> {
    peer: &'a Peer<RoleClient>,
    /// `None` once the request has been answered.
    id: Option<RequestId>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let peer = self.peer.clone();
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}

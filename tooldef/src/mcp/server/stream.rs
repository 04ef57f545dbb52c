//! The stdio transport, over any pair of streams. The SDK's own passes over a line that it cannot
//! read in silence, and drops the calls that are running when its input ends.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt};
use tokio::io::{AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, watch};

use super::Server;
use super::handler::{Core, Delivery, Handler};
use super::message::{self, TAIL_BYTES};
use super::shutdown::LAST_ANSWERS;
use crate::Session;

/// The ids of the requests that await an answer.
type Open = watch::Sender<HashSet<RequestId>>;

pub(super) async fn serve<S: Send + Sync + 'static>(
    server: Server<S>,
    session: Session<S>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let requested = server.shutdown.clone();
    let core = Core::new(server);
    let _calls_end_with_the_server = core.shutdown.calls.clone().drop_guard();
    let (inbox, incoming) = mpsc::channel(16);
    let (outbox, outgoing) = mpsc::channel(16);
    let open = Open::default();
    let channels = Channels {
        incoming,
        outbox: outbox.clone(),
        open: open.clone(),
    };
    let reader = Reader {
        core: core.clone(),
        session,
        inbox,
        outbox,
        open,
    };
    let mut writing = std::pin::pin!(write(outgoing, output));
    let served = async { tokio::try_join!(reader.run(input), speak(core.clone(), channels)) };
    let written = tokio::select! {
        biased;
        served = served => {
            // A client may be slow to read, but it cannot hold up the host's shutdown.
            let patience = async {
                requested.cancelled().await;
                tokio::time::sleep(LAST_ANSWERS).await;
            };
            tokio::select! {
                written = &mut writing => served.and(written),
                () = patience => served.map(drop),
            }
        }
        written = &mut writing => written,
    };
    match written {
        // That is how a client leaves.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

async fn speak<S: Send + Sync + 'static>(core: Arc<Core<S>>, channels: Channels) -> io::Result<()> {
    let mirrored = None;
    match rmcp::serve_server(Handler { core, mirrored }, channels).await {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error.to_string())),
    }
}

async fn write(
    mut outgoing: mpsc::Receiver<ServerJsonRpcMessage>,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(message) = outgoing.recv().await {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        output.write_all(&line).await?;
        output.flush().await?;
    }
    Ok(())
}

struct Reader<S> {
    core: Arc<Core<S>>,
    session: Session<S>,
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    outbox: mpsc::Sender<ServerJsonRpcMessage>,
    open: Open,
}

impl<S: Send + Sync + 'static> Reader<S> {
    /// The SDK sees its input end only when this returns, with every request answered.
    async fn run(self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let shutdown = &self.core.shutdown;
        let read = self.read(BufReader::with_capacity(64 << 10, input));
        let read = shutdown.closing.run_until_cancelled(read).await;
        let mut open = self.open.subscribe();
        let idle = async { open.wait_for(HashSet::is_empty).await.is_ok() };
        shutdown.drain(idle).await;
        read.unwrap_or(Ok(()))
    }

    async fn read(&self, mut input: impl AsyncBufRead + Unpin) -> io::Result<()> {
        let limit = self.core.message_limit();
        loop {
            let mut line = Vec::new();
            if read_line(&mut input, limit + 1, &mut line).await? == 0 {
                return Ok(());
            }
            let rejection = if line.len() > limit && !line.ends_with(b"\n") {
                let tail = skip_line(&mut input, &line).await?;
                Some(message::rejection(message::too_large(limit), &line, &tail))
            } else {
                let error = self.deliver(&line).await.err();
                error.map(|error| message::rejection(error, &line, &line))
            };
            if let Some(rejection) = rejection {
                // If the output is closed, the writer reports it.
                let _ = self.outbox.send(rejection).await;
            }
        }
    }

    async fn deliver(&self, line: &[u8]) -> Result<(), ErrorData> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let lifted = message::lift(line)?;
        let Some(mut message) = lifted.parse()? else {
            return Ok(());
        };
        let Ok(place) = self.inbox.reserve().await else {
            return Ok(());
        };
        match &message {
            JsonRpcMessage::Request(request) => self.expect_answer(&request.id)?,
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification {
                    close(&self.open, cancelled.params.request_id.as_ref());
                }
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
        }
        message.insert_extension(Arc::new(Delivery {
            session: self.session.clone(),
            arguments: lifted.arguments.to_owned(),
        }));
        place.send(message);
        Ok(())
    }

    /// Of two running requests with one id, the SDK would answer only one.
    fn expect_answer(&self, id: &RequestId) -> Result<(), ErrorData> {
        if self.open.send_if_modified(|open| open.insert(id.clone())) {
            return Ok(());
        }
        Err(message::id_in_use())
    }
}

fn close(open: &Open, id: Option<&RequestId>) {
    open.send_if_modified(|open| id.is_some_and(|id| open.remove(id)));
}

/// Adds up to `most` bytes of a line to `line`.
async fn read_line(
    input: &mut (impl AsyncBufRead + Unpin),
    most: usize,
    line: &mut Vec<u8>,
) -> io::Result<usize> {
    input.take(most as u64).read_until(b'\n', line).await
}

/// Passes over the rest of a line that began with `head`, and keeps only its end.
async fn skip_line(input: &mut (impl AsyncBufRead + Unpin), head: &[u8]) -> io::Result<Vec<u8>> {
    let mut tail = head.rchunks(TAIL_BYTES).next().unwrap_or_default().to_vec();
    while read_line(input, 64 << 10, &mut tail).await? > 0 && !tail.ends_with(b"\n") {
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    Ok(tail)
}

/// The SDK's end of the transport.
struct Channels {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outbox: mpsc::Sender<ServerJsonRpcMessage>,
    open: Open,
}

impl Transport<RoleServer> for Channels {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (outbox, open) = (self.outbox.clone(), self.open.clone());
        async move {
            let place = outbox.reserve().await;
            let place = place.map_err(|_| io::ErrorKind::BrokenPipe)?;
            match &message {
                JsonRpcMessage::Response(response) => close(&open, Some(&response.id)),
                JsonRpcMessage::Error(error) => close(&open, error.id.as_ref()),
                JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => {}
            }
            place.send(message);
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

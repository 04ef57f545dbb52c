//! The stdio transport, over any pair of streams. rmcp's own passes over a line that it cannot
//! read in silence, and drops the calls that are running when its input ends.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServerHandler};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, watch};

use super::call::RawArguments;
use super::shutdown::FLUSH_TIMEOUT;
use super::tools::ServedTools;
use super::{Server, handler, message};
use crate::Session;
use crate::mcp::framing::{read_line, skip_line};

/// The lines that wait to be written.
pub(super) type Lines = mpsc::Receiver<Vec<u8>>;

pub(super) async fn serve<S: Send + Sync + 'static>(
    server: Server<S>,
    session: Session<S>,
    input: impl AsyncRead + Unpin,
    write: impl AsyncFnOnce(Lines) -> io::Result<()>,
) -> io::Result<()> {
    let tools = server.start();
    let served = converse(&server, tools.clone(), session, input, write).await;
    tools.drain().await;
    match served {
        // A client leaves by closing its end, which is no failure.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        served => served,
    }
}

async fn converse<S: Send + Sync + 'static>(
    server: &Server<S>,
    tools: ServedTools<S>,
    session: Session<S>,
    input: impl AsyncRead + Unpin,
    write: impl AsyncFnOnce(Lines) -> io::Result<()>,
) -> io::Result<()> {
    let _calls_end_with_the_server = tools.shutdown.calls.clone().drop_guard();
    let handler = handler::new(&tools, &server.info);
    let (inbox, incoming) = mpsc::channel(16);
    let (sender, lines) = mpsc::channel(16);
    let outbox = Arc::new(Outbox {
        tools,
        lines: sender,
        open: watch::Sender::default(),
    });
    let channels = Channels {
        incoming,
        outbox: outbox.clone(),
    };
    let reader = LineReader {
        session,
        inbox,
        outbox,
    };
    let mut writing = std::pin::pin!(write(lines));
    let served = async { tokio::try_join!(reader.run(input), run_rmcp(handler, channels)) };
    tokio::select! {
        biased;
        served = served => {
            // A client may be slow to read, but it cannot hold up the host's shutdown.
            let flush_timeout = async {
                server.shutdown.cancelled().await;
                tokio::time::sleep(FLUSH_TIMEOUT).await;
            };
            tokio::select! {
                written = &mut writing => served.and(written),
                () = flush_timeout => served.map(|_| ()),
            }
        }
        written = &mut writing => written,
    }
}

async fn run_rmcp(
    handler: impl ServerHandler,
    channels: impl Transport<RoleServer> + 'static,
) -> io::Result<()> {
    match rmcp::serve_server(handler, channels).await {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error.to_string())),
    }
}

pub(super) async fn write(mut lines: Lines, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
    while let Some(line) = lines.recv().await {
        output.write_all(&line).await?;
        output.flush().await?;
    }
    Ok(())
}

/// The way to the client, which the reader and rmcp share.
struct Outbox<S> {
    tools: ServedTools<S>,
    lines: mpsc::Sender<Vec<u8>>,
    /// The ids of the requests that await an answer.
    open: watch::Sender<HashSet<RequestId>>,
}

impl<S> Outbox<S> {
    /// Of two running requests with one id, rmcp would answer only one.
    fn expect_answer(&self, id: &RequestId) -> Result<(), ErrorData> {
        if self.open.send_if_modified(|open| open.insert(id.clone())) {
            return Ok(());
        }
        Err(message::id_in_use())
    }

    fn close_request(&self, id: Option<&RequestId>) {
        if let Some(id) = id {
            self.open.send_if_modified(|open| open.remove(id));
        }
    }

    fn line(&self, message: &ServerJsonRpcMessage) -> io::Result<Vec<u8>> {
        let mut line = if let JsonRpcMessage::Response(response) = message
            && let ServerResult::ListToolsResult(_) = response.result
        {
            let response = serde_json::to_value(message)?;
            self.tools.write_list(&response).into_bytes()
        } else {
            serde_json::to_vec(message)?
        };
        line.push(b'\n');
        Ok(line)
    }
}

struct LineReader<S> {
    session: Session<S>,
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    outbox: Arc<Outbox<S>>,
}

impl<S: Send + Sync + 'static> LineReader<S> {
    /// rmcp sees its input end only when this returns, with every request answered.
    async fn run(self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let shutdown = &self.outbox.tools.shutdown;
        let read = self.read(BufReader::with_capacity(64 << 10, input));
        let read = shutdown.closing.run_until_cancelled(read).await;
        let mut open = self.outbox.open.subscribe();
        let idle = async { open.wait_for(HashSet::is_empty).await.is_ok() };
        shutdown.wind_down(idle).await;
        read.unwrap_or(Ok(()))
    }

    async fn read(&self, mut input: impl AsyncBufRead + Unpin) -> io::Result<()> {
        let limit = message::limit(&self.outbox.tools.current().limits());
        loop {
            let mut line = Vec::new();
            if read_line(&mut input, limit + 1, &mut line).await? == 0 {
                return Ok(());
            }
            let response = if line.len() > limit && !line.ends_with(b"\n") {
                let tail = skip_line(&mut input, &line).await?;
                message::error_response(message::too_large(limit), &line, &tail)
            } else if let Err(error) = self.deliver(&line).await {
                message::error_response(error, &line, &line)
            } else {
                continue;
            };
            // If the output is closed, the writer reports it.
            let _ = self.outbox.lines.send(self.outbox.line(&response)?).await;
        }
    }

    async fn deliver(&self, line: &[u8]) -> Result<(), ErrorData> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let split = message::split_arguments(line)?;
        let Some(mut message) = split.parse()? else {
            return Ok(());
        };
        let Ok(permit) = self.inbox.reserve().await else {
            return Ok(());
        };
        match &message {
            JsonRpcMessage::Request(request) => self.outbox.expect_answer(&request.id)?,
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification {
                    let id = cancelled.params.request_id.as_ref();
                    self.outbox.close_request(id);
                }
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
        }
        message.insert_extension(self.session.clone());
        message.insert_extension(RawArguments(split.arguments.to_owned()));
        permit.send(message);
        Ok(())
    }
}

/// rmcp's end of the transport.
struct Channels<S> {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outbox: Arc<Outbox<S>>,
}

impl<S: Send + Sync + 'static> Transport<RoleServer> for Channels<S> {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outbox = self.outbox.clone();
        async move {
            let Ok(permit) = outbox.lines.reserve().await else {
                return Err(io::ErrorKind::BrokenPipe.into());
            };
            let line = outbox.line(&message);
            if let Some((_, id)) = message.into_result() {
                outbox.close_request(id.as_ref());
            }
            permit.send(line?);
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

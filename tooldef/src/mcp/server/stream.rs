//! The stdio transport, over any pair of streams. rmcp's own passes over a line that it cannot
//! read in silence, and drops the calls that are running when its input ends.

use std::collections::HashSet;
use std::io;

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServerHandler};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, watch};

use super::Server;
use super::call::RawArguments;
use super::handler;
use super::message;
use super::shutdown::FLUSH_TIMEOUT;
use super::tools::ServedTools;
use crate::Session;
use crate::mcp::framing::{read_line, skip_line};

/// The ids of the requests that await an answer.
type OpenRequests = watch::Sender<HashSet<RequestId>>;

/// The messages that wait to be written.
pub(super) struct Outgoing {
    pub(super) messages: mpsc::Receiver<ServerJsonRpcMessage>,
    write_list: Box<dyn Fn(&Value) -> String + Send + Sync>,
}

pub(super) async fn serve<S, W>(
    server: Server<S>,
    session: Session<S>,
    input: impl AsyncRead + Unpin,
    write: impl FnOnce(Outgoing) -> W,
) -> io::Result<()>
where
    S: Send + Sync + 'static,
    W: Future<Output = io::Result<()>>,
{
    let tools = server.start();
    let served = converse(&server, tools.clone(), session, input, write).await;
    tools.drain().await;
    served
}

async fn converse<S, W>(
    server: &Server<S>,
    tools: ServedTools<S>,
    session: Session<S>,
    input: impl AsyncRead + Unpin,
    write: impl FnOnce(Outgoing) -> W,
) -> io::Result<()>
where
    S: Send + Sync + 'static,
    W: Future<Output = io::Result<()>>,
{
    let _calls_end_with_the_server = tools.shutdown.calls.clone().drop_guard();
    let handler = handler::new(&tools, &server.info);
    let (inbox, incoming) = mpsc::channel(16);
    let (outbox, messages) = mpsc::channel(16);
    let listed = tools.clone();
    let outgoing = Outgoing {
        messages,
        write_list: Box::new(move |response| listed.write_list(response)),
    };
    let open = OpenRequests::default();
    let channels = Channels {
        incoming,
        outbox: outbox.clone(),
        open: open.clone(),
    };
    let reader = LineReader {
        tools,
        session,
        inbox,
        outbox,
        open,
    };
    let mut writing = std::pin::pin!(write(outgoing));
    let served = async { tokio::try_join!(reader.run(input), run_rmcp(handler, channels)) };
    let written = tokio::select! {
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
    };
    match written {
        // That is how a client leaves.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

async fn run_rmcp(handler: impl ServerHandler, channels: Channels) -> io::Result<()> {
    match rmcp::serve_server(handler, channels).await {
        Ok(running) => running
            .waiting()
            .await
            .map(|_| ())
            .map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error.to_string())),
    }
}

pub(super) async fn write(
    mut outgoing: Outgoing,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(message) = outgoing.messages.recv().await {
        output.write_all(&outgoing.line(&message)?).await?;
        output.flush().await?;
    }
    Ok(())
}

impl Outgoing {
    pub(super) fn line(&self, message: &ServerJsonRpcMessage) -> io::Result<Vec<u8>> {
        let mut line = match message {
            JsonRpcMessage::Response(response)
                if matches!(response.result, ServerResult::ListToolsResult(_)) =>
            {
                (self.write_list)(&serde_json::to_value(message)?).into_bytes()
            }
            _ => serde_json::to_vec(message)?,
        };
        line.push(b'\n');
        Ok(line)
    }
}

struct LineReader<S> {
    tools: ServedTools<S>,
    session: Session<S>,
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    outbox: mpsc::Sender<ServerJsonRpcMessage>,
    open: OpenRequests,
}

impl<S: Send + Sync + 'static> LineReader<S> {
    /// rmcp sees its input end only when this returns, with every request answered.
    async fn run(self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let shutdown = &self.tools.shutdown;
        let read = self.read(BufReader::with_capacity(64 << 10, input));
        let read = shutdown.closing.run_until_cancelled(read).await;
        let mut open = self.open.subscribe();
        let idle = async { open.wait_for(HashSet::is_empty).await.is_ok() };
        shutdown.wind_down(idle).await;
        read.unwrap_or(Ok(()))
    }

    async fn read(&self, mut input: impl AsyncBufRead + Unpin) -> io::Result<()> {
        let limit = message::limit(&self.tools.current().limits());
        loop {
            let mut line = Vec::new();
            if read_line(&mut input, limit + 1, &mut line).await? == 0 {
                return Ok(());
            }
            let response = if line.len() > limit && !line.ends_with(b"\n") {
                let tail = skip_line(&mut input, &line).await?;
                Some(message::error_response(
                    message::too_large(limit),
                    &line,
                    &tail,
                ))
            } else {
                let error = self.deliver(&line).await.err();
                error.map(|error| message::error_response(error, &line, &line))
            };
            if let Some(response) = response {
                // If the output is closed, the writer reports it.
                let _ = self.outbox.send(response).await;
            }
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
            JsonRpcMessage::Request(request) => self.expect_answer(&request.id)?,
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification {
                    close(&self.open, cancelled.params.request_id.as_ref());
                }
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
        }
        message.insert_extension(self.session.clone());
        message.insert_extension(RawArguments(split.arguments.to_owned()));
        permit.send(message);
        Ok(())
    }

    /// Of two running requests with one id, rmcp would answer only one.
    fn expect_answer(&self, id: &RequestId) -> Result<(), ErrorData> {
        if self.open.send_if_modified(|open| open.insert(id.clone())) {
            return Ok(());
        }
        Err(message::id_in_use())
    }
}

fn close(open: &OpenRequests, id: Option<&RequestId>) {
    open.send_if_modified(|open| id.is_some_and(|id| open.remove(id)));
}

/// rmcp's end of the transport.
struct Channels {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outbox: mpsc::Sender<ServerJsonRpcMessage>,
    open: OpenRequests,
}

impl Transport<RoleServer> for Channels {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outbox = self.outbox.clone();
        let open = self.open.clone();
        async move {
            let permit = outbox.reserve().await;
            let permit = permit.map_err(|_| io::ErrorKind::BrokenPipe)?;
            match &message {
                JsonRpcMessage::Response(response) => close(&open, Some(&response.id)),
                JsonRpcMessage::Error(error) => close(&open, error.id.as_ref()),
                JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => {}
            }
            permit.send(message);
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

//! A server that runs as a child process: its environment, its lines and its end.

use std::collections::HashSet;
use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use futures_util::stream::{self, BoxStream, StreamExt};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::child_process::process_wrap::tokio::{self as wrap, ChildWrapper};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{ImportError, incoming};
use crate::mcp::framing::{Members, read_line, skip_line};

/// What a program needs to run at all. The host's other variables may be its secrets.
#[cfg(not(windows))]
const INHERITED: &[&str] = &[
    "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ",
    "USER",
];
#[cfg(windows)]
const INHERITED: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
];

/// A line that goes on for this much, or this long, past `reply_bytes` is taken to have no end.
const MAX_SKIPPED_BYTES: u64 = 64 << 20;
const MAX_SKIPPING_TIME: Duration = Duration::from_secs(10);

/// How long a child has to end: once its input is closed, and again once it is asked to.
const EXIT_GRACE: Duration = Duration::from_secs(3);

#[cfg(unix)]
const SIGTERM: i32 = 15;

/// Dropping it kills the child, and whatever that has started.
pub(super) struct Child {
    /// `None` once all of them have ended.
    process: Option<Box<dyn ChildWrapper>>,
    input: Arc<Mutex<Option<ChildStdin>>>,
    /// A stream keeps a line that is half read when rmcp drops the future of `receive`.
    lines: BoxStream<'static, Line>,
    /// The `tools/list` requests that await an answer.
    pages: HashSet<RequestId>,
}

enum Line {
    Whole(Vec<u8>),
    /// It has the id of the request that it answers, if that could be found.
    TooLong(Option<RequestId>),
}

impl Child {
    pub(super) fn start(mut command: Command, reply_bytes: usize) -> Result<Self, ImportError> {
        let failure = format!("{:?} did not start", command.get_program());
        withhold_environment(&mut command);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::inherit());
        let mut command = wrap::CommandWrap::from(tokio::process::Command::from(command));
        // A launcher such as npx runs the server as its own child, which must end with it.
        #[cfg(unix)]
        command.wrap(wrap::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(wrap::JobObject);
        let mut process = command
            .spawn()
            .map_err(|error| ImportError::because(&failure, &error))?;
        let output = process.stdout().take().ok_or(ImportError::new(failure))?;
        let output = BufReader::with_capacity(64 << 10, output);
        Ok(Self {
            input: Arc::new(Mutex::new(process.stdin().take())),
            lines: stream::unfold(Some(output), move |output| next_line(output, reply_bytes))
                .fuse()
                .boxed(),
            process: Some(process),
            pages: HashSet::new(),
        })
    }
}

/// Removes the host's variables one by one, since `env_clear` and a new list would undo the
/// caller's own `env_clear`.
fn withhold_environment(command: &mut Command) {
    let mut given = Vec::<(OsString, OsString)>::new();
    for (name, value) in command.get_envs() {
        if let Some(value) = value {
            given.push((name.into(), value.into()));
        }
    }
    for (name, _) in env::vars_os() {
        if !INHERITED.iter().any(|safe| name.eq_ignore_ascii_case(safe)) {
            command.env_remove(name);
        }
    }
    command.envs(given);
}

type Output = BufReader<ChildStdout>;

/// The next line, and the output unless nothing more can be read from it.
async fn next_line(output: Option<Output>, limit: usize) -> Option<(Line, Option<Output>)> {
    let mut output = output?;
    let mut line = Vec::new();
    let read = read_line(&mut output, limit.saturating_add(1), &mut line).await;
    if matches!(read, Ok(0) | Err(_)) {
        return None;
    }
    if line.len() <= limit || line.ends_with(b"\n") {
        return Some((Line::Whole(line), Some(output)));
    }
    let mut rest = (&mut output).take(MAX_SKIPPED_BYTES);
    let (tail, output) = match timeout(MAX_SKIPPING_TIME, skip_line(&mut rest, &line)).await {
        Ok(Ok(tail)) if tail.ends_with(b"\n") => (tail, Some(output)),
        _ => (Vec::new(), None),
    };
    Some((Line::TooLong(Members::of(&line, &tail).reply_id()), output))
}

impl Transport<RoleClient> for Child {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        if let ClientJsonRpcMessage::Request(outgoing) = &message
            && let ClientRequest::ListToolsRequest(_) = outgoing.request
        {
            self.pages.insert(outgoing.id.clone());
        }
        let input = self.input.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            let mut input = input.lock().await;
            let input = input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
            input.write_all(&line).await?;
            input.flush().await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            match self.lines.next().await? {
                Line::Whole(line) => {
                    if let Ok(message) = incoming::read(&line, |id| self.pages.remove(id)) {
                        return Some(message);
                    }
                }
                Line::TooLong(None) => {}
                Line::TooLong(id) => return Some(incoming::too_large(id)),
            }
        }
    }

    /// The protocol's order: close the input, then SIGTERM, then SIGKILL.
    async fn close(&mut self) -> io::Result<()> {
        let Some(process) = &mut self.process else {
            return Ok(());
        };
        let ended = timeout(EXIT_GRACE, async {
            self.input.lock().await.take();
            // The output ends only when a launcher's children have ended too.
            while self.lines.next().await.is_some() {}
            process.wait().await
        });
        let _ = ended.await;
        // The signal fails if no process of the group is left.
        #[cfg(unix)]
        if process.signal(SIGTERM).is_err() {
            self.process = None;
        } else {
            tokio::time::sleep(EXIT_GRACE).await;
        }
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.start_kill();
        }
    }
}

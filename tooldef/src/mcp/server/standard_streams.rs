//! Takes standard input and output for the protocol.
//!
//! Each gets a thread of its own. tokio would use its blocking pool, where a read cannot be
//! cancelled and keeps the process from ending, and where a write queues behind blocking tools. A
//! few hundred of those that hang would then silence the server.

use std::io::{self, Read, Write};

use bytes::Bytes;
use tokio::io::AsyncRead;
use tokio::sync::{mpsc, oneshot};
use tokio_util::io::StreamReader;

use super::stream::Lines;

/// Moves both streams to descriptors of their own, so that neither a `println!` nor a tool's child
/// process can get into the conversation.
#[cfg(unix)]
pub(super) fn take() -> io::Result<(impl AsyncRead + Unpin, impl Write + Send + 'static)> {
    use std::fs::File;
    use std::os::fd::AsFd;

    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((read_on_a_thread(input)?, output))
}

#[cfg(not(unix))]
pub(super) fn take() -> io::Result<(impl AsyncRead + Unpin, impl Write + Send + 'static)> {
    Ok((read_on_a_thread(io::stdin())?, io::stdout()))
}

/// Writes every one of `lines`, and returns when there are no more.
pub(super) async fn write_on_a_thread(
    lines: Lines,
    output: impl Write + Send + 'static,
) -> io::Result<()> {
    let (done, written) = oneshot::channel();
    let thread = std::thread::Builder::new().name("tooldef-stdout".into());
    thread.spawn(move || done.send(write(lines, output)))?;
    written.await.map_err(io::Error::other)?
}

fn write(mut lines: Lines, mut output: impl Write) -> io::Result<()> {
    while let Some(line) = lines.blocking_recv() {
        output.write_all(&line)?;
        output.flush()?;
    }
    Ok(())
}

fn read_on_a_thread(mut input: impl Read + Send + 'static) -> io::Result<impl AsyncRead + Unpin> {
    let (sender, mut chunks) = mpsc::channel(4);
    let thread = std::thread::Builder::new().name("tooldef-stdin".into());
    thread.spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let chunk = match input.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => Ok(Bytes::copy_from_slice(&buffer[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => Err(error),
            };
            if sender.blocking_send(chunk).is_err() {
                break;
            }
        }
    })?;
    let chunks = futures_util::stream::poll_fn(move |context| chunks.poll_recv(context));
    Ok(StreamReader::new(chunks))
}

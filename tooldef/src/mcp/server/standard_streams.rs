//! Takes standard input and output for the protocol.

use std::io::{self, Read};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio_util::io::StreamReader;

/// Moves both streams to descriptors of their own, so that neither a `println!` nor a tool's child
/// process can get into the conversation.
#[cfg(unix)]
pub(super) fn take() -> io::Result<(impl AsyncRead + Unpin, impl AsyncWrite + Unpin)> {
    use std::fs::File;
    use std::os::fd::AsFd;

    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((read_on_a_thread(input)?, tokio::fs::File::from_std(output)))
}

#[cfg(not(unix))]
pub(super) fn take() -> io::Result<(impl AsyncRead + Unpin, impl AsyncWrite + Unpin)> {
    Ok((read_on_a_thread(io::stdin())?, tokio::io::stdout()))
}

/// A read on tokio's blocking pool cannot be cancelled, and would keep the process from ending.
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

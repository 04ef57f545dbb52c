use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::Poll;

/// A caught panic, as the cause of an `internal` envelope.
#[derive(Debug)]
pub struct Panic(String);

impl Panic {
    #[cold]
    fn new(payload: &(dyn Any + Send)) -> Self {
        let literal = payload.downcast_ref::<&str>().copied();
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        Self(literal.or(formatted).unwrap_or("no message").to_owned())
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "panicked: {}", self.0)
    }
}

impl std::error::Error for Panic {}

/// Runs the application's code. Nothing of ours is left half changed across such a call.
#[inline]
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| Panic::new(&*payload))
}

#[inline]
pub fn catch_async<F: Future + Unpin>(
    mut work: F,
) -> impl Future<Output = Result<F::Output, Panic>> + Unpin {
    poll_fn(move |cx| match catch(|| Pin::new(&mut work).poll(cx)) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
}

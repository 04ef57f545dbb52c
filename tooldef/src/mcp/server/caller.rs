//! Who sent a request, on a server that has more than one client.

use std::fmt;

use tooldef_runtime::__private::for_caller;

use crate::Session;

/// Who sent a request, and the session that it is served in.
pub struct Caller<S = ()>(pub(super) Session<S>);

impl<S> Caller<S> {
    /// `id` becomes the session's id. Give the same one for all of a caller's requests, and for
    /// nobody else's: keys, approvals and MCP sessions belong to it. It is logged, so it must not be
    /// the credential itself.
    ///
    /// It also becomes the session's [actor](Session::with_actor), unless that has one.
    pub fn new(id: impl Into<String>, session: Session<S>) -> Self {
        Self(for_caller(session, id.into()))
    }
}

impl<S> fmt::Debug for Caller<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Caller").field(&self.0).finish()
    }
}

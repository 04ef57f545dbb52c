//! The handler of a [`Server`](super::Server): its tools, mounted on an rmcp server that has
//! nothing else.

use std::borrow::Cow;

use rmcp::model::{ErrorData, ProtocolVersion, ServerConfig};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};

use super::call::attached;
use super::mounted::Mounted;
use super::tools::ServedTools;
use crate::Session;

pub(super) fn new<S>(tools: &ServedTools<S>, info: &ServerConfig) -> Mounted<EmptyServer, S>
where
    S: Send + Sync + 'static,
{
    Mounted::new(tools, EmptyServer(info.clone()), Box::new(attached_session))
}

/// Both transports attach the caller's session to each request.
fn attached_session<S: Send + Sync + 'static>(
    context: &RequestContext<RoleServer>,
) -> Result<Session<S>, ErrorData> {
    let session = attached::<Session<S>>(&context.extensions).cloned();
    session.ok_or_else(|| ErrorData::internal_error("The request has no session.", None))
}

pub(super) struct EmptyServer(ServerConfig);

impl ServerHandler for EmptyServer {
    fn get_info(&self) -> ServerConfig {
        self.0.clone()
    }

    /// A later rmcp may know a later revision, which nobody has checked this server against.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::known_up_to(&ProtocolVersion::V_2026_07_28).into()
    }
}

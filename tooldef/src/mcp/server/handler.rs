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

/// Both transports attach the caller's session to each request.
pub(super) fn new<S>(tools: &ServedTools<S>, info: &ServerConfig) -> Mounted<EmptyServer, S>
where
    S: Send + Sync + 'static,
{
    let identify = |context: &RequestContext<RoleServer>| {
        let session = attached::<Session<S>>(&context.extensions).cloned();
        session.ok_or_else(|| ErrorData::internal_error("The request has no session.", None))
    };
    Mounted::new(tools, EmptyServer(info.clone()), Box::new(identify))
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

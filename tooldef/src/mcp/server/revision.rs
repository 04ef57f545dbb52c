//! What each revision of the protocol knows.

use rmcp::RoleServer;
use rmcp::model::ProtocolVersion;
use rmcp::service::RequestContext;

/// The revision that a request is answered in.
pub(super) struct Revision(ProtocolVersion);

impl Revision {
    pub(super) const LATEST: Self = Self(ProtocolVersion::V_2026_07_28);

    pub(super) fn of(context: &RequestContext<RoleServer>) -> Self {
        let version = context.protocol_version();
        Self(version.unwrap_or(ProtocolVersion::V_2025_11_25))
    }

    pub(super) fn has_annotations_and_audio(&self) -> bool {
        self.0 >= ProtocolVersion::V_2025_03_26
    }

    /// Output schemas and `structuredContent`. A tool's `title` and `_meta` came with them.
    pub(super) fn has_structured_output(&self) -> bool {
        self.0 >= ProtocolVersion::V_2025_06_18
    }

    pub(super) fn has_icons(&self) -> bool {
        self.0 >= ProtocolVersion::V_2025_11_25
    }

    /// Whether a client opens with `initialize`, and the server may send it requests.
    pub(super) fn has_handshake(&self) -> bool {
        self.0.has_initialize()
    }
}

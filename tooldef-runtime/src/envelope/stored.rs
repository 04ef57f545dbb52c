//! An envelope as the ledger keeps it for a repeat. Every later release must be able to read it.

use serde::Deserialize;
use serde_json::value::RawValue;
use tooldef_ledger::store::StoreError;

use super::{Envelope, Wire};
use crate::types::{Limits, Version};

#[derive(Deserialize)]
struct Stored {
    #[serde(rename = "version")]
    _version: Version<1>,
    envelope: Wire<'static, Box<RawValue>>,
    shown: Option<Box<RawValue>>,
}

impl Envelope {
    /// The envelope is JSON text already, and serde would parse it again to embed it.
    pub(crate) fn to_stored(&self) -> String {
        match self.shown() {
            Some(shown) => format!(r#"{{"version":2,"envelope":{self},"shown":{shown}}}"#),
            None => format!(r#"{{"version":2,"envelope":{self}}}"#),
        }
    }

    pub(crate) fn replay(json: &str, limits: &Limits) -> Result<Self, StoreError> {
        let stored: Stored = serde_json::from_str(json).map_err(StoreError::new)?;
        let mut envelope = Self::from_wire(stored.envelope, limits).map_err(StoreError::new)?;
        if let (Some(shown), Ok(value)) = (stored.shown, &mut envelope.outcome) {
            let shown = serde_json::from_str(shown.get()).map_err(StoreError::new)?;
            value.attachments.get_or_insert_default().shown = Some(Box::new(shown));
        }
        envelope.replay = true;
        Ok(envelope)
    }
}

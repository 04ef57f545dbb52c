//! A tool's result, as JSON text.

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tooldef_schema::{exact_value, first_non_finite};

use crate::types::Media;
use crate::util::catch;

/// One JSON value that serde_json wrote or read. A `RawValue` would copy it and parse it again.
#[derive(Clone, Debug)]
pub struct Encoded {
    json: String,
    /// What a result carried in itself, until it joins what the body attached.
    media: Box<[Media]>,
}

impl Encoded {
    #[inline]
    pub(crate) fn new<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        let json = serde_json::to_string(value)?;
        // Only a null can stand for such a float. A value that drains an iterator may panic when it
        // is serialised again.
        if json.contains("null")
            && let Ok(Some(float)) = catch(|| first_non_finite(value))
        {
            let reason = format!("the result holds {float}, which JSON cannot hold");
            return Err(serde_json::Error::custom(reason));
        }
        let media = Box::default();
        Ok(Self { json, media })
    }

    /// Sends `media` with the result.
    #[must_use]
    pub fn with_media(mut self, media: Vec<Media>) -> Self {
        self.media = media.into();
        self
    }

    #[inline]
    pub(crate) fn take_media(&mut self) -> Box<[Media]> {
        std::mem::take(&mut self.media)
    }

    /// The JSON text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.json
    }

    /// One that nests deeper than serde_json reads is given as a string of its JSON, and so is an
    /// integer of more than 64 bits.
    pub(crate) fn to_value(&self) -> Value {
        exact_value(&self.json).unwrap_or_else(|_| self.as_str().into())
    }
}

impl From<Box<RawValue>> for Encoded {
    fn from(raw: Box<RawValue>) -> Self {
        Self {
            json: Box::<str>::from(raw).into(),
            media: Box::default(),
        }
    }
}

impl Serialize for Encoded {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.json).map_err(S::Error::custom)?;
        raw.serialize(serializer)
    }
}

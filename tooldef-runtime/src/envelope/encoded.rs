//! A tool's result, as JSON text.

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tooldef_schema::{exact_value, first_non_finite};

use crate::types::{Attachments, Media};
use crate::util::catch;

/// One JSON value that serde_json wrote or read. A `RawValue` would copy it and parse it again.
#[derive(Clone, Debug)]
pub struct Encoded {
    json: String,
    /// Boxed, since a result is moved many times and seldom has any.
    pub(crate) attachments: Option<Box<Attachments>>,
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
        let attachments = None;
        Ok(Self { json, attachments })
    }

    /// Sends `media` with the result.
    #[must_use]
    pub fn with_media(mut self, media: Vec<Media>) -> Self {
        self.attachments.get_or_insert_default().media.extend(media);
        self
    }

    /// Adds what the body attached, which comes before what the result carried in itself.
    pub(crate) fn with_attached(mut self, attached: Attachments) -> Self {
        match self.attachments.replace(Box::new(attached)) {
            Some(carried) => self.with_media(carried.media),
            None => self,
        }
    }

    #[inline]
    pub(crate) fn media(&self) -> &[Media] {
        self.attachments.as_ref().map_or(&[], |all| &all.media)
    }

    /// What the model is sent in its place.
    #[inline]
    pub(crate) fn shown(&self) -> Option<&Value> {
        self.attachments.as_ref()?.shown.as_deref()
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
            attachments: None,
        }
    }
}

impl Serialize for Encoded {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.json).map_err(S::Error::custom)?;
        raw.serialize(serializer)
    }
}

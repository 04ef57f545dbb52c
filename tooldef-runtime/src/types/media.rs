use std::fmt;
use std::sync::Arc;

/// What kind of thing a [`Media`] is. Providers take each kind in a different place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MediaKind {
    /// A picture.
    Image,
    /// A recording.
    Audio,
    /// Any other document.
    File,
}

/// An image, a recording or a file that a tool [attaches](crate::Context::attach) to its result.
/// It travels beside the envelope's JSON, never in it.
#[derive(Clone, PartialEq, Eq)]
pub struct Media {
    kind: MediaKind,
    name: Option<String>,
    mime_type: String,
    data: Arc<[u8]>,
}

impl Media {
    /// A picture, of a type such as `image/png`.
    pub fn image(mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self::new(MediaKind::Image, None, mime_type.into(), data.into())
    }

    /// A recording, of a type such as `audio/wav`.
    pub fn audio(mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self::new(MediaKind::Audio, None, mime_type.into(), data.into())
    }

    /// A document, with a file name or a URI as its `name`.
    pub fn file(
        name: impl Into<String>,
        mime_type: impl Into<String>,
        data: impl Into<Vec<u8>>,
    ) -> Self {
        let name = Some(name.into());
        Self::new(MediaKind::File, name, mime_type.into(), data.into())
    }

    fn new(kind: MediaKind, name: Option<String>, mime_type: String, data: Vec<u8>) -> Self {
        Self {
            kind,
            name,
            mime_type,
            data: data.into(),
        }
    }

    /// Which constructor made it.
    pub fn kind(&self) -> MediaKind {
        self.kind
    }

    /// A file's name or URI.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The media type.
    pub fn mime_type(&self) -> &str {
        &self.mime_type
    }

    /// The raw bytes.
    pub fn data(&self) -> &[u8] {
        &self.data
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Media")
            .field("kind", &self.kind)
            .field("name", &self.name)
            .field("mime_type", &self.mime_type)
            .field("bytes", &self.data.len())
            .finish()
    }
}

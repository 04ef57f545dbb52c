//! Pictures and PDFs: how they are written, and the limits that providers set on them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use imagesize::ImageType;
use serde_json::Value;

use crate::Media;

/// The media type in the one spelling that providers take. A picture's bytes decide over its
/// label, since Anthropic refuses a JPEG that is called a PNG.
pub(super) fn media_type(media: &Media) -> String {
    let label = media.mime_type().split(';').next().unwrap_or_default();
    let label = label.trim().to_ascii_lowercase();
    if !label.starts_with("image/") {
        return label;
    }
    let found = match imagesize::image_type(media.data()) {
        Ok(ImageType::Png) => "image/png",
        Ok(ImageType::Jpeg) => "image/jpeg",
        Ok(ImageType::Gif) => "image/gif",
        Ok(ImageType::Webp) => "image/webp",
        _ if label == "image/jpg" => "image/jpeg",
        _ => &label,
    };
    found.to_owned()
}

/// `png`, `jpeg`, `gif` or `webp`: the pictures that nearly every provider takes.
pub(super) fn image_format(media: &Media) -> Option<&'static str> {
    let media_type = media_type(media);
    let format = media_type.strip_prefix("image/")?;
    ["png", "jpeg", "gif", "webp"]
        .into_iter()
        .find(|&known| known == format)
}

pub(super) fn is_pdf(media: &Media) -> bool {
    media_type(media) == "application/pdf"
}

pub(super) fn base64(media: &Media) -> String {
    STANDARD.encode(media.data())
}

pub(super) fn data_url(media: &Media) -> String {
    format!("data:{};base64,{}", media_type(media), base64(media))
}

pub(super) fn pdf_name(media: &Media) -> &str {
    media.name().unwrap_or("attachment.pdf")
}

/// The largest picture and PDF that a provider takes.
pub(super) struct MediaLimits {
    pub(super) picture_bytes: usize,
    /// Of a picture's longer side.
    pub(super) pixels: usize,
    pub(super) pdf_bytes: usize,
}

impl MediaLimits {
    /// For OpenAI and Gemini, which scale a picture down themselves.
    pub(super) const WIDE: Self = Self {
        picture_bytes: 20_000_000,
        pixels: usize::MAX,
        pdf_bytes: 20_000_000,
    };

    pub(super) fn allow(&self, media: &Media) -> bool {
        let bytes = media.data().len();
        if image_format(media).is_some() {
            (1..=self.picture_bytes).contains(&bytes) && longer_side(media.data()) <= self.pixels
        } else {
            is_pdf(media) && (1..=self.pdf_bytes).contains(&bytes)
        }
    }
}

/// It is 0 if the picture's header cannot be read.
fn longer_side(picture: &[u8]) -> usize {
    imagesize::blob_size(picture).map_or(0, |size| size.width.max(size.height))
}

/// Whether a picture in a history has a side of over `pixels`.
pub(super) fn is_larger_than(base64: &str, pixels: usize) -> bool {
    STANDARD
        .decode(base64)
        .is_ok_and(|data| longer_side(&data) > pixels)
}

/// What is left of a provider's limits on a whole request. A history only grows, so past them
/// every later request would be refused.
pub(super) struct Room {
    pub(super) pictures: usize,
    pub(super) pdfs: usize,
    pub(super) base64_bytes: usize,
}

impl Room {
    pub(super) const NOTE: &str = "An attachment was left out here, to make room for later ones.";

    /// Takes room for one attachment, if there is enough.
    pub(super) fn take(&mut self, is_picture: bool, base64: &Value) -> bool {
        let bytes = base64.as_str().map_or(0, str::len);
        let count = if is_picture {
            &mut self.pictures
        } else {
            &mut self.pdfs
        };
        let fits = *count > 0 && bytes <= self.base64_bytes;
        if fits {
            *count -= 1;
            self.base64_bytes -= bytes;
        }
        fits
    }
}

//! Strings whose schema says what they are: how to describe one, and its canonical spelling.
//!
//! Two strings get one canonical spelling only if the usual Rust types read them as equal values.
//! A spelling that is not recognised here stays as it is, so a gap can never merge two values.

mod decimal;
mod time;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub(crate) use decimal::{Decimal, DecimalBounds, decimal_mark, is_standard_pattern};
pub(crate) use time::has_short_year;

/// The keyword that makes a subschema's bounds apply to strings. It is `true` for a decimal, and
/// `false` for a type that may be one. It stands in the schema that is enforced, and is never published.
pub(crate) const DECIMAL_KEYWORD: &str = "x-tooldef-decimal";

/// What a string stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Decimal,
    Uuid,
    Uri,
    Ip,
    Ipv4,
    Ipv6,
    Date,
    DateTime,
    LocalDateTime,
    LocalTime,
    ZonedDateTime,
    /// A format that is only described, in these words.
    Described(&'static str),
}

/// A string that was recognised as a value of its format.
pub(crate) struct Reading {
    pub canonical: String,
    /// Whether every usual type of the format takes this spelling. chrono takes `2030-1-31`, for
    /// example, and jiff does not.
    pub is_standard: bool,
}

impl Format {
    /// The format that a `format` keyword names.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "uuid" => Self::Uuid,
            "uri" => Self::Uri,
            "ip" => Self::Ip,
            "ipv4" => Self::Ipv4,
            "ipv6" => Self::Ipv6,
            "date" => Self::Date,
            "date-time" => Self::DateTime,
            "partial-date-time" => Self::LocalDateTime,
            "partial-time" => Self::LocalTime,
            "zoned-date-time" => Self::ZonedDateTime,
            "time" => Self::Described("a time with its offset, such as 09:30:00+01:00"),
            "duration" => Self::Described("an ISO 8601 duration, such as PT1H30M"),
            "email" => Self::Described("an e-mail address, such as name@example.com"),
            "hostname" => Self::Described("a host name, such as www.example.com"),
            _ => return None,
        })
    }

    /// Whether its strings begin with a date.
    pub fn has_date(self) -> bool {
        matches!(
            self,
            Self::Date | Self::DateTime | Self::LocalDateTime | Self::ZonedDateTime
        )
    }

    /// Whether its types take more spellings than are recognised here. jiff reads a whole
    /// timestamp as a date, for example.
    pub fn has_unknown_spellings(self) -> bool {
        !matches!(
            self,
            Self::Decimal | Self::Uuid | Self::Uri | Self::Ip | Self::Ipv4 | Self::Ipv6
        )
    }

    /// What is wanted, with an example, in words that follow "must be".
    pub fn description(self) -> &'static str {
        match self {
            Self::Decimal => r#"a decimal number, such as "19.99""#,
            Self::Uuid => "a UUID, such as 123e4567-e89b-42d3-a456-426614174000",
            Self::Uri => "a URL with its scheme, such as https://example.com/page",
            Self::Ip => "an IP address, such as 192.0.2.1 or 2001:db8::1",
            Self::Ipv4 => "an IPv4 address, such as 192.0.2.1",
            Self::Ipv6 => "an IPv6 address, such as 2001:db8::1",
            Self::Date => "a date that exists, as YYYY-MM-DD, such as 2030-01-31",
            Self::DateTime => "a date and time with its offset, such as 2030-01-31T09:30:00+01:00",
            Self::LocalDateTime => "a date and time with no offset, such as 2030-01-31T09:30:00",
            Self::LocalTime => "a time as HH:MM:SS with no offset, such as 09:30:00",
            Self::ZonedDateTime => {
                "a date and time with its zone, such as 2030-01-31T09:30:00+01:00[Europe/Paris]"
            }
            Self::Described(words) => words,
        }
    }

    pub fn read(self, text: &str) -> Option<Reading> {
        let canonical = match self {
            Self::Uuid => uuid(text)?,
            Self::Ip => text.parse::<IpAddr>().ok()?.to_string(),
            Self::Ipv4 => text.parse::<Ipv4Addr>().ok()?.to_string(),
            Self::Ipv6 => text.parse::<Ipv6Addr>().ok()?.to_string(),
            Self::Decimal => return decimal::read(text),
            Self::Uri => return uri(text),
            Self::Date => return time::read(text, time::Scanner::date),
            Self::DateTime => return time::read(text, time::Scanner::instant),
            Self::LocalDateTime => return time::read(text, time::Scanner::local_date_time),
            Self::LocalTime => return time::read(text, time::Scanner::time),
            Self::ZonedDateTime => return time::read(text, time::Scanner::zoned),
            Self::Described(_) => return None,
        };
        Some(Reading {
            canonical,
            is_standard: true,
        })
    }
}

/// What a format that schemars made up means. Providers do not know these, so a schema is published
/// with the sentence in place of the name.
pub(crate) fn private_format_meaning(name: &str) -> Option<&'static str> {
    Some(match name {
        "ip" => "An IPv4 or IPv6 address.",
        "partial-time" => "A time with no offset, as 09:30:00.",
        "partial-date-time" => "A date and time with no offset, as 2030-01-31T09:30:00.",
        "zoned-date-time" => {
            "A date and time with a zone, as 2030-01-31T09:30:00+01:00[Europe/Paris]."
        }
        _ => return None,
    })
}

/// A UUID in lower case, with hyphens.
fn uuid(text: &str) -> Option<String> {
    let bare = text
        .strip_prefix("urn:uuid:")
        .or_else(|| text.strip_prefix('{')?.strip_suffix('}'))
        .unwrap_or(text);
    let is_hyphenated = bare.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    if !is_hyphenated && text.len() != 32 {
        return None;
    }
    let mut digits = bare.replace('-', "").to_ascii_lowercase();
    if digits.len() != 32 || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    for position in [20, 16, 12, 8] {
        digits.insert(position, '-');
    }
    Some(digits)
}

/// A URL with its scheme in lower case. A web URL also gets its host in lower case, no default
/// port, and `/` for an empty path. Under another scheme, such as `s3`, a host's case matters.
fn uri(text: &str) -> Option<Reading> {
    let (scheme, rest) = text.split_once(':')?;
    if !is_word(scheme, "+-.") {
        return None;
    }
    let scheme = scheme.to_ascii_lowercase();
    let default_port = match scheme.as_str() {
        "http" | "ws" => Some(80),
        "https" | "wss" => Some(443),
        "ftp" => Some(21),
        _ => None,
    };
    let rest_of_web_url = rest
        .strip_prefix("//")
        .filter(|rest| !rest.starts_with(['/', '\\']));
    let (Some(default_port), Some(rest)) = (default_port, rest_of_web_url) else {
        return Some(Reading {
            canonical: format!("{scheme}:{rest}"),
            is_standard: false,
        });
    };

    let (authority, path) = rest.split_at(rest.find(['/', '\\', '?', '#']).unwrap_or(rest.len()));
    let (user, address) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, "")) => (host, default_port),
        Some((host, port)) if !address.ends_with(']') => (host, port.parse::<u16>().ok()?),
        _ => (address, default_port),
    };
    let host = host.to_ascii_lowercase();
    let port = if port == default_port {
        String::new()
    } else {
        format!(":{port}")
    };
    let root = if path.starts_with('/') { "" } else { "/" };
    let is_plain_host = host
        .split('.')
        .all(|label| is_word(label, "-") && !label.starts_with("xn--"));
    Some(Reading {
        canonical: format!("{scheme}://{user}{host}{port}{root}{path}"),
        is_standard: is_plain_host && !address.contains('+'),
    })
}

/// Whether `text` is a letter, followed by letters, digits and `punctuation`.
fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

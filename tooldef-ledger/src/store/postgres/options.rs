//! Splits a connection string, a URL or `key=value` pairs, into its options, as libpq does.
//!
//! The driver has a parser too, but it refuses most TLS options, and it adds a query's `host` or
//! `port` to those of the URL where libpq replaces them. No error quotes the string, since it may
//! hold a password.

use percent_encoding::percent_decode_str;

const UNKNOWN_FORM: &str = "the connection string must start with `postgres://` or \
                            `postgresql://`, or consist of `key=value` pairs";
const AMBIGUOUS: &str = "the URL is ambiguous: in a user, password or option, \
                         write `@` as `%40`, `/` as `%2F` and `?` as `%3F`";

/// Names and values, in the order in which they were written. A password need not be UTF-8.
#[derive(Default)]
pub(super) struct Options(pub(super) Vec<(String, Vec<u8>)>);

impl Options {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        match text.split_once("://") {
            Some(("postgres" | "postgresql", rest)) => Self::from_url(rest),
            _ => Self::from_pairs(text),
        }
    }

    /// The last value of an option. An empty value is none.
    pub(super) fn bytes(&self, name: &str) -> Option<&[u8]> {
        let (_, value) = self.0.iter().rfind(|(found, _)| found == name)?;
        (!value.is_empty()).then_some(value)
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(name)?).into_owned())
    }

    /// The entries of `host`, `hostaddr` or `port`, which may be repeated or joined by commas.
    pub(super) fn list(&self, name: &str) -> Vec<String> {
        let mut entries = Vec::new();
        for (_, value) in self.0.iter().filter(|(found, _)| found == name) {
            entries.extend(String::from_utf8_lossy(value).split(',').map(str::to_owned));
        }
        entries
    }

    /// Reads `user:password@host:port,host:port/dbname?name=value&name=value`.
    fn from_url(url: &str) -> Result<Self, &'static str> {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let (authority, dbname) = address.split_once('/').unwrap_or((address, ""));
        let (credentials, hosts) = authority.split_once('@').unwrap_or(("", authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        // A part of a password that was not encoded would be taken for a host, and sent out.
        if hosts.contains('@') || dbname.contains('@') {
            return Err(AMBIGUOUS);
        }

        let mut in_query = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            // Azure's and Google's users have names like `app@project`.
            if option.contains('@') && name != "user" {
                return Err(AMBIGUOUS);
            }
            in_query.push((name, value));
        }

        let mut in_address = vec![("user", user), ("dbname", dbname)];
        for (host, port) in hosts.split(',').map(split_port) {
            in_address.extend([("host", host), ("port", port)]);
        }
        in_address.retain(|(name, _)| in_query.iter().all(|(other, _)| other != name));
        let mut options = [in_address, in_query].concat();
        // It goes last, because an error does not name the options that follow a password.
        if options.iter().all(|(name, _)| *name != "password") {
            options.push(("password", password));
        }
        let mut decoded = Self::default();
        for (name, value) in options {
            let name = percent_decode_str(name).decode_utf8_lossy().into_owned();
            decoded.0.push((name, percent_decode_str(value).collect()));
        }
        Ok(decoded)
    }

    /// Reads `name=value name = 'a value'`, where a backslash escapes the next character.
    fn from_pairs(mut text: &str) -> Result<Self, &'static str> {
        let mut options = Self::default();
        loop {
            let (name, rest) = text.split_once('=').ok_or(UNKNOWN_FORM)?;
            let name = name.trim_end();
            if !is_name(name) {
                return Err(UNKNOWN_FORM);
            }
            let rest = rest.trim_start();
            let is_quoted = rest.starts_with('\'');
            let mut characters = rest[usize::from(is_quoted)..].chars();
            let mut value = String::new();
            loop {
                match characters.next() {
                    Some('\\') => value.extend(characters.next()),
                    Some('\'') if is_quoted => break,
                    Some(character) if is_quoted || !character.is_ascii_whitespace() => {
                        value.push(character);
                    }
                    None if is_quoted => return Err("a quoted value is not closed"),
                    _ => break,
                }
            }
            options.0.push((name.to_owned(), value.into_bytes()));
            text = characters.as_str().trim_start();
            if text.is_empty() {
                return Ok(options);
            }
        }
    }
}

pub(super) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Splits `host:port` or `[IPv6 address]:port`. Either part may be empty.
fn split_port(address: &str) -> (&str, &str) {
    let bracketed = address.strip_prefix('[');
    match bracketed.and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
        None => address.split_once(':').unwrap_or((address, "")),
    }
}

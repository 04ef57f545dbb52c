//! A value that passed the schema, and that its Rust type still refuses.

use std::fmt;

use serde::de::{Error, Expected, Unexpected};

use super::document::Node;
use super::ignored::{self, Fault};
use super::violation::{Violation, abridge, one_of};

const ANY_FORM: &str = "in one of the forms that the schema describes";

pub(super) type Decoded<T> = Result<T, Mismatch>;

/// Boxed, to keep the results of a good call small.
#[derive(Clone, Debug)]
pub(crate) struct Mismatch(Box<Detail>);

#[derive(Clone, Debug)]
struct Detail {
    reason: Reason,
    /// The index of the innermost node that was being read, and whether it is a key.
    place: Option<(usize, bool)>,
}

#[derive(Clone, Debug)]
enum Reason {
    /// What the type expects, in words that do not depend on the value.
    Expected(String),
    /// The type's own message, which may quote the value.
    Custom(String),
    Missing(&'static str),
}

impl Mismatch {
    #[cold]
    fn new(reason: Reason, fault: Fault) -> Self {
        let place = None;
        let error = Self(Box::new(Detail { reason, place }));
        ignored::note(&error, fault);
        error
    }

    fn expecting(expected: &dyn Expected, fault: Fault) -> Self {
        let expected = in_json_terms(&expected.to_string());
        Self::new(Reason::Expected(expected), fault)
    }

    #[cold]
    pub fn at(mut self, node: Node<'_>) -> Self {
        self.0.place.get_or_insert((node.index(), false));
        self
    }

    #[cold]
    pub fn at_key(mut self, key: Node<'_>) -> Self {
        self.0.place.get_or_insert((key.index(), true));
        self
    }

    #[cold]
    pub fn into_violation(self, argument: Node<'_>) -> Violation {
        let (index, is_key) = self.0.place.unwrap_or((argument.index(), false));
        let node = argument.document.node(index);
        let may_quote = if is_key {
            node.is_public_key()
        } else {
            node.redacted().is_none()
        };
        let (expected, message) = match self.0.reason {
            Reason::Missing(name) => return Violation::missing(node, name, None),
            Reason::Expected(expected) => (expected, None),
            Reason::Custom(message) if may_quote => (format!("valid ({message})"), Some(message)),
            Reason::Custom(_) => ("valid".into(), None),
        };
        if is_key {
            return Violation::of_key(node, expected);
        }
        let guide = node.document.guide.as_ref();
        let Some(advice) = guide.and_then(|guide| guide.advise(node)) else {
            return Violation::of_value(node, expected);
        };
        match message {
            Some(message) if !advice.is_certain => {
                Violation::of_value(advice.node, format!("{} ({message})", advice.form))
            }
            _ => Violation::of_value(advice.node, advice.form),
        }
    }
}

/// serde describes what it wants by Rust's names, which mean nothing to a model.
fn in_json_terms(expected: &str) -> String {
    macro_rules! ranges {
        ($name:expr, $($type:ty)*) => {
            match $name {
                $(stringify!($type) => Some(format!("from {} to {}", <$type>::MIN, <$type>::MAX)),)*
                _ => None,
            }
        };
    }
    let name = expected.trim_start_matches("a nonzero ");
    if let Some(range) = ranges!(name, i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize) {
        let zero = if name == expected {
            ""
        } else {
            ", other than 0"
        };
        return format!("an integer {range}{zero}");
    }
    let names_a_type = ["struct ", "enum ", "variant ", "identifier"];
    match expected {
        "f32" => format!("a number from {:e} to {:e}", f32::MIN, f32::MAX),
        "f64" => "a number".into(),
        "unit" => "null".into(),
        "a sequence" => "an array".into(),
        "a map" => "an object".into(),
        _ if names_a_type.iter().any(|word| expected.contains(word)) => ANY_FORM.into(),
        _ => abridge(expected, 200),
    }
}

impl Error for Mismatch {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        if message.starts_with("data did not match any variant") {
            return Self::new(Reason::Expected(ANY_FORM.into()), Fault::Shape);
        }
        let reason = Reason::Custom(abridge(message.trim_end_matches('.'), 200));
        // serde makes this error for a flattened `Option` of an enum that was left out.
        if message.starts_with("no variant of enum") {
            return Self::new(reason, Fault::Shape);
        }
        Self::new(reason, Fault::Value)
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::expecting(expected, Fault::Shape)
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::expecting(expected, Fault::Value)
    }

    fn invalid_length(_: usize, expected: &dyn Expected) -> Self {
        Self::expecting(expected, Fault::Value)
    }

    fn unknown_variant(_: &str, variants: &'static [&'static str]) -> Self {
        Self::new(Reason::Expected(one_of(variants)), Fault::Name)
    }

    fn unknown_field(name: &str, fields: &'static [&'static str]) -> Self {
        Self::unknown_variant(name, fields)
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new(Reason::Missing(name), Fault::Shape)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.reason {
            Reason::Expected(expected) => write!(formatter, "must be {expected}"),
            Reason::Custom(message) => write!(formatter, "must be valid ({message})"),
            Reason::Missing(name) => write!(formatter, "`{name}` is missing"),
        }
    }
}

impl std::error::Error for Mismatch {}

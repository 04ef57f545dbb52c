use std::fmt;
use std::str::FromStr;

use serde_json::Value;

/// The name of an operation, with a place for each argument that tells one from another:
/// `refund:{order}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    /// The text before each argument, and then the text after the last.
    texts: Vec<String>,
    arguments: Vec<String>,
}

impl Template {
    /// The names of its arguments, in order.
    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// Its text without the arguments' names. Two templates with one shape share their keys.
    pub fn shape(&self) -> String {
        self.texts.join("{}")
    }

    /// The word with which it begins, such as `refund`.
    pub fn name(&self) -> &str {
        let first = self.texts.first().map_or("", String::as_str);
        match first.split_once(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-') {
            Some((name, _)) => name,
            None => first.trim_end_matches(['_', '-']),
        }
    }

    /// Says why it could not tell the calls of a tool with this input `schema` apart, if it could not.
    pub fn check_arguments(&self, schema: &Value) -> Result<(), String> {
        for name in &self.arguments {
            if schema["properties"].get(name).is_none() {
                return Err(format!("its key names `{name}`, which is not an argument"));
            }
        }
        let mut required = schema["required"].as_array().into_iter().flatten();
        if !required.any(|name| self.arguments.iter().any(|argument| name == argument)) {
            return Err("its key has no required argument, so all calls that leave them out would share one key".into());
        }
        Ok(())
    }

    /// Whether it is only a name and its arguments, with a colon before each.
    pub(crate) fn is_plain(&self) -> bool {
        self.shape() == self.name().to_owned() + &":{}".repeat(self.arguments.len())
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(template: &str) -> Result<Self, String> {
        const EXAMPLE: &str = "as in \"refund:{order}\"";
        let unmatched = || format!("the key {template:?} has a brace without its partner");
        let mut texts = Vec::new();
        let mut arguments = Vec::new();
        let mut rest = template;
        while let Some((text, after)) = rest.split_once('{') {
            let (argument, after) = after.split_once('}').ok_or_else(unmatched)?;
            texts.push(text.to_owned());
            arguments.push(argument.to_owned());
            rest = after;
        }
        texts.push(rest.to_owned());
        if texts
            .iter()
            .chain(&arguments)
            .any(|part| part.contains(['{', '}']))
        {
            return Err(unmatched());
        }
        if arguments.is_empty() {
            return Err(format!(
                "the key {template:?} needs an argument in braces, {EXAMPLE}"
            ));
        }
        if !texts
            .iter()
            .any(|text| text.contains(char::is_alphanumeric))
        {
            return Err(format!(
                "the key {template:?} needs a name of its own, {EXAMPLE}"
            ));
        }
        Ok(Self { texts, arguments })
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, text) in self.texts.iter().enumerate() {
            f.write_str(text)?;
            if let Some(argument) = self.arguments.get(index) {
                write!(f, "{{{argument}}}")?;
            }
        }
        Ok(())
    }
}

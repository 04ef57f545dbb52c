//! Which keywords each dialect keeps.

use serde_json::Value;

use super::Dialect;

const FORMATS: [&str; 9] = [
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
];

const LOOKAROUNDS: [&str; 4] = ["?=", "?!", "?<=", "?<!"];

/// Whether `keyword` only describes a value, so that it may stand beside a reference or a union.
pub(super) fn is_annotation(keyword: &str) -> bool {
    ["description", "title", "default", "examples", "deprecated"].contains(&keyword)
}

impl Dialect {
    pub(super) fn keeps(self, keyword: &str, value: &Value) -> bool {
        let is_claude = matches!(self, Self::AnthropicStrict | Self::BedrockStrict);
        let is_openai = self == Self::OpenAiStrict;
        let is_gemini = self == Self::Gemini;
        match keyword {
            "type" | "description" | "properties" | "required" | "items" | "anyOf" | "$ref" => true,
            "enum" if is_gemini => is_list_of(value, |one| one.is_string() || one.is_number()),
            "enum" if self.is_strict() => {
                is_list_of(value, |one| !one.is_object() && !one.is_array())
            }
            "enum" => true,
            _ if self == Self::Ollama => false,
            "additionalProperties" | "title" => true,
            "default" => !is_openai,
            "prefixItems" => is_gemini,
            "format" if is_gemini => ["date-time", "date", "time"].iter().any(|f| value == f),
            "format" => FORMATS.iter().any(|f| value == f) || is_claude && value == "uri",
            "pattern" => !is_gemini && value.as_str().is_some_and(is_plain_pattern),
            "minItems" if is_claude => value == 0 || value == 1,
            "minimum" | "maximum" | "minItems" | "maxItems" => !is_claude,
            "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
                is_openai && value.is_number()
            }
            _ => false,
        }
    }
}

fn is_list_of(value: &Value, test: fn(&Value) -> bool) -> bool {
    value.as_array().is_some_and(|list| list.iter().all(test))
}

/// Constrained decoding has no lookaround, backreferences, word boundaries or Unicode classes.
fn is_plain_pattern(pattern: &str) -> bool {
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        let is_fancy = match character {
            '\\' => matches!(
                characters.next(),
                Some('1'..='9' | 'b' | 'B' | 'k' | 'p' | 'P')
            ),
            '(' => LOOKAROUNDS.iter().any(|start| rest.starts_with(start)),
            _ => false,
        };
        if is_fancy {
            return false;
        }
    }
    true
}

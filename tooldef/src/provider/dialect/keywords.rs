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

/// Whether `keyword` only describes a value, so that it may stand beside a reference or a union.
pub(super) fn is_annotation(keyword: &str) -> bool {
    ["description", "title", "default", "examples", "deprecated"].contains(&keyword)
}

impl Dialect {
    pub(super) fn keeps(self, keyword: &str, value: &Value) -> bool {
        let is_claude = matches!(self, Self::AnthropicStrict | Self::BedrockStrict);
        let is_openai = self == Self::OpenAiStrict;
        let is_gemini = self == Self::Gemini;
        let all = |test: fn(&Value) -> bool| value.as_array().is_some_and(|v| v.iter().all(test));
        match keyword {
            "type" | "description" | "properties" | "required" | "items" | "anyOf" | "$ref" => true,
            "enum" if is_gemini => all(|value| value.is_string() || value.is_number()),
            "enum" => !self.is_strict() || all(|value| !value.is_object() && !value.is_array()),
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

/// Constrained decoding has no lookaround, backreferences, word boundaries or Unicode classes.
fn is_plain_pattern(pattern: &str) -> bool {
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let looks_around = |rest: &str| {
            ["?=", "?!", "?<=", "?<!"]
                .iter()
                .any(|s| rest.starts_with(s))
        };
        let is_fancy = match character {
            '\\' => matches!(
                characters.next(),
                Some('1'..='9' | 'b' | 'B' | 'k' | 'p' | 'P')
            ),
            '(' => looks_around(characters.as_str()),
            _ => false,
        };
        if is_fancy {
            return false;
        }
    }
    true
}

//! Checks a result against its tool's output schema.

use serde_json::Value;

/// Says where `result` first breaks `schema`. A schema that does not compile forbids nothing.
///
/// # Errors
///
/// The result breaks the schema.
pub fn check_result(schema: &Value, result: &Value) -> Result<(), String> {
    let options = jsonschema::options()
        .offline()
        .should_validate_formats(false);
    let Ok(validator) = options.build(schema) else {
        return Ok(());
    };
    validator
        .validate(result)
        .map_err(|error| match error.instance_path().to_string() {
            path if path.is_empty() => error.masked().to_string(),
            path => format!("at {path}, {}", error.masked()),
        })
}

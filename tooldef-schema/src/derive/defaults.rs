//! Keeps only the defaults that the runtime can fill in on a type's behalf.

use serde_json::Value;

use super::{bounds, subschemas};

/// Drops each default inside an argument that changes between two generations, such as a random
/// id, or that its own schema refuses. Returns the pointers of those that changed.
pub(super) fn remove_unreliable(
    root: &mut Value,
    generate: impl FnOnce() -> Result<Value, String>,
) -> Result<Vec<String>, String> {
    let pointers: Vec<_> = subschemas(root)
        .into_iter()
        .filter(|(pointer, schema)| schema.get("default").is_some() && !is_argument(pointer))
        .map(|(pointer, _)| pointer)
        .collect();
    let mut drawn = Vec::new();
    if pointers.is_empty() {
        return Ok(drawn);
    }
    let again = generate()?;
    for pointer in pointers {
        let default = format!("{pointer}/default");
        if root.pointer(&default) != again.pointer(&default) {
            remove(root, &pointer);
            drawn.push(pointer);
        } else if violation(root, &pointer).is_some() {
            remove(root, &pointer);
        }
    }
    Ok(drawn)
}

fn is_argument(pointer: &str) -> bool {
    pointer
        .strip_prefix("/properties/")
        .is_some_and(|name| !name.contains('/'))
}

/// Removes the default of the subschema at `pointer`.
pub(super) fn remove(root: &mut Value, pointer: &str) {
    if let Some(Value::Object(schema)) = root.pointer_mut(pointer) {
        schema.remove("default");
    }
}

/// Why the subschema at `pointer` refuses its own default, if it does.
pub(super) fn violation(root: &Value, pointer: &str) -> Option<String> {
    let mut schema = root.pointer(pointer)?.clone();
    let mut default = schema.get("default")?.clone();
    // A decimal serialises as a string, to which JSON Schema would not apply its bounds.
    if schema.as_object().is_some_and(bounds::is_decimal)
        && let Some(number) = default.as_str().and_then(bounds::nearest_number)
    {
        default = number;
    }
    if let Some(definitions) = root.get("$defs") {
        schema["$defs"] = definitions.clone();
    }
    // A schema that does not compile is reported when the dispatcher is built.
    let validator = jsonschema::draft202012::new(&schema).ok()?;
    let error = validator.validate(&default).err()?;
    Some(error.to_string())
}

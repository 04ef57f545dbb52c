//! Keeps only the defaults that the runtime can fill in on a type's behalf.

use serde_json::Value;

use super::pointer;

/// Drops each default inside an argument that changes between two generations, such as a random
/// id, or that its own schema refuses. Filled in, either would make a repeat look like a new call.
pub(super) fn keep_dependable(
    root: &mut Value,
    generate: impl FnOnce() -> Result<Value, String>,
) -> Result<(), String> {
    let mut places = Vec::new();
    find(root, String::new(), &mut places);
    let is_argument = |place: &str| {
        place
            .strip_prefix("/properties/")
            .is_some_and(|name| !name.contains('/'))
    };
    places.retain(|place| !is_argument(place));
    if places.is_empty() {
        return Ok(());
    }
    let again = generate()?;
    for place in places {
        let default = pointer(&place, "default");
        if (root.pointer(&default) != again.pointer(&default) || objection(root, &place).is_some())
            && let Some(Value::Object(schema)) = root.pointer_mut(&place)
        {
            schema.remove("default");
        }
    }
    Ok(())
}

/// Why the subschema at `place` refuses its own default, if it does.
pub(super) fn objection(root: &Value, place: &str) -> Option<String> {
    let default = root.pointer(place)?.get("default")?;
    let mut schema = root.pointer(place)?.clone();
    if let Some(definitions) = root.get("$defs") {
        schema["$defs"] = definitions.clone();
    }
    // A schema that does not compile is reported when the dispatcher is built.
    let validator = jsonschema::draft202012::new(&schema).ok()?;
    validator
        .validate(default)
        .err()
        .map(|error| error.to_string())
}

/// Collects the places of the subschemas that have a default.
fn find(schema: &Value, place: String, places: &mut Vec<String>) {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let inner = pointer(&place, keyword);
        match (keyword.as_str(), value) {
            ("default", _) => places.push(place.clone()),
            ("properties" | "patternProperties" | "$defs", Value::Object(named)) => {
                named
                    .iter()
                    .for_each(|(name, schema)| find(schema, pointer(&inner, name), places));
            }
            ("anyOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                for (index, schema) in listed.iter().enumerate() {
                    find(schema, format!("{inner}/{index}"), places);
                }
            }
            ("items" | "additionalProperties" | "unevaluatedProperties", _) => {
                find(value, inner, places)
            }
            _ => {}
        }
    }
}

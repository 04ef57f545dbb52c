//! Checks a result against its tool's output schema, as a client will.
//!
//! A type can write what its schema forbids. serde_json writes a NaN as `null`, for one, and a
//! client that validates then throws the result away, although the call has taken effect.

use std::collections::HashMap;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::Validator;
use serde_json::Value;

use crate::ToolDefinition;

/// A catalogue that changes may bring new names without end, so the cache starts again at this size.
const MAX_CACHED: usize = 1024;

/// Output schemas by the name of their tool, each compiled when it is first needed.
#[derive(Default)]
pub(super) struct Validators(Mutex<HashMap<String, Arc<Compiled>>>);

struct Compiled {
    tool: ToolDefinition,
    /// `None` for a given schema that does not compile here. Its results go out unchecked.
    validator: Option<Validator>,
}

impl Validators {
    /// The JSON Pointer to the first place where `result` breaks the output schema of `tool`.
    pub(super) fn first_violation(&self, tool: &ToolDefinition, result: &Value) -> Option<String> {
        let compiled = self.compiled(tool, tool.output_schema()?);
        let error = compiled.validator.as_ref()?.validate(result).err()?;
        Some(error.instance_path().to_string())
    }

    fn compiled(&self, tool: &ToolDefinition, schema: &Value) -> Arc<Compiled> {
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A tool that was replaced has the same name, but its schema has another address.
        if let Some(cached) = cache.get(tool.name())
            && let Some(cached_schema) = cached.tool.output_schema()
            && ptr::eq(cached_schema, schema)
        {
            return cached.clone();
        }
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        let options = jsonschema::options()
            .offline()
            .should_validate_formats(false);
        let compiled = Arc::new(Compiled {
            tool: tool.clone(),
            validator: options.build(&super::portable::output_schema(schema)).ok(),
        });
        cache.insert(tool.name().to_owned(), compiled.clone());
        compiled
    }
}

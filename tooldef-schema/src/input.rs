//! The schema of a tool's arguments, before it is compiled.

use serde_json::{Map, Value};

use crate::derive::{self, Parameter, Signature};
use crate::{PropertyOrder, walk};

/// The schema of a tool's arguments, and what is known about where it came from.
#[derive(Clone)]
pub struct InputSchema {
    /// The schema, or the reason why the parameters have none.
    pub(crate) json: Result<Value, String>,
    /// Absent for a schema that was given.
    pub(crate) signature: Option<Signature>,
    /// What to fill in for omitted arguments. A schema that was given only describes its defaults.
    pub(crate) defaults: Map<String, Value>,
    pub(crate) null_clears: bool,
    /// The order in which the properties were declared, as far as that is known.
    pub order: PropertyOrder,
}

impl InputSchema {
    /// A schema from the application, which is published and enforced as it is.
    pub fn given(json: Value) -> Self {
        Self {
            json: Ok(json),
            signature: None,
            defaults: Map::new(),
            null_clears: false,
            order: PropertyOrder::default(),
        }
    }

    /// The schema of a function's parameters.
    pub fn derived(parameters: Vec<Parameter>) -> Self {
        derive::input_schema(parameters).unwrap_or_else(Self::invalid)
    }

    /// Stands for a schema that could not be made, for the reason that `build()` is to report.
    pub fn invalid(reason: String) -> Self {
        Self {
            json: Err(reason),
            ..Self::given(Value::Null)
        }
    }

    /// The schema as JSON, or the reason why the parameters have none.
    pub fn json(&self) -> Result<&Value, &str> {
        self.json.as_ref().map_err(String::as_str)
    }

    /// The same, unless the schema takes no object.
    pub fn object_json(&self) -> Result<&Value, &str> {
        let schema = self.json()?;
        let takes_objects = match &schema["type"] {
            Value::Null => schema.is_object(),
            types => walk::type_names(types).any(|name| name == "object"),
        };
        if !takes_objects {
            return Err("its schema must describe an object, since arguments have names");
        }
        Ok(schema)
    }
}

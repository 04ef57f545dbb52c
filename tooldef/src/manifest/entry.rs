//! One tool, as a manifest holds it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tooldef_ledger::{Template, former_names};
use tooldef_runtime::__private::{Execution, KeySource, Policy, compiled_schema};
use tooldef_schema::walk;

/// The fields are the file's format. What is false, zero or absent is left out of the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    /// Only format version 1 has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) former_name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) title: Option<String>,
    pub(super) description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) read_only: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) idempotent: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) destructive: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) approval: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) authorisers: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) idempotency_key: Option<Key>,
    /// What a registry has put before the name of a tool with a named key. The key's records of
    /// format version 1 are looked for under it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) prefix: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) key_per_actor: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) forwards_key: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) resend_within_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) plan: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) transaction: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) spends: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) retention_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) timeout_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) retries: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) retry_on_timeout: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) concurrency: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) deferred: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) tags: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) examples: Vec<Value>,
    pub(super) input_schema: Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) output_schema: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Key {
    #[serde(rename = "call")]
    Bare,
    /// Its template.
    Named(String),
    /// A named key of format version 1, which held the tool's name and these arguments.
    Arguments(Vec<String>),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_millis()).unwrap_or(u64::MAX)
}

impl Entry {
    pub(super) fn of(policy: &Policy<'_>) -> Self {
        let tool = policy.definition;
        let options = policy.options;
        let mut entry = Self {
            former_name: None,
            title: tool.title().map(str::to_owned),
            description: tool.description().to_owned(),
            read_only: options.read_only,
            idempotent: options.idempotent && !options.read_only,
            destructive: options.destructive,
            approval: options.approval,
            authorisers: policy.authorisers,
            idempotency_key: match &options.key {
                KeySource::None => None,
                KeySource::Bare => Some(Key::Bare),
                named => named
                    .template()
                    .map(|template| Key::Named(template.to_string())),
            },
            prefix: String::new(),
            key_per_actor: options.key_per_actor,
            forwards_key: options.forwards_key,
            resend_within_ms: options.resend_within.map(millis),
            plan: policy.has_plan,
            transaction: options.transaction.is_some(),
            spends: policy
                .amounts
                .iter()
                .map(|amount| amount.cap.clone())
                .collect(),
            retention_ms: None,
            timeout_ms: (options.execution != Execution::Inline).then(|| millis(policy.timeout)),
            retries: policy.retries,
            retry_on_timeout: policy.retry_on_timeout && policy.retries > 0,
            concurrency: options.concurrency,
            deferred: options.deferred,
            tags: options.tags.clone(),
            examples: options.examples.clone(),
            input_schema: compiled_schema(tool).unabridged().clone(),
            output_schema: tool.output_schema().cloned(),
        };
        entry.retention_ms = entry.is_keyed().then(|| millis(policy.retention));
        if entry.has_named_key() {
            entry.prefix.clone_from(&options.prefix);
        }
        entry.normalise();
        entry
    }

    /// Removes what may differ between two builds of the same tools, or means nothing: the order of
    /// sets and of keys, and the line ends of a description that was read from a file.
    pub(super) fn normalise(&mut self) {
        self.description = self.description.replace("\r\n", "\n");
        self.output_schema.take_if(|schema| schema.is_null());
        self.tags.sort();
        self.spends.sort();
        if let Some(Key::Arguments(names)) = &mut self.idempotency_key {
            names.sort();
        }
        self.examples.iter_mut().for_each(Value::sort_all_objects);
        normalise_schema(&mut self.input_schema);
        if let Some(schema) = &mut self.output_schema {
            normalise_schema(schema);
        }
    }

    /// Whether it names an operation, so that its keys outlast a renaming and its retention.
    pub(super) fn has_named_key(&self) -> bool {
        matches!(
            self.idempotency_key,
            Some(Key::Named(_) | Key::Arguments(_))
        )
    }

    /// The arguments that its named key is made of.
    pub(super) fn key_arguments(&self) -> Vec<String> {
        match &self.idempotency_key {
            Some(Key::Named(template)) => match template.parse::<Template>() {
                Ok(template) => template.arguments().to_vec(),
                Err(_) => Vec::new(),
            },
            Some(Key::Arguments(names)) => names.clone(),
            Some(Key::Bare) | None => Vec::new(),
        }
    }

    /// Whether `new` finds the records of this tool's named key. Each comes with its name.
    pub(super) fn leaves_keys_to(&self, name: &str, (new_name, new): (&str, &Self)) -> bool {
        let key_name = self.former_name.as_deref().unwrap_or(name);
        match (&self.idempotency_key, &new.idempotency_key) {
            (Some(Key::Named(old)), Some(Key::Named(new))) => old == new,
            (Some(Key::Arguments(old)), Some(Key::Arguments(names))) => {
                old == names && key_name == new.former_name.as_deref().unwrap_or(new_name)
            }
            (Some(Key::Arguments(old)), Some(Key::Named(template))) => {
                let Ok(template) = template.parse::<Template>() else {
                    return false;
                };
                let mut names = template.arguments().to_vec();
                names.sort();
                let searched = former_names(new_name, Some((&template, &new.prefix)));
                *old == names && searched.iter().any(|name| name == key_name)
            }
            _ => false,
        }
    }

    /// Whether it says that it relies on a key, its own or the host's.
    pub(super) fn is_keyed(&self) -> bool {
        self.idempotency_key.is_some() || self.key_per_actor || self.forwards_key
    }
}

fn normalise_schema(root: &mut Value) {
    root.sort_all_objects();
    walk::for_each_mut(root, |schema| {
        if let Some(Value::String(text)) = schema.get_mut("description") {
            *text = text.replace("\r\n", "\n");
        }
        if let Some(Value::Array(names)) = schema.get_mut("required") {
            names.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
        }
    });
}

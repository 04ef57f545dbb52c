//! A provider behind a pointer is a provider, so that one can be chosen at run time.

use std::sync::Arc;

use serde_json::Value;

use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stream, Turn};
use crate::{Media, ToolDefinition};

macro_rules! methods {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> $output {
            (**self).$name($($argument),*)
        }
    )*};
}

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<P: Provider + ?Sized> Provider for $pointer {
            methods! {
                fn name() -> String;
                fn tools(tools: &[ToolDefinition]) -> Result<Value, SchemaError>;
                fn request(prompt: Prompt<'_>) -> Result<Value, SchemaError>;
                fn read(reply: &[u8]) -> Result<Turn, ReplyError>;
                fn stream() -> Stream;
                fn write(answers: &[Answer]) -> Vec<Value>;
                fn accepts(media: &Media) -> bool;
                fn user(text: &str) -> Value;
                fn assistant(text: &str) -> Value;
            }
        }
    )*};
}

forward!(&P, Box<P>, Arc<P>);

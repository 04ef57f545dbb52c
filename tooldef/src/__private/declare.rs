//! Turns what the macros write about a tool into an entry of the registry.

use std::mem::take;
use std::sync::Arc;

use serde_json::Value;

use super::output::SchemaOf;
use crate::Registry;
use tooldef_runtime::__private::{Amount, Declaration, Options, State, register};
use tooldef_runtime::__private::{Handler, Invocation, Outcome, Started};
use tooldef_schema::{Echo, Equality, InputSchema, Parameter, output_schema};

/// What `tools![...]` can list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `#[tool]` function",
    label = "`tools![...]` lists functions",
    note = "add the tools of an impl block with `registry.with(value)`"
)]
pub trait Listed {
    /// For the check that no list repeats a name. Empty if the name was refused.
    const NAME: &'static str;

    /// `Self`. A list reaches [`Function`] through it, so that a wrong entry draws one error.
    type Tool;
}

/// Implemented by the struct that `#[tool]` puts beside a free function.
pub trait Function<S> {
    /// Describes the tool in the builder, and adds it to the registry.
    fn register(tool: &mut Builder, registry: &mut Registry<S>);
}

/// Adds the tools of a `tools![...]`, given the [`Function::register`] of each.
pub fn register_all<S>(registry: &mut Registry<S>, tools: &[fn(&mut Builder, &mut Registry<S>)]) {
    for register in tools {
        register(&mut Builder::default(), registry);
    }
}

/// What the type of an impl block must be.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot have tools, because calls share it between threads",
    note = "it must be `Send + Sync + 'static`: use `Arc` for `Rc`, and `Mutex` or an atomic for `Cell` and `RefCell`"
)]
pub trait Shared: Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Shared for T {}

/// What can be said of a tool without running any code.
pub struct Spec<'a> {
    /// The name that the model calls.
    pub name: &'a str,
    /// The name that people see.
    pub title: Option<&'a str>,
    /// The doc comment or `description`, untrimmed.
    pub description: &'a str,
    /// The model's arguments, in the order of the signature.
    pub arguments: &'a [ArgumentSpec<'a>],
}

/// The same for one argument.
pub struct ArgumentSpec<'a> {
    /// The name that the model sends.
    pub name: &'static str,
    /// The doc comment or `description`, untrimmed. It may be empty.
    pub description: &'a str,
    /// Describes the type.
    pub parameter: fn(&'static str) -> Parameter,
    /// Shows what a sample decodes to, if the type can be serialised.
    pub echo: Option<Echo>,
    /// Compares two values, if the type can.
    pub equality: Option<Equality>,
}

/// All of a tool but its code.
///
/// Generated code only borrows it. A function that owned it would need code to drop it after each
/// call that may panic, and that code is slow to compile.
#[derive(Default)]
pub struct Builder {
    name: String,
    title: Option<String>,
    description: String,
    arguments: Vec<Parameter>,
    output: Option<SchemaOf>,
    /// The arguments of good calls, unless one could not be serialised.
    pub examples: Vec<serde_json::Result<Value>>,
    /// Makes the plan.
    pub plan: Option<Handler>,
    amounts: Vec<Amount>,
    /// How calls are run.
    pub options: Options,
}

// Shims are function pointers, so that nothing here is compiled once per tool.
impl Builder {
    /// Starts a tool with no options. `output` describes the result, if its type can.
    pub fn start(&mut self, spec: &Spec<'_>, output: Option<SchemaOf>) {
        self.name = spec.name.to_owned();
        self.title = spec.title.map(str::to_owned);
        self.description = tidy(spec.description);
        self.arguments = spec.arguments.iter().map(parameter).collect();
        self.output = output;
    }

    /// The argument in this row of the [`Spec`].
    pub fn argument(&mut self, index: usize) -> &mut Parameter {
        &mut self.arguments[index]
    }

    /// Adds what the tool spends from `cap`.
    pub fn spends(&mut self, cap: &str, handler: Handler) {
        let cap = cap.to_owned();
        self.amounts.push(Amount { cap, handler });
    }

    /// Registers a free function, and leaves the builder empty.
    pub fn function<S: State>(
        &mut self,
        registry: &mut Registry<S>,
        shim: for<'a> fn(&mut Invocation<'a>) -> Started<'a>,
    ) {
        register(registry, take(self).declaration(function_handler(shim)));
    }

    /// Registers a function of an impl block, and leaves the builder empty.
    pub fn method<S: State, T: Shared>(
        &mut self,
        registry: &mut Registry<S>,
        this: &Arc<T>,
        shim: for<'a> fn(&Arc<T>, &mut Invocation<'a>) -> Started<'a>,
    ) {
        register(registry, take(self).declaration(method_handler(this, shim)));
    }

    fn declaration(mut self, handler: Handler) -> Declaration {
        let input = match self.examples.into_iter().collect() {
            Ok(examples) => {
                self.options.examples = examples;
                InputSchema::derived(self.arguments)
            }
            Err(error) => InputSchema::invalid(format!("an example does not serialise: {error}")),
        };
        Declaration {
            name: self.name,
            title: self.title,
            description: self.description,
            input,
            output_schema: self.output.map(output_schema),
            options: self.options,
            handler,
            plan: self.plan,
            amounts: self.amounts,
        }
    }
}

fn parameter(argument: &ArgumentSpec<'_>) -> Parameter {
    let mut parameter = (argument.parameter)(argument.name);
    parameter.description(tidy(argument.description));
    parameter.traits(argument.echo, argument.equality);
    parameter
}

/// The handler that calls a free function's `shim`.
pub fn function_handler(shim: for<'a> fn(&mut Invocation<'a>) -> Started<'a>) -> Handler {
    Box::new(shim)
}

/// The handler that calls a method's `shim` on `this`.
pub fn method_handler<T: Shared>(
    this: &Arc<T>,
    shim: for<'a> fn(&Arc<T>, &mut Invocation<'a>) -> Started<'a>,
) -> Handler {
    let this = Arc::clone(this);
    Box::new(move |call| shim(&this, call))
}

/// Trims a description, and drops the carriage returns that a checkout on Windows may add.
fn tidy(description: &str) -> String {
    description.trim().replace("\r\n", "\n")
}

/// Copies a list of names or tags.
pub fn strings(all: &[&str]) -> Vec<String> {
    all.iter().map(|&text| text.to_owned()).collect()
}

/// Hands an async tool's future to the dispatcher.
pub fn running<'a>(tool: impl Future<Output = Outcome> + Send + 'a) -> Started<'a> {
    // `Box::pin` would compile the pinning once for each tool, so the type is erased first.
    pinned(Box::new(tool))
}

#[inline]
fn pinned<'a>(tool: Box<dyn Future<Output = Outcome> + Send + 'a>) -> Started<'a> {
    Started::Running(Box::into_pin(tool))
}

//! What `parse` hands to `check` and `expand`. Every node keeps the syntax that it came from, so
//! that an error can underline the user's own tokens.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{
    Attribute, Expr, Generics, Ident, LitStr, Pat, Path, ReturnType, Signature, Type, Visibility,
};

use crate::syntax::{bare_type, mentions};

/// An item under `#[tool]`.
pub struct Item {
    /// The path to the `tooldef` crate.
    pub library: Path,
    pub kind: ItemKind,
}

pub enum ItemKind {
    Function(Visibility, Box<Tool>),
    Block(Box<Block>),
}

/// An impl block.
pub struct Block {
    pub generics: Generics,
    pub self_ty: Type,
    /// The name of the method that returns its tools. Without one, a registry takes the value.
    pub group: Slot<Ident>,
    pub tools: Vec<Tool>,
}

pub struct Tool {
    pub signature: Signature,
    /// The doc comment, as the values of its `#[doc]` attributes.
    pub docs: Vec<Expr>,
    pub deprecated: bool,
    pub options: Options,
    /// Every parameter but `self`.
    pub parameters: Vec<Parameter>,
    /// The expression of its `#[plan(...)]` parameter, if that could be read.
    pub plan: Option<Expr>,
}

/// An option that may have been given.
pub type Slot<T> = Option<Setting<T>>;

/// An option that was given.
pub struct Setting<T> {
    pub key: Ident,
    /// `None` if it was unreadable. That has been reported, and the option still counts as given.
    pub value: Option<T>,
}

impl<T> Setting<T> {
    /// The option's name and value, if the value could be read.
    pub fn pair(&self) -> Option<(&Ident, &T)> {
        Some((&self.key, self.value.as_ref()?))
    }
}

/// The option's name and value, if it was given and could be read.
pub fn given<T>(slot: &Slot<T>) -> Option<(&Ident, &T)> {
    slot.as_ref()?.pair()
}

/// The option's value, if it was given and could be read.
pub fn value<T>(slot: &Slot<T>) -> Option<&T> {
    slot.as_ref()?.value.as_ref()
}

/// The option's name as it was written, if it was given.
pub fn key<T>(slot: &Slot<T>) -> Option<&Ident> {
    slot.as_ref().map(|setting| &setting.key)
}

/// The contents of `#[tool(...)]`.
#[derive(Default)]
pub struct Options {
    pub name: Slot<LitStr>,
    pub title: Slot<Expr>,
    pub description: Slot<Expr>,
    pub read_only: Slot<()>,
    pub idempotent: Slot<()>,
    pub idempotency_key: Slot<Key>,
    pub resend_within: Slot<Duration>,
    /// The names of caps, each with its amount.
    pub spends: Slot<Vec<(Ident, Expr)>>,
    pub retries: Slot<u32>,
    pub backoff: Slot<Duration>,
    pub retry_on_timeout: Slot<()>,
    pub timeout: Slot<Duration>,
    pub destructive: Slot<()>,
    pub approval: Slot<()>,
    pub concurrency: Slot<u32>,
    pub inline: Slot<()>,
    pub key_per_actor: Slot<()>,
    /// It is read only so that the error can say what to write in its place.
    pub former_name: Slot<LitStr>,
    pub deferred: Slot<()>,
    pub tags: Slot<Vec<Expr>>,
    pub examples: Vec<Setting<Example>>,
    pub library: Slot<Path>,
    pub group: Slot<Ident>,
}

/// What follows `idempotency_key`.
pub enum Key {
    Bare,
    Named(Template),
    /// A list, as in `idempotency_key(order)`. It is refused, with the template to write instead.
    Listed(Vec<Ident>),
}

/// A named key, such as `"refund:{order}"`.
pub struct Template {
    pub literal: LitStr,
    /// The text before each argument, and then the text after the last.
    pub texts: Vec<String>,
    pub arguments: Vec<String>,
}

/// The contents of `example(...)`: the names of parameters, each with its value.
pub type Example = Vec<(Ident, Expr)>;

pub struct Parameter {
    pub pattern: Pat,
    pub ty: Type,
    pub role: Role,
}

pub enum Role {
    /// The model sends it.
    Argument(Box<Argument>),
    /// The dispatcher supplies it. The identifier is that of its attribute.
    Injected(Injected, Ident),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Injected {
    State,
    Context,
    Key,
    Plan,
    Transaction,
}

/// A parameter's doc comment and the contents of its `#[arg(...)]`.
#[derive(Default)]
pub struct Argument {
    pub docs: Vec<Expr>,
    pub description: Slot<Expr>,
    pub rename: Slot<LitStr>,
    pub default: Slot<Expr>,
    pub range: Slot<Bounds>,
    pub length: Slot<Bounds>,
    pub pattern: Slot<Expr>,
    pub sensitive: Slot<()>,
    pub flatten: Slot<()>,
}

#[derive(Default)]
pub struct Bounds {
    pub min: Slot<Expr>,
    pub max: Slot<Expr>,
}

/// The contents of `tools![...]`.
pub struct List {
    pub library: Path,
    /// Each tool, with its `cfg` attributes.
    pub tools: Vec<(Vec<Attribute>, Path)>,
}

/// A name as the model sees it, and the token that it came from.
pub struct Name {
    pub text: String,
    pub token: TokenStream,
    /// Whether an option gave it, and not an identifier.
    pub explicit: bool,
}

impl Name {
    /// `None` if the option that should give the name was unreadable.
    pub fn new(option: &Slot<LitStr>, ident: Option<&Ident>) -> Option<Self> {
        let (text, token) = match option {
            Some(_) => (value(option)?.value(), value(option).to_token_stream()),
            None => (ident?.unraw().to_string(), ident.to_token_stream()),
        };
        Some(Self {
            text,
            token,
            explicit: option.is_some(),
        })
    }
}

impl Tool {
    pub fn name(&self) -> Option<Name> {
        Name::new(&self.options.name, Some(&self.signature.ident))
    }

    /// Empty if the `name` option was unreadable.
    pub fn name_text(&self) -> String {
        self.name().map(|name| name.text).unwrap_or_default()
    }

    pub fn is_async(&self) -> bool {
        self.signature.asyncness.is_some()
    }

    pub fn never_returns(&self) -> bool {
        match &self.signature.output {
            ReturnType::Type(_, ty) => matches!(bare_type(ty), Type::Never(_)),
            ReturnType::Default => false,
        }
    }

    pub fn arguments(&self) -> impl Iterator<Item = (&Parameter, &Argument)> {
        self.parameters
            .iter()
            .filter_map(|parameter| match &parameter.role {
                Role::Argument(argument) => Some((parameter, &**argument)),
                Role::Injected(..) => None,
            })
    }

    /// The first parameter that borrows `what`.
    pub fn injected(&self, what: Injected) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.is(what))
    }

    /// The attribute of that parameter.
    pub fn borrows(&self, what: Injected) -> Option<&Ident> {
        match &self.injected(what)?.role {
            Role::Injected(_, marker) => Some(marker),
            Role::Argument(_) => None,
        }
    }

    /// The names of the caps that it spends from, each with its amount.
    pub fn amounts(&self) -> &[(Ident, Expr)] {
        value(&self.options.spends).map_or(&[], Vec::as_slice)
    }

    pub fn template(&self) -> Option<&Template> {
        match value(&self.options.idempotency_key)? {
            Key::Named(template) => Some(template),
            _ => None,
        }
    }

    /// Whether its key, its plan or an amount uses the parameter `name`.
    pub fn uses_outside_body(&self, name: &Ident) -> bool {
        let mut keyed = self.template().into_iter().flat_map(|key| &key.arguments);
        let amounts = self.amounts().iter().map(|(_, amount)| amount);
        keyed.any(|argument| name.unraw() == argument)
            || amounts.chain(&self.plan).any(|expr| mentions(expr, name))
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        let name = name.trim_start_matches("r#");
        self.parameters
            .iter()
            .find(|parameter| parameter.ident().is_some_and(|ident| ident.unraw() == name))
    }
}

impl Parameter {
    pub fn ident(&self) -> Option<&Ident> {
        match &self.pattern {
            Pat::Ident(pattern) => Some(&pattern.ident),
            _ => None,
        }
    }

    pub fn is(&self, what: Injected) -> bool {
        matches!(self.role, Role::Injected(injected, _) if injected == what)
    }

    pub fn is_flattened(&self) -> bool {
        matches!(&self.role, Role::Argument(argument) if argument.flatten.is_some())
    }

    /// The name under which the model sends it, if it does.
    pub fn name(&self) -> Option<Name> {
        match &self.role {
            Role::Argument(argument) => Name::new(&argument.rename, self.ident()),
            Role::Injected(..) => None,
        }
    }
}

impl Bounds {
    /// The error for `min` above `max`. `check` reports it for literals, and generated code does
    /// for constants.
    pub fn empty_message(option: &Ident) -> String {
        format!("no value fits this `{option}`, since `min` is above `max`; swap them")
    }
}

//! Small questions about syntax, asked by more than one stage.

use proc_macro2::{Ident, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Expr, GenericArgument, Generics, Lifetime, Lit, Path, PathArguments, Type, TypeReference, UnOp,
};

/// Looks through parentheses, and the invisible ones that `macro_rules!` puts round a `$ty`.
pub fn bare_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare_type(&group.elem),
        Type::Paren(paren) => bare_type(&paren.elem),
        _ => ty,
    }
}

/// As [`bare_type`], for an `$expr` or a `$literal`.
pub fn bare_expr(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => bare_expr(&group.expr),
        Expr::Paren(paren) => bare_expr(&paren.expr),
        _ => expr,
    }
}

pub fn reference(ty: &Type) -> Option<&TypeReference> {
    match bare_type(ty) {
        Type::Reference(reference) => Some(reference),
        _ => None,
    }
}

pub fn literal(expr: &Expr) -> Option<&Lit> {
    match bare_expr(expr) {
        Expr::Lit(expr) => Some(&expr.lit),
        _ => None,
    }
}

pub fn string(expr: &Expr) -> Option<String> {
    match literal(expr)? {
        Lit::Str(text) => Some(text.value()),
        _ => None,
    }
}

/// Whether `expr` is `None`, by whatever path.
pub fn is_none(expr: &Expr) -> bool {
    matches!(bare_expr(expr), Expr::Path(value) if ends_in(&value.path, "None"))
}

/// Whether `expr` is a call of `json!`, by whatever path.
pub fn is_json(expr: &Expr) -> bool {
    matches!(bare_expr(expr), Expr::Macro(call) if ends_in(&call.mac.path, "json"))
}

pub fn ends_in(path: &Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

/// The `T` of a type that is written as `wrapper<T>`, by whatever path.
pub fn wrapped<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    if let Type::Path(ty) = bare_type(ty)
        && let Some(last) = ty.path.segments.last()
        && last.ident == wrapper
        && let PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(GenericArgument::Type(content)) = generics.args.first()
    {
        return Some(content);
    }
    None
}

/// Whether `ty` is written as rmcp's `Parameters<T>` is.
pub fn is_rmcp_parameters(ty: &Type) -> bool {
    wrapped(ty, "Parameters").is_some()
}

/// The lifetimes that a type shows, at any depth.
#[derive(Default)]
pub struct Lifetimes {
    /// Every lifetime that is written.
    pub written: Vec<Lifetime>,
    /// The lifetime of each reference, or `None` where it is elided.
    pub of_references: Vec<Option<Lifetime>>,
}

impl Lifetimes {
    pub fn of(ty: &Type) -> Self {
        let mut lifetimes = Self::default();
        lifetimes.visit_type_mut(&mut ty.clone());
        lifetimes
    }
}

impl VisitMut for Lifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        self.written.push(lifetime.clone());
    }

    fn visit_type_reference_mut(&mut self, ty: &mut TypeReference) {
        self.of_references.push(ty.lifetime.clone());
        visit_mut::visit_type_reference_mut(self, ty);
    }
}

/// The names of the type and const parameters.
pub fn generic_names(generics: &Generics) -> impl Iterator<Item = &Ident> {
    let types = generics.type_params().map(|generic| &generic.ident);
    types.chain(generics.const_params().map(|generic| &generic.ident))
}

/// The number of items in `[a, b]` or `&[a, b]`.
pub fn array_length(expr: &Expr) -> Option<usize> {
    match bare_expr(expr) {
        Expr::Reference(reference) => array_length(&reference.expr),
        Expr::Array(array) => Some(array.elems.len()),
        _ => None,
    }
}

/// The value of a numeric literal. Integers stay exact, as a float cannot tell large ones apart.
#[derive(Clone, Copy)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn of(expr: &Expr) -> Option<Self> {
        if let Expr::Unary(unary) = bare_expr(expr)
            && let UnOp::Neg(_) = unary.op
        {
            return Some(match Self::of(&unary.expr)? {
                Self::Integer(number) => Self::Integer(number.checked_neg()?),
                Self::Float(number) => Self::Float(-number),
            });
        }
        match literal(expr)? {
            Lit::Int(number) => number.base10_parse().ok().map(Self::Integer),
            Lit::Float(number) => number.base10_parse().ok().map(Self::Float),
            _ => None,
        }
    }

    pub fn exceeds(self, other: Self) -> bool {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left > right,
            _ => self.as_float() > other.as_float(),
        }
    }

    pub fn as_float(self) -> f64 {
        match self {
            Self::Integer(number) => number as f64,
            Self::Float(number) => number,
        }
    }
}

/// The first identifier or keyword in `syntax`, at any depth, that is `wanted`.
pub fn find_word(syntax: impl ToTokens, wanted: &dyn Fn(&Ident) -> bool) -> Option<Ident> {
    let mut tokens = syntax.into_token_stream().into_iter();
    tokens.find_map(|token| match token {
        TokenTree::Ident(word) if wanted(&word) => Some(word),
        TokenTree::Group(group) => find_word(group.stream(), wanted),
        _ => None,
    })
}

/// Whether `syntax` holds this identifier or keyword, at any depth.
pub fn has_word(syntax: impl ToTokens, wanted: &str) -> bool {
    find_word(syntax, &|word| word == wanted).is_some()
}

/// Whether `expr` may use the variable `name`, as a word or in a format string.
pub fn mentions(expr: &Expr, name: &Ident) -> bool {
    let text = expr.to_token_stream().to_string();
    has_word(expr, &name.to_string()) || text.contains(&format!("{{{name}"))
}

/// Whether `ty` holds an `impl Trait`, and so cannot be written anywhere else.
pub fn is_opaque(ty: &Type) -> bool {
    has_word(ty, "impl")
}

/// Whether `ty` spells out one of the standard library's numbers, as `Option<u8>` does.
pub fn names_a_primitive_number(ty: &Type) -> bool {
    find_word(ty, &|word| is_number(&word.to_string())).is_some()
}

fn is_number(name: &str) -> bool {
    let width = name.strip_prefix(['i', 'u', 'f']);
    matches!(width, Some("8" | "16" | "32" | "64" | "128" | "size")) || name.starts_with("NonZero")
}

/// The digits of a numeric literal, with its sign.
pub fn literal_digits(expr: &Expr) -> Option<String> {
    let (sign, magnitude) = match bare_expr(expr) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => ("-", &*unary.expr),
        _ => ("", expr),
    };
    match literal(magnitude)? {
        Lit::Int(number) => Some(format!("{sign}{}", number.base10_digits())),
        Lit::Float(number) => Some(format!("{sign}{}", number.base10_digits())),
        _ => None,
    }
}

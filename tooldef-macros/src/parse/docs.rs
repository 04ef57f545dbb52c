//! Takes a doc comment's text out of its attributes.

use proc_macro2::Literal;
use syn::{Attribute, Expr, ExprLit, Lit, Meta};

use crate::syntax::string;

/// The doc comment as pieces to join with line breaks: a literal for each run of comment lines,
/// and between them any macro calls, such as `include_str!`.
pub fn of(attrs: &[Attribute]) -> Vec<Expr> {
    let values = attrs.iter().filter_map(|attr| match &attr.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(&doc.value),
        _ => None,
    });
    let mut pieces = Vec::new();
    let mut lines = Vec::new();
    for value in values {
        if let Some(comment) = string(value) {
            lines.push(undecorate(&comment));
        } else {
            pieces.extend(join(&mut lines));
            pieces.push(value.clone());
        }
    }
    pieces.extend(join(&mut lines));
    pieces
}

fn join(lines: &mut Vec<String>) -> Option<Expr> {
    let text = (!lines.is_empty()).then(|| std::mem::take(lines).join("\n"))?;
    Some(Expr::Lit(ExprLit {
        attrs: Vec::new(),
        lit: Lit::new(Literal::string(&text)),
    }))
}

/// Drops the space after `///`, and a block comment's margin: its indentation and column of stars.
fn undecorate(comment: &str) -> String {
    let comment = comment.strip_prefix(' ').unwrap_or(comment).trim_end();
    let Some((first, rest)) = comment.split_once('\n') else {
        return comment.to_owned();
    };
    let mut lines: Vec<_> = rest.lines().collect();
    if lines.iter().all(|line| line.trim_start().starts_with('*')) {
        for line in &mut lines {
            *line = &line.trim_start()[1..];
        }
    }
    let written = lines.iter().filter(|line| !line.trim().is_empty());
    let indents = written.map(|line| line.len() - line.trim_start_matches([' ', '\t']).len());
    let margin = indents.min().unwrap_or(0);
    let mut text = first.trim_end().to_owned();
    for line in lines {
        text.push('\n');
        text.push_str(line.get(margin..).unwrap_or("").trim_end());
    }
    text
}

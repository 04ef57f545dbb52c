//! Pins what the macros write, and shows that no input makes them panic.

use std::path::Path;
use std::{env, fs};

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;

use crate::{attribute, list};

/// Compares with a file in `snapshots`. `TRYBUILD=overwrite` rewrites it, as it does the UI tests'.
fn assert_snapshot(name: &str, expansion: TokenStream) {
    let text = prettyplease::unparse(&syn::parse2(expansion).unwrap());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/snapshots/{name}.snap"));
    if env::var_os("TRYBUILD").is_some_and(|mode| mode == "overwrite") {
        fs::write(&path, &text).unwrap();
    }
    assert_eq!(
        text,
        fs::read_to_string(path).unwrap().replace("\r\n", "\n")
    );
}

fn function() -> [TokenStream; 2] {
    let item = quote! {
        /// Search a customer's orders.
        pub async fn search_orders(
            #[state] db: &Db,
            /// Words to look for.
            query: &str,
            #[arg(default = 20, range(min = 1, max = 100))] limit: u32,
        ) -> Result<Vec<Order>, ToolError> {
            db.search(query, limit).await
        }
    };
    [quote!(read_only, timeout = "2s"), item]
}

fn block() -> TokenStream {
    quote! {
        impl<B: Bank> Till<B> {
            /// Refund an order.
            #[tool(idempotency_key = "refund:{order}", retries = 3)]
            fn refund(&self, #[idempotency_key] key: &IdempotencyKey, order: u64, lines: &[u32]) {
                self.bank.refund(key, order, lines);
            }
        }
    }
}

#[test]
fn a_function() {
    let [options, item] = function();
    assert_snapshot("function", attribute(options, item));
}

#[test]
fn an_impl_block() {
    assert_snapshot("impl_block", attribute(quote!(), block()));
}

#[test]
fn a_list() {
    let registry = list(quote!(::tooldef; search_orders, billing::refund));
    assert_snapshot("list", quote!(fn registry() -> Registry<App> { #registry }));
}

#[test]
fn a_half_typed_method_leaves_its_neighbours_working() {
    let item = quote! {
        impl Shop {
            #[tool]
            fn
            /// Count the stock.
            #[tool]
            fn stock(&self, #[arg(default = 1)] shelf: u8) { self. }
        }
    };
    let expansion = attribute(quote!(), item).to_string();
    assert!(
        expansion.contains("fn stock (& self , shelf : u8) { self . }"),
        "{expansion}"
    );
    assert!(expansion.contains("Self :: stock"), "{expansion}");
    assert!(!expansion.contains("compile_error"), "{expansion}");
}

/// Each way to damage `tokens` at one place, at any depth: cut off there, or with that token dropped
/// or doubled.
fn mutated(tokens: TokenStream) -> Vec<TokenStream> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut all = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let before = &tokens[..at];
        let after = &tokens[at + 1..];
        all.push(quote!(#(#before)*));
        all.push(quote!(#(#before)* #(#after)*));
        all.push(quote!(#(#before)* #token #token #(#after)*));
        if let TokenTree::Group(group) = token {
            for inner in mutated(group.stream()) {
                let group = Group::new(group.delimiter(), inner);
                all.push(quote!(#(#before)* #group #(#after)*));
            }
        }
    }
    all
}

#[test]
fn mutated_input_always_gets_an_answer() {
    let [options, item] = function();
    let conditional = quote!(
        fn f<'a>(#[cfg(unix)] a: &'a u8, #[cfg_attr(unix, state)] b: &B) {}
    );
    for item in [item.clone(), block(), conditional]
        .into_iter()
        .flat_map(mutated)
    {
        assert!(!attribute(options.clone(), item).is_empty());
    }
    for options in mutated(options) {
        assert!(
            attribute(options, item.clone())
                .to_string()
                .contains("fn search_orders")
        );
    }
    for tools in mutated(quote!(::tooldef; a, #[cfg(unix)] b::c)) {
        assert!(list(tools).to_string().contains("Registry"));
    }
}

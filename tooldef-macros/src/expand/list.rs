//! The expression that `tools![...]` stands for.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::ends;
use crate::errors::Errors;
use crate::model::List;

pub fn list(list: &List, errors: Errors) -> TokenStream {
    let List { library, tools } = list;
    let errors = errors.into_tokens();
    if tools.is_empty() {
        return quote!({ #errors #library::Registry::new() });
    }
    let slots = 2 * tools.len();
    let names = tools.iter().map(|(attrs, path)| {
        let (first, last) = ends(path);
        let name = quote_spanned!(last=> (&mut __names, <#path as __tooldef::Listed>::NAME));
        quote_spanned!(first=> #(#attrs)* __tooldef::Names::add #name;)
    });
    let register = tools.iter().map(|(attrs, path)| {
        let (first, last) = ends(path);
        let name = quote_spanned!(last=> Tool);
        let tool = quote_spanned!(first=> <#path as __tooldef::Listed>::#name);
        quote!(#(#attrs)* <#tool as __tooldef::Function<_>>::register)
    });
    quote!({
        #errors
        use #library::__private as __tooldef;
        const _: () = {
            let mut __names = __tooldef::Names::<#slots>::EMPTY;
            #(#names)*
        };
        let mut __registry = __tooldef::Registry::new();
        __tooldef::register_all(&mut __registry, &[#(#register),*]);
        __registry
    })
}

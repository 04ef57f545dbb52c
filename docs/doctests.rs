//! Compiles the Rust blocks of the README and of every page in this folder as doctests.
//!
//! To add a page, add its name to the list below, with the feature that its code needs.

macro_rules! pages {
    ($($(#[$needs:meta])* $page:ident),* $(,)?) => {
        $(
            #[cfg(doctest)]
            $(#[$needs])*
            #[doc = include_str!(concat!(stringify!($page), ".md"))]
            mod $page {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$(stringify!($page)),*];
    };
}

pages! {
    #[cfg(feature = "http")] agent,
    approval,
#[cfg(feature = "mcp")]
#[doc = include_str!("../docs/mcp-import.md")]
mod mcp_import {}
    arguments,
    authorisation,
    declaring,
    dispatching,
    keys,
    lenient,
    #[cfg(feature = "mcp")] mcp,
    performance,
    providers,
    retries,
    schemas,
    #[cfg(feature = "sqlite")] stores,
    telemetry,
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[test]
fn every_page_is_listed() {
    for entry in std::fs::read_dir("docs").unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        if let Some(page) = file.strip_suffix(".md") {
            assert!(PAGES.contains(&page), "add `{page}` to docs/doctests.rs");
        }
    }
}

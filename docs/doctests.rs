//! Compiles the Rust blocks of the README and of every page in this folder as doctests.
//!
//! To add a page, add a line to the list below, with the feature that its code needs.

macro_rules! pages {
    ($($(#[$needs:meta])* $page:ident: $file:literal),* $(,)?) => {
        $(
            #[cfg(doctest)]
            $(#[$needs])*
            #[doc = include_str!($file)]
            mod $page {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($file),*];
    };
}

pages! {
    #[cfg(feature = "mcp")] adopting: "adopting.md",
    #[cfg(feature = "http")] agent: "agent.md",
    approval: "approval.md",
    arguments: "arguments.md",
    audit: "audit.md",
    declaring: "declaring.md",
    dispatching: "dispatching.md",
    #[cfg(all(feature = "http", feature = "sqlite", feature = "sqlx09"))] guide: "guide.md",
    keys: "keys.md",
    #[cfg(feature = "mcp")] mcp: "mcp.md",
    #[cfg(feature = "mcp")] mcp_import: "mcp-import.md",
    performance: "performance.md",
    providers: "providers.md",
    #[cfg(feature = "search")] search: "search.md",
    #[cfg(feature = "sqlx09")] stores: "stores.md",
    testing: "testing.md",
}

#[cfg(all(doctest, feature = "sqlite"))]
#[doc = include_str!("../README.md")]
mod readme {}

#[test]
fn every_page_is_listed() {
    for entry in std::fs::read_dir("docs").unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let is_missing = file.ends_with(".md") && !PAGES.contains(&file.as_str());
        assert!(!is_missing, "add {file} to docs/doctests.rs");
    }
}

//! This package owns the workspace's tests and examples, and compiles the manual's code as doctests.

#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($(#[$needs:meta])* $page:ident),* $(,)?) => {$(
            $(#[$needs])*
            #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
            mod $page {}
        )*};
    }

    #[doc = include_str!("../README.md")]
    mod readme {}

    #[cfg(feature = "mcp")]
    #[doc = include_str!("../docs/mcp-import.md")]
    mod mcp_import {}

    pages! {
        #[cfg(feature = "http")] agent,
        approval,
        arguments,
        authorisation,
        declaring,
        dispatching,
        keys,
        lenient,
        #[cfg(feature = "mcp")] mcp,
        providers,
        retries,
        schemas,
        #[cfg(feature = "sqlite")] stores,
        telemetry,
    }
}

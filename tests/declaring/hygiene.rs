use serde_json::json;
use tooldef::{Registry, tool, tools};

use crate::Host;
use crate::subscriber::subscribe_on_this_thread;

#[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_macros)]
mod hostile {
    #![no_implicit_prelude]

    struct Ok;
    struct Err;
    struct Some;
    struct None;
    struct Box;
    struct Result;
    struct Option;
    struct Vec;
    struct str;
    struct f64;
    struct S(u8);
    trait Send {}
    trait Default {}
    mod core {}
    mod std {}
    mod tooldef {}
    const call: () = ();
    const output: () = ();
    const registry: () = ();
    const MAX: usize = 2;
    macro_rules! concat {
        () => {};
    }

    /// Sum.
    #[doc = ::core::stringify!(Quickly)]
    #[::tooldef::tool(title = "Sum", idempotency_key = "sum:{sum}", timeout = "1s", tags("maths"), example(sum = [1]))]
    async fn sum(
        #[state] state: &S,
        #[arg(length(min = 0, max = MAX))] sum: &[u8],
        #[arg(default = 1, range(min = 1))] this: u8,
        #[arg(default)] rest: u8,
    ) -> ::core::result::Result<u8, ::tooldef::ToolError> {
        ::core::result::Result::Ok(state.0 + sum[0] + this + rest)
    }

    struct Shop;

    #[::tooldef::tool]
    impl Shop {
        /// Shares its name with a function that the macro implements.
        #[tool(example())]
        async fn register(&self, _note: ::core::option::Option<u8>) {}
    }

    pub fn host() -> crate::Host<impl ::core::marker::Send + ::core::marker::Sync> {
        crate::Host::with_state(::tooldef::tools![sum].with(Shop), S(4))
    }
}

#[tokio::test]
async fn nothing_in_scope_matters() {
    let host = hostile::host();
    assert_eq!(host.value("sum", json!({"sum": [2]})).await, 7);
    assert_eq!(host.value("register", json!({})).await, json!(null));
}

#[tokio::test]
async fn every_part_may_come_through_macro_rules() {
    macro_rules! declare {
        ($vis:vis $name:ident, $doc:expr, $timeout:literal, $state:ty, $argument:ident: $type:ty, $max:expr, $result:ty, $body:block) => {
            #[doc = $doc]
            #[tool(timeout = $timeout)]
            $vis fn $name(#[state] _: $state, #[arg(length(max = $max))] $argument: $type) -> $result $body
        };
    }
    macro_rules! mark {
        ($item:item) => {
            #[tool]
            $item
        };
    }
    macro_rules! block {
        ($type:ty, $($method:item)*) => {
            mark!(impl $type { $($method)* });
        };
    }
    macro_rules! list {
        ($($tool:path),*) => { tools![$($tool),*] };
    }

    declare!(pub count, "Count.", "1s", &(), items: Option<&[u8]>, 1 + 1, Result<usize, String>, {
        Ok(items.map_or(0, <[u8]>::len))
    });
    mark! {
        /// Ping.
        fn ping() {}
    }
    struct Shop;
    block! {
        Shop,
        /// Open.
        #[tool]
        fn open(&self, hour: u8) -> u8 { hour }
    }

    let host = Host::new(list!(count, ping).with(Shop));
    assert_eq!(host.names(), ["count", "open", "ping"]);
    assert_eq!(host.value("count", json!({"items": [7, 7]})).await, 2);
    assert_eq!(host.properties("count")["items"]["maxItems"], 2);
    assert_eq!(host.value("open", json!({"hour": 9})).await, 9);
}

#[tokio::test]
async fn instrument_may_stand_on_either_side() {
    fn span() -> Option<&'static str> {
        Some(tracing::Span::current().metadata()?.name())
    }

    /// Trace.
    #[tracing::instrument]
    #[tool]
    async fn outside(
        /// Anything.
        #[arg(default = "a")]
        text: &str,
    ) -> Option<&'static str> {
        span()
    }

    /// Trace.
    #[tool]
    #[tracing::instrument(skip(_state), err)]
    async fn inside(
        #[state] _state: &(),
        #[arg(default = 1)] number: u8,
    ) -> Result<Option<&'static str>, String> {
        Ok(span())
    }

    #[derive(Debug)]
    struct Shop;

    #[tool]
    impl Shop {
        /// Trace.
        #[tracing::instrument]
        #[tool]
        async fn method(&self, #[arg(default = 1)] number: u8) -> Option<&'static str> {
            span()
        }
    }

    let _guard = subscribe_on_this_thread(tracing_subscriber::registry());
    let host = Host::new(Registry::new().with(tools![outside, inside]).with(Shop));
    for name in host.names() {
        assert_eq!(host.value(&name, json!({})).await, name);
    }
}

#[test]
fn a_tool_is_listed_by_path_alias_or_glob() {
    mod billing {
        /// Refund.
        #[tooldef::tool]
        pub fn refund() {}

        /// Charge.
        #[tooldef::tool]
        pub(super) fn charge() {}

        /// Void.
        #[tooldef::tool]
        pub(crate) fn void() {}
    }
    use billing::{charge as bill, *};

    assert_eq!(
        Host::new(tools![billing::refund, bill, void,]).names(),
        ["charge", "refund", "void"]
    );
}

use std::fmt::Display;
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tooldef::{Registry, tool, tools};

use crate::{Host, build_error};

#[derive(Default)]
struct Stack<T, const MAX: usize>(Mutex<Vec<T>>);

#[tool]
impl<T, const MAX: usize> Stack<T, MAX>
where
    T: DeserializeOwned + Serialize + JsonSchema + Clone + Send + Sync,
{
    #![allow(clippy::unused_self)]

    const HELP: &str = "Push some items.";

    #[tool(description = Self::HELP)]
    async fn push(&self, #[arg(length(min = 1, max = MAX))] items: &[T]) -> usize {
        self.0.lock().unwrap().extend_from_slice(items);
        self.len()
    }

    /// Pop an item.
    #[tool(name = "pop")]
    fn take(&self) -> Result<T, &str> {
        self.0.lock().unwrap().pop().ok_or("the stack is empty")
    }

    /// Tell how many items one push takes.
    #[tool(read_only)]
    async fn capacity() -> usize {
        MAX
    }

    fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

#[tokio::test]
async fn the_marked_functions_of_a_generic_block_are_tools() {
    let host = Host::new(Registry::new().with(Stack::<u8, 2>::default()));
    assert_eq!(host.names(), ["capacity", "pop", "push"]);
    assert_eq!(host.value("capacity", json!({})).await, 2);
    assert_eq!(host.value("push", json!({"items": [1, 2]})).await, 2);
    assert_eq!(host.value("pop", json!({})).await, 2);
    assert_eq!(host.properties("push")["items"]["maxItems"], 2);
    assert_eq!(
        host.definition("pop").output_schema().unwrap()["type"],
        "integer"
    );
}

#[tokio::test]
async fn the_application_can_keep_an_arc() {
    let stack = Arc::new(Stack::<String, 1>::default());
    let host = Host::new(Registry::new().with(stack.clone()));
    host.value("push", json!({"items": ["a"]})).await;
    assert_eq!(stack.take(), Ok("a".to_owned()));
}

#[test]
fn build_reports_a_name_that_a_block_shares_with_a_list() {
    /// Pop a balloon.
    #[tool]
    fn pop() {}

    let error = build_error(tools![pop].with(Stack::<u8, 1>::default()));
    assert!(error.contains("`pop`"), "{error}");
}

#[tokio::test]
async fn methods_follow_their_cfg() {
    struct Greeter<'a, T>(&'a T);

    #[tool]
    impl<T: Display> Greeter<'_, T> {
        /// Greet.
        #[cfg(test)]
        #[tool]
        async fn greet(&self, #[state] user: &String) -> String {
            format!("{} {user}", self.0)
        }

        /// Greet otherwise.
        #[tool(name = "greet")]
        #[cfg(not(test))]
        fn otherwise(&self, #[state] missing: &Missing) {}

        /// Wave.
        #[cfg_attr(test, tool(read_only))]
        fn wave(&self) {}

        /// Frown.
        #[cfg_attr(not(test), tool)]
        fn frown(&self) {}
    }

    Greeter(&"").frown();
    let host = Host::with_state(Registry::new().with(Greeter(&"Hello")), "Ada".to_owned());
    assert_eq!(host.names(), ["greet", "wave"]);
    assert_eq!(host.value("greet", json!({})).await, "Hello Ada");
}

use serde_json::{from_str, to_string};

use crate::Contender;
use crate::work::{self, Order, Pair};

/// The least that a call can cost: `from_str` into a struct, the call, and `to_string`.
pub struct Floor;

impl Contender for Floor {
    const NAME: &str = "serde";

    fn new() -> Self {
        Self
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let answer = match tool {
            "add" => {
                let Pair { a, b } = from_str(arguments).expect("a pair");
                to_string(&(a + b))
            }
            "hold" => {
                let Pair { a, b } = from_str(arguments).expect("a pair");
                to_string(&work::hold(a, b).await)
            }
            _ => {
                let Order { customer, lines } = from_str(arguments).expect("an order");
                to_string(&work::place_order(customer, &lines))
            }
        };
        answer.expect("results serialise")
    }
}

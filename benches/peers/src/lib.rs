//! The benchmarks' tools, served by bare serde and by tooldef's peers.
//!
//! Nothing here depends on tooldef, so a change to tooldef does not rebuild it.

mod floor;
mod llm_tool;
mod rig;
mod rmcp;
pub mod work;

use serde_json::Value;

pub use self::floor::Floor;
pub use self::llm_tool::LlmTool;
pub use self::rig::{Rig, RigCore};
pub use self::rmcp::Rmcp;

/// One way to serve the tools `add`, `place_order` and `hold`.
pub trait Contender: Send + Sync + 'static {
    /// Its name in reports and on the command line.
    const NAME: &str;

    /// Registers the tools. It needs a tokio runtime.
    fn new() -> Self;

    /// Answers one call, from the arguments as text to the result as text.
    fn call(&self, tool: &'static str, arguments: &str) -> impl Future<Output = String> + Send;

    /// The tool's own result within an answer.
    fn result(answer: Value) -> Value {
        answer
    }
}

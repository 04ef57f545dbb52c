use llm_tool::{ToolContext, ToolError, ToolRegistry, llm_tool};

use crate::Contender;
use crate::work::{self, Line, Receipt};

/// Add two integers.
#[llm_tool]
async fn add(
    /// The first term.
    a: i64,
    /// The second term.
    b: i64,
) -> Result<i64, ToolError> {
    Ok(a + b)
}

/// Add two integers, later.
#[llm_tool]
async fn hold(
    /// The first term.
    a: i64,
    /// The second term.
    b: i64,
) -> Result<i64, ToolError> {
    Ok(work::hold(a, b).await)
}

/// Price an order.
#[llm_tool]
async fn place_order(
    /// Who is buying.
    customer: String,
    /// What they are buying.
    lines: Vec<Line>,
) -> Result<Receipt, ToolError> {
    Ok(work::place_order(customer, &lines))
}

/// llm-tool's registry, through its entry point for text.
pub struct LlmTool {
    registry: ToolRegistry,
    context: ToolContext,
}

impl Contender for LlmTool {
    const NAME: &str = "llm-tool";

    fn new() -> Self {
        let registry = ToolRegistry::new().with_tool(Add).with_tool(Hold);
        Self {
            registry: registry.with_tool(PlaceOrder),
            context: ToolContext::new(),
        }
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let output = self.registry.dispatch_str(tool, arguments, &self.context);
        output.await.expect("the call succeeds").into_content()
    }
}

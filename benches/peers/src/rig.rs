use std::collections::HashMap;

use rig_agent::tool::{ErasedTool, ToolContext, ToolExecutionError, ToolSet};
use rig_core::rig_tool;

use crate::Contender;
use crate::work::{self, Line, Receipt};

/// Add two integers.
#[rig_tool]
async fn add(a: i64, b: i64) -> Result<i64, ToolExecutionError> {
    Ok(a + b)
}

/// Add two integers, later.
#[rig_tool]
async fn hold(a: i64, b: i64) -> Result<i64, ToolExecutionError> {
    Ok(work::hold(a, b).await)
}

/// Price an order.
#[rig_tool]
async fn place_order(customer: String, lines: Vec<Line>) -> Result<Receipt, ToolExecutionError> {
    Ok(work::place_order(customer, &lines))
}

/// rig's `ToolSet`, which finds a tool by name and runs it, with no agent around it.
pub struct Rig(ToolSet);

impl Contender for Rig {
    const NAME: &str = "rig";

    fn new() -> Self {
        let mut tools = ToolSet::default();
        tools.add_tool(Add);
        tools.add_tool(Hold);
        tools.add_tool(PlaceOrder);
        Self(tools)
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let mut context = ToolContext::default();
        let result = self.0.execute(tool, arguments, &mut context).await;
        result.output().render()
    }
}

/// rig's quickest way from text to text: a map of our own over rig-core's erased tools.
pub struct RigCore(HashMap<String, Box<dyn ErasedTool>>);

impl Contender for RigCore {
    const NAME: &str = "rig-core";

    fn new() -> Self {
        let tools: [Box<dyn ErasedTool>; 3] = [Box::new(Add), Box::new(Hold), Box::new(PlaceOrder)];
        Self(tools.into_iter().map(|tool| (tool.name(), tool)).collect())
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let mut context = ToolContext::default();
        let result = self.0[tool].execute(arguments.into(), &mut context).await;
        result.output().render()
    }
}

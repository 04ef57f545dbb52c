use std::borrow::Cow;
use std::rc::Rc;

use tooldef::{Registry, tool, tools};

/// Take borrowed text in every form.
#[tool]
async fn borrow(a: Cow<'_, str>, b: Cow<'static, str>, c: Vec<&str>, d: &[&str]) -> String {
    format!("{a} {b} {c:?} {d:?}")
}

/// Use what is not `Send`, but not across an await.
#[tool]
async fn count() -> Rc<u8> {
    std::future::ready(()).await;
    Rc::new(1)
}

/// Report on each item.
#[tool]
fn each() -> Vec<Result<u8, String>> {
    Vec::new()
}

pub fn registry() -> Registry {
    tools![borrow, count, each]
}

use tooldef::{ErrorKind, ToolCall, tool, tools};

use crate::support::*;

/// List.
#[tool(read_only)]
async fn list() {}

/// Read.
#[tool(read_only)]
async fn read() {}

/// Wipe.
#[tool(destructive)]
async fn wipe(#[state] log: &Log) {
    log.note("wiped");
}

fn names(rig: &Rig) -> Vec<String> {
    let definitions = rig.dispatcher.definitions(&rig.session);
    definitions.iter().map(|tool| tool.name().into()).collect()
}

#[tokio::test]
async fn a_hidden_tool_cannot_be_told_from_one_that_does_not_exist() {
    let hidden = Rig::new(tools![read, wipe]);
    let hidden = hidden.with(|session| session.with_visibility(|tool| !tool.is_destructive()));
    let absent = Rig::new(tools![read]);
    for arguments in ["{}", "{", r#"{"a":1}"#] {
        let call = ToolCall::new("wipe", arguments);
        let (one, other) = (hidden.send(call.clone()).await, absent.send(call).await);
        assert_eq!(one.to_string(), other.to_string());
    }
    assert_eq!(names(&hidden), ["read"]);
    assert!(
        hidden
            .dispatcher
            .definition(&hidden.session, "wipe")
            .is_none()
    );
    assert_eq!(hidden.log.count(), 0);
}

#[test]
fn a_step_narrows_its_session_and_cannot_widen_it() {
    let all = Rig::new(tools![list, read, wipe]);
    let user = all.with(|session| session.with_visibility(|tool| tool.is_read_only()));
    let step = user.with(|session| session.with_visibility(|tool| tool.name() != "list"));
    assert_eq!(names(&step), ["read"]);
    assert_eq!(names(&user), ["list", "read"]);
    assert_eq!(step.session.id(), all.session.id());
}

#[tokio::test]
async fn a_filter_that_panics_hides_the_tool() {
    let rig = Rig::new(tools![wipe]).with(|session| session.with_visibility(|_| panic!("broken")));
    assert_eq!(rig.plain("wipe").await.kind(), Some(ErrorKind::UnknownTool));
}

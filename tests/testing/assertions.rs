//! The checks that take one line.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tooldef::provider::{Anthropic, PlainText};
use tooldef::testing::{assert_manifest, assert_sendable};
use tooldef::{Dispatcher, DynamicTool, Registry, tool, tools};

use crate::{dynamic, manifest, panic_message};

fn refund() -> DynamicTool {
    dynamic("refund", json!({"type": "object"}))
}

/// The test that a user would write. It runs in a process of its own, for its environment's sake.
#[test]
#[ignore = "the other tests run it"]
fn users_test() {
    if let Some(path) = env::var_os("MANIFEST_UNDER_TEST") {
        assert_manifest(&Dispatcher::builder(refund()).build().unwrap(), path);
    }
}

/// Whether that test passes, and what it prints.
fn run(path: &Path, update: &str) -> (bool, String) {
    let output = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "assertions::users_test"])
        .env("MANIFEST_UNDER_TEST", path)
        .env("TOOLDEF_UPDATE", update)
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), printed)
}

#[test]
fn a_missing_file_fails_until_it_is_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/tools.json");
    let (passed, printed) = run(&path, "0");
    assert!(
        !passed && printed.contains("TOOLDEF_UPDATE=1") && !path.exists(),
        "{printed}"
    );
    assert!(run(&path, "1").0);
    assert!(run(&path, "").0);
}

#[test]
fn changes_are_printed_gravest_first_even_as_they_are_accepted() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tools.json");
    let old = manifest(
        Registry::new()
            .with(refund().approval())
            .with(dynamic("add", json!({}))),
    );
    fs::write(&path, old.to_string()).unwrap();
    let report = "  unsafe: `refund`: `approval` was removed, so it now runs unasked.\n  \
                  breaking: `add`: it was removed or renamed, so its calls are refused.\n";
    for (update, is_accepted) in [("", false), ("1", true)] {
        let (passed, printed) = run(&path, update);
        assert!(
            passed == is_accepted && printed.contains(report),
            "{printed}"
        );
    }
    assert_eq!(
        fs::read_to_string(&path).unwrap(),
        manifest(refund()).to_string()
    );
}

#[test]
fn a_file_that_is_no_manifest_is_not_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Cargo.toml");
    fs::write(&path, "[package]").unwrap();
    let (passed, printed) = run(&path, "1");
    assert!(
        !passed && printed.contains("Cargo.toml: this is not a tooldef manifest"),
        "{printed}"
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), "[package]");
}

#[test]
fn a_file_that_ends_inside_a_character_is_cut_off() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tools.json");
    fs::write(&path, b"{\"caf\xc3").unwrap();
    let (passed, printed) = run(&path, "");
    assert!(!passed && printed.contains("is cut off"), "{printed}");
}

#[test]
fn every_tool_that_a_provider_refuses_is_named() {
    let tools = Registry::new()
        .with(refund().deferred())
        .with(dynamic("add", json!({})));
    let dispatcher = Dispatcher::builder(tools).build().unwrap();
    assert_sendable(&dispatcher, Anthropic::new());
    let message = panic_message(|| assert_sendable(&dispatcher, PlainText));
    assert!(
        message.contains("`add`") && message.contains("`refund`"),
        "{message}"
    );
}

#[test]
fn an_example_that_passes_its_schema_must_decode_too() {
    /// It is written as one name and read as another, which its schema does not show.
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[schemars(with = "String")]
    enum Side {
        #[serde(rename(serialize = "left"))]
        Port,
        Starboard,
    }

    /// Book a cabin.
    #[tool(deferred, example(side = Side::Starboard), example(side = Side::Port))]
    async fn book(#[state] _deck: &u8, side: Side) {
        unreachable!("{}", json!(side));
    }

    let dispatcher = Dispatcher::<u8>::builder(tools![book]).build().unwrap();
    let message = panic_message(|| assert_sendable(&dispatcher, Anthropic::new()));
    assert!(
        message.starts_with("tool `book`: its example 2 does not decode"),
        "{message}"
    );
    assert!(message.contains("left"), "{message}");
}

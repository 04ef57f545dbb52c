//! A manifest as text.

use serde_json::json;
use tooldef::manifest::Manifest;
use tooldef::{DynamicTool, ToolError, tool, tools};

use crate::manifest;

/// Refund an order.
#[tool(approval, idempotency_key = "refund:{order}")]
async fn refund(order: &str, #[arg(default = 0.1)] share: f64) -> String {
    format!("{share} of {order}")
}

const FILE: &str = include_str!("refund.json");

#[test]
fn the_format_is_pinned() {
    let current = manifest(tools![refund]);
    assert_eq!(current.to_string(), FILE.replace("\r\n", "\n"));
    assert_eq!(FILE.parse(), Ok(current.clone()));
    assert_eq!(
        serde_json::from_value::<Manifest>(json!(current)).unwrap(),
        current
    );
}

#[test]
fn line_ends_and_a_byte_order_mark_make_no_difference() {
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    assert_eq!(windows.parse(), Ok(manifest(tools![refund])));

    let described = |text: &str| {
        let schema = json!({"properties": {"a": {"description": text}}});
        manifest(DynamicTool::new("t", text, schema, async |_| {
            Ok::<_, ToolError>(())
        }))
    };
    assert_eq!(described("One.\r\nTwo."), described("One.\nTwo."));
}

#[test]
fn a_file_that_is_cut_off_anywhere_says_so() {
    for end in 0..FILE.trim_end().len() {
        let error = FILE[..end].parse::<Manifest>().unwrap_err();
        assert!(error.to_string().contains("cut off"), "{end}: {error}");
    }
}

#[test]
fn another_file_says_what_it_is() {
    let misspelt = FILE.replace("approval", "aproval");
    let conflicted = FILE.replace("  \"tools\"", "<<<<<<< HEAD\n  \"tools\"");
    let files = [
        (r#"{"tools": 7, "version": 3}"#, "version 3, which is newer"),
        (
            r#"{"name": "app", "version": "1.0.0"}"#,
            "not a tooldef manifest",
        ),
        (r#"{"version": 1, "tools": []}"#, "not a tooldef manifest"),
        (r#"{"version": 0, "tools": {}}"#, "not a tooldef manifest"),
        ("[]", "not a tooldef manifest"),
        ("[package]", "not a tooldef manifest"),
        (
            &misspelt,
            r#"in the tool "refund", unknown field `aproval`"#,
        ),
        (&conflicted, "merge conflict"),
    ];
    for (text, words) in files {
        let error = text.parse::<Manifest>().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let error = serde_json::from_str::<Manifest>(files[0].0).unwrap_err();
    assert!(error.to_string().contains("newer"), "{error}");
}

//! Checks of a whole dispatcher, each one line in a test.

use std::io::{self, Write};
use std::path::Path;
use std::{env, fs, slice};

use tooldef_runtime::__private::{decoding_fault, policies};

use crate::Dispatcher;
use crate::manifest::Manifest;
use crate::provider::Provider;

const UPDATE: &str = "TOOLDEF_UPDATE";

/// Compares `dispatcher` with the [`Manifest`] in the file at `path`.
///
/// With `TOOLDEF_UPDATE=1` in the environment, it prints the changes and writes the file instead.
/// Under `cargo test`, a relative path starts at the package's root.
///
/// # Panics
///
/// A tool has changed: the message lists each change with its severity, the gravest first. Or the
/// file is missing or cannot be read. A file that is there and is no manifest is never overwritten.
#[track_caller]
pub fn assert_manifest<S>(dispatcher: &Dispatcher<S>, path: impl AsRef<Path>) {
    let may_write = env::var(UPDATE).is_ok_and(|value| value == "1");
    if let Err(message) = compare_or_write(&Manifest::of(dispatcher), path.as_ref(), may_write) {
        panic!("{message}");
    }
}

fn compare_or_write(current: &Manifest, path: &Path, may_write: bool) -> Result<(), String> {
    let file = path.display();
    let report = match fs::read(path) {
        Ok(bytes) => {
            // A file may be cut off inside a character, and should still be reported as cut off.
            let text = String::from_utf8_lossy(&bytes);
            let stored: Manifest = text.parse().map_err(|error| format!("{file}: {error}"))?;
            let changes = stored.compare(current);
            if changes.is_empty() {
                return Ok(());
            }
            let mut report = format!("The tools differ from {file}:\n\n");
            for change in &changes {
                report += &format!("  {}: {change}\n", change.severity());
            }
            report
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            format!("There is no manifest at {file}.\n")
        }
        Err(error) => return Err(format!("{file} cannot be read: {error}")),
    };
    if !may_write {
        return Err(format!(
            "{report}\nTo accept the tools as they are, run this test with {UPDATE}=1."
        ));
    }
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
        .and_then(|()| fs::write(path, current.to_string()))
        .map_err(|error| format!("{file} cannot be written: {error}"))?;
    // The harness would swallow `eprintln!` in a test that passes, and with it an unsafe change.
    let _ = writeln!(io::stderr(), "{report}\nWrote {file}.");
    Ok(())
}

/// Checks that each tool can be sent to `provider`, and that its examples decode into its
/// parameters' types. Hidden and deferred tools are checked too, and no body runs.
///
/// # Panics
///
/// A tool or an example would be refused. The message lists them all.
#[track_caller]
pub fn assert_sendable<S>(dispatcher: &Dispatcher<S>, provider: impl Provider) {
    let mut faults = Vec::new();
    for tool in policies(dispatcher).map(|policy| policy.definition) {
        let name = tool.name();
        if let Err(error) = provider.tools(slice::from_ref(tool)) {
            faults.push(error.to_string());
        }
        for (number, example) in (1..).zip(tool.examples()) {
            if let Some(fault) = decoding_fault(dispatcher, name, example) {
                faults.push(format!(
                    "tool `{name}`: its example {number} does not decode. {fault}"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

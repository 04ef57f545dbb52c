//! The payments' effect: a file with a line of JSON for each.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

#[derive(Serialize)]
pub struct Payment {
    pub order: String,
    pub cents: u64,
}

pub struct Ledger(File);

impl Ledger {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .map(Self)
    }

    /// One write, so that the lines of several processes do not mix.
    pub fn append(&self, payment: &Payment) -> io::Result<()> {
        let mut line = serde_json::to_string(payment)?;
        // JSON escapes the other line breaks, but some readers end a line at these too.
        for separator in ['\u{85}', '\u{2028}', '\u{2029}'] {
            line = line.replace(separator, &format!("\\u{:04x}", u32::from(separator)));
        }
        line.push('\n');
        (&self.0).write_all(line.as_bytes())?;
        self.0.sync_data()
    }
}

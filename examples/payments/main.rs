//! Pays each order at most once, however often it is sent and however many processes share the
//! store. It reads a call from each line of standard input, and prints an envelope for each line.
//!
//!     echo '{"id":"c1","name":"pay","arguments":{"order":"A1","cents":5}}' |
//!         cargo run --example payments --features sqlite,postgres -- \
//!         --store sqlite:keys.db --ledger ledger.jsonl

mod input;
mod ledger;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Parser, Subcommand};
use serde_json::{Value, json};
use tooldef::store::{PostgresStore, SqliteStore, Store};
use tooldef::{Dispatcher, Resolution, Session, ToolCall, tool, tools};

use input::Line;
use ledger::{Ledger, Payment};

/// Pay for an order. Sending the same payment again is safe: an order is paid once.
#[tool(idempotency_key = "pay:{order}")]
fn pay(
    #[state] ledger: &Ledger,
    /// The order's number.
    #[arg(length(min = 1))]
    order: String,
    /// The amount, in cents.
    cents: u64,
) -> io::Result<Payment> {
    let payment = Payment { order, cents };
    ledger.append(&payment)?;
    Ok(payment)
}

/// Pays each order at most once. Reads one call a line from standard input, such as
/// {"id":"c1","name":"pay","arguments":{"order":"A1","cents":5}}
#[derive(Parser)]
#[command(name = "payments", subcommand_negates_reqs = true)]
pub(crate) struct Options {
    /// Where the keys are kept: sqlite:PATH or postgres://…
    #[arg(long, global = true)]
    store: Option<String>,
    /// The file to which each payment adds a line
    #[arg(long, value_name = "FILE", required = true)]
    ledger: Option<PathBuf>,
    /// How soon after this process dies its payment counts as unknown
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 3000)]
    lease: u64,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the payments whose outcome is unknown
    Unknown,
    /// Record what became of one of them
    #[command(group = ArgGroup::new("outcome").required(true))]
    Resolve {
        /// Its id in that list
        id: String,
        /// It was paid, and a repeat gets this JSON as its result
        #[arg(long, group = "outcome", value_name = "JSON", value_parser = str::parse::<Value>)]
        done: Option<Value>,
        /// It was not paid, and a repeat pays it
        #[arg(long, group = "outcome")]
        not_done: bool,
        /// Who found that out
        #[arg(long, value_name = "NAME", default_value = "operator")]
        operator: String,
    },
}

fn main() -> ExitCode {
    run(Options::parse())
}

pub(crate) fn run(options: Options) -> ExitCode {
    match execute(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("payments: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[tokio::main]
async fn execute(options: Options) -> Result<()> {
    let lease = Duration::from_millis(options.lease);
    let dispatcher = Dispatcher::builder(tools![pay])
        .store(open_store(&options.store.unwrap_or_default()).await?)
        .lease(lease)
        .build()?;
    match options.command {
        None => {
            let path = options.ledger.unwrap_or_default();
            let ledger = Ledger::open(&path).with_context(|| format!("cannot open {path:?}"))?;
            // Keys hold within a scope, so every process names the same one.
            let session = Session::new(ledger).with_scope("shop");
            let answered = answer_lines(&dispatcher, &session).await;
            // If the store was away, a result may still be on its way there.
            let _ = tokio::time::timeout(lease, dispatcher.drain()).await;
            answered
        }
        Some(Command::Unknown) => list_unknown(&dispatcher).await,
        Some(Command::Resolve {
            id, done, operator, ..
        }) => {
            let resolution = done.map_or(Resolution::NotDone, Resolution::Done);
            Ok(dispatcher.resolve_as(&operator, &id, resolution).await?)
        }
    }
}

async fn open_store(address: &str) -> Result<Arc<dyn Store>> {
    Ok(match address.split_once(':') {
        Some(("sqlite", path)) => Arc::new(SqliteStore::open(path).await?),
        Some(("postgres" | "postgresql", _)) => Arc::new(PostgresStore::connect(address).await?),
        _ => bail!("give `--store sqlite:PATH` or `--store postgres://…`"),
    })
}

/// Blocking on the standard streams is harmless here: this is not one of the runtime's workers.
async fn answer_lines(dispatcher: &Dispatcher<Ledger>, session: &Session<Ledger>) -> Result<()> {
    // Arguments that come as text have their quotes escaped, which can double their size.
    let max_bytes = 2 * dispatcher.limits().argument_bytes() + 4096;
    let mut input = io::stdin().lock();
    let mut output = io::stdout();
    while let Some(line) = input::read_line(&mut input, max_bytes)? {
        let call = match line {
            Line::Call(call) => call,
            Line::TooLong => ToolCall::new("", "")
                .too_large(format!("The line is longer than {max_bytes} bytes.")),
        };
        let envelope = dispatcher.dispatch(session, call).await;
        if let Some(cause) = envelope.cause() {
            eprintln!("payments: {cause}");
        }
        writeln!(output, "{envelope}")?;
        output.flush()?;
    }
    Ok(())
}

async fn list_unknown(dispatcher: &Dispatcher<Ledger>) -> Result<()> {
    let mut after = None;
    loop {
        let page = dispatcher.unknown_calls(after.as_deref(), 100).await?;
        for call in &page {
            let entry = json!({
                "id": call.id(),
                "tool": call.tool(),
                "call_id": call.call_id(),
                "arguments": call.arguments(),
                "started_at": call.started_at().duration_since(UNIX_EPOCH)?.as_secs(),
            });
            writeln!(io::stdout(), "{entry}")?;
        }
        let Some(last) = page.last() else {
            return Ok(());
        };
        after = Some(last.id().to_owned());
    }
}

//! What it costs to refuse input past each limit, in a process that the kernel ends past a cap.

use bench_calls::timing::{cpu_time, runtime};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};
use tooldef::ErrorKind::{InvalidArguments, TooLarge, UnknownTool};
use tooldef::provider::{OpenAiChat, Provider, ReplyErrorKind};
use tooldef::{Dispatcher, Session, ToolCall, ToolError, tool, tools};

use crate::{shapes, with_peak_heap};

const MIB: usize = 1 << 20;
const CAP_MIB: usize = 512;
const CAP_SECONDS: u64 = 5;

/// Return as much text as is asked for, as a result or as an error.
#[tool(read_only)]
async fn flood(bytes: usize, fails: bool) -> Result<String, ToolError> {
    let text = "x".repeat(bytes);
    if fails { Err(text.into()) } else { Ok(text) }
}

pub fn report() {
    println!("Past each limit, within {CAP_MIB} MiB of address space and {CAP_SECONDS} s of CPU");
    println!("{:<40}{:>14}{:>14}", "", "milliseconds", "heap, KiB");
    cap(Resource::As, (CAP_MIB * MIB) as u64);
    cap(Resource::Cpu, cpu_time().as_secs() + CAP_SECONDS);
    arguments();
    results();
    replies();
}

fn cap(resource: Resource, most: u64) {
    let (current, maximum) = (Some(most), Some(most));
    setrlimit(resource, Rlimit { current, maximum }).expect("a lower limit");
}

/// The input is built beforehand, so the figures are what refusing it adds.
fn row<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let start = cpu_time();
    let (output, heap) = with_peak_heap(work);
    let milliseconds = (cpu_time() - start).as_secs_f64() * 1e3;
    println!("{what:<40}{milliseconds:>14.2}{:>14}", heap.div_ceil(1024));
    output
}

fn arguments() {
    let (runtime, session) = (runtime(), Session::new(()));
    let builder = shapes::builder().repair(tooldef::lenient::repair);
    let dispatcher = builder.build().expect("valid tools");
    let refuse = |what, call, kind| {
        let envelope = row(what, || {
            runtime.block_on(dispatcher.dispatch(&session, call))
        });
        assert_eq!(envelope.kind(), Some(kind), "{envelope}");
        assert!(envelope.to_model_json().len() < 16 << 10);
    };
    let text = |text: String| ToolCall::new("measure", text);
    let value = |value: Value| ToolCall::new("measure", value);
    let string = |bytes: usize| format!(r#"{{"text":"{}"}}"#, "x".repeat(bytes - 11));
    let deep = (0..100_000).fold(Value::Null, |inner, _| Value::Array(vec![inner]));

    refuse(
        "text of 4 MiB and a byte",
        text(string(4 * MIB + 1)),
        TooLarge,
    );
    refuse("text of 64 MiB", text(string(64 * MIB)), TooLarge);
    refuse(
        "value of 64 MiB",
        value("x".repeat(64 * MIB).into()),
        TooLarge,
    );
    refuse("text 65 levels deep", text("[".repeat(65)), TooLarge);
    refuse(
        "text 4 million levels deep",
        text("[".repeat(4_000_000)),
        TooLarge,
    );
    refuse("value 100,000 levels deep", value(deep), TooLarge);
    let digits = format!(r#"{{"text":{}}}"#, "9".repeat(4_000_000));
    refuse("number of 4 million digits", text(digits), InvalidArguments);
    let key = format!(r#"{{"{}":1}}"#, "k".repeat(4_000_000));
    refuse("key of 4 MB", text(key), InvalidArguments);
    let name = ToolCall::new("x".repeat(64 * MIB), "{}");
    refuse("tool name of 64 MiB", name, UnknownTool);
}

fn results() {
    let (runtime, session) = (runtime(), Session::new(()));
    let dispatcher = Dispatcher::builder(tools![flood]).build();
    let dispatcher = dispatcher.expect("valid tools");
    for (what, fails) in [("result of 16 MiB", false), ("error of 16 MiB", true)] {
        let call = ToolCall::new("flood", json!({"bytes": 16 * MIB, "fails": fails}));
        let envelope = || runtime.block_on(dispatcher.dispatch(&session, call));
        let sent = row(what, || envelope().to_model_json());
        assert!(sent.len() < if fails { 5 << 10 } else { 65 << 10 });
    }
}

fn replies() {
    let provider = OpenAiChat::new();
    let body = vec![b' '; 64 * MIB + 1];
    let error = row("reply of 64 MiB and a byte", || provider.read(&body).err());
    assert_eq!(error.map(|it| it.kind()), Some(ReplyErrorKind::TooLarge));
    drop(body);

    let (mut stream, chunk) = (provider.stream(), [b'x'; 16 << 10]);
    stream.push(b"data: ").expect("the start of an event");
    let endless = || std::iter::repeat(&chunk).find_map(|chunk| stream.push(chunk).err());
    let error = row("stream whose first event never ends", endless);
    assert_eq!(error.map(|it| it.kind()), Some(ReplyErrorKind::TooLarge));
}

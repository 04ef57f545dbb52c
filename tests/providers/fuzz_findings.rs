//! Inputs that the fuzz targets found.

use tooldef::provider::{OpenAiChat, Provider};

/// serde_json reads an object with this key as something else, or fails on it.
const RESERVED: &str = r#"{"$serde_json::private::RawValue":1}"#;

#[test]
fn a_reply_with_a_reserved_key_is_refused() {
    let reply = |extra: &str| {
        let message = format!(r#"{{"content":"Hi","extra":{extra}}}"#);
        format!(r#"{{"choices":[{{"message":{message},"finish_reason":"stop"}}]}}"#)
    };
    assert!(OpenAiChat::new().read(reply("{}").as_bytes()).is_ok());
    assert!(OpenAiChat::new().read(reply(RESERVED).as_bytes()).is_err());
}

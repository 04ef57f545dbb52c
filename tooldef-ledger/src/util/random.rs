use std::hash::{BuildHasher, RandomState};

/// 128 bits from the operating system, in hexadecimal.
///
/// A generator in this process would not do. A fork or a restored snapshot would repeat its
/// sibling's tokens, and each would take the other's claim on a key for its own.
pub fn random_token() -> String {
    let mut bytes = [0; 16];
    let bits = match getrandom::fill(&mut bytes) {
        Ok(()) => u128::from_ne_bytes(bytes),
        // `Session::new` cannot fail, and these bits are at least unique within the process.
        Err(_) => u128::from(process_random()) << 64 | u128::from(process_random()),
    };
    super::hex(&bits.to_be_bytes())
}

/// Whether text from outside can be one of our tokens or hashes. A store need not take any other.
pub fn is_token(text: &str) -> bool {
    text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// A number from 0 to 1, for jitter.
pub fn random_fraction() -> f64 {
    process_random() as f64 / u64::MAX as f64
}

fn process_random() -> u64 {
    RandomState::new().hash_one(())
}

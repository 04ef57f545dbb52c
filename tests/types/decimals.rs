//! The bounds of decimals are published as they were written, or not at all.

use std::sync::atomic::AtomicUsize;

use bigdecimal::BigDecimal;
use rust_decimal::Decimal;
use serde_json::json;
use tooldef::{Dispatcher, Registry};

use crate::harness::Echo;

fn bounds(echo: &Echo) -> String {
    format!("{} {}", echo.schema()["minimum"], echo.schema()["maximum"])
}

fn build_error(registry: Registry<AtomicUsize>) -> String {
    let error = Dispatcher::builder(registry).build().unwrap_err();
    error.to_string()
}

#[test]
fn a_bound_keeps_its_digits() {
    const CENT: Decimal = Decimal::from_parts(1, 0, 0, false, 2);
    assert_eq!(
        bounds(&echo!(Decimal, range(min = 0.01, max = 500))),
        "0.01 500"
    );
    assert_eq!(
        bounds(&echo!(
            Option<Decimal>,
            range(min = CENT, max = Decimal::TEN)
        )),
        "0.01 10"
    );
    assert_eq!(
        bounds(&echo!(
            BigDecimal,
            range(min = -0.10, max = 9_999_999_999_999.99)
        )),
        "-0.1 9999999999999.99"
    );
    assert_eq!(
        bounds(&echo!(Decimal, range(min = 1e2, max = u64::MAX))),
        "100.0 18446744073709551615"
    );
}

#[test]
fn a_bound_that_would_be_rounded_is_refused() {
    for registry in [
        registry!(Decimal, range(max = 99_999_999_999_999_999.99)),
        registry!(Decimal, range(max = Decimal::MAX)),
        registry!(BigDecimal, range(min = -18_446_744_073_709_551_617)),
    ] {
        let error = build_error(registry);
        assert!(error.contains("would be rounded"), "{error}");
    }
    let float = echo!(f64, range(max = 0.100_000_000_000_000_000_1));
    assert_eq!(float.schema()["maximum"], json!(0.1));
}

#[test]
fn a_decimal_range_is_checked_against_itself_and_its_default() {
    let empty = build_error(registry!(
        Decimal,
        range(min = Decimal::TEN, max = Decimal::ONE)
    ));
    assert!(
        empty.contains("nothing is at least 10 and at most 1"),
        "{empty}"
    );
    let outside = build_error(registry!(
        Decimal,
        default = Decimal::TEN,
        range(max = 9.99)
    ));
    assert!(
        outside.contains("has a default that its own schema refuses"),
        "{outside}"
    );
    let inside = echo!(Decimal, default = Decimal::TEN, range(max = 10));
    assert_eq!(inside.schema()["default"], "10");
}

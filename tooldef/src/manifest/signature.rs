//! Grades the changes to a tool's schemas.

use serde_json::Value;
use tooldef_schema::walk;

use super::Severity::{Breaking, Compatible, Unsafe};
use super::demand::{Demand, Finding};
use super::inclusion::unmet_demands;
use super::policy::RUNS_AGAIN;
use super::{Entry, Report, annotations};

pub(super) fn compare(report: &mut Report<'_>, old: &Entry, new: &Entry) {
    if old.input_schema != new.input_schema {
        let before = report.count();
        compare_key_types(report, old, new);
        compare_inputs(report, &old.input_schema, &new.input_schema);
        annotations::compare(report, old, new);
        if report.count() == before {
            report.add(
                Compatible,
                "its input schema changed, and takes every call that it took",
            );
        }
    }
    match (&old.output_schema, &new.output_schema) {
        (Some(old), Some(new)) if old != new => compare_outputs(report, old, new),
        (Some(_), None) => {
            report.add(
                Breaking,
                "its result no longer has a schema, so it may be anything",
            );
        }
        (None, Some(_)) => report.add(Compatible, "its result now has a schema"),
        _ => {}
    }
}

fn compare_inputs(report: &mut Report<'_>, old: &Value, new: &Value) {
    let narrowed = unmet_demands(old, new, "");
    for finding in &narrowed {
        let clause = format!("{} {}", argument(&finding.place), finding.demand.as_added());
        report.add(
            Breaking,
            clause + ", so a call that was valid may be refused",
        );
    }
    for finding in worth_telling(unmet_demands(new, old, ""), &narrowed) {
        let clause = format!(
            "{} {}",
            argument(&finding.place),
            finding.demand.as_dropped()
        );
        report.add(Compatible, clause);
    }
}

/// A result is read and not sent, so here it is a wider schema that breaks.
fn compare_outputs(report: &mut Report<'_>, old: &Value, new: &Value) {
    let before = report.count();
    let widened = unmet_demands(new, old, "");
    for finding in &widened {
        let clause = format!("{} {}", result(&finding.place), finding.demand.as_dropped());
        report.add(Breaking, clause + ", which may surprise its reader");
    }
    for finding in worth_telling(unmet_demands(old, new, ""), &widened) {
        let clause = format!("{} {}", result(&finding.place), finding.demand.as_added());
        report.add(Compatible, clause);
    }
    if report.count() == before {
        report.add(
            Compatible,
            "its output schema changed, and allows no new kind of result",
        );
    }
}

/// Drops the harmless findings that only restate a harmful one. If an argument "must now be a
/// string", nobody needs to hear that it "need no longer be a number".
fn worth_telling(mut harmless: Vec<Finding>, harmful: &[Finding]) -> Vec<Finding> {
    harmless.retain(|finding| match finding.demand {
        Demand::Unproven(_) => false,
        Demand::Not(_) => true,
        _ => harmful.iter().all(|other| other.place != finding.place),
    });
    harmless
}

/// A key is a hash of JSON, so it is lost whenever the same thing comes to be written another way.
/// Moving a bound does not do that, and nor does only adding or only removing values.
fn compare_key_types(report: &mut Report<'_>, old: &Entry, new: &Entry) {
    let kept = new.key_arguments();
    for name in old.key_arguments() {
        if !kept.contains(&name) {
            continue;
        }
        let pointer = walk::pointer("/properties", &name);
        let lost = demands_except_bounds(&old.input_schema, &new.input_schema, &pointer);
        let gained = demands_except_bounds(&new.input_schema, &old.input_schema, &pointer);
        let is_reshaped = lost
            .iter()
            .chain(&gained)
            .any(|finding| !matches!(finding.demand, Demand::Not(_) | Demand::Rule(_)));
        let is_respelt = !lost.is_empty() && !gained.is_empty();
        if is_respelt || is_reshaped {
            let clause = format!("`{name}`, which is in its key, has another type, {RUNS_AGAIN}");
            report.add(Unsafe, clause);
        }
    }
}

fn demands_except_bounds(inner: &Value, outer: &Value, pointer: &str) -> Vec<Finding> {
    let mut findings = unmet_demands(inner, outer, pointer);
    findings.retain(|finding| !matches!(finding.demand, Demand::Bound(_)));
    findings
}

fn result(place: &str) -> String {
    match place {
        "" => "its result".into(),
        place => format!("`{place}` in its result"),
    }
}

pub(super) fn argument(place: &str) -> String {
    match place {
        "" => "its input".into(),
        place => format!("the argument `{place}`"),
    }
}

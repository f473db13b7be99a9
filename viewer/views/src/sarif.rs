//! A check's result as SARIF 2.1.0, from which CI services annotate the source.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rankscope_checks::{Checked, Kind, Problem};
use serde_json::{Value, json};

const IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Files below `root` get relative names, which is how services find them in a repository.
pub fn log(checked: &Checked, root: &Path) -> Value {
    let rules = Kind::ALL
        .iter()
        .map(|kind| json!({"id": kind.name(), "shortDescription": {"text": kind.title()}}));
    let notes =
        checked.notes.iter().cloned().chain(checked.warnings.iter().map(ToString::to_string));
    let notes = notes.map(|text| json!({"level": "note", "message": message(&text)}));
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "rankscope", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules)}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": Vec::from_iter(notes)}],
            "results": Vec::from_iter(checked.problems.iter().map(|problem| result(checked, problem, root))),
        }],
    })
}

/// SARIF reads braces as placeholders, and brackets as links.
fn message(text: &str) -> Value {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn result(checked: &Checked, problem: &Problem, root: &Path) -> Value {
    let mut locations = problem.sites.iter().enumerate().filter_map(|(id, site)| {
        let (file, line) = checked.sources.get(site).filter(|(_, line)| *line > 0)?;
        let path = Path::new(file.as_str());
        let path = path.strip_prefix(root).unwrap_or(path);
        let scheme = if path.is_absolute() { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(path.to_str()?, IN_PATHS));
        Some(json!({"id": id, "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}))
    });
    let text = problem
        .details
        .iter()
        .fold(problem.text.clone(), |text, detail| format!("{text}\n- {detail}"));
    json!({
        "ruleId": problem.kind.name(),
        "level": if matches!(problem.kind, Kind::MessageRace | Kind::UnsafeSend) { "warning" } else { "error" },
        "message": message(&text),
        "locations": Vec::from_iter(locations.next()),
        "relatedLocations": Vec::from_iter(locations),
        "occurrenceCount": problem.count.max(1),
        "properties": {"ranks": problem.ranks},
    })
}

//! Results go to stdout, and everything else to stderr.

use std::io::{self, Write};

use anyhow::{Result, anyhow};
use rankscope_text::format::printable;
use serde::Serialize;

/// A reader that stops early, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(anyhow!(
            "cannot write the output: {cause}\nfix: check the free space where it goes"
        )),
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

pub fn print_result(
    as_json: bool,
    value: &impl Serialize,
    text: impl FnOnce() -> String,
) -> Result<()> {
    print(&if as_json { json(value)? } else { text() })
}

pub fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Messages quote paths and names from traces, so only our own line breaks get through.
pub fn report(level: &str, message: &str) {
    let lines: Vec<_> = message.split("\nfix: ").map(printable).collect();
    to_stderr(&format!("rankscope: {level}: {}\n", lines.join("\n  fix: ")));
}

pub fn warn(message: &str) {
    report("warning", message);
}

/// A word that can be pasted into a shell.
pub fn quoted(word: &str) -> String {
    let plain =
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "/._-+:=,@".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", printable(word).replace('\'', r"'\''")) }
}

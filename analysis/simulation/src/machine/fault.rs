//! What is wrong with a machine file, where, and how to mend it.

use std::ops::Range;

use serde_spanned::Spanned;
use toml_edit::{TomlError, de};

use super::file::MachineFile;

pub struct Fault {
    span: Option<Range<usize>>,
    cause: String,
    pub fix: String,
}

impl Fault {
    pub fn at<T>(value: &Spanned<T>, cause: impl ToString, fix: impl ToString) -> Self {
        Self { span: Some(value.span()), cause: cause.to_string(), fix: fix.to_string() }
    }

    /// The cause, after its line in `text`.
    pub fn located(&self, text: &str) -> String {
        let Some(span) = &self.span else { return self.cause.clone() };
        let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("line {line}: {}", self.cause)
    }
}

impl From<TomlError> for Fault {
    fn from(error: TomlError) -> Self {
        let cause = error.message().trim().replace('\n', "; ");
        let fix = "write `key = value`, with text in straight quotes, and numbers like 1.5e-6 without a unit";
        Self { span: error.span(), cause, fix: fix.to_owned() }
    }
}

/// `serde` gives its facts only as words: "unknown field `a`, expected `b` or `c`".
impl From<de::Error> for Fault {
    fn from(mut error: de::Error) -> Self {
        // Without the input, the message ends with the keys that lead to the value: "in `a.b`".
        error.set_input(None);
        let message = error.to_string();
        let key = message.trim_end_matches(['`', '\n']).rsplit(['`', '.']).next().unwrap_or("");
        let (found, expected) = error.message().rsplit_once("expected ").unwrap_or_default();
        let choices = Vec::from_iter(expected.split('`').skip(1).step_by(2));
        let (cause, fix) = match Vec::from_iter(found.split('`'))[..] {
            ["unknown field ", word, ..] if MachineFile::has_key(word) => (
                format!("`{word}` belongs to no table"),
                "move it above the first [table]".to_owned(),
            ),
            ["unknown field ", word, ..] => {
                (format!("`{word:.60}` is no key here"), suggestion(word, &choices))
            }
            ["unknown variant ", word, ..] => {
                (format!("`{key}` cannot be `{word:.60}`"), suggestion(word, &choices))
            }
            _ => {
                let expected = match expected {
                    "a boolean" => "true or false",
                    "a sequence" => "a list in square brackets, or for tables [[double brackets]]",
                    "a string" => "a word in quotes",
                    "f64" => "a number",
                    other => other,
                };
                (format!("`{key:.60}` has an impossible value"), format!("give it {expected}"))
            }
        };
        Self { span: error.span(), cause, fix }
    }
}

/// `did you mean`, or else all choices.
pub fn suggestion(word: &str, choices: &[&str]) -> String {
    near_miss(word, choices).unwrap_or_else(|| format!("use one of {}", choices.join(", ")))
}

/// Asks whether a choice was meant, if one is much like `word`.
pub fn near_miss(word: &str, choices: &[&str]) -> Option<String> {
    let likeness = |choice: &str| strsim::jaro_winkler(&word.to_lowercase(), choice);
    let choice = choices.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(choice) > 0.8).then(|| format!("did you mean `{choice}`?"))
}

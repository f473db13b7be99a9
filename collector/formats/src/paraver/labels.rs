//! Reads the labels in `.pcf`, and the nodes' names in `.row`.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use rankscope_text::decode;
use rankscope_trace::TraceError;
use rustc_hash::FxHashMap;

use super::fields::number;
use super::numbers::EXTRA;
use crate::FormatError;

const LARGEST_FILE: u64 = 256 << 20;
/// The colour that Extrae gives to hardware counters.
const COUNTER_COLOUR: &str = "7";

struct EventType {
    label: String,
    is_counter: bool,
    /// Several types may share their values.
    values: usize,
}

#[derive(Default)]
pub struct Labels {
    states: FxHashMap<u64, String>,
    types: FxHashMap<u64, EventType>,
    values: Vec<FxHashMap<u64, String>>,
    /// The first line that could not be read, and how many there are.
    pub skipped: Option<(usize, usize)>,
}

/// `None` if it is missing or empty.
pub fn read_text(path: &Path) -> Result<Option<String>, FormatError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(TraceError::read(path, cause).into()),
        Ok(0) => Ok(None),
        Ok(length) if length as u64 > LARGEST_FILE => {
            let cause = format!("it is larger than the limit of {} MiB", LARGEST_FILE >> 20);
            Err(FormatError::file(path, cause, "remove the labels that you do not need"))
        }
        Ok(_) => Ok(Some(decode(&bytes))),
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_matches([' ', '\t']))
}

fn first_word(line: &str) -> (&str, &str) {
    line.split_once([' ', '\t'])
        .map_or((line, ""), |(word, rest)| (word, rest.trim_start_matches([' ', '\t'])))
}

impl Labels {
    pub fn parse(text: &str) -> Self {
        let (mut labels, mut block) = (Self::default(), "");
        for (index, line) in lines(text).enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            } else if line.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') {
                block = line;
                labels.values.extend((block == "EVENT_TYPE").then(FxHashMap::default));
            } else if labels.add(block, line).is_none() {
                labels.skipped.get_or_insert((index + 1, 0)).1 += 1;
            }
        }
        let restore = if labels.types.contains_key(&EXTRA) { unescaped } else { in_full };
        let of_values = labels.values.iter_mut().flat_map(FxHashMap::values_mut);
        let of_types = labels.types.values_mut().map(|kind| &mut kind.label);
        of_values.chain(of_types).for_each(|label| *label = restore(label));
        labels
    }

    fn add(&mut self, block: &str, line: &str) -> Option<()> {
        let (first, rest) = first_word(line);
        match block {
            "STATES" => _ = self.states.insert(number(first)?, rest.to_owned()),
            "VALUES" => _ = self.values.last_mut()?.insert(number(first)?, rest.to_owned()),
            "EVENT_TYPE" if first != "PRECISION" => {
                let (kind, label) = first_word(rest);
                let is_counter = first == COUNTER_COLOUR;
                let described =
                    EventType { label: label.into(), is_counter, values: self.values.len() - 1 };
                self.types.insert(number(kind)?, described);
            }
            _ => {}
        }
        Some(())
    }

    pub fn state(&self, number: u64) -> Option<&str> {
        self.states.get(&number).map(String::as_str).filter(|label| !label.is_empty())
    }

    pub fn of_type(&self, kind: u64) -> Option<&str> {
        Some(self.types.get(&kind)?.label.as_str()).filter(|label| !label.is_empty())
    }

    pub fn is_counter(&self, kind: u64) -> bool {
        self.types.get(&kind).is_some_and(|described| described.is_counter)
    }

    pub fn has_values(&self, kind: u64) -> bool {
        self.types.get(&kind).is_some_and(|described| !self.values[described.values].is_empty())
    }

    pub fn of_value(&self, kind: u64, value: u64) -> Option<&str> {
        self.values[self.types.get(&kind)?.values].get(&value).map(String::as_str)
    }
}

pub fn node_names(row: &str) -> Vec<&str> {
    let is_head = |line: &&str| line.split_whitespace().take(2).eq(["LEVEL", "NODE"]);
    let names = lines(row).skip_while(|line| !is_head(line)).skip(1);
    names.take_while(|line| !line.is_empty() && !line.starts_with("LEVEL ")).collect()
}

/// Extrae writes a long label as `short..name [full name]`.
fn in_full(label: &str) -> String {
    let parts = label.strip_suffix(']').and_then(|rest| rest.split_once(" ["));
    parts.filter(|(short, _)| short.contains("..")).map_or(label, |(_, full)| full).to_owned()
}

/// A label is the rest of one line, without the blanks around it, and never empty.
pub fn escaped(text: &str) -> String {
    let mut label = String::from(if text.is_empty() { "\\u{}" } else { "" });
    for (at, char) in text.char_indices() {
        let is_at_edge = at == 0 || at + char.len_utf8() == text.len();
        match char {
            '\\' => label += "\\\\",
            '\n' => label += "\\n",
            _ if char.is_control() || (char.is_whitespace() && (char != ' ' || is_at_edge)) => {
                label.extend(char.escape_unicode())
            }
            _ => label.push(char),
        }
    }
    label
}

fn unescaped(mut label: &str) -> String {
    let mut text = String::new();
    while let Some((plain, rest)) = label.split_once('\\') {
        text += plain;
        let code = rest.strip_prefix("u{").and_then(|code| {
            code.find(|char: char| !char.is_ascii_hexdigit()).map(|end| code.split_at(end))
        });
        let (char, after) = match (code, rest.strip_prefix('n')) {
            (Some((digits, after)), _) => (
                u32::from_str_radix(digits, 16).ok().and_then(char::from_u32),
                after.strip_prefix('}').unwrap_or(after),
            ),
            (_, Some(after)) => (Some('\n'), after),
            _ => (Some('\\'), rest.strip_prefix('\\').unwrap_or(rest)),
        };
        text.extend(char);
        label = after;
    }
    text + label
}

//! The words in a column's name, and the unit that they spell.

use super::table::Unit;

/// As for `dd`, a lone letter is binary, and one before `B` or `bytes` is decimal.
const SIZE_PREFIXES: [(&[&str], f64); 7] = [
    (&[""], 1.0),
    (&["k", "kilo"], 1e3),
    (&["m", "mega"], 1e6),
    (&["g", "giga"], 1e9),
    (&["ki", "kibi"], 1024.0),
    (&["mi", "mebi"], 1_048_576.0),
    (&["gi", "gibi"], 1_073_741_824.0),
];
const BYTES: [&str; 3] = ["b", "byte", "bytes"];
/// U+FFFD is what is left of a micro sign in a legacy encoding.
const TIME_PREFIXES: [(&[&str], f64); 5] = [
    (&[""], 1.0),
    (&["m", "milli"], 1e-3),
    (&["u", "µ", "μ", "\u{fffd}", "micro"], 1e-6),
    (&["n", "nano"], 1e-9),
    (&["p", "pico"], 1e-12),
];
const SECONDS: [&str; 5] = ["s", "sec", "secs", "second", "seconds"];
/// They change the unit, wherever they stand.
const MULTIPLIERS: [&str; 13] = [
    "tens",
    "hundred",
    "hundreds",
    "thousand",
    "thousands",
    "million",
    "millions",
    "tenths",
    "hundredths",
    "deci",
    "centi",
    "log",
    "ln",
];
/// They do not, even in its brackets.
const QUALIFIERS: [&str; 13] = [
    "in", "avg", "average", "mean", "median", "min", "max", "way", "trip", "rtt", "half", "time",
    "size",
];
const OPENERS: [char; 3] = ['(', '[', '（'];

/// In small letters, with a space inside `MessageSize`, and none inside `micro seconds` or `K Bytes`.
pub fn lowered(name: &str) -> String {
    let (mut text, mut small) = (String::new(), 0);
    for c in name.chars() {
        if c.is_uppercase() && small > 1 {
            text.push(' ');
        }
        small = if c.is_lowercase() { small + 1 } else { 0 };
        text.extend(c.to_lowercase());
    }
    let mut joined = String::new();
    for part in text.split_inclusive([' ', '-', '_']) {
        let prefix = joined.strip_suffix([' ', '-', '_']).and_then(|before| {
            before.rsplit(|c: char| !c.is_alphanumeric() && c != '\u{fffd}').next()
        });
        let base = part.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let is_unit =
            |word: &str| scale(word, &SIZE_PREFIXES, &BYTES).or(seconds_in(word)).is_some();
        if prefix.is_some_and(|prefix| !prefix.is_empty() && is_unit(&format!("{prefix}{base}")))
            && (BYTES.contains(&base) || SECONDS.contains(&base))
        {
            joined.pop();
        }
        joined += part;
    }
    joined.replace("/ 2", " half").replace("/2", " half")
}

pub fn words(name: &str) -> Vec<&str> {
    let words = name.split(|c: char| c.is_whitespace() || "_-()[]（）［］#.,*".contains(c));
    words.flat_map(over_unit).filter(|word| !word.is_empty()).collect()
}

/// `time/s` is a time in seconds, but `MB/s` is a unit.
fn over_unit(word: &str) -> Vec<&str> {
    match word.split_once('/') {
        Some((name @ ("" | "t" | "time" | "latency" | "size"), unit)) => vec![name, unit],
        _ => vec![word],
    }
}

fn scale(word: &str, prefixes: &[(&[&str], f64)], bases: &[&str]) -> Option<f64> {
    let of_prefix = |prefix| prefixes.iter().find(|(spellings, _)| spellings.contains(&prefix));
    Some(bases.iter().find_map(|base| of_prefix(word.strip_suffix(base)?))?.1)
}

fn seconds_in(word: &str) -> Option<f64> {
    scale(word, &TIME_PREFIXES, &SECONDS)
}

pub fn unit(word: &str) -> Option<Unit> {
    let rate = || {
        let (size, time) = word.split_once('/')?;
        Some(Unit::BytesPerSecond(scale(size, &SIZE_PREFIXES, &BYTES)? / seconds_in(time)?))
    };
    seconds_in(word).map(Unit::Seconds).or_else(rate)
}

/// The bytes that 1 stands for, if a word names them.
pub fn bytes_in(name: &[&str]) -> Option<f64> {
    let spelled =
        |word: &&str| scale(word, &SIZE_PREFIXES, &BYTES).or((*word == "nbytes").then_some(1.0));
    // Elsewhere, `M` is the models' name for the size itself.
    let letter = || match name {
        [.., "size" | "in", letter @ ("k" | "m" | "g")] => {
            scale(&format!("{letter}ib"), &SIZE_PREFIXES, &BYTES)
        }
        _ => None,
    };
    name.iter().find_map(spelled).or_else(letter)
}

/// Of a name as the file has it.
pub fn unit_in(name: &str) -> Option<Unit> {
    let name = lowered(name);
    words(&name).into_iter().find_map(unit).filter(|_| !is_scaled(&name))
}

pub fn has_brackets(name: &str) -> bool {
    name.contains(OPENERS)
}

/// Whether a lowered name has more to its unit than the word that is known, as `(10^-6 s)` has.
pub fn is_scaled(name: &str) -> bool {
    let is_unit = |word: &&str| unit(word).is_some() || bytes_in(&[word]).is_some();
    let is_power = |word: &&str| {
        MULTIPLIERS.contains(word)
            || ["10", "1e", "x1", "×", "2^", "log2", "log1"]
                .iter()
                .any(|power| word.starts_with(power))
    };
    let has_strange_prefix = |bracket: &str| {
        let inside = words(bracket.split([')', ']', '）']).next().unwrap_or_default());
        let before = inside.iter().position(is_unit).and_then(|at| inside[..at].last());
        before.is_some_and(|word| !QUALIFIERS.contains(word))
    };
    words(name).iter().any(is_power) || name.split(OPENERS).skip(1).any(has_strange_prefix)
}

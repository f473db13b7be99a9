//! Keys from a text file, and back into one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rankscope_outputs::Output;
use rankscope_text::decode;
use rankscope_text::format::printable;

use crate::error::{Result, bad_use};

const MAX_FILE_BYTES: u64 = 1 << 30;
const LONGEST_QUOTE: usize = 40;
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// Between thousands, and never between keys.
const GROUP_MARKS: [char; 5] = ['_', '\'', '’', '\u{a0}', '\u{202f}'];

pub fn read(path: &Path) -> Result<Vec<i64>> {
    let mut bytes = Vec::new();
    let outcome = File::open(path).and_then(|file| match file.metadata()?.len() {
        length if length > MAX_FILE_BYTES => Ok(length),
        _ => Ok(file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64),
    });
    let (cause, fix) = match outcome {
        Err(cause) => (cause.to_string(), "name a text file that rank 0 may read"),
        Ok(length) if length > MAX_FILE_BYTES => ("it is over 1 GiB".into(), "sort fewer keys"),
        Ok(_) => match parse(&decode(&bytes)) {
            Ok(keys) => return Ok(keys),
            Err(problem) => problem,
        },
    };
    Err(bad_use(printable(&format!("{}: {cause}", path.display())), fix))
}

pub fn write(output: &Output, keys: &[i64]) -> Result<()> {
    Ok(output.write_with(|file| keys.iter().try_for_each(|key| writeln!(file, "{key}")))?)
}

/// The error is a cause and a fix.
fn parse(text: &str) -> Result<Vec<i64>, (String, &'static str)> {
    let text = text.replace("\r\n", "\n");
    let uncommented = |line| str::split(line, '#').next().unwrap_or_default();
    let lines = || text.split(['\n', '\r']).map(uncommented).zip(1..);
    let is_blank = |&(line, _): &(&str, usize)| words(line).next().is_none();
    // A title or a heading starts with a word.
    let is_heading = |&(line, _): &(&str, usize)| {
        words(line).next().is_none_or(|word| word.starts_with(char::is_alphabetic))
    };
    let quote = |text: &str| text.trim().chars().take(LONGEST_QUOTE).collect::<String>();

    let heading = lines().take_while(is_heading).filter(|line| !is_blank(line)).last();
    let rows = || lines().skip_while(is_heading).filter(|line| !is_blank(line));
    if let Some((line, number)) = heading {
        let cells = line.split(SEPARATORS).filter(|cell| words(cell).next().is_some()).count();
        let shape = match rows().next().map(|(row, _)| words(row).count()) {
            None => Some("is followed by no key"),
            Some(width) if width > 1 && [cells, words(line).count()].contains(&width) => {
                Some("names several columns")
            }
            _ => None,
        };
        if let Some(shape) = shape {
            let cause = format!("line {number}: `{}` {shape}", quote(line));
            return Err((cause, "keep only the keys, as whole numbers"));
        }
    }
    let has_number = |&(line, _): &(&str, usize)| words(line).filter_map(whole_number).count() > 0;
    for (line, number) in lines().take_while(is_heading).filter(has_number) {
        eprintln!("warning: line {number}, `{}`, is taken for a heading", printable(&quote(line)));
    }
    let mut with_commas = rows().filter(|(line, _)| line.contains(',')).peekable();
    if let Some(&(line, number)) = with_commas.peek()
        && with_commas.all(|(line, _)| commas_may_group(line))
    {
        let cause =
            format!("line {number}: in `{}`, a comma may part keys or thousands", quote(line));
        return Err((cause, "remove the thousands separators, or put a space after each key"));
    }
    let key = |word, number| {
        let cause = || format!("line {number}: `{}` is not a whole number of 64 bits", quote(word));
        whole_number(word).ok_or_else(|| (cause(), "correct it, or start a comment with #"))
    };
    rows().flat_map(|(line, number)| words(line).map(move |word| key(word, number))).collect()
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let parts = |letter: char| {
        (letter.is_whitespace() && !GROUP_MARKS.contains(&letter))
            || SEPARATORS.contains(&letter)
            || "[]()\"\u{feff}\u{1a}".contains(letter)
    };
    line.split(parts).map(|word| word.trim_matches(GROUP_MARKS)).filter(|word| !word.is_empty())
}

fn commas_may_group(line: &str) -> bool {
    let digits =
        |text: &mut dyn Iterator<Item = char>| text.take_while(char::is_ascii_digit).count();
    line.match_indices(',').all(|(at, _)| {
        (1..=3).contains(&digits(&mut line[..at].chars().rev()))
            && digits(&mut line[at + 1..].chars()) == 3
    })
}

/// `5.0` and `5.00` are whole, but `5.000` may be five thousand.
fn whole_number(word: &str) -> Option<i64> {
    word.parse().ok().or_else(|| {
        let word = word.strip_suffix(".0").or(word.strip_suffix(".00")).unwrap_or(word);
        word.replace(GROUP_MARKS, "").replace('−', "-").parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_people_write_them() {
        for text in [
            "5 -9 4000 3",
            "5\r\n-9\r\n\r\n4000\r\n3\r\n",
            "[5, -9, 4_000, +3] # a list",
            "Run 7;;\nkey\n\"5\"\n−9\n4\u{a0}000\n3.0\n",
            "5,-9,\r4000,3,",
        ] {
            assert_eq!(parse(text), Ok(vec![5, -9, 4000, 3]), "{text}");
        }
        assert_eq!(parse("\n# none\n"), Ok(vec![]));
    }

    #[test]
    fn nothing_is_guessed() {
        for (text, cause) in [
            ("5\n1,234\n", "line 2: in `1,234`"),
            ("5\n1.000\n", "line 2: `1.000`"),
            ("5\nsix\n", "line 2: `six`"),
            ("9223372036854775808", "line 1"),
            ("id,key\n1,50\n", "several columns"),
            ("pear\napple\n", "no key"),
        ] {
            assert!(parse(text).unwrap_err().0.contains(cause), "{text}");
        }
    }
}

//! The program's lines around a call.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rankscope_text::decode;
use rankscope_text::format::printable;

const MAX_FILE_BYTES: u64 = 16 << 20;
const CONTEXT_LINES: u32 = 20;
const LONGEST_LINE: usize = 300;

pub struct Excerpt {
    /// Each with its number.
    pub lines: Vec<(u32, String)>,
    pub remark: Option<&'static str>,
}

/// The trace may come from another machine, so ever shorter ends of the path are tried from here.
pub fn read(file: &str, line: u32, recorded_unix_ns: i64) -> Excerpt {
    let parts: Vec<_> = Path::new(file).components().collect();
    let mut is_too_large = false;
    let found = (0..parts.len()).find_map(|skipped| {
        let path = PathBuf::from_iter(&parts[skipped..]);
        let facts = fs::metadata(&path).ok()?;
        is_too_large |= facts.len() > MAX_FILE_BYTES;
        let is_usable = facts.is_file() && (1..=MAX_FILE_BYTES).contains(&facts.len());
        Some((decode(&is_usable.then(|| fs::read(&path))?.ok()?), facts.modified().ok()))
    });
    let Some((text, modified)) = found else {
        let remark = Some(match is_too_large {
            true => "larger than the limit of 16 MiB",
            false => "not found; start the viewer in the source folder",
        });
        return Excerpt { lines: Vec::new(), remark };
    };
    let near =
        (1_u32..).zip(text.lines()).filter(|(number, _)| number.abs_diff(line) <= CONTEXT_LINES);
    let shown = |text: &str| {
        let rest = text.chars().nth(LONGEST_LINE).map(|_| '…');
        printable(
            &String::from_iter(text.chars().take(LONGEST_LINE).chain(rest)).replace('\t', "    "),
        )
    };
    let recorded = UNIX_EPOCH + Duration::from_nanos(recorded_unix_ns.max(0) as u64);
    let is_newer = recorded_unix_ns > 0 && modified.is_some_and(|modified| modified > recorded);
    Excerpt {
        lines: near.map(|(number, text)| (number, shown(text))).collect(),
        remark: is_newer.then_some("changed since the run"),
    }
}

//! Paraver's text files: records in `.prv`, labels in `.pcf`, and the names of rows in `.row`.

mod blocks;
mod comms;
mod device;
mod fields;
mod header;
mod labels;
mod layout;
mod legend;
mod numbers;
mod openmp;
mod paths;
mod read;
mod records;
mod replay;
mod write;

use std::path::{Path, PathBuf};

use self::header::MAGIC;
pub use self::read::import;
pub use self::write::export;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub fn begins(start: &[u8]) -> bool {
    start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start).starts_with(MAGIC.as_bytes())
}

/// `run.pcf` for `run.prv`, `run.prv.gz` and `run`.
pub fn companion(path: &Path, kind: &str) -> PathBuf {
    let strip = |path: PathBuf, end: &str| match path.extension() {
        Some(found) if found.eq_ignore_ascii_case(end) => path.with_extension(""),
        _ => path,
    };
    let mut name = strip(strip(path.to_owned(), "gz"), "prv").into_os_string();
    name.push(format!(".{kind}"));
    name.into()
}

/// What an export to `path` writes.
pub fn files(path: &Path) -> [PathBuf; 3] {
    ["prv", "pcf", "row"].map(|kind| companion(path, kind))
}

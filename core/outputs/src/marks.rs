//! How our own pictures and pages are known. A mark counts only in its exact place, so a file that
//! an editor has saved again is the user's.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The start of a report.
pub const REPORT: &str = "<!doctype html>\n<!-- rankscope report -->";
/// The second line of an SVG file.
pub const SVG: &str = "<!-- rankscope picture -->\n";
/// The key and the value of the text chunk that follows a PNG file's header.
pub const PNG: [&str; 2] = ["Software", "rankscope"];

const MAN_PAGE: &str = ".ie \\n(.g .ds Aq \\(aq\n.el .ds Aq '\n.TH rankscope";
/// An unmarked drawing's first letter can come after megabytes of boxes.
const MOST_READ_BYTES: u64 = 4 << 20;

fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    // What cannot be read has no mark.
    let _ = File::open(path).and_then(|file| file.take(MOST_READ_BYTES).read_to_end(&mut start));
    start
}

pub(crate) fn is_report(path: &Path) -> bool {
    start_of(path).starts_with(REPORT.as_bytes())
}

pub(crate) fn is_man_page(path: &Path) -> bool {
    start_of(path).starts_with(MAN_PAGE.as_bytes())
}

pub(crate) fn is_picture(path: &Path) -> bool {
    let start = start_of(path);
    match start.strip_prefix(b"\x89PNG\r\n\x1a\n") {
        Some(chunks) => is_our_png(chunks).unwrap_or(false),
        None => is_our_svg(&String::from_utf8_lossy(&start)),
    }
}

fn is_our_svg(text: &str) -> bool {
    let Some((root, body)) = text.split_once('\n') else { return false };
    // Release 0.1.0 left no mark, but always this background and one of these fonts.
    let is_unmarked = || {
        body.starts_with(r#"<rect x="0" y="0" width=""#)
            && ["DejaVu Sans, sans-serif", "DejaVu Sans Mono, monospace"]
                .iter()
                .any(|font| body.contains(&format!(r#" font-family="{font}" "#)))
    };
    root.starts_with(r#"<svg width=""#)
        && root.ends_with(r#" xmlns="http://www.w3.org/2000/svg">"#)
        && (body.starts_with(SVG) || is_unmarked())
}

fn is_our_png(chunks: &[u8]) -> Option<bool> {
    const HEADER_CHUNK_BYTES: usize = 25;
    /// The fixed Huffman table of the encoder that release 0.1.0 used.
    const UNMARKED_PIXELS: &[u8] = b"IDAT\x78\x01\xed\xc0\x03\xa0\x24\x59";
    let number = |at: usize| Some(u32::from_be_bytes(*chunks.get(at..)?.first_chunk()?));
    let length = number(HEADER_CHUNK_BYTES)? as usize;
    let second = chunks.get(HEADER_CHUNK_BYTES + 4..)?;
    Some(match second.strip_prefix(b"tEXt") {
        Some(text) => text.get(..length)? == PNG.join("\0").as_bytes(),
        None => second.starts_with(UNMARKED_PIXELS) && is_unmarked_size(number(8)?, number(12)?),
    })
}

/// The sizes at which release 0.1.0 drew figures, job queues, screens and timelines.
fn is_unmarked_size(width: u32, height: u32) -> bool {
    match width {
        3000 => height >= 1300 && (height - 1300).is_multiple_of(70),
        2020 => height == 1130,
        1540 => height % 28 == 14,
        2240 => height % 28 == 10,
        _ => false,
    }
}

//! The tables that were found in files.

use rankscope_display::table::Listing;
use rankscope_models::files::{Contents, Row};
use rankscope_text::format::{bandwidth, printable, round_bytes, seconds};

use crate::text::{WIDTH, paragraphs};
use crate::words::or_blank;

pub fn listing(files: &[Contents]) -> String {
    paragraphs(files.iter().map(|file| {
        let tables = Listing::of(&file.tables)
            .number("Line", |table| table.line)
            .text("Test", |table| &table.test)
            .number("Ranks", |table| or_blank(table.ranks))
            .number("Rows", |table| table.rows.len())
            .number("First row", |table| or_blank(table.rows.first().map(measurement)))
            .number("Last row", |table| or_blank(table.rows.last().map(measurement)));
        [vec![printable(&file.file)], tables.sheet().lines(WIDTH)].concat()
    }))
}

fn measurement(row: &Row) -> String {
    let size = or_blank(row.bytes.map(|bytes| round_bytes(bytes) + ": "));
    size + &or_blank(row.seconds.map(seconds).or(row.bytes_per_s.map(bandwidth)))
}

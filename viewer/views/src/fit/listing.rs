//! The tables that were found in files.

use rankscope_display::table::Column::{Number, Text};
use rankscope_display::table::Sheet;
use rankscope_models::files::{Contents, Row, Table};
use rankscope_text::format::{bandwidth, printable, round_bytes, seconds};

use crate::text::{WIDTH, paragraphs};

pub fn listing(files: &[Contents]) -> String {
    let columns = vec![
        Number("Line"),
        Text("Test"),
        Number("Ranks"),
        Number("Rows"),
        Number("First row"),
        Number("Last row"),
    ];
    paragraphs(files.iter().map(|file| {
        let sheet =
            Sheet { columns: columns.clone(), rows: file.tables.iter().map(cells).collect() };
        [vec![printable(&file.file)], sheet.lines(WIDTH)].concat()
    }))
}

fn cells(table: &Table) -> Vec<String> {
    let row = |row: Option<&Row>| {
        let Some(row) = row else { return String::new() };
        let value = row.seconds.map(seconds).or(row.bytes_per_s.map(bandwidth)).unwrap_or_default();
        row.bytes.map_or(value.clone(), |bytes| format!("{}: {value}", round_bytes(bytes)))
    };
    vec![
        table.line.to_string(),
        table.test.to_string(),
        table.ranks.map(|ranks| ranks.to_string()).unwrap_or_default(),
        table.rows.len().to_string(),
        row(table.rows.first()),
        row(table.rows.last()),
    ]
}

//! Text from a trace, cut to a bounded length. The templates escape it.

use askama::Template;
use rankscope_display::table::Sheet;
use rankscope_text::format::printable;

use crate::text::Detail;

pub const MOST_ITEMS: usize = 20;
const LONGEST_CELL: usize = 160;
const LONGEST_NAME: usize = 240;
const LONGEST_TEXT: usize = 1200;

pub fn limited(text: &str, chars: usize) -> String {
    let text = printable(text);
    text.char_indices().nth(chars).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn name(name: &str) -> String {
    limited(name, LONGEST_NAME)
}

pub fn text(text: &str) -> String {
    limited(text, LONGEST_TEXT)
}

pub fn texts(all: &[String]) -> Vec<String> {
    let more = Detail::Page.more(all.len().saturating_sub(MOST_ITEMS), "line");
    all.iter().take(MOST_ITEMS).map(|item| text(item.trim())).chain(more).collect()
}

#[derive(Template)]
#[template(path = "table.html")]
pub struct Table {
    sheet: Sheet,
    /// Of each column.
    classes: Vec<&'static str>,
}

impl askama::filters::HtmlSafe for Table {}

pub fn table(sheet: &Sheet) -> Table {
    let mut sheet = sheet.without_empty_columns();
    sheet.rows.iter_mut().flatten().for_each(|cell| *cell = limited(cell, LONGEST_CELL));
    let classes =
        sheet.columns.iter().map(|column| if column.is_text() { "text" } else { "number" });
    Table { classes: classes.collect(), sheet }
}

/// Those that have rows.
pub fn tables(sheets: &[Sheet]) -> Vec<Table> {
    sheets.iter().filter(|sheet| !sheet.rows.is_empty()).map(table).collect()
}

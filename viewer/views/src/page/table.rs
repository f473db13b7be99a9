//! A table on the page.

use askama::Template;
use rankscope_display::table::{Column, Sheet};

use super::limited;
use crate::text::Section;

const LONGEST_CELL: usize = 160;

#[derive(Template)]
#[template(path = "table.html")]
pub struct Table {
    /// Each cell with its class.
    headings: Vec<(&'static str, &'static str)>,
    rows: Vec<Vec<(&'static str, String)>>,
    remarks: Vec<String>,
}

impl askama::filters::HtmlSafe for Table {}

impl Table {
    pub fn new(sheet: &Sheet, remarks: Vec<String>) -> Self {
        let Sheet { columns, rows } = sheet.without_empty_columns();
        let class =
            |column: &Column| if matches!(column, Column::Number(_)) { "number" } else { "text" };
        let cells = |row: &Vec<String>| {
            columns
                .iter()
                .zip(row)
                .map(|(column, cell)| (class(column), limited(cell, LONGEST_CELL)))
                .collect()
        };
        Self {
            headings: columns.iter().map(|column| (class(column), column.name())).collect(),
            rows: rows.iter().map(cells).collect(),
            remarks,
        }
    }

    /// Those that have rows.
    pub fn of_sections(sections: impl IntoIterator<Item = Section>) -> Vec<Self> {
        let filled = sections.into_iter().filter(|section| !section.sheet.rows.is_empty());
        filled.map(|section| Self::new(&section.sheet, section.remarks)).collect()
    }
}

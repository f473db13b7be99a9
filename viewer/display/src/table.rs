//! Plain-text tables that fit a width.

use itertools::{Itertools, chain};
use rankscope_text::format::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: &str = "  ";

#[derive(Clone, Copy)]
pub enum Column {
    /// Aligned left, and shortened when space runs out.
    Text(&'static str),
    /// Aligned right, and never shortened.
    Number(&'static str),
}

impl Column {
    pub fn name(self) -> &'static str {
        let (Self::Text(name) | Self::Number(name)) = self;
        name
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text(_))
    }
}

#[derive(Clone, Default)]
pub struct Sheet {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    /// Lines below it.
    pub remarks: Vec<String>,
}

/// A sheet with a row for each item, which grows a column at a time.
pub struct Listing<T> {
    items: Vec<T>,
    sheet: Sheet,
}

impl<T: Copy> Listing<T> {
    pub fn of(items: impl IntoIterator<Item = T>) -> Self {
        let items = Vec::from_iter(items);
        Self { sheet: Sheet { rows: vec![Vec::new(); items.len()], ..Sheet::default() }, items }
    }

    pub fn text<C: ToString>(self, name: &'static str, cell: impl Fn(T) -> C) -> Self {
        self.column(Column::Text(name), cell)
    }

    pub fn number<C: ToString>(self, name: &'static str, cell: impl Fn(T) -> C) -> Self {
        self.column(Column::Number(name), cell)
    }

    pub fn remarks(mut self, remarks: impl IntoIterator<Item = String>) -> Self {
        self.sheet.remarks.extend(remarks);
        self
    }

    pub fn sheet(self) -> Sheet {
        self.sheet
    }

    fn column<C: ToString>(mut self, column: Column, cell: impl Fn(T) -> C) -> Self {
        self.sheet.columns.push(column);
        for (row, &item) in self.sheet.rows.iter_mut().zip(&self.items) {
            row.push(cell(item).to_string());
        }
        self
    }
}

impl Sheet {
    pub fn without_empty_columns(&self) -> Self {
        let shown = filled_columns(&self.columns, &self.rows);
        let cells = |row: &Vec<String>| shown.iter().map(|&at| row[at].clone()).collect();
        Self {
            columns: shown.iter().map(|&at| self.columns[at]).collect(),
            rows: self.rows.iter().map(cells).collect(),
            remarks: self.remarks.clone(),
        }
    }

    /// Empties those cells of a column that would make the other columns lose their text.
    pub fn sparing(mut self, name: &str, width: usize) -> Self {
        let Some(at) = self.columns.iter().position(|column| column.name() == name) else {
            return self;
        };
        let others =
            filled_columns(&self.columns, &self.rows).into_iter().filter(|&other| other != at);
        let widest = |other: usize| {
            let cells = self.rows.iter().map(|row| row[other].width());
            cells.fold(self.columns[other].name().width(), usize::max) + GAP.len()
        };
        let room = width.saturating_sub(others.map(widest).sum());
        self.rows.iter_mut().filter(|row| row[at].width() > room).for_each(|row| row[at].clear());
        self
    }

    /// Without rows it has no heading either.
    pub fn lines(&self, width: usize) -> Vec<String> {
        let table = lines(&self.columns, &self.rows, width);
        let remarks = self.remarks.iter().flat_map(|remark| wrapped(remark, width));
        chain!(table.into_iter().filter(|_| !self.rows.is_empty()), remarks).collect()
    }
}

fn filled_columns(columns: &[Column], rows: &[Vec<String>]) -> Vec<usize> {
    (0..columns.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())).collect()
}

/// The heading's line, then a line for each row. Columns with nothing in them are left out.
pub fn lines(columns: &[Column], rows: &[Vec<String>], width: usize) -> Vec<String> {
    let mut cells = vec![columns.iter().map(|column| column.name().to_owned()).collect_vec()];
    cells.extend(rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()));

    let shown = filled_columns(columns, rows);
    let mut widths = vec![0; columns.len()];
    for &at in &shown {
        widths[at] = cells.iter().map(|row| row[at].width()).fold(0, usize::max).min(width);
    }
    let needed = widths.iter().sum::<usize>() + GAP.len() * shown.len().saturating_sub(1);
    for _ in width..needed {
        let texts = shown.iter().filter(|&&at| columns[at].is_text());
        if let Some(&widest) = texts.max_by_key(|&&at| widths[at]) {
            widths[widest] = widths[widest].saturating_sub(1);
        }
    }

    let line = |row: &Vec<String>| {
        let mut aligned = shown.iter().map(|&at| {
            let text = shortened(&row[at], widths[at]);
            let padding = " ".repeat(widths[at].saturating_sub(text.width()));
            if columns[at].is_text() { text + &padding } else { padding + &text }
        });
        aligned.join(GAP).trim_end().to_owned()
    };
    cells.iter().map(line).collect()
}

/// Cuts the middle, since a name's end is often a line number or what sets it apart. A qualified
/// name loses its outer scopes first.
pub fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let (words, name) = text.split_at(text.rfind(' ').map_or(0, |at| at + 1));
    if let Some((_, own)) = name.rsplit_once("::") {
        let mut inner = name.match_indices("::").map(|(at, _)| [words, &name[at + 2..]].concat());
        return inner
            .find(|text| text.width() <= width)
            .unwrap_or_else(|| cut(&[words, own].concat(), width));
    }
    let room = width.saturating_sub(1);
    let head = fitting(text.chars(), room / 2);
    let tail = fitting(text.chars().rev(), room - room / 2);
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// Cuts the end, for sentences.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    fitting(text.chars(), width.saturating_sub(1)).into_iter().chain(['…']).collect()
}

fn fitting(chars: impl Iterator<Item = char>, width: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    chars.take_while(fits).collect()
}

/// Breaks between words, and inside one that is longer than a line, such as a path.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for word in text.split_inclusive(' ') {
        if !line.is_empty() && line.width() + word.trim_end().width() > width {
            lines.push(std::mem::take(&mut line).trim_end().to_owned());
        }
        for c in word.chars() {
            if c != ' ' && line.width() + c.width().unwrap_or(0) > width {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
            }
            line.push(c);
        }
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_that_would_cut_a_name_is_left_out() {
        let rows = Listing::of([("Pair::compute", "a.c:1"), ("exp", "e_exp.c:151")]);
        let sheet = rows.text("Code", |row| row.0).text("Line", |row| row.1).sheet();
        assert_eq!(sheet.sparing("Line", 20).lines(20)[1..], ["Pair::compute  a.c:1", "exp"]);
    }

    #[test]
    fn a_qualified_name_keeps_its_own_part() {
        let shown = [30, 20, 8, 5].map(|width| shortened("LAMMPS_NS::CommBrick::borders", width));
        assert_eq!(
            shown,
            ["LAMMPS_NS::CommBrick::borders", "CommBrick::borders", "borders", "bord…"]
        );
    }
}

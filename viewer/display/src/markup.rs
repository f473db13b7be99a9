//! Tables for documents. Text in them stays text.

use crate::table::{Column, Sheet};
use rankscope_text::format::printable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Markup {
    Markdown,
    /// It needs no package.
    Latex,
}

impl Markup {
    pub fn text(self, text: &str) -> String {
        let escape = match self {
            Self::Markdown => markdown,
            Self::Latex => latex,
        };
        printable(text).chars().map(escape).collect()
    }

    pub fn table(self, sheet: &Sheet) -> Vec<String> {
        let sheet = sheet.without_empty_columns();
        let (start, between, end) = match self {
            Self::Markdown => ("| ", " | ", " |"),
            Self::Latex => ("", " & ", r" \\"),
        };
        let line = |cells: Vec<String>| format!("{start}{}{end}", cells.join(between));
        let heading = line(sheet.columns.iter().map(|column| self.text(column.name())).collect());
        let rows =
            sheet.rows.iter().map(|row| line(row.iter().map(|cell| self.text(cell)).collect()));
        let aligned = |left: &'static str, right| {
            sheet
                .columns
                .iter()
                .map(move |column| if matches!(column, Column::Text(_)) { left } else { right })
        };
        match self {
            Self::Markdown => [heading, line(aligned(":--", "--:").map(str::to_owned).collect())]
                .into_iter()
                .chain(rows)
                .collect(),
            Self::Latex => {
                let (begin, rule) = (
                    format!(r"\begin{{tabular}}{{{}}}", String::from_iter(aligned("l", "r"))),
                    || r"\hline".to_owned(),
                );
                let head = [begin, rule(), heading, rule()].into_iter();
                head.chain(rows).chain([rule(), r"\end{tabular}".to_owned()]).collect()
            }
        }
    }
}

fn markdown(c: char) -> String {
    if r"\`*_[]<>|&$~#".contains(c) { format!("\\{c}") } else { c.into() }
}

fn latex(c: char) -> String {
    match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => return format!("\\{c}"),
        // After a row's end, these would be read as its options.
        '[' | '*' => return format!("{{{c}}}"),
        '<' | '>' | '|' => return format!("${c}$"),
        '\\' => r"\textbackslash{}",
        '~' => r"\textasciitilde{}",
        '^' => r"\textasciicircum{}",
        '`' => "'",
        'µ' => r"$\mu$",
        '±' => r"$\pm$",
        '·' => r"$\cdot$",
        '≤' => r"$\le$",
        '≥' => r"$\ge$",
        '√' => r"$\surd$",
        '₂' => "$_2$",
        '−' => "$-$",
        '–' => "--",
        _ if c.is_ascii() || ('À'..='ÿ').contains(&c) => return c.into(),
        _ => "?",
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_stay_text() {
        let sheet = Sheet {
            columns: vec![Column::Text("a"), Column::Number("95%"), Column::Text("empty")],
            rows: vec![vec![r"x|<b>\input{y}".into(), "2 µs".into(), String::new()]],
        };
        assert_eq!(
            Markup::Markdown.table(&sheet),
            ["| a | 95% |", "| :-- | --: |", r"| x\|\<b\>\\input{y} | 2 µs |"]
        );
        let latex = Markup::Latex.table(&sheet);
        assert_eq!(latex[..3], [r"\begin{tabular}{lr}", r"\hline", r"a & 95\% \\"]);
        assert_eq!(latex[4], r"x$|$$<$b$>$\textbackslash{}input\{y\} & 2 $\mu$s \\");
    }
}

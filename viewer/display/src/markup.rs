//! Tables for documents. Text in them stays text.

use itertools::{Itertools, chain};
use rankscope_text::format::printable;

use crate::table::Sheet;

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
        let line = |cells: &[String]| format!("{start}{}{end}", cells.join(between));
        let escaped =
            |cells: &[String]| line(&cells.iter().map(|cell| self.text(cell)).collect_vec());
        let columns = sheet.columns.iter();
        let heading = escaped(&columns.clone().map(|column| column.name().into()).collect_vec());
        let rows = sheet.rows.iter().map(|row| escaped(row));
        let aligned = |left: &str, right: &str| {
            let sides = columns.map(|column| if column.is_text() { left } else { right });
            sides.map(str::to_owned).collect_vec()
        };
        let rule = || r"\hline".to_owned();
        match self {
            Self::Markdown => chain!([heading, line(&aligned(":--", "--:"))], rows).collect(),
            Self::Latex => {
                let begin = format!(r"\begin{{tabular}}{{{}}}", aligned("l", "r").concat());
                let end = r"\end{tabular}".to_owned();
                chain!([begin, rule(), heading, rule()], rows, [rule(), end]).collect()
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
    use crate::table::Column;

    #[test]
    fn cells_stay_text() {
        let sheet = Sheet {
            columns: vec![Column::Text("a"), Column::Number("95%"), Column::Text("empty")],
            rows: vec![vec![r"x|<b>\input{y}".into(), "2 µs".into(), String::new()]],
            ..Sheet::default()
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

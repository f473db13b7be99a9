//! Follows a text line by line, and says which table each row belongs to. Each header holds until
//! the next, as when several outputs are joined.

use std::rc::Rc;

use super::benchmark::{self, Columns};
use super::cells::{of_row, split, unlabelled, words};
use super::header::{Header, is_ranks};
use super::table::Format;

const LONGEST_LINE: usize = 1 << 16;
const MOST_OTHER_COLUMNS: usize = 10;

pub enum Layout {
    /// Every line below the header is a row.
    Named(Header),
    /// It lies in a job's log, where other lines may come between and after its rows.
    Benchmark(Columns),
}

pub struct Heading {
    pub line: usize,
    pub title: String,
    pub ranks: Option<u32>,
    pub layout: Layout,
}

pub struct Line {
    pub number: usize,
    pub heading: Rc<Heading>,
    pub cells: Vec<String>,
    /// The last line of other text below the heading, or 0.
    pub last_text: usize,
}

#[derive(Default)]
pub struct Scanner {
    column: Option<String>,
    /// The test that the launcher's line with `ranks` ran, once its title is seen.
    launched: Option<Option<String>>,
    title: Option<(Format, String)>,
    /// IMB timed many transfers together below this title, and not each alone.
    is_aggregate: bool,
    ranks: Option<u32>,
    heading: Option<Rc<Heading>>,
    last_text: usize,
    /// A comma in a row of one cell is no separator, unless the header has one too.
    header_has_comma: bool,
    pub found_header: bool,
    /// Of the tables that were passed over, because they lack the column that was asked for.
    pub other_columns: Vec<String>,
}

impl Scanner {
    pub fn new(column: Option<String>) -> Self {
        Self { column, ..Self::default() }
    }

    /// `None` for what is no row.
    pub fn read(&mut self, number: usize, line: &str) -> Option<Line> {
        let line = unlabelled(line.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}'));
        let line = Some(line).filter(|line| line.len() < LONGEST_LINE)?;
        let words = words(line);
        let is_numeric = words.first()?.starts_with(char::is_numeric);
        if !is_numeric && self.takes_as_heading(number, line, &words) {
            return None;
        }
        let layout = self.heading.as_ref().map(|heading| &heading.layout);
        let cells = match layout {
            _ if is_comment(line) => return None,
            Some(Layout::Named(header)) => {
                let uncommented = line.split(" #").next().filter(|row| !row.contains('"'));
                split(uncommented.unwrap_or(line), header.separator)
            }
            Some(Layout::Benchmark(columns))
                if columns.format != Format::Netpipe && self.last_text == 0 && is_numeric =>
            {
                self.benchmark_cells(line, columns)
            }
            _ => match (benchmark::netpipe_cells(line, &words), layout) {
                (Some(cells), Some(Layout::Benchmark(Columns { format: Format::Netpipe, .. }))) => {
                    cells
                }
                (Some(cells), _) => {
                    self.begin_benchmark(number, "NetPIPE".to_owned(), &[Columns::netpipe()]);
                    cells
                }
                (None, Some(Layout::Benchmark(columns))) if is_numeric => {
                    let mut cells = self.benchmark_cells(line, columns);
                    // Three numbers that disagree are no measurement of NetPIPE's.
                    cells.truncate(if columns.format == Format::Netpipe { 1 } else { usize::MAX });
                    cells
                }
                _ => {
                    self.last_text = number;
                    return None;
                }
            },
        };
        Some(Line { number, heading: self.heading.clone()?, cells, last_text: self.last_text })
    }

    fn benchmark_cells(&self, line: &str, columns: &Columns) -> Vec<String> {
        if columns.format == Format::Nccl {
            return benchmark::nccl_cells(line, columns);
        }
        let is_one_cell =
            columns.bytes.is_none() && !self.header_has_comma && !line.contains([';', '|']);
        if is_one_cell { split(&line.replace('"', ""), b' ') } else { of_row(line) }
    }

    fn takes_as_heading(&mut self, number: usize, line: &str, words: &[&str]) -> bool {
        if let Some(title) = benchmark::title(words) {
            if let Some(launched) = &mut self.launched
                && *launched.get_or_insert_with(|| title.1.clone()) != title.1
            {
                self.ranks = None;
            }
            (self.title, self.heading, self.is_aggregate) = (Some(title), None, false);
            return true;
        }
        if let ["MODE:", mode @ ("AGGREGATE" | "NON-AGGREGATE")] = words {
            self.is_aggregate = *mode == "AGGREGATE";
            return true;
        }
        if benchmark::is_nccl_units(words) {
            return true;
        }
        if let Some(ranks) = benchmark::ranks(words) {
            (self.ranks, self.launched) = (ranks, (!words.contains(&"=")).then_some(None));
            return true;
        }
        let title =
            |format| self.title.clone().and_then(|(of, name)| (of == format).then_some(name));
        let osu_title = title(Format::Osu);
        let is_barrier = osu_title.as_ref().is_some_and(|title| title.contains("Barrier"));
        let may_be_osu = osu_title.is_some() || is_comment(line);
        let has_ranks = words.iter().any(|word| is_ranks(&[&word.to_lowercase()]));
        if let Some(offered) = Columns::imb(words) {
            let mode = if self.is_aggregate { " aggregate" } else { "" };
            let title = title(Format::Imb).unwrap_or_default() + mode;
            self.begin_benchmark(number, title, &offered);
        } else if let Some(offered) = Columns::nccl(words) {
            let title = title(Format::Nccl).unwrap_or_else(|| "NCCL".to_owned());
            self.begin_benchmark(number, title, &offered);
        } else if let Some(offered) =
            Columns::osu(words, is_barrier).filter(|_| may_be_osu && !has_ranks)
        {
            let is_rate = offered[0].name.contains("/s");
            let title = osu_title.or(is_rate.then(|| "Bandwidth".to_owned()));
            self.begin_benchmark(number, title.unwrap_or_default(), &offered);
        } else if let Some(header) = Header::parse(line, self.column.as_deref()) {
            self.begin(number, String::new(), Layout::Named(header));
        } else if let Some(header) = self.column.as_ref().and_then(|_| Header::parse(line, None)) {
            self.pass_over([header.time_name]);
        } else {
            return false;
        }
        self.header_has_comma = line.contains(',');
        true
    }

    fn begin_benchmark(&mut self, line: usize, title: String, offered: &[Columns]) {
        match Columns::choose(offered, self.column.as_deref()) {
            Some(columns) => self.begin(line, title, Layout::Benchmark(columns)),
            None => self.pass_over(offered.iter().map(|column| column.name.clone())),
        }
    }

    fn pass_over(&mut self, names: impl IntoIterator<Item = String>) {
        self.heading = None;
        for name in names {
            if self.other_columns.len() < MOST_OTHER_COLUMNS && !self.other_columns.contains(&name)
            {
                self.other_columns.push(name);
            }
        }
    }

    fn begin(&mut self, line: usize, title: String, layout: Layout) {
        self.heading = Some(Rc::new(Heading { line, title, ranks: self.ranks, layout }));
        (self.last_text, self.found_header) = (0, true);
    }
}

fn is_comment(line: &str) -> bool {
    line.trim_start().trim_start_matches('"').starts_with('#')
}

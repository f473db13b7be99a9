//! The program's lines, with the time that the samples give each.

use std::collections::BTreeMap;

use itertools::Itertools;
use rankscope_display::table::shortened;
use rankscope_profile::code::{Code, Weight};
use rankscope_text::format::{printable, seconds};
use rankscope_trace::Name;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, bar};
use crate::terminal::area::Area;
use crate::terminal::scene::Scene;

const BAR_WIDTH: usize = 6;

/// A file and a line.
type Place = Option<(Name, u32)>;

/// The time of each line of the file, with what it calls.
fn times(code: &Code, file: Name) -> BTreeMap<u32, Weight> {
    let mut times = BTreeMap::<_, Weight>::new();
    for row in code.lines.iter().filter(|row| row.file == file) {
        // A line that is part of a function and of one inside it has one time.
        let time = times.entry(row.line).or_default();
        *time = std::cmp::max_by_key(*time, row.total.both(), |time| time.ns);
    }
    times
}

/// Each of `codes` gets a column of times.
pub fn draw(
    scene: &Scene,
    (middle, marked): (Place, Place),
    codes: &[Code],
    mut area: Rect,
    canvas: &mut Canvas,
) {
    let rule = area.take_top(1);
    canvas.rule(rule);
    let Some((file, middle)) = middle else {
        let text = " No source line here. A program has them if it was compiled with -g.";
        return canvas.write(area, canvas.muted(text));
    };
    let Some((_, excerpt)) = scene.source.last().filter(|(read, _)| read.0 == file) else { return };
    let remark = excerpt.remark.map(|remark| format!("({remark}) ")).unwrap_or_default();
    let name =
        shortened(&printable(&file), usize::from(rule.width).saturating_sub(remark.len() + 6));
    canvas.write(rule.indented(1), canvas.accent(format!(" {name} ")) + remark.into());

    let mut columns = codes.iter().map(|code| times(code, file)).collect_vec();
    if columns.iter().all(BTreeMap::is_empty) {
        columns.clear();
    }
    let mut lines =
        excerpt.lines.iter().map(|(number, text)| (*number, text.as_str())).collect_vec();
    if lines.is_empty() {
        // The times are worth having without the file.
        let numbers = columns.iter().flat_map(BTreeMap::keys).sorted().dedup();
        lines = numbers.map(|&number| (number, "")).collect();
    }
    let first =
        lines.partition_point(|line| line.0 < middle).saturating_sub(usize::from(area.height) / 2);
    let shown = &lines[first..lines.len().min(first + usize::from(area.height))];
    let on_screen =
        shown.iter().flat_map(|line| columns.iter().filter_map(|times| times.get(&line.0)));
    let most = on_screen.copied().max_by_key(|time| time.ns).unwrap_or_default();
    for (row, &(number, text)) in area.rows().zip(shown) {
        let is_marked = marked == Some((file, number));
        let mut line = Line::default();
        for time in columns.iter().map(|times| times.get(&number)) {
            let share = time.map_or(0.0, |time| time.share_of(most));
            let time = time.map(|time| seconds(time.time_s())).unwrap_or_default();
            line.push_span(Span::raw(format!("{time:>8} ")));
            let bar = format!("{:BAR_WIDTH$}", bar(share, BAR_WIDTH));
            line.push_span(Span::styled(bar, canvas.palette.line(1)));
        }
        line.push_span(canvas.selected_if(is_marked, canvas.muted(format!("{number:6} "))));
        let text = format!(" {text}");
        canvas.write(row, line + if is_marked { text.bold() } else { text.into() });
    }
}

//! The profile, by function or by call site.

use rankscope_display::table;
use rankscope_display::table::Column::{self, Number, Text};
use rankscope_profile::{Cost, Profile};
use rankscope_text::format;
use rankscope_timeline::Activity;
use rankscope_trace::Category;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::canvas::{indented, swatch, write};
use crate::terminal::Palette;
use crate::terminal::layout::take_top;
use crate::terminal::view::{Grouping, View};
use crate::words;

/// The title between blank lines, and the headings.
const HEAD_LINES: u16 = 4;
/// From this width on, the table by site has every column.
const WIDE: u16 = 120;
const LONGEST_BAR: usize = 60;

const COLUMNS: [Column; 12] = [
    Text("Call site"),
    Text("In"),
    Text("Function"),
    Number("Calls"),
    Number("Time"),
    Number("Of MPI"),
    Number("Mean"),
    Number("Bytes"),
    Number("CPU before"),
    Number("Switches"),
    Number("Instr."),
    Number("Cycles"),
];
const NARROW_SITE_COLUMNS: usize = 6;

pub fn visible_rows(area: Rect) -> usize {
    area.height.saturating_sub(HEAD_LINES).into()
}

pub fn line_at(area: Rect, at: Position) -> Option<usize> {
    at.y.checked_sub(area.y + HEAD_LINES).map(usize::from)
}

pub fn draw(view: &View, palette: Palette, profile: &Profile, area: Rect, buffer: &mut Buffer) {
    let (kinds, cells): (Vec<_>, Vec<_>) =
        rows(view.grouping, profile, area.width >= WIDE).into_iter().unzip();
    let mut area = indented(area, 1);
    let head = take_top(&mut area, HEAD_LINES);
    let title = match view.grouping {
        Grouping::Function => "Profile by function",
        Grouping::Site => "Profile by call site",
    };
    let window = words::window(view.window);
    let about = match profile.mpi_share {
        _ if cells.is_empty() => format!("  no calls {window}"),
        None => format!("  {window}"),
        share => format!("  {window}, {} of it in MPI", words::percent(share)),
    };
    write(buffer, head, 1, vec![title.bold(), Span::styled(about, palette.muted())]);

    let width = usize::from(area.width).saturating_sub(4);
    let lines = table::lines(&COLUMNS, &cells, width);
    let table_width = lines.iter().map(|line| line.width()).fold(0, usize::max);
    let bar_width = width.saturating_sub(table_width + 2).min(LONGEST_BAR);
    write(buffer, indented(head, 3), 3, Span::styled(&lines[0], palette.muted()));
    let rows = lines[1..].iter().zip(kinds).enumerate().skip(view.item.top);
    for (row, (index, (line, (category, share)))) in rows.enumerate() {
        let paint = palette.paint(Activity::Mpi(category), false);
        let style = if index == view.item.row && !view.is_figure {
            palette.selected()
        } else {
            Style::new()
        };
        let text = Span::styled(line.clone() + &" ".repeat(table_width - line.width()), style);
        let ink = Style { fg: paint.style.bg, ..Style::new() };
        let bar = Span::styled(bar(share.unwrap_or(0.0), bar_width), ink);
        write(buffer, area, row, vec![swatch(paint), " ".into(), text, "  ".into(), bar]);
    }
}

type Row = ((Category, Option<f64>), Vec<String>);

fn rows(grouping: Grouping, profile: &Profile, wide: bool) -> Vec<Row> {
    let row = |category, names: [String; 3], cost: &Cost, counters: [String; 4]| {
        let numbers = [
            format::count(cost.calls),
            format::seconds(cost.time_s),
            words::percent(cost.share),
            words::mean_time(cost),
            words::bytes(cost.bytes),
        ];
        let mut cells = [&names[..], &numbers, &counters].concat();
        if grouping == Grouping::Site && !wide {
            cells[NARROW_SITE_COLUMNS..].fill(String::new());
        }
        ((category, cost.share), cells)
    };
    let by_function = profile.functions.iter().map(|function| {
        let names = [String::new(), String::new(), function.name.to_string()];
        row(function.category, names, &function.cost, Default::default())
    });
    let by_site = profile.sites.iter().map(|site| {
        let names = [
            site.site.clone().unwrap_or_else(|| "unknown".to_owned()),
            site.caller.map(|name| format::caller(&name).to_owned()).unwrap_or_default(),
            site.function.to_string(),
        ];
        row(site.category, names, &site.cost, words::counters(&site.counters))
    });
    match grouping {
        Grouping::Function => by_function.collect(),
        Grouping::Site => by_site.collect(),
    }
}

/// A share as a bar, in eighths of a column.
fn bar(share: f64, width: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * width as f64 * 8.0).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

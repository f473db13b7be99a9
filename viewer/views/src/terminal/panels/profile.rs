//! The profile, by function or by call site.

use rankscope_display::table::{self, Listing, Sheet};
use rankscope_profile::Profile;
use rankscope_timeline::Activity;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, swatch};
use crate::terminal::area::Area;
use crate::terminal::view::{Grouping, View};
use crate::words;

/// The title between blank lines, and the headings.
const HEAD_LINES: u16 = 4;
/// From this width on, the table by site has every column.
const WIDE: u16 = 120;
const NARROW_SITE_COLUMNS: usize = 6;
const LONGEST_BAR: usize = 60;

pub fn visible_rows(body: Rect) -> usize {
    body.height.saturating_sub(HEAD_LINES).into()
}

pub fn line_at(body: Rect, at: Position) -> Option<usize> {
    at.y.checked_sub(body.y + HEAD_LINES).map(usize::from)
}

pub fn draw(view: &View, profile: &Profile, mut body: Rect, canvas: &mut Canvas) {
    let (title, sheet, costs): (_, _, Vec<_>) = match view.grouping {
        Grouping::Function => {
            let costs = profile.functions.iter().map(|row| (row.category, row.cost));
            ("Profile by function", by_function(profile), costs.collect())
        }
        Grouping::Site => {
            let costs = profile.sites.iter().map(|row| (row.category, row.cost));
            ("Profile by call site", by_site(profile, body.width), costs.collect())
        }
    };
    let window = words::window(view.window);
    let about = match profile.mpi_share {
        _ if costs.is_empty() => format!("no calls {window}"),
        None => window,
        Some(share) => format!("{window}, {} of it in MPI", words::percent(share)),
    };
    let head = body.take_top(HEAD_LINES);
    canvas.title(head, title, &about);

    let width = usize::from(body.width).saturating_sub(5);
    let lines = table::lines(&sheet.columns, &sheet.rows, width);
    let table_width = lines.iter().map(|line| line.width()).fold(0, usize::max);
    let bar_width = width.saturating_sub(table_width + 2).min(LONGEST_BAR);
    canvas.write(head.line(3).indented(4), canvas.muted(&lines[0]));
    let rows = lines[1..].iter().zip(costs).enumerate().skip(view.item.top);
    for (area, (number, (line, (category, cost)))) in body.indented(1).rows().zip(rows) {
        let paint = canvas.palette.paint(Activity::Mpi(category), false);
        let text = line.clone() + &" ".repeat(table_width - line.width());
        let text = canvas.selected_if(number == view.item.row && !view.is_figure, text);
        let ink = Style { fg: paint.style.bg, ..Style::new() };
        let bar = Span::styled(bar(cost.share.unwrap_or(0.0), bar_width), ink);
        canvas.write(area, vec![swatch(paint), " ".into(), text, "  ".into(), bar]);
    }
}

fn by_function(profile: &Profile) -> Sheet {
    let listing = Listing::of(&profile.functions).text("Function", |row| row.name);
    words::cost_columns(listing, |row| row.cost).sheet()
}

fn by_site(profile: &Profile, width: u16) -> Sheet {
    let listing = Listing::of(&profile.sites)
        .text("Call site", |row| row.label.as_deref().unwrap_or("unknown"))
        .text("In", words::caller)
        .text("Function", |row| row.function);
    let listing = words::cost_columns(listing, |row| row.cost);
    let mut sheet = words::counter_columns(listing, "CPU before").sheet();
    sheet.columns.truncate(if width >= WIDE { usize::MAX } else { NARROW_SITE_COLUMNS });
    sheet
}

/// A share as a bar, in eighths of a column.
fn bar(share: f64, width: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * width as f64 * 8.0).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

//! The profile, by MPI function, call site, function of the program or file.

use rankscope_display::table::{self, Listing, Sheet};
use rankscope_profile::code::CodeRow;
use rankscope_profile::{Cost, FileRow, Profile};
use rankscope_text::format::seconds;
use rankscope_timeline::Activity;
use rankscope_trace::Category;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, bar, swatch};
use crate::terminal::area::Area;
use crate::terminal::view::{Grouping, View};
use crate::words;

/// The title between blank lines, and the headings.
const HEAD_LINES: u16 = 4;
/// From this width on, the tables have every column.
const WIDE: u16 = 120;
const NARROW_SITE_COLUMNS: usize = 6;
const LONGEST_BAR: usize = 60;

pub fn visible_rows(body: Rect) -> usize {
    body.height.saturating_sub(HEAD_LINES).into()
}

pub fn line_at(body: Rect, at: Position) -> Option<usize> {
    at.y.checked_sub(body.y + HEAD_LINES).map(usize::from)
}

pub fn rows(view: &View, profile: &Profile) -> usize {
    match view.grouping {
        Grouping::Function => profile.functions.len(),
        Grouping::Site => profile.sites.len(),
        Grouping::Code => profile.code.rows.len(),
        Grouping::File => profile.files.len(),
    }
}

/// The colour and the length of each row's bar.
fn bars(view: &View, profile: &Profile) -> Vec<(Activity, f64)> {
    let of_calls = |category, cost: Cost| (Activity::Mpi(category), cost.share.unwrap_or(0.0));
    let running = profile.code.sampling.all.running;
    let of_code = |row: &CodeRow| (Activity::Computation, row.own.running.share_of(running));
    let of_file =
        |row: &FileRow| (Activity::Mpi(Category::Io), row.spread.max_s / profile.duration_s);
    match view.grouping {
        Grouping::Function => {
            profile.functions.iter().map(|row| of_calls(row.category, row.cost)).collect()
        }
        Grouping::Site => {
            profile.sites.iter().map(|row| of_calls(row.category, row.cost)).collect()
        }
        Grouping::Code => profile.code.rows.iter().map(of_code).collect(),
        Grouping::File => profile.files.iter().map(of_file).collect(),
    }
}

pub fn draw(view: &View, profile: &Profile, mut body: Rect, canvas: &mut Canvas) {
    let (title, sheet, nothing) = match view.grouping {
        Grouping::Function => ("Profile by function", by_function(profile), "calls"),
        Grouping::Site => ("Profile by call site", by_site(profile, body.width), "calls"),
        Grouping::Code => ("Profile by code", by_code(profile, body.width), "samples outside MPI"),
        Grouping::File => (
            "Profile by file",
            words::file_columns(Listing::of(&profile.files)).sheet(),
            "file access",
        ),
    };
    let window = words::window(view.window);
    let about = match profile.mpi_share {
        _ if sheet.rows.is_empty() => format!("no {nothing} {window}"),
        _ if view.grouping == Grouping::Code => {
            format!("{window}, {}", words::counted(profile.code.sampling.samples, "sample"))
        }
        None => window,
        Some(share) => format!("{window}, {} of it in MPI", words::percent(share)),
    };
    let head = body.take_top(HEAD_LINES);
    canvas.title(head, title, &about);

    let width = usize::from(body.width).saturating_sub(5);
    let sheet = sheet.sparing(words::LINE, width);
    let lines = table::lines(&sheet.columns, &sheet.rows, width);
    let table_width = lines.iter().map(|line| line.width()).fold(0, usize::max);
    let bar_width = width.saturating_sub(table_width + 2).min(LONGEST_BAR);
    canvas.write(head.line(3).indented(4), canvas.muted(&lines[0]));
    let rows = lines[1..].iter().zip(bars(view, profile)).enumerate().skip(view.item.top);
    for (area, (number, (line, (activity, share)))) in body.indented(1).rows().zip(rows) {
        let paint = canvas.palette.paint(activity, false);
        let text = line.clone() + &" ".repeat(table_width - line.width());
        let text = canvas.selected_if(number == view.item.row && !view.is_figure, text);
        let ink = Style { fg: paint.style.bg, ..Style::new() };
        let bar = Span::styled(bar(share, bar_width), ink);
        canvas.write(area, vec![swatch(paint), " ".into(), text, "  ".into(), bar]);
    }
}

fn by_function(profile: &Profile) -> Sheet {
    let listing = Listing::of(&profile.functions).text("Function", |row| row.name);
    words::cost_columns(listing, profile.library_kind, |row| row.cost).sheet()
}

fn by_site(profile: &Profile, width: u16) -> Sheet {
    let listing = Listing::of(&profile.sites)
        .text("Call site", |row| row.label.as_deref().unwrap_or("unknown"))
        .text("In", words::caller)
        .text("Function", |row| row.function);
    let listing = words::cost_columns(listing, profile.library_kind, |row| row.cost);
    let mut sheet = words::counter_columns(listing, "CPU before").sheet();
    sheet.columns.truncate(if width >= WIDE { usize::MAX } else { NARROW_SITE_COLUMNS });
    sheet
}

fn by_code(profile: &Profile, width: u16) -> Sheet {
    let blocked =
        |row: &CodeRow| words::or_blank((row.blocked_s > 0.0).then(|| seconds(row.blocked_s)));
    let listing = words::code_columns(Listing::of(&profile.code.rows), &profile.code.sampling);
    if width >= WIDE { listing.number("Blocked", blocked) } else { listing }.sheet()
}

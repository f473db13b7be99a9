//! What is under the cursor.

use rankscope_analysis::timeline::{Activity, Spot};
use rankscope_display::format::{self, nanoseconds, printable};
use rankscope_trace::rows::Call;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::canvas::{flow, indented, swatch, write};
use crate::summary::words;
use crate::terminal::clock::moment;
use crate::terminal::layout::{TimelineLayout, take_top};
use crate::terminal::palette;
use crate::terminal::scene::{Facts, Messages};
use crate::terminal::view::View;

/// A caption and its value.
type Field = (&'static str, String);

pub fn draw(
    view: &View,
    facts: &Facts,
    (spot, messages): (&Spot, &Messages),
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    let mut area = layout.details;
    rule(view, facts, messages, layout, take_top(&mut area, 1), buffer);

    let name = match spot.call {
        Some(call) => printable(&call.function),
        None => palette::name(spot.activity).to_owned(),
    };
    let name =
        Line::from(vec![swatch(facts.palette.paint(spot.activity)), " ".into(), name.bold()]);
    let item = |(caption, value): Field| {
        Line::from(vec![Span::styled(format!("{caption} "), facts.palette.muted()), value.into()])
    };
    let area = indented(area, 1);
    let mut lines = flow([name].into_iter().chain(what(spot).into_iter().map(item)), area.width);
    lines.extend(flow(place(spot).into_iter().map(item), area.width));
    lines.into_iter().enumerate().for_each(|(row, line)| write(buffer, area, row, line));
}

fn rule(
    view: &View,
    facts: &Facts,
    messages: &Messages,
    layout: &TimelineLayout,
    area: Rect,
    buffer: &mut Buffer,
) {
    let muted = facts.palette.muted();
    let lane = facts.lanes.all()[view.lane.row];
    let mut who = format!(" rank {}", lane.rank);
    if facts.lanes.of_rank(lane.rank).len() > 1 {
        who += &format!(" thread {}", lane.thread);
    }
    let host = facts.meta.ranks[lane.rank.index()].host;
    if let Some(host) = host.and_then(|host| facts.meta.hosts.get(host as usize))
        && facts.meta.hosts.len() > 1
    {
        who += &format!(" on {}", printable(&host.name));
    }
    let when = moment(view.cursor_ns, view.cursor_ns, layout.grid.column_ns() as i64);
    let messages = match messages {
        Messages::Hidden => "messages off".to_owned(),
        Messages::TooMany => "too many messages to draw".to_owned(),
        Messages::Lines(flights) => words::counted(flights.len() as u64, "message"),
    };
    let shown = format!(" {messages} · {} shown ─", nanoseconds(view.window.length_ns()));
    write(buffer, area, 0, Span::styled("─".repeat(area.width.into()), muted));
    write(buffer, area, 0, Line::from(Span::styled(shown, muted)).right_aligned());
    let cursor = Span::styled(format!("{who} at {when} "), facts.palette.accent());
    write(buffer, indented(area, 1), 0, cursor);
}

fn what(spot: &Spot) -> Vec<Field> {
    if spot.activity == Activity::Unrecorded {
        return Vec::new();
    }
    let (start_ns, length_ns) = (spot.extent.start_ns, spot.extent.length_ns());
    let mut fields = vec![("start", moment(start_ns, start_ns, length_ns.min(start_ns) / 100))];
    match &spot.call {
        Some(call) => fields.extend(of_call(call, length_ns)),
        None => fields.push(("duration", nanoseconds(length_ns))),
    }
    let captions = ["CPU time", "context switches", "instructions", "cycles"];
    let counters = captions.into_iter().zip(words::counters(&spot.counters));
    fields.extend(counters.filter(|(_, value)| !value.is_empty()));
    fields
}

fn of_call(call: &Call, length_ns: i64) -> impl Iterator<Item = Field> {
    let length = nanoseconds(length_ns);
    let folded = || format!("{} over {length}", words::counted(call.count, "call"));
    let never = || format!("never returned (at least {length})");
    [
        ("duration", Some(call.duration_ns.map_or_else(never, nanoseconds))),
        ("folded", (call.count > 1).then(folded)),
        ("peer", call.peer.map(words::or_any)),
        ("tag", call.tag.map(words::or_any)),
        ("size", (call.bytes > 0).then(|| format::bytes(call.bytes))),
        ("error class", call.error.map(|class| class.to_string())),
    ]
    .into_iter()
    .filter_map(|(caption, value)| Some((caption, value?)))
}

fn place(spot: &Spot) -> Vec<Field> {
    let mut fields = Vec::new();
    if let Some(frame) = spot.frame {
        let caption = if spot.call.is_some() { "at" } else { "until" };
        fields.push((caption, printable(&frame.location())));
        fields.extend(frame.function.map(|name| ("in", printable(words::caller(&name)))));
    }
    if !spot.regions.is_empty() {
        let names: Vec<_> = spot.regions.iter().map(|name| printable(name)).collect();
        fields.push(("region", names.join(" > ")));
    }
    fields
}

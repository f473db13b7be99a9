//! What is under the cursor.

use rankscope_text::format::{self, nanoseconds, printable};
use rankscope_timeline::{Activity, Spot};
use rankscope_trace::rows::Call;
use rankscope_waits::Wait;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::canvas::{flow, indented, write};
use crate::terminal::clock::moment;
use crate::terminal::layout::{TimelineLayout, take_top};
use crate::terminal::palette::{self, Palette};
use crate::terminal::scene::{Cursor, CursorKey, Scene};
use crate::terminal::view::{RowKind, View};
use crate::words;

/// A caption and its value.
type Field = (&'static str, String);

pub fn draw(
    view: &View,
    scene: &Scene,
    palette: Palette,
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    let mut area = layout.details;
    rule(view, scene, palette, layout, take_top(&mut area, 1), buffer);
    // What was read for an earlier position stays only while it is true of this one.
    let is_true = |&(key, cursor): &(&CursorKey, &Cursor)| {
        key.0.0 == view.lane && cursor.spot.extent.contains(view.cursor_ns)
    };
    let Some((_, Cursor { spot, wait, values, .. })) = scene.cursor.last().filter(is_true) else {
        return;
    };

    let name = match spot.call {
        Some(call) => printable(&call.function),
        None => palette::name(spot.activity).to_owned(),
    };
    let captioned = |caption: &str, value: String| {
        Line::from(vec![Span::styled(format!("{caption} "), palette.muted()), value.into()])
    };
    let item = |(caption, value): Field| captioned(caption, value);
    let values = values.iter().map(|(name, value)| captioned(&printable(name), value.to_string()));
    let area = indented(area, 1);
    let mut lines =
        flow([name.bold().into()].into_iter().chain(what(spot).into_iter().map(item)), area.width);
    lines.extend(flow(
        place(spot).into_iter().chain(wait.map(|wait| waited(scene, wait))).map(item).chain(values),
        area.width,
    ));
    lines.into_iter().enumerate().for_each(|(row, line)| write(buffer, area, row, line));
}

fn who(scene: &Scene, lane: usize) -> String {
    match scene.subject.lane(lane) {
        Some(lane) if scene.subject.lanes().of_rank(lane.rank).len() > 1 => {
            format!("rank {} thread {}", lane.rank, lane.thread)
        }
        Some(lane) => format!("rank {}", lane.rank),
        None => String::new(),
    }
}

fn waited(scene: &Scene, wait: Wait) -> Field {
    let mut text =
        format!("{} for {}", nanoseconds(wait.during.length_ns()), who(scene, wait.partner));
    if wait.cause != wait.partner {
        text += &format!(", held up by {}", who(scene, wait.cause));
    }
    (wait.kind.name(), text)
}

fn rule(
    view: &View,
    scene: &Scene,
    palette: Palette,
    layout: &TimelineLayout,
    area: Rect,
    buffer: &mut Buffer,
) {
    let (meta, mut who) = (scene.subject.meta(), who(scene, view.lane));
    let host = scene
        .subject
        .lane(view.lane)
        .and_then(|lane| meta.hosts.get(meta.ranks[lane.rank.index()].host? as usize));
    who.extend(
        host.filter(|_| meta.hosts.len() > 1).map(|host| format!(" on {}", printable(&host.name))),
    );
    let when = moment(view.cursor_ns, view.cursor_ns, layout.grid.column_ns() as i64);
    let messages = match scene.flights.value() {
        _ if view.hides_messages => "messages off · ".to_owned(),
        Some(Some(flights)) => words::counted(flights.len() as u64, "message") + " · ",
        Some(None) => "too many messages to draw · ".to_owned(),
        None => String::new(),
    };
    let rows = match view.rows {
        RowKind::Thread => "",
        RowKind::Fitted => "all ranks · ",
        RowKind::Node => "by node · ",
        RowKind::Rank => "by rank · ",
        RowKind::RankWithThreads => "ranks and threads · ",
    };
    let (cursor, length) = (format!(" {who} at {when} "), nanoseconds(view.window.length_ns()));
    let choices = [[rows, &messages], ["", &messages], ["", ""]]
        .map(|parts| format!(" {}{length} shown ─", parts.concat()));
    let shown = choices
        .into_iter()
        .find(|it| it.width() + cursor.width() < area.width.into())
        .unwrap_or_default();
    write(buffer, area, 0, Span::styled("─".repeat(area.width.into()), palette.muted()));
    write(buffer, area, 0, Line::from(Span::styled(shown, palette.muted())).right_aligned());
    write(buffer, indented(area, 1), 0, Span::styled(cursor, palette.accent()));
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
        fields.extend(frame.function.map(|name| ("in", printable(format::caller(&name)))));
    }
    if !spot.regions.is_empty() {
        let names: Vec<_> = spot.regions.iter().map(|name| printable(name)).collect();
        fields.push(("region", names.join(" > ")));
    }
    fields
}

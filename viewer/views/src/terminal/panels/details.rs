//! What is under the cursor.

use itertools::{Itertools, chain};
use rankscope_display::table::shortened;
use rankscope_text::format::{self, nanoseconds, printable};
use rankscope_timeline::{Activity, Sighting, Spot};
use rankscope_trace::rows::{Call, Io};
use rankscope_waits::Wait;
use ratatui::style::Stylize;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, flow};
use crate::palette;
use crate::terminal::area::Area;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::scene::{Cursor, Scene};
use crate::terminal::subject::Subject;
use crate::terminal::view::{RowKind, View};
use crate::words::{self, counted, moment};

const SAMPLED_FRAMES: usize = 2;
const LONGEST_PATH: usize = 40;

/// A caption, and its value if there is one.
type Field<'a> = (&'a str, Option<String>);

pub fn draw(view: &View, scene: &Scene, layout: &TimelineLayout, canvas: &mut Canvas) {
    rule(view, scene, layout, canvas);
    let Some(Cursor { lane, spot, wait, values, .. }) = scene.cursor.value() else { return };
    // What was read for an earlier position stays only while it is true of this one.
    if *lane != view.lane || !spot.extent.contains(view.cursor_ns) {
        return;
    }
    let item = |(caption, value): Field| {
        Some(Line::from(vec![canvas.muted(printable(caption) + " "), printable(&value?).into()]))
    };
    let name = spot.call.as_ref().map_or(palette::name(spot.activity), |call| &call.function);
    let name = &spot.device.map_or_else(
        || name.to_owned(),
        |row| shortened(&words::work_name(&row.name), LONGEST_PATH),
    );
    let first = chain!([printable(name).bold().into()], what(spot).into_iter().filter_map(item));
    let values = values.iter().map(|(name, value)| (name.as_str(), Some(value.to_string())));
    let seen = chain!(spot.sample.as_ref().map(sampled), spot.io.as_ref().map(file_access));
    let second = chain!(seen, place(spot), wait.map(|wait| waited(&scene.subject, wait)), values);
    let mut area = layout.details.indented(1);
    area.take_top(1);
    let lines = [flow(first, area.width), flow(second.filter_map(item), area.width)];
    canvas.write_all(area, lines.concat());
}

fn who(subject: &Subject, lane: usize) -> String {
    match subject.lane(lane) {
        Some(lane) if lane.stream().is_some() => {
            format!("rank {} {}", lane.rank, words::or_blank(lane.stream_name(subject.meta())))
        }
        Some(lane) if subject.lanes().threads_of(lane.rank).len() > 1 => {
            format!("rank {} thread {}", lane.rank, lane.thread)
        }
        Some(lane) => format!("rank {}", lane.rank),
        None => String::new(),
    }
}

fn sampled(Sighting { is_blocked, path, .. }: &Sighting) -> Field<'static> {
    let frames = path.iter().take(SAMPLED_FRAMES).map(|frame| words::brief_name(&frame.function));
    let line = path.first().and_then(|frame| frame.location()).map(|line| format!(" ({line})"));
    let mut names = frames.collect_vec();
    names.first_mut().into_iter().for_each(|name| name.extend(line.clone()));
    if names.concat().width() > LONGEST_PATH {
        names.truncate(1);
    }
    (if *is_blocked { "sampled blocked in" } else { "sampled in" }, Some(names.join(" < ")))
}

fn file_access(&Io { operation, path, count, bytes, duration_ns, .. }: &Io) -> Field<'static> {
    let size = (bytes > 0).then(|| format::bytes(bytes));
    let folded = (count > 1).then(|| counted(count, "call"));
    let path = shortened(&printable(path.as_str()), LONGEST_PATH);
    (operation.name(), Some(chain!([path], size, folded, [nanoseconds(duration_ns)]).join(", ")))
}

fn waited(subject: &Subject, wait: Wait) -> Field<'static> {
    let length = nanoseconds(wait.during.length_ns());
    let mut text = format!("{length} for {}", who(subject, wait.partner));
    if wait.cause != wait.partner {
        text += &format!(", held up by {}", who(subject, wait.cause));
    }
    (wait.kind.name(), Some(text))
}

fn rule(view: &View, scene: &Scene, layout: &TimelineLayout, canvas: &mut Canvas) {
    let subject = &scene.subject;
    let mut who = who(subject, view.lane);
    if subject.meta().hosts.len() > 1 {
        let host = subject.lane(view.lane).and_then(|lane| subject.host(lane.rank));
        who.extend(host.map(|host| format!(" on {}", printable(host))));
    }
    let when = moment(view.cursor_ns, view.cursor_ns, layout.grid.column_ns() as i64);
    let cursor = format!(" {who} at {when} ");
    let messages = match scene.flights.value() {
        _ if view.hides_messages => "messages off · ",
        Some(Some(flights)) => &(counted(flights.len() as u64, "message") + " · "),
        Some(None) => "too many messages to draw · ",
        None => "",
    };
    let rows = match view.rows {
        RowKind::Thread => "",
        RowKind::Fitted => "all ranks · ",
        RowKind::Node => "by node · ",
        RowKind::Rank => "by rank · ",
        RowKind::RankWithThreads => "ranks and threads · ",
    };
    let (area, length) = (layout.details, nanoseconds(view.window.length_ns()));
    let choices = [[rows, messages], ["", messages], ["", ""]];
    let choices = choices.map(|parts| format!(" {}{length} shown ─", parts.concat()));
    let fits = |text: &String| text.width() + cursor.width() < area.width.into();
    canvas.rule(area);
    canvas.write_right(area, canvas.muted(choices.into_iter().find(fits).unwrap_or_default()));
    canvas.write(area.indented(1), canvas.accent(cursor));
}

fn what(spot: &Spot) -> Vec<Field<'static>> {
    if spot.activity == Activity::Unrecorded {
        return Vec::new();
    }
    let (start_ns, length_ns) = (spot.extent.start_ns, spot.extent.length_ns());
    let start = moment(start_ns, start_ns, length_ns.min(start_ns) / 100);
    let mut fields = vec![("start", Some(start))];
    match &spot.call {
        Some(call) => fields.extend(of_call(call, &nanoseconds(length_ns))),
        None => fields.push(("duration", Some(nanoseconds(length_ns)))),
    }
    fields.push((
        "size",
        spot.device.filter(|row| row.bytes > 0).map(|row| format::bytes(row.bytes)),
    ));
    fields.push((
        "without a processor",
        (spot.cpu_wait_ns > length_ns / 100).then(|| nanoseconds(spot.cpu_wait_ns)),
    ));
    let captions = ["CPU time", "context switches", "instructions", "cycles"];
    fields.extend(captions.into_iter().zip(words::counters(&spot.counters)));
    fields
}

fn of_call(call: &Call, length: &str) -> [Field<'static>; 6] {
    let folded = || format!("{} over {length}", counted(call.count, "call"));
    let never = || format!("never returned (at least {length})");
    [
        ("duration", Some(call.duration_ns.map_or_else(never, nanoseconds))),
        ("folded", (call.count > 1).then(folded)),
        ("peer", call.peer.map(words::or_any)),
        ("tag", call.tag.map(words::or_any)),
        ("size", (call.bytes > 0).then(|| format::bytes(call.bytes))),
        ("error class", call.error.map(error_class)),
    ]
}

fn error_class(class: i32) -> String {
    if class < 0 { "unknown; left by an exception or a jump".into() } else { class.to_string() }
}

fn place(Spot { call, device, frame, regions, .. }: &Spot) -> [Field<'static>; 3] {
    let mut levels = regions.iter().dedup_with_count().map(|(depth, name)| match depth {
        1 => name.to_string(),
        _ => format!("{name} ({depth} deep)"),
    });
    let caption = match device {
        Some(row) if !row.kind.is_call() => "launched at",
        None if call.is_none() => "until",
        _ => "at",
    };
    [
        (caption, frame.map(|frame| frame.location())),
        ("in", frame.and_then(|frame| frame.function).map(|name| format::caller(&name))),
        ("region", regions.first().map(|_| levels.join(" > "))),
    ]
}

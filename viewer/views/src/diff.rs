//! Two runs side by side, as `diff` prints them.

use itertools::{Itertools, chain};
use rankscope_display::table::Column::{Number, Text};
use rankscope_display::table::lines;
use rankscope_text::format::{bytes, count, seconds};
use rankscope_waits::diff::{Change, Diff, Run};

use crate::text::{Detail, WIDTH, hanging, paragraphs};
use crate::words::{LINE, loss_columns, or_blank, percent, short_name, signed};

pub fn text(diff: &Diff, names: [&str; 2], all: bool) -> String {
    let name = |label, name, run: &Run| {
        hanging(label, &format!("{name}{}", if run.complete { "" } else { " (partial)" }), WIDTH)
    };
    paragraphs([
        [name("A  ", names[0], &diff.a), name("B  ", names[1], &diff.b)].concat(),
        totals(diff),
        code(diff, Detail::of(all)),
        changes("Function", &diff.functions, Detail::of(all), "function"),
        changes("Call site", &diff.sites, Detail::of(all), "site"),
        vec!["Times are means over the ranks; numbers of calls are sums.".to_owned()],
    ])
}

fn code(Diff { a, b, code, .. }: &Diff, detail: Detail) -> Vec<String> {
    let remark = match (a.samples, b.samples) {
        (0, 0) => return Vec::new(),
        (0, _) | (_, 0) => "Only one run has samples, so the program's functions are not compared.",
        _ if code.is_empty() => "No function of the program differs by more than chance explains.",
        _ => "Each function's own time. What chance explains is left out.",
    };
    // A short list keeps the largest gains too.
    let mut listed = code.iter().collect_vec();
    listed.sort_by(|a, b| b.loss_s.abs().total_cmp(&a.loss_s.abs()));
    let listing = loss_columns(detail.listing(listed, "function"), ["Time A", "B"]);
    listing.remarks([remark.to_owned()]).sheet().sparing(LINE, WIDTH).lines(WIDTH)
}

fn changes(title: &'static str, changes: &[Change], detail: Detail, noun: &str) -> Vec<String> {
    detail
        .listing(changes, noun)
        .text(title, |row| row.label.as_deref().unwrap_or(&row.name))
        .text("Call", |row| or_blank(row.site.as_ref().map(|_| short_name(&row.name))))
        .number("Calls A", |row| count(row.a_calls))
        .number("B", |row| count(row.b_calls))
        .number("Time A", |row| seconds(row.a_time_s))
        .number("B", |row| seconds(row.b_time_s))
        .number("Change", |row| signed(row.change_s))
        .sheet()
        .lines(WIDTH)
}

fn totals(Diff { a, b, .. }: &Diff) -> Vec<String> {
    let row = |name: &str, value: fn(&Run) -> f64, show: fn(f64) -> String| {
        let (a, b) = (value(a), value(b));
        let change = (a > 0.0).then(|| format!("{:+.1}%", 100.0 * (b / a - 1.0)));
        vec![name.to_owned(), show(a), show(b), or_blank(change)]
    };
    let mut rows = vec![
        row("duration", |run| run.duration_s, seconds),
        row("computation per rank", |run| run.useful_s, seconds),
        row("ranks", |run| run.ranks as f64, |ranks| count(ranks as u64)),
        row("messages", |run| run.messages as f64, |messages| count(messages as u64)),
        row("bytes in messages", |run| run.bytes as f64, |size| bytes(size as u64)),
    ];
    if let (Some(a), Some(b)) = (a.efficiency, b.efficiency) {
        let apply = chain!(a.rows_that_apply(), b.rows_that_apply()).map(|row| row.0).collect_vec();
        for ((name, depth, a), (_, _, b)) in a.rows().into_iter().zip(b.rows()) {
            if !apply.contains(&name) {
                continue;
            }
            let name = "  ".repeat(depth) + name + if depth == 0 { " efficiency" } else { "" };
            rows.push(vec![name, percent(a), percent(b), format!("{:+.1} pt", 100.0 * (b - a))]);
        }
    }
    lines(&[Text("Run"), Number("A"), Number("B"), Number("Change")], &rows, WIDTH)
}

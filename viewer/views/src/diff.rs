//! Two runs side by side, as `diff` prints them.

use rankscope_display::table::Column::{Number, Text};
use rankscope_text::format::{bytes, count, seconds};
use rankscope_waits::diff::{Change, Diff, Run};

use crate::text::{Detail, WIDTH, hanging, paragraphs, section};
use crate::words::percent;

pub fn text(diff: &Diff, names: [&str; 2], all: bool) -> String {
    let name = |label, name, run: &Run| {
        hanging(label, &format!("{name}{}", if run.complete { "" } else { " (partial)" }), WIDTH)
    };
    let changes = |first, changes: &[Change], noun| {
        let columns = [
            Text(first),
            Text("Call"),
            Number("Calls A"),
            Number("B"),
            Number("Time A"),
            Number("B"),
            Number("Change"),
        ];
        section(&columns, changes, Detail::of(all), noun, |it| {
            let short = it.name.trim_start_matches("MPI_").to_owned();
            let [first, second] =
                it.site.clone().map_or([it.name.to_string(), String::new()], |site| [site, short]);
            let change = format!(
                "{}{}",
                if it.change_s < 0.0 { '-' } else { '+' },
                seconds(it.change_s.abs())
            );
            vec![
                first,
                second,
                count(it.a_calls),
                count(it.b_calls),
                seconds(it.a_time_s),
                seconds(it.b_time_s),
                change,
            ]
        })
        .lines()
    };
    paragraphs([
        [name("A  ", names[0], &diff.a), name("B  ", names[1], &diff.b)].concat(),
        section(
            &[Text("Run"), Number("A"), Number("B"), Number("Change")],
            &totals(diff),
            Detail::All,
            "row",
            Vec::clone,
        )
        .lines(),
        changes("Function", &diff.functions, "function"),
        changes("Call site", &diff.sites, "site"),
        vec!["Times of calls are means over the ranks; numbers of calls are sums.".to_owned()],
    ])
}

fn totals(Diff { a, b, .. }: &Diff) -> Vec<Vec<String>> {
    let row = |name: &str, value: fn(&Run) -> f64, show: fn(f64) -> String| {
        let change = if value(a) > 0.0 {
            format!("{:+.1}%", 100.0 * (value(b) / value(a) - 1.0))
        } else {
            String::new()
        };
        vec![name.to_owned(), show(value(a)), show(value(b)), change]
    };
    let mut rows = vec![
        row("duration", |run| run.duration_s, seconds),
        row("computation per rank", |run| run.useful_s, seconds),
        row("ranks", |run| run.ranks as f64, |it| count(it as u64)),
        row("messages", |run| run.messages as f64, |it| count(it as u64)),
        row("bytes in messages", |run| run.bytes as f64, |it| bytes(it as u64)),
    ];
    for (a, b) in a
        .efficiency
        .zip(b.efficiency)
        .into_iter()
        .flat_map(|(a, b)| a.rows().into_iter().zip(b.rows()))
    {
        let name =
            format!("{}{}{}", "  ".repeat(a.1), a.0, if a.1 == 0 { " efficiency" } else { "" });
        rows.push(vec![
            name,
            percent(Some(a.2)),
            percent(Some(b.2)),
            format!("{:+.1} pt", 100.0 * (b.2 - a.2)),
        ]);
    }
    rows
}

//! What `schedule` prints and draws.

use itertools::Itertools;
use rankscope_display::plot::{Drawing, Pixel, Rgb};
use rankscope_display::table::Column::{Number, Text};
use rankscope_display::table::lines;
use rankscope_simulation::jobs::{Slice, Summary};
use rankscope_simulation::machine::Topology;
use rankscope_text::format::seconds;

use crate::text::{WIDTH, paragraphs};
use crate::words::{or_blank, percent};

const INK: Rgb = [0x22; 3];
const IDLE: Rgb = [0xee; 3];
const COLOURS: [Rgb; 7] = [
    [0, 114, 178],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [86, 180, 233],
    [213, 94, 0],
    [200, 190, 50],
];
const LETTER: i32 = 17;
const LEFT: i32 = 130;
const TOP: i32 = 90;
const PLOT: (i32, i32) = (1800, 960);
const BOTTOM: i32 = TOP + PLOT.1;

fn duration(time_s: f64) -> String {
    let units = [(86_400.0, "d"), (3_600.0, "h"), (60.0, "min")];
    match units.into_iter().find(|(unit_s, _)| time_s >= 2.0 * unit_s) {
        Some((unit_s, name)) => format!("{:.1} {name}", time_s / unit_s),
        None => seconds(time_s),
    }
}

pub fn text(heading: String, Summary { means, intervals, .. }: &Summary) -> String {
    let row = |name: &str, mean: f64, interval: Option<[f64; 2]>, show: fn(f64) -> String| {
        let interval = interval.map(|ends| ends.map(show).join(" to "));
        vec![name.to_owned(), show(mean), or_blank(interval)]
    };
    let slowdown = intervals.map(|all| all.mean_bounded_slowdown);
    let rows = [
        row("Makespan", means.makespan_s, intervals.map(|all| all.makespan_s), duration),
        row("Mean run", means.mean_run_s, intervals.map(|all| all.mean_run_s), duration),
        row("Mean wait", means.mean_wait_s, intervals.map(|all| all.mean_wait_s), duration),
        row("Longest wait", means.max_wait_s, intervals.map(|all| all.max_wait_s), duration),
        row("Bounded slowdown", means.mean_bounded_slowdown, slowdown, |by| format!("{by:.2}")),
        row("Utilisation", means.utilisation, intervals.map(|all| all.utilisation), percent),
    ];
    let columns = [Text("Figure"), Number("Value"), Text("95% interval")];
    paragraphs([vec![heading], lines(&columns, &rows, WIDTH)])
}

fn titled(title: &str) -> Drawing {
    let mut drawing = Drawing::new(LEFT + PLOT.0 + 90, BOTTOM + 80);
    write(&mut drawing, title, (LEFT, TOP / 2), 0.0);
    drawing
}

/// `anchor` is 0 for the text's left end, and 1 for its right.
fn write(drawing: &mut Drawing, text: &str, (x, y): Pixel, anchor: f64) {
    let left = x - (anchor * text.chars().count() as f64) as i32 * LETTER;
    for (at, letter) in (0..).zip(text.chars()) {
        drawing.letter(letter, (left + at * LETTER, y), 32, INK);
    }
}

/// The upper edge of one of `rows` rows.
fn top(row: usize, rows: usize) -> i32 {
    TOP + (row * PLOT.1 as usize / rows) as i32
}

fn name_row(drawing: &mut Drawing, row: usize, rows: usize, node: usize) {
    write(drawing, &node.to_string(), (LEFT - 14, (top(row, rows) + top(row + 1, rows)) / 2), 1.0);
}

/// Each cell shows the job that ran in its middle, so the picture's size does not grow with the jobs.
pub fn gantt(slices: &[Slice], nodes: u32) -> Drawing {
    let from_s = slices.iter().map(|slice| slice.from_s).fold(f64::MAX, f64::min);
    let length_s = slices.iter().map(|slice| slice.to_s).fold(0.0, f64::max) - from_s;
    let nodes = nodes as usize;
    let (rows, columns) = (nodes.min(PLOT.1 as usize / 4), PLOT.0 as usize / 2);
    let column = |time_s: f64| {
        (((time_s - from_s) / length_s * columns as f64).round() as usize).min(columns)
    };
    let mut cells = vec![vec![None; columns]; rows];
    for slice in slices {
        let places = slice.nodes.iter().map(|&node| node as usize * rows);
        for place in places.filter(|place| place % nodes < rows) {
            cells[place / nodes][column(slice.from_s)..column(slice.to_s)].fill(Some(slice.job));
        }
    }
    let mut drawing = titled("Jobs by node and time; grey is idle");
    for (row, cells) in cells.iter().enumerate() {
        let mut x = LEFT;
        for (length, job) in cells.iter().dedup_with_count() {
            let right = x + 2 * length as i32;
            let colour = job.map_or(IDLE, |job| COLOURS[job % COLOURS.len()]);
            drawing.fill((x, top(row, rows)), (right, top(row + 1, rows)), colour);
            x = right;
        }
    }
    for tick in 0..=4 {
        let (x, row) = (LEFT + PLOT.0 * tick / 4, (rows - 1) * tick as usize / 4);
        drawing.line((x, BOTTOM), (x, BOTTOM + 12), 2, INK);
        write(&mut drawing, &duration(length_s * f64::from(tick) / 4.0), (x, BOTTOM + 40), 0.5);
        name_row(&mut drawing, row, rows, (row * nodes).div_ceil(rows));
    }
    drawing
}

/// A row is a switch's nodes, or a line of the torus.
pub fn load(slices: &[Slice], nodes: u32, topology: &Topology, makespan_s: f64) -> Drawing {
    let mut busy_s = vec![0.0; nodes as usize];
    for slice in slices {
        slice.nodes.iter().for_each(|&node| busy_s[node as usize] += slice.to_s - slice.from_s);
    }
    let square = nodes.isqrt().next_power_of_two();
    let across = topology.neighbourhood().unwrap_or(square).min(nodes) as usize;
    let down = busy_s.len().div_ceil(across);
    let colour = |share: f64| {
        let mix = |idle: f64, busy: f64| (idle + share.min(1.0) * (busy - idle)) as u8;
        [0, 1, 2].map(|at| mix(IDLE[at].into(), COLOURS[0][at].into()))
    };
    let mut drawing = titled(&format!("Each node's busy time, {across} nodes to a row"));
    let corner = |column, row| (LEFT + (column * PLOT.0 as usize / across) as i32, top(row, down));
    let gap = i32::from(across.max(down) <= 100) * 3;
    for (node, busy_s) in busy_s.iter().enumerate() {
        let (column, row) = (node % across, node / across);
        let (first, last) = (corner(column, row), corner(column + 1, row + 1));
        if first.0 < last.0 && first.1 < last.1 {
            drawing.fill(first, (last.0 - gap, last.1 - gap), colour(busy_s / makespan_s));
        }
    }
    for step in 0..=4 {
        let (x, y) = (LEFT + 200 * step, BOTTOM + 40);
        drawing.fill((x, y - 16), (x + 50, y + 16), colour(f64::from(step) / 4.0));
        write(&mut drawing, &format!("{}%", 25 * step), (x + 62, y), 0.0);
        let row = (down - 1) * step as usize / 4;
        name_row(&mut drawing, row, down, row * across);
    }
    drawing
}

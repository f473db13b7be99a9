//! What `schedule` prints and draws.

use rankscope_display::plot::{Drawing, Rgb, Shape};
use rankscope_display::table::{self, Column};
use rankscope_simulation::jobs::{Figures, Slice, Summary};
use rankscope_simulation::machine::Topology;

use crate::text::{WIDTH, paragraphs};
use crate::words::percent;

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

fn span(seconds: f64) -> String {
    let units = [(172_800.0, 86_400.0, "d"), (7_200.0, 3_600.0, "h"), (120.0, 60.0, "min")];
    match units.into_iter().find(|unit| seconds >= unit.0) {
        Some((_, length, name)) => format!("{:.1} {name}", seconds / length),
        None => rankscope_text::format::seconds(seconds),
    }
}

pub fn text(heading: String, summary: &Summary) -> String {
    fn rows<T: Copy>(it: &Figures<T>) -> [T; 6] {
        [
            it.makespan_s,
            it.mean_run_s,
            it.mean_wait_s,
            it.max_wait_s,
            it.mean_bounded_slowdown,
            it.utilisation,
        ]
    }
    let names =
        ["Makespan", "Mean run", "Mean wait", "Longest wait", "Bounded slowdown", "Utilisation"];
    let shown: [fn(f64) -> String; 6] =
        [span, span, span, span, |it| format!("{it:.2}"), |it| percent(Some(it))];
    let row = |at: usize| {
        let interval = summary.intervals.map(|it| rows(&it)[at].map(shown[at]).join(" to "));
        vec![
            names[at].to_owned(),
            shown[at](rows(&summary.means)[at]),
            interval.unwrap_or_default(),
        ]
    };
    let columns = [Column::Text("Figure"), Column::Number("Value"), Column::Text("95% interval")];
    paragraphs([
        vec![heading],
        table::lines(&columns, &Vec::from_iter((0..names.len()).map(row)), WIDTH),
    ])
}

fn sheet(title: &str) -> Drawing {
    let mut drawing = Drawing {
        pixels: ((LEFT + PLOT.0 + 90) as u32, (TOP + PLOT.1 + 80) as u32),
        shapes: Vec::new(),
    };
    write(&mut drawing, title, (LEFT, TOP / 2), 0.0);
    drawing
}

/// `anchor` is 0 for the text's left end, and 1 for its right.
fn write(drawing: &mut Drawing, text: &str, (x, y): (i32, i32), anchor: f64) {
    let left = x - (anchor * text.chars().count() as f64) as i32 * LETTER;
    drawing.shapes.extend(
        (0..)
            .zip(text.chars())
            .map(|(at, letter)| (Shape::Letter(letter, (left + at * LETTER, y), 32), INK)),
    );
}

/// Each cell shows the job that ran in its middle, so the picture's size does not grow with the jobs.
pub fn gantt(slices: &[Slice], nodes: u32) -> Drawing {
    let (from_s, to_s) = slices
        .iter()
        .fold((f64::MAX, 0.0_f64), |all, it| (all.0.min(it.from_s), all.1.max(it.to_s)));
    let (rows, columns) = (nodes.min(PLOT.1 as u32 / 4) as usize, PLOT.0 as usize / 2);
    let column = |time_s: f64| {
        (((time_s - from_s) / (to_s - from_s) * columns as f64).round() as usize).min(columns)
    };
    let mut cells = vec![vec![None; columns]; rows];
    for slice in slices {
        let row = |&node: &u32| {
            Some(node as usize * rows)
                .filter(|it| it % (nodes as usize) < rows)
                .map(|it| it / nodes as usize)
        };
        slice.nodes.iter().filter_map(row).for_each(|row| {
            cells[row][column(slice.from_s)..column(slice.to_s)].fill(Some(slice.job))
        });
    }
    let (mut drawing, y) = (sheet("Jobs by node and time; grey is idle"), |row: usize| {
        TOP + (row * PLOT.1 as usize / rows) as i32
    });
    for (row, cells) in cells.iter().enumerate() {
        let mut x = LEFT;
        for run in cells.chunk_by(|a, b| a == b) {
            let right = x + 2 * run.len() as i32;
            drawing.shapes.push((
                Shape::Box([(x, y(row)), (right, y(row + 1))]),
                run[0].map_or(IDLE, |job| COLOURS[job % COLOURS.len()]),
            ));
            x = right;
        }
    }
    for tick in 0..=4 {
        let (x, row) = (LEFT + PLOT.0 * tick / 4, (rows - 1) * tick as usize / 4);
        drawing.shapes.push((Shape::Line([(x, TOP + PLOT.1), (x, TOP + PLOT.1 + 12)], 2), INK));
        write(
            &mut drawing,
            &span((to_s - from_s) * f64::from(tick) / 4.0),
            (x, TOP + PLOT.1 + 40),
            0.5,
        );
        write(
            &mut drawing,
            &(row * nodes as usize).div_ceil(rows).to_string(),
            (LEFT - 14, (y(row) + y(row + 1)) / 2),
            1.0,
        );
    }
    drawing
}

/// A row is a switch's nodes, or a line of the torus.
pub fn load(slices: &[Slice], nodes: u32, topology: &Topology, makespan_s: f64) -> Drawing {
    let mut busy_s = vec![0.0; nodes as usize];
    slices.iter().for_each(|it| {
        it.nodes.iter().for_each(|&node| busy_s[node as usize] += it.to_s - it.from_s)
    });
    let across =
        topology.neighbourhood().unwrap_or(nodes.isqrt().next_power_of_two()).min(nodes) as usize;
    let down = busy_s.len().div_ceil(across);
    let colour = |share: f64| {
        [0, 1, 2].map(|at| {
            (f64::from(IDLE[at])
                + share.min(1.0) * (f64::from(COLOURS[0][at]) - f64::from(IDLE[at])))
                as u8
        })
    };
    let mut drawing = sheet(&format!("Each node's busy time, {across} nodes to a row"));
    let corner = |column: usize, row: usize| {
        (
            LEFT + (column * PLOT.0 as usize / across) as i32,
            TOP + (row * PLOT.1 as usize / down) as i32,
        )
    };
    let gap = i32::from(across.max(down) <= 100) * 3;
    for (node, busy_s) in busy_s.iter().enumerate() {
        let (first, last) =
            (corner(node % across, node / across), corner(node % across + 1, node / across + 1));
        if first.0 < last.0 && first.1 < last.1 {
            drawing.shapes.push((
                Shape::Box([first, (last.0 - gap, last.1 - gap)]),
                colour(busy_s / makespan_s),
            ));
        }
    }
    for step in 0..=4 {
        let (x, y, row) = (LEFT + 200 * step, TOP + PLOT.1 + 40, (down - 1) * step as usize / 4);
        drawing
            .shapes
            .push((Shape::Box([(x, y - 16), (x + 50, y + 16)]), colour(f64::from(step) / 4.0)));
        write(&mut drawing, &format!("{}%", 25 * step), (x + 62, y), 0.0);
        write(
            &mut drawing,
            &(row * across).to_string(),
            (LEFT - 14, (corner(0, row).1 + corner(0, row + 1).1) / 2),
            1.0,
        );
    }
    drawing
}

//! Message lines, in braille dots: from the entry of the send to the end of the receive.

use rankscope_analysis::timeline::Flight;
use rankscope_trace::Rank;
use ratatui::buffer::Buffer;
use ratatui::style::Style;

use super::canvas::mark;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::scene::Facts;
use crate::terminal::view::View;

const BRAILLE: u32 = 0x2800;
/// The bit of each dot in a cell, by row and column.
const DOTS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// In cells from the top left corner of the lanes.
type Point = [f64; 2];

pub fn draw(
    view: &View,
    facts: &Facts,
    flights: &[Flight],
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    let area = layout.lanes;
    let size = [area.width, area.height].map(f64::from);
    let half_bar = f64::from(layout.bar_height()) / 2.0;
    let middle = |rank: Rank| {
        let row = facts.lanes.of_rank(rank).start as f64 - view.lane.top as f64;
        row * f64::from(layout.lane_height) + f64::from(layout.bar(0).y - area.y) + half_bar
    };
    let cell = |[x, y]: Point| (area.x + x as u16, area.y + y as u16);
    let inside = |point: &Point| (0..2).all(|axis| (0.0..size[axis]).contains(&point[axis]));

    let (mut dots, mut heads) = (vec![0_u8; area.area() as usize], Vec::new());
    for flight in flights {
        let (src, dst) = (middle(flight.src), middle(flight.dst));
        // Lines join the facing edges of the bars, and so leave the bars readable.
        let to_edge = (half_bar - 0.5) * f64::from((dst > src) as i8 - (dst < src) as i8);
        let from = [layout.grid.position(flight.send_ns), src + to_edge];
        let to = [layout.grid.position(flight.recv_ns - 1), dst - to_edge];
        for [x, y] in points(from, to, size).filter(inside) {
            let dot = DOTS[(y * 4.0) as usize % 4][(x * 2.0) as usize % 2];
            dots[y as usize * usize::from(area.width) + x as usize] |= dot;
        }
        let head = match flight.dst.cmp(&flight.src) {
            std::cmp::Ordering::Greater => '▾',
            std::cmp::Ordering::Less => '▴',
            std::cmp::Ordering::Equal => '▸',
        };
        heads.extend(Some(to).filter(inside).map(|to| (cell(to), head)));
    }

    let dotted = area.positions().zip(dots).filter(|&(_, bits)| bits != 0);
    let braille = dotted
        .filter_map(|(at, bits)| Some(((at.x, at.y), char::from_u32(BRAILLE + u32::from(bits))?)));
    for (at, symbol) in braille.chain(heads) {
        mark(buffer, at, symbol, Style::new());
    }
}

/// A point for each dot on the part of the line within `size`; zoomed in, the rest can be vast.
fn points(from: Point, to: Point, size: Point) -> impl Iterator<Item = Point> {
    let delta = [to[0] - from[0], to[1] - from[1]];
    let (mut enter, mut leave) = (0.0_f64, 1.0_f64);
    for axis in (0..2).filter(|&axis| delta[axis] != 0.0) {
        let [near, far] = [0.0, size[axis]].map(|edge| (edge - from[axis]) / delta[axis]);
        (enter, leave) = (enter.max(near.min(far)), leave.min(near.max(far)));
    }
    let dots = (delta[0] * 2.0).abs().max((delta[1] * 4.0).abs()) * (leave - enter);
    let steps = dots.round().max(1.0);
    (0..=steps as usize).map(move |step| {
        let along = enter + (leave - enter) * step as f64 / steps;
        [from[0] + delta[0] * along, from[1] + delta[1] * along]
    })
}

//! Message lines, in braille dots: from the entry of the send to the end of the receive.

use rankscope_timeline::Flight;
use ratatui::buffer::Buffer;
use ratatui::style::Style;

use super::canvas::mark;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;

pub const BRAILLE: u32 = 0x2800;
/// The bit of each dot in a cell, by row and column.
pub const DOTS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// In cells from the top left corner of the lanes.
type Point = [f64; 2];

/// The part of a message's line that lies within the lanes.
pub struct Line {
    pub ends: [Point; 2],
    /// The arrow, if it arrives there.
    pub head: Option<char>,
}

pub fn lines(view: &View, scene: &Scene, layout: &TimelineLayout) -> Vec<Line> {
    let size = [layout.lanes.width, layout.lanes.height].map(f64::from);
    let line = |flight: &Flight| {
        let [src, dst] = [flight.from.0, flight.to.0]
            .map(|lane| scene.rows.of_lane(lane).map(|row| layout.middle(row)));
        let (src, dst) = (src?, dst?);
        let direction = (dst > src) as i8 - (dst < src) as i8;
        // Lines join the facing edges of the bars, and so leave the bars readable.
        let to_edge = (f64::from(layout.bar_height()) / 2.0 - 0.5) * f64::from(direction);
        let to = [layout.grid.position(flight.to.1), dst - to_edge];
        let ends = clipped([layout.grid.position(flight.from.1), src + to_edge], to, size)?;
        let arrives = (0..2).all(|axis| (0.0..size[axis]).contains(&to[axis]));
        Some(Line {
            ends, head: arrives.then_some(['▴', '▸', '▾'][(direction + 1) as usize])
        })
    };
    let flights = scene.flights.value().filter(|_| !view.hides_messages).and_then(Option::as_ref);
    flights.into_iter().flatten().filter_map(line).collect()
}

pub fn draw(view: &View, scene: &Scene, layout: &TimelineLayout, buffer: &mut Buffer) {
    let area = layout.lanes;
    let inside = |[x, y]: &Point| {
        (0.0..area.width.into()).contains(x) && (0.0..area.height.into()).contains(y)
    };
    let (mut dots, mut heads) = (vec![0_u8; area.area() as usize], Vec::new());
    for Line { ends: [from, to], head } in lines(view, scene, layout) {
        let steps =
            ((to[0] - from[0]) * 2.0).abs().max(((to[1] - from[1]) * 4.0).abs()).round().max(1.0);
        let point =
            |step| [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * step as f64 / steps);
        for [x, y] in (0..=steps as usize).map(point).filter(inside) {
            dots[y as usize * usize::from(area.width) + x as usize] |=
                DOTS[(y * 4.0) as usize % 4][(x * 2.0) as usize % 2];
        }
        heads.extend(
            head.filter(|_| inside(&to))
                .map(|head| ((area.x + to[0] as u16, area.y + to[1] as u16), head)),
        );
    }

    let dotted = area.positions().zip(dots).filter(|&(_, bits)| bits != 0);
    let braille = dotted
        .filter_map(|(at, bits)| Some(((at.x, at.y), char::from_u32(BRAILLE + u32::from(bits))?)));
    for (at, symbol) in braille.chain(heads) {
        mark(buffer, at, symbol, Style::new());
    }
}

/// The part of the line within `size`; zoomed in, the rest can be vast.
fn clipped(from: Point, to: Point, size: Point) -> Option<[Point; 2]> {
    let delta = [to[0] - from[0], to[1] - from[1]];
    let (mut enter, mut leave) = (0.0_f64, 1.0_f64);
    for axis in 0..2 {
        if delta[axis] != 0.0 {
            let [near, far] = [0.0, size[axis]].map(|edge| (edge - from[axis]) / delta[axis]);
            (enter, leave) = (enter.max(near.min(far)), leave.min(near.max(far)));
        } else if !(0.0..size[axis]).contains(&from[axis]) {
            return None;
        }
    }
    (enter <= leave).then(|| {
        [enter, leave].map(|along| {
            [0, 1].map(|axis| (from[axis] + delta[axis] * along).clamp(0.0, size[axis]))
        })
    })
}

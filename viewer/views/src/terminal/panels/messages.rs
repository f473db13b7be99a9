//! Message lines, in braille dots: from the entry of the send to the end of the receive.

use rankscope_timeline::Flight;
use ratatui::style::Style;

use super::canvas::Canvas;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;

pub const BRAILLE: u32 = 0x2800;
/// The bit of each dot in a cell, by row and column.
pub const DOTS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// In cells from the top left corner of the bars.
type Point = [f64; 2];

/// The part of a message's line that lies among the bars, with its arrow if it arrives there.
type Line = ([Point; 2], Option<char>);

fn size(layout: &TimelineLayout) -> Point {
    [layout.bars.width, layout.bars.height].map(f64::from)
}

fn is_inside([x, y]: Point, [width, height]: Point) -> bool {
    (0.0..width).contains(&x) && (0.0..height).contains(&y)
}

pub fn lines(view: &View, scene: &Scene, layout: &TimelineLayout) -> Vec<Line> {
    let middle = |lane| scene.rows.of_lane(lane).map(|row| layout.middle(row));
    let line = |&Flight { from: (sender, send_ns), to: (receiver, receive_ns) }| {
        let (src, dst) = (middle(sender)?, middle(receiver)?);
        let direction = (dst > src) as i8 - (dst < src) as i8;
        // Lines join the facing edges of the bars, and so leave the bars readable.
        let to_edge = (f64::from(layout.bar_height()) / 2.0 - 0.5) * f64::from(direction);
        let from = [layout.grid.position(send_ns), src + to_edge];
        let to = [layout.grid.position(receive_ns), dst - to_edge];
        let arrow = ['▴', '▸', '▾'][(direction + 1) as usize];
        Some((clipped(from, to, size(layout))?, is_inside(to, size(layout)).then_some(arrow)))
    };
    let flights = scene.flights.value().filter(|_| !view.hides_messages);
    flights.into_iter().flatten().flatten().filter_map(line).collect()
}

pub fn draw(view: &View, scene: &Scene, layout: &TimelineLayout, canvas: &mut Canvas) {
    let (area, lines) = (layout.bars, lines(view, scene, layout));
    let is_shown = |point: &Point| is_inside(*point, size(layout));
    let mut dots = vec![0_u8; area.area() as usize];
    for ([from, to], _) in &lines {
        let [across, down] = [(to[0] - from[0]) * 2.0, (to[1] - from[1]) * 4.0].map(f64::abs);
        let steps = across.max(down).round().max(1.0);
        let point = |step| [0, 1].map(|at| from[at] + (to[at] - from[at]) * step as f64 / steps);
        for [x, y] in (0..=steps as usize).map(point).filter(is_shown) {
            let dot = DOTS[(y * 4.0) as usize % 4][(x * 2.0) as usize % 2];
            dots[y as usize * usize::from(area.width) + x as usize] |= dot;
        }
    }
    for (at, bits) in area.positions().zip(dots).filter(|&(_, bits)| bits != 0) {
        canvas.mark(at, char::from_u32(BRAILLE + u32::from(bits)).unwrap_or(' '), Style::new());
    }
    for ([_, to], arrow) in lines {
        if let Some(arrow) = arrow.filter(|_| is_shown(&to)) {
            canvas.mark((area.x + to[0] as u16, area.y + to[1] as u16), arrow, Style::new());
        }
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
    let point = |along: f64| {
        [0, 1].map(|axis: usize| (from[axis] + delta[axis] * along).clamp(0.0, size[axis]))
    };
    (enter <= leave).then(|| [point(enter), point(leave)])
}

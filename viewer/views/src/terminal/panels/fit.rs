//! The latency models: a chart of time against size, and the report.

use rankscope_display::plot::{Panel, Scale, Style as Pen};
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Axis, Chart, Dataset, GraphType, Widget};

use super::canvas::{flow, indented, write};
use super::page;
use crate::fit::figure;
use crate::terminal::Palette;
use crate::terminal::layout::{Chrome, take_top};
use crate::terminal::scene::Scene;
use crate::terminal::view::View;
use crate::text::WIDTH;

const SIDE_BY_SIDE: u16 = 150;

/// The chart's and the report's.
pub fn areas(view: &View, scene: &Scene) -> [Rect; 2] {
    let mut body = Chrome::of(view, scene).body;
    match scene.fit.value() {
        Some(Ok(_)) if body.width >= SIDE_BY_SIDE => {
            [indented(body, WIDTH + 3), Rect { width: WIDTH as u16 + 2, ..body }]
        }
        Some(Ok(_)) => {
            let height = body.height * 3 / 5;
            [take_top(&mut body, height), body]
        }
        _ => [Rect::ZERO, body],
    }
}

pub fn draw(view: &View, scene: &Scene, palette: Palette, buffer: &mut Buffer) {
    page::draw(view, scene, palette, buffer);
    let (Some(Ok(result)), [mut area, _]) = (scene.fit.value(), areas(view, scene)) else { return };
    let figure = figure(&result.main.fit);
    let style = |pen: Pen| match pen {
        Pen::Solid(number)
        | Pen::Dashed(number)
        | Pen::ColouredDots(number)
        | Pen::DotsOnLine(number) => palette.line(number),
        Pen::Dots | Pen::Guide => Style::new(),
    };
    let keys = figure.legend.iter().map(|(pen, name)| {
        let name = name.split(" (").next().unwrap_or_default();
        Line::from(vec![
            Span::styled(if matches!(pen, Pen::Dots) { "•" } else { "⠒⠒" }, style(*pen)),
            format!(" {name}").into(),
        ])
    });
    let legend = indented(take_top(&mut area, 1), 1);
    write(buffer, legend, 0, flow(keys, legend.width).into_iter().next().unwrap_or_default());
    chart(
        &figure.panels[0],
        &style,
        palette,
        area.inner(Margin::new(1, 0)).intersection(buffer.area),
        buffer,
    );
}

fn chart(
    panel: &Panel,
    style: &dyn Fn(Pen) -> Style,
    palette: Palette,
    area: Rect,
    buffer: &mut Buffer,
) {
    let logarithms = |points: &Vec<(f64, f64)>| {
        points
            .iter()
            .map(|(x, y)| (panel.x.spacing.position(*x), panel.y.spacing.position(*y)))
            .collect()
    };
    let series: Vec<(Pen, Vec<(f64, f64)>)> =
        panel.series.iter().map(|(pen, points)| (*pen, logarithms(points))).collect();
    // Labels are spaced evenly, so the axis runs over whole steps.
    let axis = |value: fn(&(f64, f64)) -> f64, scale: Scale, most: u16| {
        let values =
            || series.iter().flat_map(|(_, points)| points).map(value).filter(|it| it.is_finite());
        let (low, high) =
            (values().fold(f64::MAX, f64::min).floor(), values().fold(f64::MIN, f64::max).ceil());
        let step = ((high - low) / f64::from(most.max(1))).ceil().max(1.0);
        let steps = ((high - low) / step).ceil().max(1.0);
        let labels = (0..=steps as u32)
            .map(|at| (scale.label)(scale.spacing.value(low + f64::from(at) * step)));
        Axis::default()
            .bounds([low, low + steps * step])
            .labels(labels.collect::<Vec<_>>())
            .style(palette.muted())
    };
    let datasets = series.iter().map(|(pen, points)| {
        let (marker, kind) = if matches!(pen, Pen::Dots) {
            (Marker::Dot, GraphType::Scatter)
        } else {
            (Marker::Braille, GraphType::Line)
        };
        Dataset::default().marker(marker).graph_type(kind).style(style(*pen)).data(points)
    });
    let (x, y) =
        (axis(|it| it.0, panel.x, area.width / 14), axis(|it| it.1, panel.y, area.height / 2));
    Chart::new(datasets.collect()).x_axis(x).y_axis(y).render(area, buffer);
}

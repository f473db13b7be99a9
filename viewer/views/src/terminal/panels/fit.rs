//! The latency models as a chart of time against size, beside or above their report.

use itertools::Itertools;
use rankscope_display::plot::{Panel, Scale, Style as Pen};
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::symbols::Marker;
use ratatui::text::Span;
use ratatui::widgets::{Axis, Chart, Dataset, GraphType, Widget};

use super::canvas::{Canvas, flow};
use crate::fit::figure;
use crate::palette::Palette;
use crate::terminal::area::Area;
use crate::terminal::layout;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;
use crate::text::WIDTH;

const SIDE_BY_SIDE: u16 = 150;

/// The chart's and the report's.
pub fn areas(view: &View, scene: &Scene) -> [Rect; 2] {
    let mut body = layout::body(view, scene);
    match scene.fit.value() {
        Some(Ok(_)) if body.width >= SIDE_BY_SIDE => {
            [body.indented(WIDTH + 3), Rect { width: WIDTH as u16 + 2, ..body }]
        }
        Some(Ok(_)) => [body.take_top(body.height * 3 / 5), body],
        _ => [Rect::ZERO, body],
    }
}

fn style(pen: Pen, palette: Palette) -> Style {
    match pen {
        Pen::Solid(n) | Pen::Dashed(n) | Pen::ColouredDots(n) | Pen::DotsOnLine(n) => {
            palette.line(n)
        }
        Pen::Dots | Pen::Guide => Style::new(),
    }
}

pub fn draw(view: &View, scene: &Scene, canvas: &mut Canvas) {
    let Some(Ok(fitted)) = scene.fit.value() else { return };
    let [mut area, _] = areas(view, scene);
    let figure = figure(&fitted.main.fit);
    let keys = figure.legend.iter().map(|&(pen, ref name)| {
        let sample = if matches!(pen, Pen::Dots) { "•" } else { "⠒⠒" };
        let name = name.split(" (").next().unwrap_or_default();
        Span::styled(sample, style(pen, canvas.palette)) + format!(" {name}").into()
    });
    let legend = area.take_top(1).indented(1);
    canvas.write_all(legend, flow(keys, legend.width));
    let area = area.inner(Margin::new(1, 0)).intersection(canvas.buffer.area);
    chart(&figure.panels[0], area, canvas);
}

fn chart(panel: &Panel, area: Rect, canvas: &mut Canvas) {
    let place = |&(x, y): &(f64, f64)| (panel.x.spacing.position(x), panel.y.spacing.position(y));
    let series = panel.series.iter().map(|(_, points)| points.iter().map(place).collect_vec());
    let series = series.collect_vec();
    // Labels are spaced evenly, so the axis runs over whole steps.
    let axis = |value: fn(&(f64, f64)) -> f64, scale: Scale, most: u16| {
        let values = series.iter().flatten().map(value).filter(|value| value.is_finite());
        let low = values.clone().fold(f64::MAX, f64::min).floor();
        let span = values.fold(f64::MIN, f64::max).ceil() - low;
        let step = (span / f64::from(most.max(1))).ceil().max(1.0);
        let steps = (span / step).ceil().max(1.0);
        let label = |at: u32| (scale.label)(scale.spacing.value(low + f64::from(at) * step));
        let axis = Axis::default().bounds([low, low + steps * step]).style(canvas.palette.muted());
        axis.labels((0..=steps as u32).map(label))
    };
    let datasets = panel.series.iter().zip(&series).map(|(&(pen, _), points)| {
        let dataset = Dataset::default().style(style(pen, canvas.palette)).data(points);
        match pen {
            Pen::Dots => dataset.marker(Marker::Dot).graph_type(GraphType::Scatter),
            _ => dataset.marker(Marker::Braille).graph_type(GraphType::Line),
        }
    });
    let x = axis(|point| point.0, panel.x, area.width / 14);
    let y = axis(|point| point.1, panel.y, area.height / 2);
    Chart::new(datasets.collect()).x_axis(x).y_axis(y).render(area, canvas.buffer);
}

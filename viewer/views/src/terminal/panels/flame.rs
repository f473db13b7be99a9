//! The flame graph: callers above what they call, each as wide as its time.

use itertools::{Itertools, chain};
use rankscope_display::table::{cut, shortened};
use rankscope_profile::code::{FEWEST_SAMPLES, Flame, Node, Weight};
use rankscope_text::format::{caller, count, printable, seconds};
use rankscope_text::paths::base_name;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, flow, swatch};
use super::{legend, source};
use crate::flame::{self, ALIKE, LONGER, SHORTER, difference_look, look};
use crate::palette::{Look, Palette};
use crate::terminal::area::Area;
use crate::terminal::flames::{Boxes, Flames, Placed, Side, source_place};
use crate::terminal::layout;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;
use crate::words::{self, brief_name, counted, percent, signed};

/// The title between a blank line and the callers above the top box.
const HEAD_LINES: u16 = 3;
const SELECTED: Look = (' ', Color::White, 231);
/// A narrower box has no name.
const NAME_WIDTH: usize = 3;
pub const NO_SAMPLES: &str =
    "This trace has no samples. `record` takes them unless it has --sample 0.";

pub struct Graph<'a> {
    sides: &'a [Side],
    flames: &'a Flames,
    pub flame: &'a Flame,
    pub boxes: Boxes,
    head: Rect,
    area: Rect,
    details: Rect,
    pub source: Rect,
    legend: Rect,
    row_height: usize,
    /// The first on screen.
    top_row: usize,
}

impl<'a> Graph<'a> {
    /// `None` until the samples are read.
    pub fn of(view: &View, scene: &'a Scene) -> Option<Self> {
        let (sides, flames) = scene.flames.last()?;
        let (flame, mut body) = (flames.flame(), layout::body(view, scene));
        let head = body.take_top(HEAD_LINES);
        let width = body.width.saturating_sub(2);
        let boxes = Boxes::new(view, flame, width);
        let (rows, details_height) = (boxes.rows(), if view.is_figure { 1 } else { 3 });
        let room = body.height.saturating_sub(details_height + 1);
        let spare = room.saturating_sub(u16::try_from(2 * rows).unwrap_or(u16::MAX));
        let has_source = view.shows_source && !view.is_figure;
        let source = body.take_bottom(if has_source { (room / 2).max(spare) } else { 0 });
        let (details, legend) = (body.take_bottom(details_height), body.take_bottom(1));
        let area = Rect { width, ..body.indented(1) };
        // A sliver that reaches deep is not worth the line for each box's time.
        let named = boxes.all.iter().rfind(|placed| usize::from(placed.width) > NAME_WIDTH);
        let named_rows = named.map_or(0, |last| last.row + 1);
        let row_height = if usize::from(area.height) >= 2 * named_rows { 2 } else { 1 };
        let visible = usize::from(area.height) / row_height;
        // What the selected box calls stays in sight.
        let last_row = (boxes.selected().row + 1 + visible / 3).min(rows);
        let top_row = last_row.saturating_sub(visible);
        // A picture ends with its last line.
        let legend = if view.is_figure { body.line(rows * row_height + 1) } else { legend };
        Some(Self {
            sides,
            flames,
            flame,
            boxes,
            head,
            area,
            details,
            source,
            legend,
            row_height,
            top_row,
        })
    }

    fn area_of(&self, placed: Placed) -> Rect {
        let Some(row) = placed.row.checked_sub(self.top_row) else { return Rect::default() };
        let first = self.area.line(row * self.row_height).indented(placed.left.into());
        Rect { width: placed.width, height: self.row_height as u16, ..first }
            .intersection(self.area)
    }

    pub fn node_at(&self, at: Position) -> Option<usize> {
        self.boxes.all.iter().find(|&&placed| self.area_of(placed).contains(at)).map(|it| it.node)
    }

    pub fn draw(&self, view: &View, scene: &Scene, canvas: &mut Canvas) {
        let names = self.sides.iter().map(|side| &side.name).join(" against ");
        let samples = self.flames.codes.iter().map(|code| code.sampling.samples);
        let samples = samples.fold(0, u64::saturating_add);
        let (window, number) = (words::window(self.sides[0].window), counted(samples, "sample"));
        canvas.title(self.head, "Flame graph", &format!("{names}, {window}, {number}"));
        if samples == 0 {
            let has_any = scene.subject.timeline.has_samples();
            let text = if has_any {
                "No sample lies here; choose more time or ranks."
            } else {
                NO_SAMPLES
            };
            return canvas.write(self.area.line(0), text);
        }
        self.callers(canvas);
        for &placed in &self.boxes.all {
            let is_selected = placed.node == self.boxes.selected().node && !view.is_figure;
            self.one_box(placed, is_selected, canvas);
        }
        if !view.is_figure {
            self.details(canvas);
        }
        let place = source_place(view, self.flame, &self.boxes);
        let marked = self.boxes.place(self.flame);
        source::draw(scene, (place, marked), &self.flames.codes, self.source, canvas);
        self.legend(canvas);
    }

    /// Those that zooming or scrolling has put out of sight.
    fn callers(&self, canvas: &mut Canvas) {
        let (nodes, area) = (self.flame.nodes(), self.head.line(2).indented(1));
        let hidden = nodes[self.boxes.all[0].node].depth + self.top_row;
        let path = self.flame.upwards(self.boxes.selected().node).map(|node| &nodes[node]);
        let names = path.filter(|node| node.depth < hidden).map(|node| brief_name(&node.function));
        let mut text = String::new();
        for name in names.map(|name| printable(&name) + " > ") {
            if name.width() + text.width() + 4 >= area.width.into() {
                text.insert_str(0, "… > ");
                break;
            }
            text.insert_str(0, &name);
        }
        canvas.write(area, canvas.muted(text));
    }

    fn one_box(&self, placed: Placed, is_selected: bool, canvas: &mut Canvas) {
        let (node, area) = (&self.flame.nodes()[placed.node], self.area_of(placed));
        let look = match self.flames.is_difference() {
            true => difference_look(self.flame, node),
            false => look(node),
        };
        let paint = canvas.palette.fill(look, false);
        canvas.fill(area, paint);
        let edge = if canvas.palette == Palette::NoColour { '|' } else { '▏' };
        let gap = Rect { width: area.width.min(1), ..area };
        let ink = paint.style.bg.map_or(paint.style, |_| paint.style.fg(Color::Black));
        gap.positions().for_each(|at| canvas.put(at, edge, ink));
        let room = usize::from(area.width).saturating_sub(1);
        let name = match printable(&brief_name(&node.function)) {
            _ if room < NAME_WIDTH => String::new(),
            name if name.contains("::") || name.contains("+0x") => shortened(&name, room),
            name => cut(&name, room),
        };
        let time = Some(self.time(node)).filter(|time| time.width() <= room).unwrap_or_default();
        canvas.write_all(area.indented(1), [Line::from(name.clone()), Line::from(time)]);
        if is_selected {
            // Only the name changes its colour, which says something in a difference.
            let style = canvas.palette.fill(SELECTED, false).style.bold();
            let label = Rect { width: area.width.min(name.width() as u16 + 2), ..area.line(0) };
            canvas.buffer.set_style(label, style);
            gap.line(0).positions().for_each(|at| canvas.put(at, '▶', style));
        }
    }

    fn time(&self, node: &Node) -> String {
        let excess = self.flame.excess(node);
        match self.flames.is_difference() {
            true if excess.is_beyond_chance() => signed(excess.time_s),
            true => String::new(),
            false => seconds(node.total.time_s()),
        }
    }

    fn details(&self, canvas: &mut Canvas) {
        let node = &self.flame.nodes()[self.boxes.selected().node];
        let field = |caption: &str, value: String| {
            Line::from(vec![canvas.muted(format!("{caption} ")), printable(&value).into()])
        };
        let base = |path: &str| base_name(path).to_owned();
        let what = chain!(
            [printable(&caller(&node.function)).bold().into()],
            node.place.map(|(file, line)| field("at", format!("{}:{line}", base(&file)))),
            (!node.module.is_empty()).then(|| field("in", base(&node.module))),
        );
        let root = self.flame.root();
        let part = |part: Weight| {
            format!("{} ({})", seconds(part.time_s()), percent(part.share_of(root.total)))
        };
        let times = match self.sides {
            [own, other] => {
                let excess = self.flame.excess(node);
                let verdict = if excess.is_beyond_chance() { "" } else { ", may be chance" };
                let difference =
                    format!("{} ± {}{verdict}", signed(excess.time_s), seconds(excess.error_s));
                let side = |side: &Side, time: Weight| {
                    field(&shortened(&side.name, 16), seconds(time.time_s()))
                };
                [side(own, node.total), side(other, node.other), field("difference", difference)]
            }
            _ => {
                let verdict =
                    if node.total.samples < FEWEST_SAMPLES { ", too few to trust" } else { "" };
                let samples = count(node.total.samples) + verdict;
                [
                    field("total", part(node.total)),
                    field("self", part(node.own)),
                    field("samples", samples),
                ]
            }
        };
        let area = self.details.indented(1);
        let lines = [flow(what, area.width), flow(times, area.width)];
        canvas.rule(self.details);
        for (number, lines) in (1..).zip(lines) {
            canvas.write_all(area.line(number), lines);
        }
    }

    fn legend(&self, canvas: &mut Canvas) {
        let paint = |look| canvas.palette.fill(look, false);
        // The swatches of the lesser shades come before the item.
        let item = |looks: &[Look], name: String| {
            let mut paints = looks.iter().copied().map(paint).dedup().collect_vec();
            let last = paints.pop().map(|last| legend::item(last, &name)).unwrap_or_default();
            Line::from_iter(chain!(paints.into_iter().map(swatch), last.spans))
        };
        let items = match self.sides {
            [own, other] => {
                let longer = |side: &Side| format!("longer in {}", shortened(&side.name, 12));
                vec![
                    item(&LONGER.map(|rows| rows[0]), longer(own)),
                    item(&SHORTER.map(|rows| rows[0]), longer(other)),
                    item(&ALIKE[..1], "within chance".into()),
                ]
            }
            _ => {
                let kinds =
                    flame::legend(self.boxes.all.iter().map(|it| &self.flame.nodes()[it.node]));
                kinds.into_iter().map(|(look, name)| item(&[look], name.to_owned())).collect()
            }
        };
        let area = self.legend.indented(1);
        canvas.write_all(area, flow(items, area.width));
    }
}

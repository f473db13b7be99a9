//! The problems and the findings, which lead to their evidence, and the numbers behind them.

use std::ops::Range;

use rankscope_checks::Problem;
use rankscope_query::Window;
use rankscope_text::format::seconds;
use rankscope_timeline::Position;
use rankscope_waits::Finding;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::diagnosis::{self, OUTLIERS};
use crate::palette::Palette;
use crate::terminal::layout;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;
use crate::text::hanging;
use crate::{check, text};

/// So that a problem in a short call shows among its neighbours.
const LEAST_SHOWN_NS: i64 = 20_000;

/// A problem, a finding or a slow iteration, and where its evidence is.
pub struct Target {
    pub lines: Range<usize>,
    pub position: Position,
    pub during: Window,
    pub shows_waits: bool,
}

pub struct List {
    pub lines: Vec<Line<'static>>,
    pub targets: Vec<Target>,
    selected: Option<usize>,
    palette: Palette,
}

impl List {
    /// Empty while the trace is being read.
    pub fn of(view: &View, scene: &Scene, palette: Palette) -> Self {
        let selected = (!view.is_figure).then_some(view.item.row);
        let mut list = Self { lines: Vec::new(), targets: Vec::new(), selected, palette };
        let Some((checked, diagnosis)) = scene.findings() else { return list };
        let lanes = scene.subject.lanes();
        let (width, bold, plain) = (layout::text_width(view), Style::new().bold(), Style::new());
        if !checked.problems.is_empty() {
            list.paragraph(vec![check::verdict(checked)], bold);
        }
        for problem @ &Problem { thread: (rank, thread), during, .. } in &checked.problems {
            let lane =
                lanes.of_rank(rank).nth(thread as usize).unwrap_or(lanes.of_rank(rank).start);
            let shown = during.widened((LEAST_SHOWN_NS - during.length_ns()).max(0) / 2);
            list.lines.push(Line::default());
            let texts = check::problem("!  ", problem, width);
            list.target(texts, (lane, during.start_ns), shown, false);
        }
        list.paragraph(check::whereabouts(checked, width), bold);
        if checked.problems.is_empty() || !diagnosis.findings.is_empty() {
            list.paragraph(hanging("", &diagnosis::verdict(diagnosis), width), bold);
        }
        for (number, finding @ Finding { evidence, cause_ranks, .. }) in
            (1..).zip(&diagnosis.findings)
        {
            let texts = diagnosis::finding(number, finding, width);
            let position = (evidence.lane, evidence.moment_ns);
            list.lines.push(Line::default());
            list.target(texts, position, evidence.during, !cause_ranks.is_empty());
        }
        list.paragraph(text::notes(&checked.notes, width), plain);
        list.paragraph(text::notes(&diagnosis.notes, width), plain);
        list.paragraph(diagnosis::iterations(diagnosis, width), plain);
        if let Some(iterations) = &diagnosis.iterations {
            let lane = lanes.of_rank(iterations.rank).start;
            for slow in iterations.outliers.iter().take(OUTLIERS) {
                let text = format!(" ▸ iteration {}, {}", slow.index, seconds(slow.duration_s));
                list.target(vec![text], (lane, slow.during.middle_ns()), slow.during, true);
            }
        }
        for mut table in diagnosis::tables(diagnosis, false) {
            table.retain(|line| !line.starts_with('…'));
            list.paragraph(table, bold);
        }
        list
    }

    /// After an empty line, unless it has no lines itself.
    fn paragraph(&mut self, texts: Vec<String>, first_style: Style) {
        let mut lines = texts.into_iter().map(Line::from);
        if let Some(first) = lines.next() {
            self.lines.extend([Line::default(), first.style(first_style)].into_iter().chain(lines));
        }
    }

    fn target(
        &mut self,
        texts: Vec<String>,
        position: Position,
        during: Window,
        shows_waits: bool,
    ) {
        let is_selected = self.selected == Some(self.targets.len());
        let lines = self.lines.len()..self.lines.len() + texts.len();
        self.targets.push(Target { lines, position, during, shows_waits });
        let mut style = Style::new();
        for (number, mut label) in texts.into_iter().enumerate() {
            // The evidence comes last.
            if label.starts_with("   - ") {
                style = self.palette.muted();
            }
            let rest =
                label.split_off(label.char_indices().nth(2).map_or(label.len(), |(at, _)| at));
            let accent =
                if is_selected && number == 0 { Palette::selected } else { Palette::accent };
            self.lines.push(Span::styled(label, accent(self.palette)) + Span::styled(rest, style));
        }
    }
}

/// The one on a line of the screen.
pub fn target_at(view: &View, scene: &Scene, y: u16) -> Option<usize> {
    let line = view.page_top + usize::from(y.checked_sub(layout::body(view, scene).y)?);
    let targets = List::of(view, scene, Palette::NoColour).targets;
    targets.iter().position(|target| target.lines.contains(&line))
}

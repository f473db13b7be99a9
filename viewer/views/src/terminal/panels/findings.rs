//! The problems and the findings, which lead to their evidence, and the numbers behind them.

use std::ops::Range;

use rankscope_checks::{Checked, Problem};
use rankscope_query::Window;
use rankscope_text::format::seconds;
use rankscope_timeline::Position;
use rankscope_waits::Diagnosis;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::page;
use crate::terminal::Palette;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;
use crate::{check, diagnosis};

const OUTLIERS: usize = 3;

/// So that a problem in a short call shows among its neighbours.
const LEAST_SHOWN_NS: i64 = 20_000;

pub fn results(scene: &Scene) -> Option<(&Checked, &Diagnosis)> {
    Some((scene.checked.value()?, &scene.diagnosed.value()?.diagnosis))
}

/// The problems, the findings and then the slowest iterations: where to put the cursor, what to
/// show, and whether it is about waits.
pub fn targets(scene: &Scene) -> Vec<(Position, Window, bool)> {
    let Some((checked, it)) = results(scene) else { return Vec::new() };
    let problems =
        checked.problems.iter().map(|&Problem { thread: (rank, thread), during, .. }| {
            let (lanes, margin_ns) = (
                scene.subject.lanes().of_rank(rank),
                (LEAST_SHOWN_NS - during.length_ns()).max(0) / 2,
            );
            let lane = lanes.clone().nth(thread as usize).unwrap_or(lanes.start);
            (
                (lane, during.start_ns),
                Window::new(during.start_ns - margin_ns, during.end_ns + margin_ns),
                false,
            )
        });
    let findings = it.findings.iter().map(|it| {
        ((it.evidence.lane, it.evidence.moment_ns), it.evidence.during, !it.cause_ranks.is_empty())
    });
    let outliers = it.iterations.iter().flat_map(|iterations| {
        let lane = scene.subject.lanes().of_rank(iterations.rank).start;
        iterations
            .outliers
            .iter()
            .take(OUTLIERS)
            .map(move |it| ((lane, it.during.middle_ns()), it.during, true))
    });
    problems.chain(findings).chain(outliers).collect()
}

/// With the lines of each target.
pub fn lines(
    view: &View,
    scene: &Scene,
    palette: Palette,
) -> (Vec<Line<'static>>, Vec<Range<usize>>) {
    let Some((checked, it)) = results(scene) else { return Default::default() };
    let (width, mut lines, mut places) = (page::width(view), Vec::new(), Vec::new());
    let mut add_target = |lines: &mut Vec<Line>, texts: Vec<String>| {
        let is_selected = places.len() == view.item.row && !view.is_figure;
        places.push(lines.len()..lines.len() + texts.len());
        let mut is_evidence = false;
        for (number, text) in texts.into_iter().enumerate() {
            is_evidence |= text.starts_with("   - ");
            let (label, rest) =
                text.split_at(text.char_indices().nth(2).map_or(text.len(), |(at, _)| at));
            let label_style =
                if is_selected && number == 0 { palette.selected() } else { palette.accent() };
            let style = if is_evidence { palette.muted() } else { Style::new() };
            lines.push(
                vec![
                    Span::styled(label.to_owned(), label_style),
                    Span::styled(rest.to_owned(), style),
                ]
                .into(),
            );
        }
    };
    let add = |lines: &mut Vec<Line>, texts: Vec<String>, style: &dyn Fn(usize) -> Style| {
        lines.extend(texts.first().map(|_| Line::default()));
        lines.extend(
            texts.into_iter().enumerate().map(|(number, text)| Line::styled(text, style(number))),
        );
    };
    let titled = |number| if number == 0 { Style::new().bold() } else { Style::new() };
    if !checked.problems.is_empty() {
        add(&mut lines, vec![check::verdict(checked)], &titled);
    }
    for problem in &checked.problems {
        lines.push(Line::default());
        add_target(&mut lines, check::problem("!  ", problem, width));
    }
    add(&mut lines, check::whereabouts(checked, width), &titled);
    if checked.problems.is_empty() || !it.findings.is_empty() {
        add(&mut lines, vec![diagnosis::verdict(it).to_owned()], &titled);
    }
    for (number, finding) in (1..).zip(&it.findings) {
        lines.push(Line::default());
        add_target(&mut lines, diagnosis::finding(number, finding, width));
    }
    add(&mut lines, check::notes(checked, width), &|_| Style::new());
    add(&mut lines, diagnosis::notes(it, width), &|_| Style::new());
    add(&mut lines, diagnosis::iterations(it, width), &|_| Style::new());
    for outlier in
        it.iterations.iter().flat_map(|iterations| iterations.outliers.iter().take(OUTLIERS))
    {
        add_target(
            &mut lines,
            vec![format!(" ▸ iteration {}, {}", outlier.index, seconds(outlier.duration_s))],
        );
    }
    for mut table in [diagnosis::efficiency(it)].into_iter().chain(diagnosis::tables(it, false)) {
        table.retain(|line| !line.starts_with('…'));
        add(&mut lines, table, &titled);
    }
    (lines, places)
}

fn selected_lines(view: &View, scene: &Scene) -> Option<Range<usize>> {
    lines(view, scene, Palette::NoColour).1.get(view.item.row).cloned()
}

pub fn is_selection_visible(view: &View, scene: &Scene) -> bool {
    selected_lines(view, scene).is_some_and(|lines| lines.start >= view.page_top)
}

pub fn top_for_selection(view: &View, scene: &Scene) -> usize {
    let (lines, height) =
        (selected_lines(view, scene).unwrap_or_default(), page::area(view, scene).height.into());
    if view.item.row == 0 {
        0
    } else {
        view.page_top.max(lines.end.saturating_sub(height)).min(lines.start)
    }
}

pub fn target_at(view: &View, scene: &Scene, at: ratatui::layout::Position) -> Option<usize> {
    let line = view.page_top + usize::from(at.y.checked_sub(page::area(view, scene).y)?);
    lines(view, scene, Palette::NoColour).1.iter().position(|lines| lines.contains(&line))
}

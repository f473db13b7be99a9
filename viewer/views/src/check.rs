//! A check's result as the text that `check` prints.

use itertools::chain;
use rankscope_checks::{Checked, Kind, Problem};
use rankscope_text::format::count;

use crate::text::{Detail, WIDTH, hanging, list, notes, paragraphs};
use crate::words::{counted, or_blank};

/// Lines of at most 80 columns.
pub fn text(checked: &Checked, all: bool) -> String {
    let shown = if all { usize::MAX } else { Detail::Page.rows() };
    let problems = (1..).zip(checked.problems.iter().take(shown));
    let problems = problems.map(|(number, found)| problem(&format!("{number}. "), found, WIDTH));
    let more = Detail::Brief.more(checked.problems.len().saturating_sub(shown), "problem");
    let ending = [Vec::from_iter(more), whereabouts(checked, WIDTH), notes(&checked.notes, WIDTH)];
    paragraphs(chain!([vec![verdict(checked)]], problems, ending))
}

pub(crate) fn verdict(checked: &Checked) -> String {
    let found = match checked.problems.len() {
        0 if checked.stalled => "Every rank is stuck inside MPI, but no deadlock can be proved",
        0 if checked.whereabouts.is_empty() => "No problem found",
        0 => "No problem found; the run has not finished, and no deadlock can be proved",
        problems => &counted(problems as u64, "problem"),
    };
    match checked.ignored {
        0 => found.to_owned(),
        ignored => format!("{found} ({ignored} ignored)"),
    }
}

/// Such as `Message race, 999 times; a first race`.
pub(crate) fn heading(problem: &Problem) -> String {
    let times = (problem.count > 1).then(|| format!(", {} times", count(problem.count)));
    let order = match problem.first {
        _ if problem.kind == Kind::RankDied => return problem.kind.title(),
        true if problem.kind.is_race() => "; a first race",
        true => "",
        false => "; an earlier race may have caused it",
    };
    problem.kind.title() + &or_blank(times) + order
}

pub(crate) fn problem(label: &str, problem: &Problem, width: usize) -> Vec<String> {
    let indent = " ".repeat(label.chars().count());
    let mut lines = hanging(label, &heading(problem), width);
    lines.extend(hanging(&indent, &problem.text, width));
    lines.extend(list(&format!("{indent}- "), &problem.details, width));
    lines
}

pub(crate) fn whereabouts(checked: &Checked, width: usize) -> Vec<String> {
    let otherwise = if checked.problems.is_empty() { "" } else { " otherwise" };
    let title = checked.whereabouts.first().map(|_| format!("Where the ranks are{otherwise}"));
    chain!(title, list("   - ", &checked.whereabouts, width)).collect()
}

//! A check's result as the text that `check` prints.

use rankscope_checks::{Checked, Kind, Problem};
use rankscope_text::format::count;

use crate::text::{Detail, WIDTH, hanging, paragraphs};
use crate::words::counted;

/// Lines of at most 80 columns.
pub fn text(checked: &Checked, all: bool) -> String {
    let shown = if all { usize::MAX } else { Detail::Page.rows() };
    let problems = (1..).zip(checked.problems.iter().take(shown));
    let problems = problems.map(|(number, it)| problem(&format!("{number}. "), it, WIDTH));
    let hidden = checked.problems.len().saturating_sub(shown);
    let more = Vec::from_iter((hidden > 0).then(|| Detail::Brief.more(hidden, "problem")));
    let ending = [more, whereabouts(checked, WIDTH), notes(checked, WIDTH)];
    paragraphs([vec![verdict(checked)]].into_iter().chain(problems).chain(ending))
}

pub(crate) fn verdict(checked: &Checked) -> String {
    let found = match checked.problems.len() {
        0 if checked.stalled => {
            "Every rank is stuck inside MPI, but no deadlock can be proved".to_owned()
        }
        0 if !checked.whereabouts.is_empty() => {
            "No problem found; the run has not finished, and no deadlock can be proved".to_owned()
        }
        0 => "No problem found".to_owned(),
        problems => counted(problems as u64, "problem"),
    };
    match checked.ignored {
        0 => found,
        ignored => format!("{found} ({ignored} ignored)"),
    }
}

/// Such as `Message race, 999 times; a first race`.
pub(crate) fn heading(problem: &Problem) -> String {
    let name = match problem.kind {
        Kind::RankDied => return "Rank died".to_owned(),
        Kind::Deadlock => "Deadlock",
        Kind::CollectiveMismatch => "Collective mismatch",
        Kind::DataRace => "Data race",
        Kind::UnsafeSend => "Unsafe send",
        Kind::UnmatchedMessage => "Unmatched message",
        Kind::RequestLeak => "Request leak",
        Kind::MessageRace => "Message race",
    };
    let times =
        if problem.count > 1 { format!(", {} times", count(problem.count)) } else { String::new() };
    let order = match (problem.kind, problem.first) {
        (Kind::DataRace | Kind::MessageRace, true) => "; a first race",
        (_, false) => "; an earlier race may have caused it",
        _ => "",
    };
    format!("{name}{times}{order}")
}

pub(crate) fn problem(label: &str, problem: &Problem, width: usize) -> Vec<String> {
    let indent = " ".repeat(label.chars().count());
    let mut lines = hanging(label, &heading(problem), width);
    lines.extend(hanging(&indent, &problem.text, width));
    lines.extend(problem.details.iter().flat_map(|it| hanging(&format!("{indent}- "), it, width)));
    lines
}

pub(crate) fn whereabouts(checked: &Checked, width: usize) -> Vec<String> {
    let title = if checked.problems.is_empty() {
        "Where the ranks are"
    } else {
        "Where the ranks are otherwise"
    };
    let lines = checked.whereabouts.iter().flat_map(|line| hanging("   - ", line, width));
    checked.whereabouts.first().map(|_| title.to_owned()).into_iter().chain(lines).collect()
}

pub(crate) fn notes(checked: &Checked, width: usize) -> Vec<String> {
    checked.notes.iter().flat_map(|note| hanging("Note: ", note, width)).collect()
}

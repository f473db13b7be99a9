//! A check's result as the text that `check` prints.

use itertools::{Itertools, chain};
use rankscope_checks::{Checked, Kind, Problem, Stack, StackFrame};
use rankscope_text::format::count;

use crate::text::{Detail, WIDTH, hanging, list, notes, paragraphs};
use crate::words::{counted, or_blank};

/// Lines of at most 80 columns.
pub fn text(checked: &Checked, all: bool) -> String {
    let shown = if all { usize::MAX } else { Detail::Page.rows() };
    let problems = (1..).zip(checked.problems.iter().take(shown));
    let problems = problems.map(|(number, found)| problem(&format!("{number}. "), found, WIDTH));
    let more = Detail::Brief.more(checked.problems.len().saturating_sub(shown), "problem");
    let ending = [
        Vec::from_iter(more),
        places(checked, WIDTH),
        stacks(checked, Detail::of(all), WIDTH),
        notes(&checked.notes, WIDTH),
        notes(Vec::from_iter(of_library(checked)).as_slice(), WIDTH),
    ];
    paragraphs(chain!([vec![verdict(checked)]], problems, ending))
}

/// Users cannot always mend a library, and a run that finished may not need them to.
fn of_library(checked: &Checked) -> Option<String> {
    let library = |problem: &Problem| {
        let (module, _) = problem.sites.first()?.rsplit_once("+0x")?;
        let (name, version) = module.rsplit_once(".so")?;
        (version.is_empty() || version.starts_with('.')).then(|| format!("{name}.so"))
    };
    let library = checked.problems.iter().find_map(library).filter(|_| checked.complete)?;
    Some(format!("If you cannot mend {library}, give its name to --ignore."))
}

/// The gravest problems, a line for each, as `record` ends with them. `None` if there is none.
pub fn errors(checked: &Checked) -> Option<String> {
    const MOST: usize = 3;
    let title = format!("{} in this run:", counted(checked.problems.len() as u64, "MPI error"));
    let line = |problem: &Problem| {
        // An invalid call's second site only made or freed its handle.
        let guilty = if problem.kind == Kind::InvalidCall { 1 } else { 2 };
        let sites = problem.sites.iter().take(guilty).join(" and ");
        heading(problem) + &or_blank((!sites.is_empty()).then(|| format!(", at {sites}")))
    };
    let mut all = checked.problems.iter().map(line).unique();
    let lines = Vec::from_iter(all.by_ref().take(MOST));
    let more = all.next().map(|_| "   …".to_owned());
    (!lines.is_empty())
        .then(|| paragraphs([chain!([title], list("   - ", &lines, WIDTH), more).collect()]) + "\n")
}

/// Of a job that runs on.
pub fn stacks_text(checked: &Checked) -> String {
    paragraphs([stacks(checked, Detail::Brief, WIDTH)])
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
    [places(checked, width), stacks(checked, Detail::Page, width)].concat()
}

fn places(checked: &Checked, width: usize) -> Vec<String> {
    let has_placed_some = checked.has(Kind::Deadlock) || checked.has(Kind::RankDied);
    let otherwise = if has_placed_some { " otherwise" } else { "" };
    let title = checked.whereabouts.first().map(|_| format!("Where the ranks are{otherwise}"));
    chain!(title, list("   - ", &checked.whereabouts, width)).collect()
}

fn stacks(checked: &Checked, detail: Detail, width: usize) -> Vec<String> {
    let title = checked.stacks.first().map(|_| "Stacks as last seen, innermost first".to_owned());
    let shown = checked.stacks.iter().take(detail.rows());
    let more = detail.more(checked.stacks.len() - shown.len(), "stack");
    chain!(title, shown.flat_map(|one| stack(one, detail, width)), more).collect()
}

fn stack(stack: &Stack, detail: Detail, width: usize) -> Vec<String> {
    let frames = list("       ", &frames(stack, detail), width);
    [hanging("   - ", &(stack.heading() + ":"), width), frames].concat()
}

pub(crate) fn stack_line(stack: &Stack) -> String {
    format!("{}: {}.", stack.heading(), frames(stack, Detail::Page).join(" < "))
}

fn frames(stack: &Stack, detail: Detail) -> Vec<String> {
    const INNERMOST: usize = 12;
    const OUTERMOST: usize = 4;
    let varying = stack.varies.then(|| "(various functions)".to_owned());
    let mut frames = Vec::from_iter(chain!(varying, stack.frames.iter().map(StackFrame::describe)));
    if let hidden @ 2.. = frames.len().saturating_sub(INNERMOST + OUTERMOST)
        && detail != Detail::All
    {
        frames.drain(INNERMOST + 1..INNERMOST + hidden);
        frames[INNERMOST] = format!("… {hidden} more frames");
    }
    frames
}

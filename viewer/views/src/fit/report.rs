//! What `fit` prints, as blocks that each format sets in its own way.

use itertools::{Itertools, chain};
use rankscope_display::markup::Markup;
use rankscope_display::table::Sheet;
use rankscope_models::from_trace::Usage;
use rankscope_models::{Fit, Fitted, Prediction, Test, TestFit, TestKind};
use rankscope_text::format::{bytes, count, round_bytes};

use super::figure::{by_size, cache_name, is_barrier};
use super::sheets;
use crate::text::{WIDTH, hanging, list, paragraphs};
use crate::words::{counted, or_blank};

const SLOW_PAIRS: usize = 10;
const WIDE_FOR_LATEX: usize = 66;
const NOTES: usize = 10;
const LISTED: usize = 60;

pub enum Block {
    Title(String),
    Paragraph(String),
    Table(Sheet),
    /// With its title.
    List(&'static str, Vec<String>),
}

/// Without a markup, for a terminal of 80 columns.
pub fn report(fitted: &Fitted, markup: Option<Markup>) -> String {
    let blocks = blocks(fitted).into_iter();
    match markup {
        None => paragraphs(blocks.chain(hints(fitted)).map(plain)),
        Some(Markup::Markdown) => paragraphs(blocks.map(markdown)),
        Some(Markup::Latex) => paragraphs(blocks.map(latex)),
    }
}

fn plain(block: Block) -> Vec<String> {
    match block {
        Block::Title(text) | Block::Paragraph(text) => hanging("", &text, WIDTH),
        // A formula is no use cut short.
        Block::Table(sheet) if sheet.lines(WIDTH).concat().contains('·') => sheet.lines(2 * WIDTH),
        Block::Table(sheet) => sheet.lines(WIDTH),
        Block::List(title, items) => chain!([title.into()], list("- ", &items, WIDTH)).collect(),
    }
}

fn markdown(block: Block) -> Vec<String> {
    let escaped = |text: &str| Markup::Markdown.text(text);
    match block {
        Block::Title(text) => vec![format!("### {}", escaped(&text))],
        Block::Paragraph(text) => vec![escaped(&text)],
        Block::Table(sheet) => Markup::Markdown.table(&sheet),
        Block::List(title, items) => {
            let items = items.iter().map(|item| format!("- {}", escaped(item)));
            chain!([format!("{title}:"), String::new()], items).collect()
        }
    }
}

fn latex(block: Block) -> Vec<String> {
    let escaped = |text: &str| Markup::Latex.text(text);
    match block {
        Block::Title(text) => vec![format!(r"\noindent\textbf{{{}}}", escaped(&text))],
        Block::Paragraph(text) => vec![format!(r"\medskip\noindent {}", escaped(&text))],
        Block::Table(sheet) => {
            let is_wide = |line: &String| line.chars().count() > WIDE_FOR_LATEX;
            let size =
                if sheet.lines(2 * WIDTH).iter().any(is_wide) { r"\footnotesize" } else { "" };
            let start = format!(r"\medskip\noindent{{{size}%");
            chain!([start], Markup::Latex.table(&sheet), ["}".into()]).collect()
        }
        Block::List(title, items) => {
            let title = format!(r"\medskip\noindent {}:", escaped(title));
            let items = items.iter().map(|item| format!(r"\item {}", escaped(item)));
            chain!([title, r"\begin{itemize}".into()], items, [r"\end{itemize}".into()]).collect()
        }
    }
}

pub fn blocks(fitted: &Fitted) -> Vec<Block> {
    let mut blocks = fitted.all().flat_map(of_test).collect_vec();
    if let slow @ [_, ..] = &fitted.slow_pairs[..] {
        let pairs = counted(slow.len() as u64, "pair");
        let cut =
            or_blank((slow.len() > SLOW_PAIRS).then(|| format!("; the worst {SLOW_PAIRS} are")));
        blocks.push(Block::Paragraph(format!("Much slower than the model: {pairs} of ranks{cut}")));
        blocks.push(Block::Table(sheets::slow_pairs(&slow[..slow.len().min(SLOW_PAIRS)])));
    }
    blocks.push(Block::List("Not fitted", fitted.unfitted.clone()));
    blocks.extend(fitted.messages.map(usage));
    blocks.retain(|block| match block {
        Block::Table(sheet) => !sheet.rows.is_empty(),
        Block::List(_, items) => !items.is_empty(),
        _ => true,
    });
    blocks
}

fn of_test(TestFit { test, kind, fit, notes, .. }: &TestFit) -> Vec<Block> {
    let subject = match (test.name(), kind) {
        (Test::WITHIN_NODE, _) => "One-way time of a message within a node".to_owned(),
        (Test::BETWEEN_NODES, _) => "One-way time of a message between nodes".to_owned(),
        (Test::UNNAMED, _) => "Time".to_owned(),
        (_, TestKind::Message) => format!("One-way time in {test}"),
        (_, TestKind::Stream) => format!("Time per message in {test}"),
        _ => format!("Time of {test}"),
    };
    let ranks = fit.ranks.filter(|&ranks| *kind != TestKind::Message || ranks != 2).map(on_ranks);
    let law = if is_barrier(fit) { "latency" } else { "latency + size / bandwidth" };
    let best = format!("Best: {}, by the error on what was left out of the fit. ", fit.best);
    let mut blocks = vec![
        Block::Title(format!("{subject}{} = {law}", or_blank(ranks))),
        Block::Table(sheets::parameters(fit)),
        Block::Table(sheets::scaling(fit)),
        Block::Table(sheets::errors(fit)),
        Block::Paragraph(best + &basis(fit)),
    ];
    if let Some(prediction) = fit.at {
        blocks.push(Block::Paragraph(predicted(fit, prediction)));
        blocks.push(Block::Table(sheets::predictions(fit)));
    }
    let mut notes = notes.clone();
    if let hidden @ 1.. = notes.len().saturating_sub(NOTES) {
        notes.splice(NOTES.., [format!("There are {hidden} more in the JSON.")]);
    }
    notes.extend(split_at_cache(fit));
    for model in &fit.left_out {
        let (name, reason) = (model.name, &model.reason);
        notes.push(format!("{name} is left out: {reason}. For it, {}.", model.advice));
    }
    blocks.push(Block::List("Notes", notes));
    blocks
}

fn on_ranks(ranks: u32) -> String {
    format!(" on {}", counted(ranks.into(), "rank"))
}

fn split_at_cache(fit: &Fit) -> Option<String> {
    let cache = fit.models.iter().find_map(|model| model.cache)?;
    let rivals =
        fit.cache_trials.iter().filter(|trial| trial.cache != cache && trial.reason.is_none());
    let rivals = rivals.map(|trial| cache_name(trial.cache)).join(" and ");
    let beats = if rivals.is_empty() { "" } else { ", which beats " };
    Some(format!("Gunawan-Cai is split at the cache {}{beats}{rivals}.", cache_name(cache)))
}

fn basis(fit: &Fit) -> String {
    let mut text = format!("From {}", counted(fit.measurements, "time"));
    if let sizes @ 2.. = by_size(fit).len() {
        let (smallest, largest) = fit.measured_bytes().into_inner();
        text +=
            &format!(" in {sizes} sizes, {} to {}", round_bytes(smallest), round_bytes(largest));
    }
    if let counts @ [fewest, .., most] = &fit.rank_counts()[..] {
        let [fewest, most] = [*fewest, *most].map(|ranks| count(ranks.into()));
        text += &format!(", on {} numbers of ranks, {fewest} to {most}", counts.len());
    }
    text + "."
}

fn predicted(fit: &Fit, Prediction { at, extrapolated }: Prediction) -> String {
    let ranks = match fit.ranks {
        Some(ranks) if fit.rank_counts().len() > 1 => &on_ranks(ranks),
        ranks if at.ranks.is_some() && at.ranks != ranks => ", whatever the number of ranks",
        _ => "",
    };
    let caveat = ". This is extrapolated beyond what was measured, and the intervals hold only if the law does";
    format!("Predicted for {}{ranks}{}:", bytes(at.bytes), if extrapolated { caveat } else { "" })
}

fn usage(Usage { total, usable, skipped }: Usage) -> Block {
    let mut text = format!("{} of {} were usable.", count(usable), counted(total, "message"));
    let reasons =
        skipped.reasons().iter().map(|(n, why)| format!("{} {why}", count(*n))).join("; ");
    text.extend((!reasons.is_empty()).then(|| format!(" Not used: {reasons}.")));
    Block::Paragraph(text)
}

fn listed(all: &[impl ToString], most: usize) -> String {
    let more = (all.len() > most).then(|| format!("and {} more", all.len() - most));
    all.iter().take(most).map(ToString::to_string).chain(more).join(", ")
}

fn hints(fitted: &Fitted) -> Option<Block> {
    let tests = listed(&fitted.other_tests, LISTED);
    let ranks = listed(&fitted.main.other_ranks, LISTED);
    let flags = [("--test", tests), ("--ranks", ranks)];
    let offered = flags.iter().filter(|(_, choices)| !choices.is_empty());
    let items = offered.map(|(flag, choices)| format!("with {flag}: {choices}")).collect_vec();
    (!items.is_empty()).then_some(Block::List("Also measured", items))
}

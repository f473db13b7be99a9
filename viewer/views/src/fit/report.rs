//! What `fit` prints, as blocks that each format sets in its own way.

use rankscope_display::markup::Markup;
use rankscope_display::table::Sheet;
use rankscope_models::from_trace::{Fitted, Usage};
use rankscope_models::{Fit, Prediction, SizeClass, Test, TestFit, TestKind};
use rankscope_text::format::{bytes, count, round_bytes};

use super::{cache_name, sheets};
use crate::text::{WIDTH, hanging, paragraphs};
use crate::words::counted;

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
    let mut blocks = blocks(fitted);
    if markup.is_none() {
        blocks.extend(hints(fitted));
    }
    paragraphs(blocks.into_iter().map(|block| match markup {
        None => plain(block),
        Some(markup) => marked_up(block, markup),
    }))
}

fn plain(block: Block) -> Vec<String> {
    match block {
        Block::Title(text) | Block::Paragraph(text) => hanging("", &text, WIDTH),
        Block::Table(sheet) => {
            // A formula is no use cut short.
            let lines = sheet.lines(WIDTH);
            if lines.concat().contains('·') { sheet.lines(2 * WIDTH) } else { lines }
        }
        Block::List(title, items) => [title.to_owned()]
            .into_iter()
            .chain(items.iter().flat_map(|item| hanging("- ", item, WIDTH)))
            .collect(),
    }
}

fn marked_up(block: Block, markup: Markup) -> Vec<String> {
    let text = |text: &str| markup.text(text);
    match (block, markup) {
        (Block::Title(title), Markup::Markdown) => vec![format!("### {}", text(&title))],
        (Block::Title(title), Markup::Latex) => {
            vec![format!(r"\noindent\textbf{{{}}}", text(&title))]
        }
        (Block::Paragraph(words), Markup::Markdown) => vec![text(&words)],
        (Block::Paragraph(words), Markup::Latex) => {
            vec![format!(r"\medskip\noindent {}", text(&words))]
        }
        (Block::Table(sheet), Markup::Markdown) => markup.table(&sheet),
        (Block::Table(sheet), Markup::Latex) => {
            let is_wide =
                sheet.lines(2 * WIDTH).iter().any(|line| line.chars().count() > WIDE_FOR_LATEX);
            let start =
                format!(r"\medskip\noindent{{{}", if is_wide { r"\footnotesize" } else { "" });
            [vec![start + "%"], markup.table(&sheet), vec!["}".to_owned()]].concat()
        }
        (Block::List(title, items), Markup::Markdown) => [format!("{title}:"), String::new()]
            .into_iter()
            .chain(items.iter().map(|it| format!("- {}", text(it))))
            .collect(),
        (Block::List(title, items), Markup::Latex) => {
            let start =
                [format!(r"\medskip\noindent {}:", text(title)), r"\begin{itemize}".to_owned()];
            let items = items.iter().map(|it| format!(r"\item {}", text(it)));
            start.into_iter().chain(items).chain([r"\end{itemize}".to_owned()]).collect()
        }
    }
}

pub fn blocks(fitted: &Fitted) -> Vec<Block> {
    let mut blocks: Vec<_> = fitted.all().flat_map(of_test).collect();
    if let slow @ [_, ..] = &fitted.slow_pairs[..] {
        let shown = if slow.len() > SLOW_PAIRS {
            format!("; the worst {SLOW_PAIRS} are")
        } else {
            String::new()
        };
        blocks.push(Block::Paragraph(format!(
            "Much slower than the model: {} of ranks{shown}",
            counted(slow.len() as u64, "pair")
        )));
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
    let ranks = fit.ranks.filter(|&it| *kind != TestKind::Message || it != 2);
    let ranks = ranks.map(|it| format!(" on {}", counted(it.into(), "rank"))).unwrap_or_default();
    let law =
        if *fit.measured_bytes().end() == 0 { "latency" } else { "latency + size / bandwidth" };
    let mut blocks = vec![
        Block::Title(format!("{subject}{ranks} = {law}")),
        Block::Table(sheets::parameters(fit)),
        Block::Table(sheets::scaling(fit)),
        Block::Table(sheets::errors(fit)),
        Block::Paragraph(format!(
            "Best: {}, by the error on what was left out of the fit. {}",
            fit.best,
            basis(fit)
        )),
    ];
    if let Some(prediction) = fit.at {
        blocks.extend([
            Block::Paragraph(predicted(fit, prediction)),
            Block::Table(sheets::predictions(fit)),
        ]);
    }
    let split = fit.models.iter().find_map(|model| model.cache).map(|cache| {
        let others =
            fit.cache_trials.iter().filter(|trial| trial.cache != cache && trial.reason.is_none());
        let others: Vec<_> = others.map(|trial| cache_name(trial.cache)).collect();
        let rivals = if others.is_empty() {
            String::new()
        } else {
            format!(", which beats {}", others.join(" and "))
        };
        format!("Gunawan-Cai is split at the cache {}{rivals}.", cache_name(cache))
    });
    let left_out = fit
        .left_out
        .iter()
        .map(|it| format!("{} is left out: {}. For it, {}.", it.name, it.reason, it.advice));
    let more = (notes.len() > NOTES)
        .then(|| format!("There are {} more in the JSON.", notes.len() - NOTES));
    blocks.push(Block::List(
        "Notes",
        notes.iter().take(NOTES).cloned().chain(more).chain(split).chain(left_out).collect(),
    ));
    blocks
}

fn basis(fit: &Fit) -> String {
    let sizes =
        fit.points.chunk_by(|a, b| SizeClass::of(a.bytes) == SizeClass::of(b.bytes)).count();
    let mut text = format!("From {}", counted(fit.samples, "time"));
    if sizes > 1 {
        let (smallest, largest) = fit.measured_bytes().into_inner();
        text +=
            &format!(" in {sizes} sizes, {} to {}", round_bytes(smallest), round_bytes(largest));
    }
    if let counts @ [fewest, .., most] = &fit.rank_counts()[..] {
        text += &format!(
            ", on {} numbers of ranks, {} to {}",
            counts.len(),
            count((*fewest).into()),
            count((*most).into())
        );
    }
    text + "."
}

fn predicted(fit: &Fit, Prediction { at, extrapolated }: Prediction) -> String {
    let mut text = format!("Predicted for {}", bytes(at.bytes));
    match fit.ranks {
        Some(ranks) if fit.rank_counts().len() > 1 => {
            text += &format!(" on {}", counted(ranks.into(), "rank"))
        }
        ranks if at.ranks.is_some() && at.ranks != ranks => {
            text += ", whatever the number of ranks"
        }
        _ => {}
    }
    if extrapolated {
        text += ". This is extrapolated beyond what was measured, and the intervals hold only if the law does";
    }
    text + ":"
}

fn usage(Usage { total, usable, skipped }: Usage) -> Block {
    let reasons: Vec<_> =
        skipped.reasons().iter().map(|(n, why)| format!("{} {why}", count(*n))).collect();
    let reasons = if reasons.is_empty() {
        String::new()
    } else {
        format!(" Not used: {}.", reasons.join("; "))
    };
    Block::Paragraph(format!(
        "{} of {} were usable.{reasons}",
        count(usable),
        counted(total, "message")
    ))
}

fn hints(fitted: &Fitted) -> Option<Block> {
    let tests = Vec::from_iter(fitted.other_tests.iter().take(LISTED).map(Test::to_string));
    let ranks = Vec::from_iter(fitted.main.other_ranks.iter().take(LISTED).map(u32::to_string));
    let flags = [("--test", tests), ("--ranks", ranks)]
        .into_iter()
        .filter(|(_, choices)| !choices.is_empty());
    let items: Vec<_> =
        flags.map(|(flag, choices)| format!("with {flag}: {}", choices.join(", "))).collect();
    (!items.is_empty()).then_some(Block::List("Also measured", items))
}

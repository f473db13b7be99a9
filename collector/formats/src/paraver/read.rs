//! Imports a Paraver trace in two passes: from the text into a sorter, and from there rank by rank.

use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rankscope_text::decode;
use rankscope_trace::{Host, Meta, Rank, Warning};
use rayon::prelude::*;

use super::blocks::Blocks;
use super::comms::Comms;
use super::header::Header;
use super::labels::{Labels, node_names, read_text};
use super::records::{Parser, Survey};
use super::replay::{Context, replay};
use super::{companion, paths};
use crate::FormatError;
use crate::import::{self, Outline, PartBuilder};
use crate::sorter::Sorter;

/// Each holds a block and its records, about 25 MiB.
const MOST_PARSERS: usize = 4;

pub fn import(path: &Path, dir: &Path) -> Result<Meta, FormatError> {
    let mut blocks = Blocks::open(path)?;
    let header = &header(path, blocks.peek()?)?;
    let mut outline = Outline {
        start_unix_ns: header.start_unix_ns,
        last_ns: header.end_ns,
        ranks: header.ranks.clone(),
        programs: (1..=header.applications.len())
            .map(|number| format!("application {number}"))
            .collect(),
        ..Outline::default()
    };
    let labels = &read_companions(path, &mut outline)?;
    let sorter = &Sorter::create_in(dir)?;
    let survey = sort(path, header, blocks, sorter)?;
    outline.warnings.extend(survey.warnings);
    let comms = &Comms::of(header, survey.declared, &survey.used_comms, &mut outline);
    let context = Context { header, labels, comms, threads: &survey.threads };
    let read = |mut ranks: Range<u32>, part: &mut PartBuilder| {
        Ok(ranks.try_for_each(|rank| replay(&context, Rank(rank), sorter.read(rank), part))?)
    };
    import::import(outline, dir, read, |site, key| paths::site(labels, site, key))
}

fn header(path: &Path, block: &[u8]) -> Result<Header, FormatError> {
    let refused = |cause: &str, fix| FormatError::file(path, cause, fix);
    let line = decode(&block[..memchr::memchr(b'\n', block).unwrap_or(block.len())]);
    match block {
        [] => Err(refused("it is empty", "copy the trace again")),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Err(refused("it is saved as UTF-16", "convert it with `iconv -f UTF-16 -t UTF-8`"))
        }
        _ if line.trim().contains('\r') => {
            let fix = "convert it with `tr '\\r' '\\n'`";
            Err(refused("its lines end with a carriage return alone", fix))
        }
        _ => Header::parse(&line).map_err(|cause| {
            refused(&format!("line 1: {cause}"), "correct the header, or copy the trace again")
        }),
    }
}

fn read_companions(path: &Path, outline: &mut Outline) -> Result<Labels, FormatError> {
    let [pcf, row] = ["pcf", "row"].map(|kind| companion(path, kind));
    let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    let labels = read_text(&pcf)?.map(|text| Labels::parse(&text));
    let rows = read_text(&row)?;
    let names = node_names(rows.as_deref().unwrap_or_default());
    let last_host = outline.ranks.iter().map(|rank| rank.host as usize).max().unwrap_or(0);
    for host in 0..=last_host {
        let name =
            names.get(host).map_or_else(|| format!("node {}", host + 1), |&name| name.into());
        outline.hosts.push(Host { name, ..Host::default() });
    }
    let unreadable =
        |(first_line, all)| Warning::UnreadableLabels { file: name(&pcf), first_line, all };
    outline.warnings.extend(match &labels {
        Some(labels) => labels.skipped.map(unreadable),
        None => Some(Warning::NoLabels { file: name(&pcf) }),
    });
    outline.warnings.extend(rows.is_none().then(|| Warning::NoNodeNames { file: name(&row) }));
    Ok(labels.unwrap_or_default())
}

fn sort(
    path: &Path,
    header: &Header,
    blocks: Blocks,
    sorter: &Sorter,
) -> Result<Survey, FormatError> {
    let blocks = Mutex::new(blocks);
    let lock = || blocks.lock().unwrap_or_else(PoisonError::into_inner);
    // In a closure, so that the lock is not held while the block is parsed.
    let next = |block: &mut Vec<u8>| lock().read(block);
    let bad_line = |(line, cause)| FormatError::Line { path: path.to_owned(), line, cause };
    let work = || {
        let mut parser = Parser::new(header);
        let mut block = Vec::new();
        while let Some(line) = next(&mut block)? {
            parser.parse(&block, line).map_err(bad_line)?;
            sorter.add_in_order(&mut parser.batch, line)?;
        }
        Ok(parser.survey)
    };
    let parsers = (0..rayon::current_num_threads().min(MOST_PARSERS)).into_par_iter();
    let mut results: Vec<Result<_, FormatError>> =
        parsers.map(|_| work().inspect_err(|_| lock().stop())).collect();
    results.sort_by_key(|result| match result {
        Err(FormatError::Line { line, .. }) => *line,
        _ => u64::MAX,
    });
    let mut survey = Survey::new(header);
    results.into_iter().try_for_each(|result| result.map(|of_parser| survey.absorb(of_parser)))?;
    survey.warnings.extend(lock().is_cut_off.then_some(Warning::GzipCutOff));
    Ok(survey)
}

//! Imports a Paraver trace in two passes: from the text into a sorter, and from there rank by rank.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Host, Label, Meta, Rank};
use rayon::prelude::*;

use super::blocks::Blocks;
use super::comms::Comms;
use super::companion;
use super::header::Header;
use super::labels::{Labels, node_names, read_text};
use super::numbers::{CALLER, CALLER_LINE, FIRST_CALLER};
use super::records::{Parser, Survey};
use super::replay::{Known, replay};
use crate::FormatError;
use crate::import::{self, Outline, Sites, Tables};
use crate::sorter::{Batch, Sorter};

/// Each holds a block and its records, about 25 MiB.
const MOST_PARSERS: usize = 4;

pub fn import(path: &Path, dir: &Path) -> Result<Meta, FormatError> {
    let (mut blocks, mut first) = (Blocks::open(path)?, Vec::new());
    blocks.read(&mut first)?;
    let header = &header(path, &first)?;
    let mut outline = Outline {
        start_unix_ns: header.start_unix_ns,
        last_ns: header.end_ns,
        ranks: header.ranks.clone(),
        ..Outline::default()
    };
    let labels = &read_companions(path, header, &mut outline)?;
    let sorter = &Sorter::create_in(dir)?;
    let survey = sort(path, header, (blocks, first), sorter)?;
    outline.warnings.extend(survey.warnings);
    outline
        .warnings
        .extend(survey.has_samples.then(|| "the samples' call stacks are left out".to_owned()));
    let comms = &Comms::of(header, survey.declared, &survey.used_comms, &mut outline);
    let known = Known { header, labels, comms, lanes: &survey.lanes, sites: Sites::default() };
    let read = |mut ranks: std::ops::Range<u32>, tables: &mut Tables| {
        Ok(ranks.try_for_each(|rank| replay(&known, Rank(rank), sorter.read(rank), tables))?)
    };
    import::import(outline, dir, read, || frames(&known.sites, labels))
}

fn header(path: &Path, block: &[u8]) -> Result<Header, FormatError> {
    let line =
        String::from_utf8_lossy(&block[..memchr::memchr(b'\n', block).unwrap_or(block.len())]);
    let (cause, fix) = match block {
        [] => ("it is empty".to_owned(), "copy the trace again"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            ("it is saved as UTF-16".to_owned(), "convert it with `iconv -f UTF-16 -t UTF-8`")
        }
        _ if line.trim().contains('\r') => (
            "its lines end with a carriage return alone".to_owned(),
            "convert it with `tr '\\r' '\\n'`",
        ),
        _ => match Header::parse(&line) {
            Ok(header) => return Ok(header),
            Err(cause) => {
                (format!("line 1: {cause}"), "correct the header, or copy the trace again")
            }
        },
    };
    Err(FormatError::file(path, cause, fix))
}

fn read_companions(
    path: &Path,
    header: &Header,
    outline: &mut Outline,
) -> Result<Labels, FormatError> {
    let [pcf, row] = ["pcf", "row"].map(|kind| companion(path, kind));
    let (labels, rows) = (read_text(&pcf)?.map(|text| Labels::parse(&text)), read_text(&row)?);
    let [pcf, row] = [&pcf, &row].map(|path| path.file_name().unwrap_or_default().display());
    let (names, hosts) = (
        node_names(rows.as_deref().unwrap_or_default()),
        header.ranks.iter().map(|it| it.host as usize).max(),
    );
    let host = |index: usize| Host {
        name: names.get(index).map_or_else(|| format!("node {}", index + 1), |it| (*it).to_owned()),
        ..Host::default()
    };
    outline.hosts = (0..=hosts.unwrap_or(0)).map(host).collect();
    outline.programs =
        (1..=header.applications.len()).map(|number| format!("application {number}")).collect();
    let warnings = [
        labels.is_none().then(|| format!("{pcf} is missing or empty, so call sites are lost, events have numbers, and MPI calls have Extrae's usual names")),
        labels.as_ref().and_then(|it| it.skipped).map(|(line, all)| format!("{pcf}: line {line} does not begin with the numbers that its block needs; {all} such labels are left out")),
        rows.is_none().then(|| format!("{row} is missing or empty, so nodes have numbers for names")),
    ];
    outline.warnings.extend(warnings.into_iter().flatten());
    Ok(labels.unwrap_or_default())
}

fn sort(
    path: &Path,
    header: &Header,
    (blocks, first): (Blocks, Vec<u8>),
    sorter: &Sorter,
) -> Result<Survey, FormatError> {
    let input = Mutex::new((blocks, Some(first)));
    let lock = || input.lock().unwrap_or_else(PoisonError::into_inner);
    let next = |block: &mut Vec<u8>| match &mut *lock() {
        (_, first @ Some(_)) => Ok(first.take().map(|first| *block = first).map(|()| 1)),
        (blocks, None) => blocks.read(block),
    };
    let work = || {
        let (mut parser, mut block) = (
            Parser {
                header,
                survey: Survey::new(header),
                batch: Batch::default(),
                last_state: Default::default(),
            },
            Vec::new(),
        );
        while let Some(line) = next(&mut block)? {
            parser.parse(&block, line).map_err(|(line, cause)| FormatError::Line {
                path: path.to_owned(),
                line,
                cause,
            })?;
            sorter.add_in_order(&mut parser.batch, line)?;
        }
        Ok(parser.survey)
    };
    let parsers = (0..rayon::current_num_threads().min(MOST_PARSERS)).into_par_iter();
    let mut results: Vec<Result<_, FormatError>> =
        parsers.map(|_| work().inspect_err(|_| lock().0.stop())).collect();
    results.sort_by_key(|result| match result {
        Err(FormatError::Line { line, .. }) => *line,
        _ => u64::MAX,
    });
    let mut survey = Survey::new(header);
    results.into_iter().try_for_each(|result| result.map(|it| survey.absorb(it)))?;
    survey.warnings.extend(
        lock().0.is_cut_off.then(|| {
            "the compressed file is cut off, so the rest of the trace is missing".to_owned()
        }),
    );
    Ok(survey)
}

/// A site's key has the values of the function and of the line for each level.
fn frames(sites: &Sites, labels: &Labels) -> Vec<SiteFrame> {
    let mut frames = Vec::new();
    for (site, key) in sites.all() {
        let levels = (0..).zip(key.chunks_exact(2)).filter_map(|(level, values)| {
            let label = |first: u64, value| {
                labels.of_value(first + level, value).filter(|_| value >= FIRST_CALLER)
            };
            let function = label(CALLER, values[0]).map(Label::from);
            // `71 (halo.c, app)`
            let (line, place) = label(CALLER_LINE, values[1])
                .and_then(|it| it.strip_suffix(')')?.split_once(" ("))
                .unzip();
            let line = line.and_then(|it| it.parse().ok()).filter(|&it| it > 0);
            let (file, module) = place.map(|it| it.rsplit_once(", ").unwrap_or((it, ""))).unzip();
            let module =
                module.filter(|_| line.is_some()).or(file).map(Label::from).or(function)?;
            Some(SiteFrame {
                site,
                depth: 0,
                function,
                file: line.and(file).map(Label::from),
                line,
                module,
                offset: 0,
            })
        });
        frames.extend((0..).zip(levels).map(|(depth, frame)| SiteFrame { depth, ..frame }));
    }
    frames
}

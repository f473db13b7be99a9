//! The summary's tables.

use std::cmp::Reverse;

use itertools::{Itertools, chain};
use rankscope_display::table::{Listing, Sheet, cut};
use rankscope_profile::{FileRow, PathRow, Profile, RankRow, Step};
use rankscope_text::format::{bytes, count, seconds};
use rankscope_trace::Category;

use super::code::{blocked, running};
use super::devices::{copies, gpus, kernels};
use crate::text::Detail;
use crate::words::{self, or_blank, percent};

/// A short list leaves out the files below both: a share of one rank's time, and a size.
const LEAST_FILE_SHARE: f64 = 0.01;
const LEAST_BYTES: u64 = 1 << 20;
/// What the numbers leave of a line.
const PATH_WIDTH: usize = 61;

pub fn sheets(profile: &Profile, detail: Detail) -> [Sheet; 16] {
    [
        never_returned,
        gpus,
        kernels,
        copies,
        running,
        blocked,
        files,
        functions,
        sites,
        call_paths,
        computation,
        regions,
        communicators,
        ranks,
        pairs,
        collectives,
    ]
    .map(|of| of(profile, detail))
}

fn never_returned(profile: &Profile, detail: Detail) -> Sheet {
    detail
        .listing(&profile.never_returned, "call")
        .text("Never returned", |call| call.function)
        .number("Rank", |call| call.rank)
        .number("Peer", |call| or_blank(call.peer.map(words::or_any)))
        .number("Entered at", |call| seconds(call.since_s))
        .number("Lasted", |call| words::at_least(call.at_least_s))
        .text("Site", |call| or_blank(call.site.as_ref()))
        .sheet()
}

fn is_listed(category: Category, detail: Detail) -> bool {
    detail == Detail::All || category != Category::Lifecycle
}

fn functions(profile: &Profile, detail: Detail) -> Sheet {
    let (listed, apart): (Vec<_>, Vec<_>) =
        profile.functions.iter().partition(|row| is_listed(row.category, detail));
    let time = seconds(apart.iter().map(|row| row.cost.time_s).sum());
    let remark = match profile.predicted {
        true => Some("Start-up and shutdown are not predicted.".to_owned()),
        false => apart
            .first()
            .map(|_| format!("Start-up and shutdown took another {time} over all ranks.")),
    };
    let listing = detail.listing(listed, "function").text("Function", |row| row.name);
    words::cost_columns(listing, profile.library_kind, |row| row.cost).remarks(remark).sheet()
}

fn sites(profile: &Profile, detail: Detail) -> Sheet {
    let known = profile.sites.iter().filter(|row| row.site.is_some());
    let listed = known.filter(|row| is_listed(row.category, detail));
    // It shares its room with the call paths.
    match profile.call_paths.is_empty() {
        true => detail.listing(listed, "site"),
        false => detail.short_listing(listed, "site"),
    }
    .text("Call site", |row| or_blank(row.label.as_ref()))
    .text("In", words::caller)
    .text("Function", |row| row.function)
    .number("Calls", |row| count(row.cost.calls))
    .number("Time", |row| words::time(row.cost, 1))
    .sheet()
}

fn files(profile: &Profile, detail: Detail) -> Sheet {
    let matters = |row: &&FileRow| {
        detail == Detail::All
            || row.spread.max_s >= LEAST_FILE_SHARE * profile.duration_s && row.mpi_s < row.time_s
            || row.bytes_read.max(row.bytes_written) >= LEAST_BYTES
    };
    let most = if detail == Detail::Brief { detail.rows() / 2 } else { detail.rows() };
    let listed = profile.files.iter().filter(matters).take(most).collect_vec();
    let more =
        detail.more(profile.files.len() - listed.len(), "file").filter(|_| !listed.is_empty());
    words::file_columns(Listing::of(listed)).remarks(more).sheet()
}

fn call_paths(profile: &Profile, detail: Detail) -> Sheet {
    let step = |Step { function, line }: &Step| {
        let number = line.as_deref().and_then(|line| line.rfind(':').map(|at| &line[at..]));
        words::brief_name(function) + number.unwrap_or_default()
    };
    let path = |row: &PathRow| {
        let call = words::short_name(&row.function).to_owned();
        let path = chain!([call], row.path.iter().rev().map(step)).join(" < ");
        let shown = cut(&path, if detail == Detail::Page { usize::MAX } else { PATH_WIDTH });
        // No half of a name is left.
        shown
            .rfind(" < ")
            .filter(|_| shown != path)
            .map_or(shown.clone(), |at| format!("{} <…", &shown[..at]))
    };
    let listed = profile.call_paths.iter().filter(|row| is_listed(row.category, detail));
    detail
        .short_listing(listed, "path")
        .text("Call path", path)
        .number("Calls", |row| count(row.cost.calls))
        .number("Time", |row| words::time(row.cost, 1))
        .sheet()
}

fn computation(profile: &Profile, detail: Detail) -> Sheet {
    let measured = profile.sites.iter().filter(|row| !row.counters.is_empty());
    let sorted = measured.sorted_by_key(|row| Reverse((row.counters.cpu_ns, row.counters.cycles)));
    let listing = detail
        .listing(sorted, "site")
        .text("Computation before", |row| row.label.as_deref().unwrap_or("?"))
        .text("Function", |row| row.function);
    words::counter_columns(listing, "CPU time").sheet()
}

fn regions(profile: &Profile, detail: Detail) -> Sheet {
    let listing = detail
        .listing(&profile.regions, "region")
        .text("Region", |row| row.name)
        .text("Kind", |row| row.kind)
        .number("Count", |row| count(row.count))
        .number("Time", |row| seconds(row.time_s));
    words::spread_columns(listing, |row| row.spread).sheet()
}

/// Where a single one carries all data, the other tables have said it all.
fn communicators(profile: &Profile, detail: Detail) -> Sheet {
    let used = profile
        .communicators
        .iter()
        .filter(|row| row.messages.count > 0 || row.collectives.bytes > 0);
    let are_listed = detail == Detail::All || used.count() > 1;
    detail
        .short_listing(profile.communicators.iter().filter(|_| are_listed), "communicator")
        .text("Communicator", |row| row.name.replace("communicator ", "").replace("from MPI_", ""))
        .number("Ranks", |row| count(row.ranks.into()))
        .number("Calls", |row| count(row.calls))
        .number("Time", |row| seconds(row.time_s))
        .number("Messages", |row| bytes(row.messages.bytes))
        .number("Collectives", |row| bytes(row.collectives.bytes))
        .sheet()
}

/// Of many ranks it lists both extremes: the rank with the least MPI time is often the one that
/// the others wait for.
fn ranks(profile: &Profile, detail: Detail) -> Sheet {
    let mut listed = profile.per_rank.iter().collect_vec();
    if listed.len() > detail.rows() {
        listed.retain(|row| row.mpi_share.is_some());
        listed.sort_by(|a, b| b.mpi_share.unwrap_or(0.0).total_cmp(&a.mpi_share.unwrap_or(0.0)));
        if listed.len() > detail.rows() {
            listed.drain(detail.rows() / 2..listed.len() - detail.rows() / 2);
        }
    }
    let more = detail.more(profile.per_rank.len() - listed.len(), "rank");
    let if_logged = |row: &RankRow, cell: String| or_blank(row.host.as_ref().map(|_| cell));
    Listing::of(listed)
        .number("Rank", |row| row.rank)
        .text("Host", |row| row.host.as_deref().unwrap_or("no log"))
        .text("CPUs", |row| if_logged(row, row.cpus.clone()))
        .number("Calls", |row| if_logged(row, count(row.calls)))
        .number(if profile.library_kind == "MPI" { "In MPI" } else { "In PVM" }, |row| {
            if_logged(row, seconds(row.mpi_time_s))
        })
        .number("Share", |row| or_blank(row.mpi_share.map(percent)))
        .remarks(more.map(|more| more + " (these have the highest and lowest shares)"))
        .sheet()
}

fn pairs(profile: &Profile, detail: Detail) -> Sheet {
    let mut pairs = profile.pairs.iter().collect_vec();
    pairs.sort_by_key(|pair| Reverse((pair.traffic.bytes, pair.traffic.count)));
    detail
        .listing(pairs, "pair")
        .number("From", |pair| pair.src)
        .number("To", |pair| pair.dst)
        .number("Messages", |pair| count(pair.traffic.count))
        .number("Bytes", |pair| bytes(pair.traffic.bytes))
        .sheet()
}

fn collectives(profile: &Profile, detail: Detail) -> Sheet {
    let flows = profile.collectives.flows.iter();
    let listed = flows.filter(|flow| detail == Detail::All || flow.traffic.bytes >= LEAST_BYTES);
    detail
        .short_listing(listed.sorted_by_key(|flow| Reverse(flow.traffic.bytes)), "pair")
        .number("From", |flow| flow.src)
        .number("To", |flow| flow.dst.map_or("each".to_owned(), |dst| dst.to_string()))
        .number("Communicator", |flow| {
            or_blank((profile.communicators.len() > 1).then_some(flow.comm))
        })
        .number("Collectives", |flow| count(flow.traffic.count))
        .number("Bytes", |flow| bytes(flow.traffic.bytes))
        .sheet()
}

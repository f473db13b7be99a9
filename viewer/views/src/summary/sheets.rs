//! The summary's tables.

use std::cmp::Reverse;

use itertools::Itertools;
use rankscope_display::table::{Listing, Sheet};
use rankscope_profile::{Profile, RankRow};
use rankscope_text::format::{bytes, count, seconds};
use rankscope_trace::Category;

use crate::text::Detail;
use crate::words::{self, or_blank, percent};

pub fn sheets(profile: &Profile, detail: Detail) -> [Sheet; 7] {
    [never_returned, functions, sites, computation, regions, ranks, pairs]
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
    words::cost_columns(listing, |row| row.cost).remarks(remark).sheet()
}

fn sites(profile: &Profile, detail: Detail) -> Sheet {
    let known = profile.sites.iter().filter(|row| row.site.is_some());
    detail
        .listing(known.filter(|row| is_listed(row.category, detail)), "site")
        .text("Call site", |row| or_blank(row.label()))
        .text("In", words::caller)
        .text("Function", |row| row.function)
        .number("Calls", |row| count(row.cost.calls))
        .number("Time", |row| words::time(row.cost, 1))
        .sheet()
}

fn computation(profile: &Profile, detail: Detail) -> Sheet {
    let measured = profile.sites.iter().filter(|row| !row.counters.is_empty());
    let sorted = measured.sorted_by_key(|row| Reverse((row.counters.cpu_ns, row.counters.cycles)));
    let listing = detail
        .listing(sorted, "site")
        .text("Computation before", |row| row.label().unwrap_or("?".into()))
        .text("Function", |row| row.function);
    words::counter_columns(listing, "CPU time").sheet()
}

fn regions(profile: &Profile, detail: Detail) -> Sheet {
    detail
        .listing(&profile.regions, "region")
        .text("Region", |row| row.name)
        .text("Kind", |row| row.kind)
        .number("Count", |row| count(row.count))
        .number("Time", |row| seconds(row.time_s))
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
        .number("In MPI", |row| if_logged(row, seconds(row.mpi_time_s)))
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

//! The summary's tables.

use std::cmp::Reverse;

use rankscope_display::table::Column::{Number, Text};
use rankscope_profile::{Profile, RankRow};
use rankscope_text::format::{self, count, seconds};
use rankscope_trace::Category;

use crate::text::{Detail, Section, section};
use crate::words;

pub fn never_returned(profile: &Profile, detail: Detail) -> Section {
    let columns = [
        Text("Never returned"),
        Number("Rank"),
        Number("Peer"),
        Number("Entered at"),
        Text("Site"),
    ];
    section(&columns, &profile.never_returned, detail, "call", |call| {
        vec![
            call.function.to_string(),
            call.rank.to_string(),
            call.peer.map(words::or_any).unwrap_or_default(),
            seconds(call.since_s),
            call.site.clone().unwrap_or_default(),
        ]
    })
}

pub fn functions(profile: &Profile, detail: Detail) -> Section {
    let columns = [
        Text("Function"),
        Number("Calls"),
        Number("Time"),
        Number("Of MPI"),
        Number("Mean"),
        Number("Bytes"),
    ];
    let (apart, listed): (Vec<_>, Vec<_>) = profile
        .functions
        .iter()
        .partition(|row| detail != Detail::All && row.category == Category::Lifecycle);
    let mut table = section(&columns, &listed, detail, "function", |row| {
        vec![
            row.name.to_string(),
            count(row.cost.calls),
            seconds(row.cost.time_s),
            words::percent(row.cost.share),
            words::mean_time(&row.cost),
            words::bytes(row.cost.bytes),
        ]
    });
    if !apart.is_empty() {
        let time = seconds(apart.iter().map(|row| row.cost.time_s).sum());
        table.remarks.push(format!("Start-up and shutdown took another {time} over all ranks."));
    }
    table
}

pub fn sites(profile: &Profile, detail: Detail) -> Section {
    let columns =
        [Text("Call site"), Text("In"), Text("Function"), Number("Calls"), Number("Time")];
    let known = profile.sites.iter().filter(|row| row.site.is_some());
    let listed: Vec<_> =
        known.filter(|row| detail == Detail::All || row.category != Category::Lifecycle).collect();
    section(&columns, &listed, detail, "site", |row| {
        vec![
            row.site.clone().unwrap_or_default(),
            row.caller.map(|name| format::caller(&name).to_owned()).unwrap_or_default(),
            row.function.to_string(),
            count(row.cost.calls),
            seconds(row.cost.time_s),
        ]
    })
}

pub fn computation(profile: &Profile, detail: Detail) -> Section {
    let columns = [
        Text("Computation before"),
        Text("Function"),
        Number("CPU time"),
        Number("Switches"),
        Number("Instr."),
        Number("Cycles"),
    ];
    let mut listed: Vec<_> = profile.sites.iter().filter(|row| !row.counters.is_empty()).collect();
    listed.sort_by_key(|row| Reverse((row.counters.cpu_ns, row.counters.cycles)));
    section(&columns, &listed, detail, "site", |row| {
        let site = row.site.clone().unwrap_or_else(|| "?".to_owned());
        [site, row.function.to_string()].into_iter().chain(words::counters(&row.counters)).collect()
    })
}

pub fn regions(profile: &Profile, detail: Detail) -> Section {
    let columns = [Text("Region"), Text("Kind"), Number("Count"), Number("Time")];
    section(&columns, &profile.regions, detail, "region", |row| {
        vec![row.name.to_string(), row.kind.to_string(), count(row.count), seconds(row.time_s)]
    })
}

/// Of many ranks it lists both extremes: the rank with the least MPI time is often the one that
/// the others wait for.
pub fn ranks(profile: &Profile, detail: Detail) -> Section {
    let columns = [
        Number("Rank"),
        Text("Host"),
        Text("CPUs"),
        Number("Calls"),
        Number("In MPI"),
        Number("Share"),
    ];
    let mut listed: Vec<_> = profile.per_rank.iter().collect();
    if listed.len() > detail.rows() {
        listed.retain(|row| row.mpi_share.is_some());
        listed.sort_by(|a, b| b.mpi_share.unwrap_or(0.0).total_cmp(&a.mpi_share.unwrap_or(0.0)));
        if listed.len() > detail.rows() {
            listed.drain(detail.rows() / 2..listed.len() - detail.rows() / 2);
        }
    }
    let mut table = section(&columns, &listed, Detail::All, "rank", |row| rank_cells(row));
    if let hidden @ 1.. = profile.per_rank.len() - listed.len() {
        table.remarks.push(format!(
            "{} (these have the highest and lowest shares)",
            detail.more(hidden, "rank")
        ));
    }
    table
}

fn rank_cells(row: &RankRow) -> Vec<String> {
    let mut cells = vec![row.rank.to_string(), row.host.as_deref().unwrap_or("no log").to_owned()];
    let (time, share) = (seconds(row.mpi_time_s), words::percent(row.mpi_share));
    let measured = [row.cpus.clone(), count(row.calls), time, share];
    cells.extend(if row.host.is_some() { measured } else { Default::default() });
    cells
}

pub fn pairs(profile: &Profile, detail: Detail) -> Section {
    let columns = [Number("From"), Number("To"), Number("Messages"), Number("Bytes")];
    let mut listed: Vec<_> = profile.pairs.iter().collect();
    listed.sort_by_key(|pair| Reverse((pair.traffic.bytes, pair.traffic.count)));
    section(&columns, &listed, detail, "pair", |pair| {
        vec![
            pair.src.to_string(),
            pair.dst.to_string(),
            count(pair.traffic.count),
            format::bytes(pair.traffic.bytes),
        ]
    })
}

//! Turns the races that each process logged, by address, into one entry for each pair of lines.

use rankscope_rawlog::definition::RacingAccess;
use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Access, DataRace};
use rustc_hash::FxHashMap;

use crate::run::Run;

/// `None` unless some rank was instrumented.
pub fn data_races(run: &Run) -> Option<Vec<DataRace>> {
    let innermost = run.code.sites.iter().filter(|frame| frame.depth == 0);
    let frames: FxHashMap<u32, &SiteFrame> = innermost.map(|frame| (frame.site, frame)).collect();
    let mut all: Option<Vec<DataRace>> = None;
    for (rank, log) in run.numbering.traced() {
        let Some(races) = &log.defined.races else { continue };
        let (all, mut by_lines) = (all.get_or_insert_default(), FxHashMap::default());
        let frame = |access: &RacingAccess| {
            run.code.local_sites[rank].get(&access.site).and_then(|site| frames.get(site)).copied()
        };
        for race in races.values() {
            let both = [&race.earlier, &race.later];
            let accesses = both.map(|access| describe(access, frame(access)));
            // Files of one name may lie in several folders.
            let mut lines = [0, 1].map(|side| {
                let file = frame(both[side]).and_then(|frame| frame.file);
                (file.map(|file| file.to_string()), accesses[side].site.clone())
            });
            lines.sort();
            let index = *by_lines.entry(lines).or_insert_with(|| {
                let time_ns = run.clocks.of_rank(rank).ns(race.ticks);
                all.push(DataRace { rank: rank as u32, accesses, time_ns, count: 0, first: false });
                all.len() - 1
            });
            all[index].count = all[index].count.saturating_add(race.count);
            all[index].first |= race.first;
        }
    }
    all
}

fn describe(access: &RacingAccess, frame: Option<&SiteFrame>) -> Access {
    // The compiler gives line 0 to code that belongs to none.
    let location = |&frame: &SiteFrame| {
        SiteFrame { line: frame.line.filter(|&line| line > 0), ..frame }.location()
    };
    Access {
        is_write: access.is_write,
        call: Some(access.call.clone()).filter(|call| !call.is_empty()),
        site: frame.map_or("unknown".to_owned(), location),
        function: frame.and_then(|frame| frame.function).map(|function| function.to_string()),
    }
}

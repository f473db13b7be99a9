//! The names and values at the top of the summary.

use rankscope_profile::crowding::Crowding;
use rankscope_profile::{ClockRow, MessageTotals, Profile};
use rankscope_text::format::{bytes, count, seconds};

use crate::text::Detail;
use crate::words::{self, counted, percent};

const PROGRAMS: usize = 3;
/// The one fact that is told in sentences, which must not be cut.
pub const CROWDED: &str = "Crowded";

pub fn facts(profile: &Profile, detail: Detail) -> Vec<(&'static str, String)> {
    let shown = if detail == Detail::All { usize::MAX } else { PROGRAMS };
    let programs = profile.programs.iter().take(shown);
    let mut facts = Vec::from_iter(programs.map(|program| ("Program", program.clone())));
    let more = detail.more(profile.programs.len().saturating_sub(shown), "program");
    facts.extend(more.map(|more| ("", more)));
    facts.push(("Ranks", ranks(profile)));
    facts.extend(profile.selection.iter().map(|selected| ("Selected", words::selection(selected))));
    facts.push(("Duration", duration(profile)));
    if profile.predicted {
        facts.push(("Times", "predicted, not measured".to_owned()));
    }
    if let Some(Crowding { rank, share, reason }) = &profile.crowding {
        let text =
            format!("rank {rank} had no processor for {} of the run. {reason}", percent(*share));
        facts.push((CROWDED, text));
    }
    if !profile.complete {
        facts.push(("Trace", format!("incomplete: {}", words::PARTIAL)));
    }
    if profile.filtered {
        facts.push(("Filter", "the calls that it left out count as computation".to_owned()));
    }
    let MessageTotals { traffic, unmatched, uncertain, untraced } = profile.messages;
    let messages = format!("{} point-to-point, {}", count(traffic.count), bytes(traffic.bytes));
    if profile.profile_only {
        facts.push(("Messages", messages));
        facts.push(("Profile", "totals only; a rank's MPI time is its busiest thread's".into()));
        return facts;
    }
    if profile.clocks.len() > 1 && !profile.predicted {
        facts.push(("Clocks", clocks(&profile.clocks[1..])));
    }
    facts.push(("Messages", format!("{messages}, {} unmatched", count(unmatched))));
    let unseen = profile.totals_from_s.map_or("received untraced", |_| "only counted, not matched");
    for (messages, what) in [(uncertain, "paired by a guess"), (untraced, unseen)] {
        facts.extend((messages > 0).then(|| ("", format!("{} {what}", count(messages)))));
    }
    facts
}

fn ranks(profile: &Profile) -> String {
    let hosts = match &profile.clocks[..] {
        [only] => only.host.clone(),
        hosts => counted(hosts.len() as u64, "host"),
    };
    let ranks = format!("{} on {hosts}", count(profile.ranks as u64));
    match profile.per_rank.iter().filter(|rank| rank.host.is_none()).count() {
        0 => ranks,
        missing => format!("{ranks}; {} left no log", count(missing as u64)),
    }
}

fn duration(profile: &Profile) -> String {
    let (duration, library) = (seconds(profile.duration_s), profile.library_kind);
    let traced_s = profile.per_rank.iter().map(|rank| rank.traced_s).fold(0.0, f64::max);
    match profile.mpi_share.map(percent) {
        // `analyze` gives that time as the run's.
        Some(share) if traced_s < 0.99 * profile.duration_s => {
            format!("{duration}; of the {} traced, {share} in {library}", seconds(traced_s))
        }
        Some(share) => format!("{duration}, {share} of it in {library}"),
        None => duration,
    }
}

fn clocks(hosts: &[ClockRow]) -> String {
    let worst_s = hosts.iter().filter_map(|host| host.uncertainty_s).fold(0.0, f64::max);
    match hosts.iter().filter(|host| host.uncertainty_s.is_none()).count() {
        0 => format!("aligned to within {}", seconds(worst_s)),
        unknown => format!("uncertainty unknown on {}", counted(unknown as u64, "host")),
    }
}

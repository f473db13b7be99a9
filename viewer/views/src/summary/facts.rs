//! The lines at the top of the summary.

use rankscope_display::table::shortened;
use rankscope_profile::{ClockRow, MessageTotals, Profile, Traffic};
use rankscope_text::format;

use super::WIDTH;
use crate::text::Detail;
use crate::words::{counted, percent};

const NAME_WIDTH: usize = 10;
const PROGRAMS: usize = 3;

pub fn lines(profile: &Profile, detail: Detail) -> Vec<String> {
    let line = |(name, value): (&str, String)| {
        format!("{name:NAME_WIDTH$}{}", shortened(&format::printable(&value), WIDTH - NAME_WIDTH))
    };
    facts(profile, detail).into_iter().map(line).collect()
}

/// Names and values.
pub fn facts(profile: &Profile, detail: Detail) -> Vec<(&'static str, String)> {
    let shown = if detail == Detail::All { usize::MAX } else { PROGRAMS };
    let mut facts: Vec<_> =
        profile.programs.iter().take(shown).map(|program| ("Program", program.clone())).collect();
    if profile.programs.len() > shown {
        facts.push(("", detail.more(profile.programs.len() - shown, "program")));
    }
    facts.push(("Ranks", ranks(profile)));
    facts.extend(profile.selection.as_ref().map(|it| ("Selected", crate::text::selection(it))));
    facts.push(("Duration", duration(profile)));
    if !profile.complete {
        facts.push(("Trace", "incomplete: a rank's log is missing or ends early".to_owned()));
    }
    if profile.filtered {
        facts.push(("Filter", "the calls that it left out count as computation".to_owned()));
    }
    if profile.profile_only {
        let Traffic { count, bytes } = profile.messages.traffic;
        facts.push((
            "Messages",
            format!("{} point-to-point, {}", format::count(count), format::bytes(bytes)),
        ));
        facts
            .push(("Profile", "totals only; a rank's MPI time is its busiest thread's".to_owned()));
        return facts;
    }
    if let [_reference, others @ ..] = &profile.clocks[..]
        && !others.is_empty()
    {
        facts.push(("Clocks", clocks(others)));
    }
    facts.push(("Messages", messages(&profile.messages)));
    let MessageTotals { uncertain, untraced, .. } = profile.messages;
    let unseen = if profile.totals_from_s.is_some() {
        "only counted, not matched"
    } else {
        "received untraced"
    };
    for (count, what) in [(uncertain, "paired by a guess"), (untraced, unseen)] {
        if count > 0 {
            facts.push(("", format!("{} {what}", format::count(count))));
        }
    }
    facts
}

fn ranks(profile: &Profile) -> String {
    let hosts = match &profile.clocks[..] {
        [only] => only.host.clone(),
        hosts => counted(hosts.len() as u64, "host"),
    };
    let ranks = format!("{} on {hosts}", format::count(profile.ranks as u64));
    match profile.per_rank.iter().filter(|rank| rank.host.is_none()).count() {
        0 => ranks,
        missing => format!("{ranks}; {} left no log", format::count(missing as u64)),
    }
}

fn duration(profile: &Profile) -> String {
    let duration = format::seconds(profile.duration_s);
    let traced_s = profile.per_rank.iter().map(|rank| rank.traced_s).fold(0.0, f64::max);
    match profile.mpi_share {
        Some(_) if traced_s < 0.9 * profile.duration_s => format!(
            "{duration}; of the {} traced, {} in MPI",
            format::seconds(traced_s),
            percent(profile.mpi_share)
        ),
        Some(_) => format!("{duration}, {} of it in MPI", percent(profile.mpi_share)),
        None => duration,
    }
}

fn clocks(hosts: &[ClockRow]) -> String {
    match hosts.iter().filter(|host| host.uncertainty_s.is_none()).count() {
        0 => {
            let worst = hosts.iter().filter_map(|host| host.uncertainty_s).fold(0.0, f64::max);
            format!("aligned to within {}", format::seconds(worst))
        }
        unknown => format!("uncertainty unknown on {}", counted(unknown as u64, "host")),
    }
}

fn messages(totals: &MessageTotals) -> String {
    format!(
        "{} point-to-point, {}, {} unmatched",
        format::count(totals.traffic.count),
        format::bytes(totals.traffic.bytes),
        format::count(totals.unmatched)
    )
}

//! Adds to a finding where in its computation the difference lies.

use rankscope_query::Lane;

use super::finding::{Finding, LISTED, time};
use crate::facts::Facts;
use crate::inside::{Contrast, Difference, Part};

pub fn add(facts: &Facts, mut finding: Finding, contrast: &Contrast, found: Difference) -> Finding {
    let Difference { main, lesser, region } = found;
    let in_region = region.map(|name| format!("in the region \"{name}\""));
    let places = Vec::from_iter(main.as_ref().map(place).into_iter().chain(in_region));
    if !places.is_empty() {
        let what = match contrast {
            Contrast::Tracks { others, .. } if others.is_empty() => "Most of that time",
            _ => "Most of the difference",
        };
        let at = finding.advice_start();
        finding.text.insert_str(at, &format!("{what} is spent {}. ", places.join(", ")));
    }
    let (late, others) = match *contrast {
        Contrast::Tracks { ref late, .. } => (who(facts, late), "on the others"),
        Contrast::Turns => ("Whoever is late".to_owned(), "on the others"),
        Contrast::Once { track } => (who(facts, &[track]), "in a usual pass"),
        Contrast::Iterations { track, .. } => (who(facts, &[track]), "in as many usual iterations"),
    };
    let times = main.iter().chain(lesser.iter().take(LISTED)).map(|part| {
        let [late_ns, others_ns] = part.times_ns;
        let against = (others_ns > 0.0).then(|| format!(", against {} {others}", time(others_ns)));
        format!(
            "{late} spends about {} {}{}.",
            time(late_ns),
            place(part),
            against.unwrap_or_default()
        )
    });
    finding.evidence.facts.extend(times);
    Finding { region, ..finding }.at(facts, main.as_ref().map(|part| &part.place))
}

fn who(facts: &Facts, tracks: &[u32]) -> String {
    let &[track] = tracks else { return "On average, a late one".to_owned() };
    let Lane { rank, thread, .. } = facts.track(track).lane;
    match facts.meta.ranks[rank.index()].threads {
        ..=1 => format!("Rank {rank}"),
        _ => format!("Thread {thread} of rank {rank}"),
    }
}

fn place(part: &Part) -> String {
    format!("{}in {}", if part.is_asleep { "asleep " } else { "" }, part.place.describe())
}

//! A few iterations that take far longer than the rest, and that no other finding explains.

use rankscope_text::format::{count, seconds};

use super::finding::{Analysis, Evidence, Finding, NOISY_SHARE, is_worth, of_run, time};
use crate::inside::{Contrast, Stretches};

/// Many slow ones are the program's rhythm, as when it rebuilds lists.
const MOST_SLOW: usize = 3;

pub fn find(&Analysis { facts, iterations, explained_s, .. }: &Analysis) -> Vec<Finding> {
    let iterations = iterations.filter(|all| !all.are_long_tasks && !facts.hides_cpu_waits());
    let Some(iterations) = iterations else { return vec![] };
    let slow = || iterations.outliers.iter().take(MOST_SLOW);
    let gain_ns = slow().map(|slow| slow.duration_s - iterations.median_s).sum::<f64>() * 1e9;
    if !is_worth(facts, gain_ns, NOISY_SHARE) || gain_ns / 1e9 <= 2.0 * explained_s {
        return vec![];
    }
    let each =
        slow().map(|slow| format!("number {} takes {}", slow.index, seconds(slow.duration_s)));
    let text = format!(
        "Slow iterations: most of the {} take about {}, but {}. Bringing that down would save about {}.",
        count(iterations.count as u64),
        seconds(iterations.median_s),
        Vec::from_iter(each).join(", "),
        of_run(facts, gain_ns),
    );
    let mut known =
        vec![format!("An iteration begins with the computation {}.", iterations.marker)];
    let slowest = facts
        .track(iterations.track)
        .computations()
        .max_by_key(|(code, total)| (total.longest_excess_ns(), *code));
    let worst = &iterations.outliers[0];
    let slowest = slowest.filter(|(_, total)| {
        total.longest_excess_ns() as f64 / 1e9 > (worst.duration_s - iterations.median_s) / 2.0
    });
    known.extend(slowest.map(|(code, total)| {
        format!(
            "Once, the computation {} takes {} longer than usual.",
            facts.describe(code),
            time(total.longest_excess_ns() as f64)
        )
    }));
    let evidence = Evidence::new(facts, known, iterations.track, worst.during);
    let contrast = Contrast::Iterations {
        track: iterations.track,
        slow: slow().map(|slow| slow.during).collect(),
        all: iterations.during,
        count: iterations.count,
    };
    let stretches = Some(Stretches { codes: Vec::new(), contrast, least_ns: gain_ns });
    let finding = Finding { stretches, ..Finding::new("slow_iterations", text, gain_ns, evidence) };
    vec![match slowest {
        Some((code, _)) => finding.in_code(facts, code),
        None => finding,
    }]
}

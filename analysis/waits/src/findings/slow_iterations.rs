//! A few iterations that take far longer than the rest, and that no other finding explains.

use rankscope_text::format::{count, seconds};

use super::finding::{Analysis, Evidence, Finding, NOISY_SHARE, is_worth, of_run};

/// Many slow ones are the program's rhythm, as when it rebuilds lists.
const MOST_SLOW: usize = 3;

pub fn find(&Analysis { facts, iterations, explained_s, .. }: &Analysis) -> Vec<Finding> {
    let Some(iterations) = iterations.filter(|_| !facts.meta.is_crowded()) else { return vec![] };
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
    let known = vec![format!("An iteration begins with the computation {}.", iterations.marker)];
    let track = facts.tracks.all.partition_point(|track| track.lane.rank < iterations.rank);
    let evidence = Evidence::new(facts, known, track as u32, iterations.outliers[0].during);
    vec![Finding::new("slow_iterations", text, gain_ns, evidence)]
}

//! Work on the host that the critical path goes through while a GPU has none.

use std::collections::BTreeMap;

use super::caused_waits::leaders;
use super::delays::SEARCHED;
use super::finding::{Analysis, Evidence, Finding, LISTED, STEADY_SHARE, is_worth, of_run, time};
use crate::facts::Facts;
use crate::idling::{Charge, Idling};
use crate::inside::{Contrast, Stretches};

/// Where the GPUs hardly work, their idling says nothing of the run.
const LEAST_BUSY_SHARE: f64 = 0.01;

pub fn find(&Analysis { facts, idling, .. }: &Analysis) -> Vec<Finding> {
    idling.and_then(|idling| finding(facts, idling)).into_iter().collect()
}

fn finding(facts: &Facts, idling: &Idling) -> Option<Finding> {
    // MPI's own time has a finding of its own.
    let is_the_hosts = |charge: &&Charge| facts.is_useful(charge.code);
    let mut charges = Vec::from_iter(idling.charges.iter().filter(is_the_hosts));
    charges.sort_by_key(|charge| -charge.on_path_ns());
    let sum = |wanted: fn(&Charge) -> bool| {
        charges
            .iter()
            .filter(|charge| wanted(charge))
            .map(|charge| charge.on_path_ns() as f64)
            .sum::<f64>()
    };
    let (all_ns, computing_ns) = (sum(|_| true), sum(|charge| charge.code.is_computation()));
    let gain_ns = all_ns.min((facts.runtime_ns - idling.busy_ns) as f64);
    let is_used = idling.busy_ns as f64 >= LEAST_BUSY_SHARE * facts.runtime_ns as f64;
    (is_used && is_worth(facts, gain_ns, 2.0 * STEADY_SHARE)).then_some(())?;

    let computes = 2.0 * computing_ns > all_ns;
    charges.retain(|charge| charge.code.is_computation() == computes);
    let &&Charge { code, longest: (during, track), .. } = charges.first()?;
    let (doing, advice) = match computes {
        true => ("computes", "Overlapping that with the GPU's work, or moving it there,"),
        false => (
            "is in calls that launch work or wait for it",
            "Fewer and larger kernels, a CUDA graph or fewer waits",
        ),
    };
    let text = format!(
        "Idle GPU: {} no work for {:.0}% of the time. For {} of the critical path, a GPU idles while its host {doing}, most of all {}. {advice} would save at most {}.",
        if idling.gpus == 1 { "it has" } else { "the GPUs have" },
        100.0 * idling.idle_ns as f64 / idling.all_ns.max(1) as f64,
        time(if computes { computing_ns } else { all_ns - computing_ns }),
        facts.describe(code),
        of_run(facts, gain_ns),
    );
    let notable = idling
        .charges
        .iter()
        .take(LISTED)
        .filter(|charge| charge.ns as f64 >= STEADY_SHARE * idling.idle_ns as f64);
    let known = notable.map(|charge| {
        format!("{} of idling is due to {}.", time(charge.ns as f64), charge.describe(facts))
    });
    let evidence = Evidence::new(facts, known.collect(), track, during.widened(during.length_ns()));

    let (mut by_track, mut codes, mut rest_ns) =
        (BTreeMap::<u32, f64>::new(), Vec::new(), SEARCHED * computing_ns);
    for charge in charges {
        charge
            .on_path
            .iter()
            .for_each(|(&track, &ns)| *by_track.entry(track).or_default() += ns as f64);
        codes.extend((computes && rest_ns > 0.0).then_some(charge.code));
        rest_ns -= charge.on_path_ns() as f64;
    }
    let contrast = Contrast::Tracks { late: leaders(&by_track), others: Vec::new() };
    let stretches = computes.then_some(Stretches { codes, contrast, least_ns: 0.0 });
    Some(
        Finding { stretches, ..Finding::new("gpu_idle", text, gain_ns, evidence) }
            .in_code(facts, code),
    )
}

//! Where the time goes that is not useful.

use std::collections::BTreeMap;

use rankscope_graph::WaitKind;
use rankscope_query::names::{Landmark, Point};
use serde::{Deserialize, Serialize};

use crate::facts::Facts;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    /// Such as `waiting (late sender)`.
    pub what: String,
    /// Of all threads' time.
    pub share: f64,
    /// The call or the OpenMP construct that has most of it.
    pub place: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sink {
    Waiting(WaitKind),
    InMpi,
    Elsewhere,
}

/// The largest first. Their shares add up to what the parallel efficiency lacks.
pub fn of(facts: &Facts) -> Vec<Loss> {
    let mut times = BTreeMap::<Sink, BTreeMap<Point, f64>>::new();
    let mut add = |sink, point, ns| *times.entry(sink).or_default().entry(point).or_default() += ns;
    let outside_waits =
        |point| if facts.names.is_mpi(point) { Sink::InMpi } else { Sink::Elsewhere };
    let mut covered_ns = 0.0;
    for (code, total) in facts.selected_tracks().flat_map(|track| &track.totals) {
        if !code.is_computation() && facts.names.is(code.to(), Landmark::Ended) {
            continue;
        }
        covered_ns += total.ns as f64;
        if !facts.is_useful(*code) {
            add(outside_waits(code.to()), code.to(), total.ns as f64);
        }
    }
    for (key, sum) in
        facts.selected_waits().filter(|(key, _)| facts.names.device_kind(key.point).is_none())
    {
        add(Sink::Waiting(key.kind), key.point, sum.ns);
        add(outside_waits(key.point), key.point, -sum.ns);
    }

    let threads = facts.selected.len() as f64;
    let all_ns = threads * facts.real_runtime_ns() as f64;
    let loss =
        |what: &str, ns: f64, place| Loss { what: what.to_owned(), share: ns / all_ns, place };
    let of_sink = |(sink, points): (Sink, BTreeMap<Point, f64>)| {
        let what = match sink {
            Sink::Waiting(kind) => &format!("waiting ({})", kind.short_name()),
            Sink::InMpi => "MPI's own work",
            Sink::Elsewhere => "other time outside computation",
        };
        let most = points.iter().max_by(|a, b| a.1.total_cmp(b.1));
        loss(what, points.values().sum(), most.map(|(&point, _)| facts.names.describe(point)))
    };
    let mut losses = Vec::from_iter(times.into_iter().map(of_sink));
    let own_ns = threads * facts.runtime_ns as f64;
    losses.push(loss("waiting for a processor", all_ns - own_ns, None));
    losses.push(loss(
        "threads before their first call or after their end",
        own_ns - covered_ns,
        None,
    ));
    losses.retain(|loss| loss.share > 1e-6);
    losses.sort_by(|a, b| b.share.total_cmp(&a.share));
    losses
}

use rankscope_trace::TraceError;

use crate::from_trace::Usage;
use crate::{Refusal, Test, TestKind};

/// Each message names the inputs, the cause and what to measure next.
#[derive(Debug, thiserror::Error)]
pub enum FitError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("{inputs}: {cause}\nfix: {fix}")]
    Refused { inputs: String, cause: String, fix: String },
}

/// `messages` is `None` unless those of traces were looked at.
pub fn cause(refusal: &Refusal, test: Option<&Test>, messages: Option<Usage>) -> String {
    const NO_MESSAGES: &str = "no point-to-point message was recorded";
    let is_telling = |test: &&Test| test.route().is_none() && test.name() != Test::UNNAMED;
    let cause = match test.filter(is_telling) {
        Some(test) if !refusal.is_of_option() => format!("{test}: {refusal}"),
        _ => refusal.to_string(),
    };
    match messages {
        None => cause,
        Some(Usage { total: 0, .. }) if *refusal == Refusal::NoMeasurements => NO_MESSAGES.into(),
        Some(Usage { total: 0, .. }) => format!("{NO_MESSAGES}; {cause}"),
        Some(Usage { total, usable, skipped }) => {
            let reasons: String =
                skipped.reasons().iter().map(|(count, why)| format!("; {count} {why}")).collect();
            format!("{cause} ({usable} of {total} messages were usable{reasons})")
        }
    }
}

pub fn fix(
    refusal: &Refusal,
    test: Option<&Test>,
    messages: Option<Usage>,
    others: &[Test],
) -> String {
    const UNSUITED: &str = "this program hardly ever waits for one message alone, so its trace \
                            cannot give the machine's times; measure a ping-pong";
    let is_unsuited = messages.is_some_and(|usage| usage.usable < usage.total / 10);
    let mut fix = if is_unsuited { UNSUITED.to_owned() } else { refusal.advice() };
    if is_unsuited || fix.starts_with("measure") {
        let is_collective = test.is_some_and(|test| test.kind() == TestKind::Collective)
            || matches!(refusal, Refusal::FewRankCounts { .. } | Refusal::NotCollective);
        let (ranks, workload) = if is_collective { (8, "collectives") } else { (2, "pingpong") };
        let run = format!("mpirun -n {ranks} rankscope-workloads {workload}");
        fix += &format!(", for example with `{run} --json > {workload}.json`");
    }
    if !others.is_empty() && !refusal.is_of_option() {
        fix += &format!("; or give `fit` another --test: {}", Test::list(others));
    }
    fix
}

use std::fmt;

use crate::{Refusal, Test, TestKind, Unsupported};
use rankscope_trace::TraceError;

use super::Usage;

const LISTED_TESTS: usize = 60;

/// Each message names the inputs, the cause and what to measure next.
#[derive(Debug, thiserror::Error)]
pub enum FitError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("{0}")]
    Refused(Box<Refused>),
}

#[derive(Debug)]
pub struct Refused {
    pub(super) inputs: Vec<String>,
    /// If the messages of traces were looked at.
    pub(super) messages: Option<Usage>,
    pub(super) test: Option<Test>,
    pub(super) refusal: Refusal,
    pub(super) other_tests: Vec<Test>,
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { inputs, messages, test, refusal, other_tests } = self;
        write!(out, "{}: ", inputs.join(", "))?;
        let no_messages = messages.is_some_and(|usage| usage.total == 0);
        if no_messages {
            write!(out, "no point-to-point message was recorded")?;
        }
        let subject = test.as_ref().filter(|it| !it.is_route() && it.name() != Test::UNNAMED);
        match (refusal, subject) {
            (Refusal::Unsupported(Unsupported::NoSamples), _) if no_messages => {}
            (Refusal::Unsupported(_), Some(test)) => {
                write!(out, "{}{test}: {refusal}", if no_messages { "; " } else { "" })?;
            }
            _ => write!(out, "{}{refusal}", if no_messages { "; " } else { "" })?,
        }
        if let Some(Usage { total: total @ 1.., usable, skipped }) = messages {
            let reasons: Vec<_> =
                skipped.reasons().iter().map(|(count, why)| format!("; {count} {why}")).collect();
            write!(out, " ({usable} of {total} messages were usable{})", reasons.concat())?;
        }
        let is_unsuited = messages.is_some_and(|usage| usage.usable < usage.total / 10);
        if is_unsuited {
            write!(
                out,
                "\nfix: this program hardly ever waits for one message alone, so its trace cannot give the machine's times; measure a ping-pong"
            )?;
        } else {
            write!(out, "\nfix: {}", refusal.advice())?;
        }
        let wants_measuring = is_unsuited || refusal.advice().starts_with("measure");
        if wants_measuring {
            let is_of_ranks = matches!(
                refusal,
                Refusal::Unsupported(
                    Unsupported::FewRankCounts { .. } | Unsupported::NotCollective
                )
            );
            let is_collective = test.as_ref().is_some_and(|it| it.kind() == TestKind::Collective);
            let (ranks, workload) =
                if is_of_ranks || is_collective { (8, "collectives") } else { (2, "pingpong") };
            write!(
                out,
                ", for example with `mpirun -n {ranks} rankscope-workloads {workload} --json > {workload}.json`"
            )?;
        }
        let others: Vec<_> = other_tests.iter().take(LISTED_TESTS).map(Test::name).collect();
        if !others.is_empty() && matches!(refusal, Refusal::Unsupported(_)) {
            write!(out, "; or give `fit` another --test: {}", others.join(", "))?;
        }
        Ok(())
    }
}

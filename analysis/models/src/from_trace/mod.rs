//! From traces and files to times, and on to latency models.

mod between_hosts;
mod collectives;
mod completions;
mod conditions;
mod error;
mod join;
mod lateness;
mod messages;
mod pairs;
mod rules;
mod usage;

use crate::files::Contents;
use crate::{CacheLevel, Measurements, Refusal, Request, Test, TestFit, TestKind, Unsupported};
use rankscope_trace::{Trace, TraceError};
use serde::Serialize;

use self::conditions::Conditions;
pub use self::error::FitError;
use self::pairs::Pairs;
pub use self::pairs::SlowPair;
pub use self::usage::{Route, Skipped, Usage};

const MOST_SLOW_PAIRS: usize = 1000;

/// The result of `rankscope fit`; it serialises to that command's JSON.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fitted {
    #[serde(flatten)]
    pub main: TestFit,
    /// Messages by another route, or from a file beside a trace.
    pub others: Vec<TestFit>,
    /// Those of them that support no model, each with the reason.
    pub unfitted: Vec<String>,
    /// What else the inputs hold.
    pub other_tests: Vec<Test>,
    /// What became of the traces' messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<Usage>,
    /// Whether the messages went as a ping-pong's do. If not, the notes say why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicts_ping_pong: Option<bool>,
    /// The slowest first.
    pub slow_pairs: Vec<SlowPair>,
}

impl Fitted {
    pub fn all(&self) -> impl Iterator<Item = &TestFit> {
        [&self.main].into_iter().chain(&self.others)
    }
}

/// The times in some traces and files.
pub struct Inputs<'a> {
    traces: &'a [Trace],
    files: &'a [Contents],
    pub measurements: Measurements,
    pub usage: Usage,
    conditions: [Conditions; 2],
    pairs: Vec<Pairs>,
}

pub fn fit(traces: &[Trace], files: &[Contents], request: &Request) -> Result<Fitted, FitError> {
    Inputs::read(traces, files, request.test.as_ref())?.fit(request)
}

impl<'a> Inputs<'a> {
    /// Of a trace, it reads only what `test` needs.
    pub fn read(
        traces: &'a [Trace],
        files: &'a [Contents],
        test: Option<&Test>,
    ) -> Result<Self, TraceError> {
        let (mut measurements, mut usage) = (Measurements::default(), Usage::default());
        let (mut conditions, mut pairs) = (<[Conditions; 2]>::default(), Vec::new());
        let wants_messages = test.is_none_or(|test| test.kind() == TestKind::Message);
        for trace in traces.iter().filter(|_| wants_messages) {
            pairs.push(messages::collect(trace, &mut measurements, &mut usage, &mut conditions)?);
        }
        for trace in traces {
            if !wants_messages || (test.is_none() && usage.total == 0) {
                collectives::collect(trace, &mut measurements)?;
            }
            for host in &trace.meta().hosts {
                let caches =
                    host.caches.iter().map(|it| CacheLevel { level: it.level, bytes: it.bytes });
                measurements.agree_on_caches(&Vec::from_iter(caches));
            }
        }
        files.iter().for_each(|file| file.add_to(&mut measurements));
        Ok(Self { traces, files, measurements, usage, conditions, pairs })
    }

    fn fit(&self, request: &Request) -> Result<Fitted, FitError> {
        let (mut fits, mut refusals) = (Vec::new(), Vec::new());
        for test in self.chosen(request.test.as_ref()) {
            match self.measurements.fit(&Request { test: test.clone(), ..request.clone() }) {
                Ok(fit) => fits.push(fit),
                Err(refusal) => refusals.push((test, refusal)),
            }
        }
        if fits.is_empty() {
            let (test, refusal) = refusals.swap_remove(0);
            // A trace's collectives only stood in for its messages.
            let stood_in = request.test.is_none() && self.files.is_empty() && self.usage.total == 0;
            return Err(match refusal {
                Refusal::Unsupported(Unsupported::FewRankCounts { .. }) => {
                    self.error(test, refusal)
                }
                Refusal::Unsupported(_) if stood_in => {
                    self.error(None, Unsupported::NoSamples.into())
                }
                _ => self.error(test, refusal),
            });
        }
        let (mut slow_pairs, mut predicts_ping_pong) = (Vec::new(), None);
        for fit in fits.iter_mut().rev() {
            let route = Route::ALL.into_iter().find(|route| route.test() == fit.test);
            predicts_ping_pong = route.map(|route| self.judge(route, fit, &mut slow_pairs));
            fit.notes.extend(self.partial_traces());
        }
        slow_pairs.sort_by(|a, b| b.slowdown.total_cmp(&a.slowdown));
        slow_pairs.truncate(MOST_SLOW_PAIRS);
        let unfitted = |(test, refusal): &(Option<Test>, Refusal)| {
            format!("{}: {refusal}; {}", test.as_ref().map_or("", Test::name), refusal.advice())
        };
        let mut other_tests = self.tests();
        other_tests.retain(|test| {
            fits.iter().all(|fit| fit.test != *test)
                && refusals.iter().all(|it| it.0.as_ref() != Some(test))
        });
        Ok(Fitted {
            main: fits.remove(0),
            others: fits,
            unfitted: refusals.iter().map(unfitted).collect(),
            other_tests,
            messages: Some(self.usage).filter(|usage| usage.total > 0),
            predicts_ping_pong,
            slow_pairs,
        })
    }

    /// One or more tests to fit: by default, the messages of each route and a file's ping-pong.
    fn chosen(&self, named: Option<&Test>) -> Vec<Option<Test>> {
        let ping_pong = Test::new("pingpong");
        let mut tests = self.measurements.tests();
        tests.retain(|&test| test.is_route() || *test == ping_pong);
        // Where there is traffic between nodes, that is what people mean by latency.
        tests.sort_by_key(|test| test.name() != Test::BETWEEN_NODES);
        match named {
            Some(test) if *test != ping_pong || tests.is_empty() => vec![Some(test.clone())],
            _ if tests.is_empty() => vec![self.measurements.default_test().cloned()],
            _ => tests.into_iter().cloned().map(Some).collect(),
        }
    }

    fn tests(&self) -> Vec<Test> {
        let mut tests: Vec<_> = self.measurements.tests().into_iter().cloned().collect();
        for test in self.traces.iter().flat_map(|trace| collectives::tests(trace.meta())) {
            tests.extend((!tests.contains(&test)).then_some(test));
        }
        tests
    }

    /// Returns whether the models predict a ping-pong.
    fn judge(&self, route: Route, fit: &mut TestFit, slow_pairs: &mut Vec<SlowPair>) -> bool {
        for (place, (trace, pairs)) in self.traces.iter().zip(&self.pairs).enumerate() {
            slow_pairs.extend(pairs.slow((place, trace.meta()), route, fit.fit.best_model()));
        }
        if self.pairs.iter().any(|pairs| pairs.overflowed) {
            fit.notes.push(
                "So many pairs of ranks talk that only some were checked for slowness.".to_owned(),
            );
        }
        let is_crowded = self.traces.iter().any(|trace| trace.meta().is_crowded());
        let obstacles = self.conditions[route as usize].obstacles(&fit.fit, is_crowded);
        if !obstacles.is_empty() {
            fit.notes.push(format!(
                "These models describe this program's messages, and cannot predict a ping-pong: {}. \
                 For the machine's own times, record the workload pingpong.",
                obstacles.join("; ")
            ));
        }
        obstacles.is_empty()
    }

    fn partial_traces(&self) -> impl Iterator<Item = String> {
        let partial = self.traces.iter().filter(|trace| !trace.meta().complete);
        partial.map(|trace| format!("{} is partial.", trace.dir().display()))
    }

    fn error(&self, test: Option<Test>, refusal: Refusal) -> FitError {
        let dirs = self.traces.iter().map(|trace| trace.dir().display().to_string());
        let mut other_tests = self.tests();
        other_tests.retain(|other| Some(other) != test.as_ref());
        FitError::Refused(Box::new(error::Refused {
            inputs: dirs.chain(self.files.iter().map(|it| it.file.clone())).collect(),
            messages: (!self.pairs.is_empty()).then_some(self.usage),
            test,
            refusal,
            other_tests,
        }))
    }
}

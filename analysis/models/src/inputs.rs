//! From traces and files to measurements, and on to latency models.

use indexmap::IndexSet;
use rankscope_trace::{Trace, TraceError};
use serde::Serialize;

use crate::error::{self, FitError};
use crate::files::Contents;
use crate::from_trace::{Messages, SlowPair, Usage, collectives};
use crate::{Measurements, Refusal, Request, Route, Test, TestFit, TestKind};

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
    pub messages: Messages,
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
        let mut measurements = Measurements::default();
        let mut messages = Messages::default();
        let wants_messages = test.is_none_or(|test| test.kind() == TestKind::Message);
        for trace in traces.iter().filter(|_| wants_messages) {
            messages.add(trace, &mut measurements)?;
        }
        for trace in traces {
            if !wants_messages || (test.is_none() && messages.usage.total == 0) {
                collectives::collect(trace, &mut measurements)?;
            }
            trace.meta().hosts.iter().for_each(|host| measurements.agree_on_caches(&host.caches));
        }
        files.iter().for_each(|file| file.add_to(&mut measurements));
        Ok(Self { traces, files, measurements, messages })
    }

    fn fit(&self, request: &Request) -> Result<Fitted, FitError> {
        let chosen = self.chosen(request.test.as_ref());
        let (mut fits, mut refusals) = (Vec::new(), Vec::new());
        for test in &chosen {
            match self.measurements.fit(&Request { test: Some(test.clone()), ..request.clone() }) {
                Ok(fit) => fits.push(fit),
                Err(refusal) => refusals.push((test, refusal)),
            }
        }
        let usage = Some(self.messages.usage).filter(|usage| usage.total > 0);
        if fits.is_empty() {
            // A trace's collectives only stood in for its messages.
            let stood_in = request.test.is_none() && self.files.is_empty() && usage.is_none();
            let is_telling = |(_, refusal): &&(_, Refusal)| {
                !stood_in
                    || refusal.is_of_option()
                    || matches!(refusal, Refusal::FewRankCounts { .. })
            };
            return Err(match refusals.first().filter(is_telling) {
                Some((test, refusal)) => self.error(Some(test), refusal),
                None => self.error(None, &Refusal::NoMeasurements),
            });
        }
        let mut slow_pairs = Vec::new();
        let mut predicts_ping_pong = None;
        for fit in fits.iter_mut().rev() {
            predicts_ping_pong = self.messages.judge(self.traces, fit, &mut slow_pairs);
            let partial = self.traces.iter().filter(|trace| !trace.meta().complete);
            fit.notes.extend(partial.map(|trace| format!("{} is partial.", trace.dir().display())));
        }
        slow_pairs.sort_by(|a, b| b.slowdown.total_cmp(&a.slowdown));
        if slow_pairs.len() > MOST_SLOW_PAIRS {
            let all = slow_pairs.len();
            fits[0].notes.push(format!(
                "Of {all} slow pairs of ranks, only the worst {MOST_SLOW_PAIRS} are kept."
            ));
        }
        slow_pairs.truncate(MOST_SLOW_PAIRS);
        let unfitted = |(test, why): &(_, Refusal)| format!("{test}: {why}; {}", why.advice());
        Ok(Fitted {
            main: fits.remove(0),
            others: fits,
            unfitted: refusals.iter().map(unfitted).collect(),
            other_tests: self.tests_but(&chosen),
            messages: usage,
            predicts_ping_pong,
            slow_pairs,
        })
    }

    /// The tests to fit: by default, the messages of each route and a file's ping-pong.
    fn chosen(&self, named: Option<&Test>) -> Vec<Test> {
        let ping_pong = Test::new("pingpong");
        let mut tests = self.measurements.tests();
        tests.retain(|test| test.route().is_some() || *test == ping_pong);
        // Where there is traffic between nodes, that is what people mean by latency.
        tests.sort_by_key(|test| test.route() != Some(Route::BetweenNodes));
        match named {
            Some(test) if *test != ping_pong || tests.is_empty() => vec![test.clone()],
            _ if tests.is_empty() => Vec::from_iter(self.measurements.default_test()),
            _ => tests,
        }
    }

    fn tests_but(&self, left_out: &[Test]) -> Vec<Test> {
        let called = self.traces.iter().flat_map(|trace| collectives::tests(trace.meta()));
        let tests: IndexSet<_> = self.measurements.tests().into_iter().chain(called).collect();
        tests.into_iter().filter(|test| !left_out.contains(test)).collect()
    }

    fn error(&self, test: Option<&Test>, refusal: &Refusal) -> FitError {
        let dirs = self.traces.iter().map(|trace| trace.dir().display().to_string());
        let files = self.files.iter().map(|contents| contents.file.clone());
        let others = self.tests_but(test.cloned().as_slice());
        FitError::Refused {
            inputs: Vec::from_iter(dirs.chain(files)).join(", "),
            cause: error::cause(refusal, test, self.messages.usage()),
            fix: error::fix(refusal, test, self.messages.usage(), &others),
        }
    }
}

//! Computation that makes others wait.
//!
//! Were its work shared evenly, the waiting that it causes would turn into progress everywhere. So
//! the gain is that waiting over the number of ranks or threads, but no more than the code's time on
//! the critical path. For an imbalance, [`Balancing`] then replays the cure.

use std::collections::BTreeSet;

use rankscope_graph::Between;
use rankscope_graph::tracks::Code;
use rankscope_query::Window;
use rankscope_query::selection::RankSet;
use rankscope_text::format::count;

use super::balancing::{self, Balancing};
use super::caused_waits::{self, CausedWaits, Comparison};
use super::finding::{Analysis, Evidence, Finding, is_worth, of_run, time};
use super::finding::{LISTED, NOISY_SHARE, STEADY_SHARE};
use crate::facts::Facts;
use crate::inside::{Contrast, Stretches};

/// Of the codes that cause waits, only this many are looked at, or more while there are few tracks.
const MOST_CODES: usize = 200;
const MOST_CODES_OF_ALL_TRACKS: usize = 1 << 20;
/// Of the gain: the codes that hold this much are searched for a function. The rest add only noise.
pub const SEARCHED: f64 = 0.9;
/// Of the main code's gain: less is not worth a line.
const NOTABLE: f64 = 0.2;
/// Of the waiting that a delay would cause with a processor for every thread.
const REALLY_WAITED: f64 = 0.25;
const WITHOUT_FILES: &str = "Part of this waiting is for file access, which the gain leaves out.";

#[derive(Clone, Copy)]
enum DelayKind {
    /// The same ranks are late throughout.
    Imbalance(Comparison),
    Varying,
    Stall,
    ThreadImbalance,
    Serial,
}

/// Codes with one kind of delay and the same tracks at fault.
struct Delay {
    kind: DelayKind,
    /// With their gains. The first gains most.
    codes: Vec<(Code, f64)>,
    late: Vec<u32>,
    waits: CausedWaits,
}

pub fn find(analysis: &Analysis) -> Vec<Finding> {
    let real =
        delays(analysis).into_iter().filter(|delay| !delay.may_be_moved_work(analysis.facts));
    real.filter_map(|delay| delay.finding(analysis)).collect()
}

/// Where work goes to whoever is free, those that had a processor took more of it. With the waits
/// for a processor taken out, that looks like an imbalance, but nobody really waited for it.
pub fn gain_of_moved_work_ns(analysis: &Analysis) -> f64 {
    let moved =
        delays(analysis).into_iter().filter(|delay| delay.may_be_moved_work(analysis.facts));
    moved
        .map(|delay| delay.gain_ns())
        .filter(|&ns| is_worth(analysis.facts, ns, STEADY_SHARE))
        .sum()
}

fn delays(analysis: &Analysis) -> Vec<Delay> {
    let facts = analysis.facts;
    let ranks = facts.traced_ranks();
    let gain = |((code, between), waits): ((Code, Between), CausedWaits)| {
        let (kind, workers) = match between {
            Between::Ranks if waits.is_one_off(facts, code) => (DelayKind::Stall, ranks),
            Between::Ranks => (DelayKind::Varying, ranks),
            Between::Threads => (DelayKind::ThreadImbalance, facts.traced.len()),
            Between::SerialAndIdle | Between::HostAndDevice | Between::LauncherAndIdle => {
                (DelayKind::Serial, facts.traced.len())
            }
        };
        // File access has a finding of its own.
        let files_ns = analysis.access.map_or(0.0, |access| access.uneven_ns(code, workers));
        let saved_ns = match kind {
            DelayKind::Stall => {
                waits.sum.longest_ns() as f64 - files_ns / (1.0 - 1.0 / ranks.max(2) as f64)
            }
            _ => waits.sum.ns / workers as f64 - files_ns,
        }
        .max(0.0);
        let gain_ns = saved_ns.min(analysis.on_path.get(&code).copied().unwrap_or(0) as f64);
        Delay { kind, codes: vec![(code, gain_ns)], late: Vec::new(), waits }
    };
    let mut of_codes: Vec<_> = caused_waits::by_code(facts).into_iter().map(gain).collect();
    of_codes.sort_by(|a, b| b.codes[0].1.total_cmp(&a.codes[0].1));
    let mut delays = Vec::<Delay>::new();
    for mut delay in of_codes
        .into_iter()
        .take(MOST_CODES.max(MOST_CODES_OF_ALL_TRACKS / facts.traced.len().max(1)))
    {
        delay.find_late(facts);
        match delays.iter_mut().find(|earlier| earlier.is_like(&delay)) {
            Some(earlier) => {
                earlier.codes.extend(delay.codes);
                earlier.waits.absorb(&delay.waits);
            }
            None => delays.push(delay),
        }
    }
    let is_selected = |&track: &u32| facts.scope.has(facts.rank(track));
    delays.retain(|delay| delay.late.iter().chain(&delay.waits.waiters()).any(is_selected));
    delays
}

impl Delay {
    fn gain_ns(&self) -> f64 {
        self.codes.iter().map(|(_, gain_ns)| gain_ns).sum()
    }

    fn may_be_moved_work(&self, facts: &Facts) -> bool {
        facts.retiming.is_some_and(|retiming| {
            let points = BTreeSet::from_iter(self.waits.by_place.keys().map(|&(_, point)| point));
            let real = points.iter().filter_map(|point| retiming.real_waits_ns.get(point));
            real.map(|&ns| ns as f64).sum::<f64>() < REALLY_WAITED * self.waits.sum.ns
        })
    }

    fn find_late(&mut self, facts: &Facts) {
        let code = self.codes[0].0;
        self.late = match self.kind {
            DelayKind::Stall => vec![self.waits.culprit],
            _ => self.waits.late(facts, code),
        };
        if let (DelayKind::Varying, Some(times)) = (self.kind, self.uneven_times(facts)) {
            self.kind = DelayKind::Imbalance(times);
        }
    }

    /// If the difference in total time explains most of the waiting.
    fn uneven_times(&self, facts: &Facts) -> Option<Comparison> {
        let (code, gain_ns) = self.codes[0];
        let times = self.waits.compare(facts, code, &self.late)?;
        (times.late_ns - times.waiting_ns >= 0.5 * gain_ns).then_some(times)
    }

    fn is_like(&self, other: &Self) -> bool {
        use DelayKind::*;
        match (self.kind, other.kind) {
            (Imbalance(_), Imbalance(_)) => {
                other.late.iter().any(|track| self.late.binary_search(track).is_ok())
            }
            (Varying, Varying) | (ThreadImbalance, ThreadImbalance) | (Serial, Serial) => true,
            _ => false,
        }
    }

    fn finding(&self, &Analysis { facts, iterations, access, .. }: &Analysis) -> Option<Finding> {
        let gain_ns = self.gain_ns();
        let (kind, share) = match self.kind {
            DelayKind::Imbalance(_) => ("imbalance", STEADY_SHARE),
            DelayKind::Varying if facts.hides_cpu_waits() => ("varying_delay", 2.0 * NOISY_SHARE),
            DelayKind::Varying => ("varying_delay", NOISY_SHARE),
            DelayKind::Stall => ("stall", NOISY_SHARE),
            DelayKind::ThreadImbalance => ("thread_imbalance", 2.0 * STEADY_SHARE),
            DelayKind::Serial => ("serial_code", 2.0 * STEADY_SHARE),
        };
        let doubt = |&(code, gain_ns): &(Code, f64)| {
            Some(gain_ns.min(*facts.retiming?.doubt_ns.get(&code)? as f64 / 2.0))
        };
        let sure_ns = gain_ns - self.codes.iter().filter_map(doubt).sum::<f64>();
        let (longest, since_ns) =
            self.waits.sum.longest.filter(|_| is_worth(facts, sure_ns, share))?;
        let culprit = self.waits.culprit;
        let moment_ns = facts.real_ns(culprit, longest.middle_ns());
        let mut outliers = iterations.into_iter().flat_map(|iterations| &iterations.outliers);
        let when = match outliers.find(|outlier| outlier.during.contains(moment_ns)) {
            Some(outlier) => format!("in iteration {}", outlier.index),
            None => format!("at {}", time(facts.real_ns(culprit, longest.start_ns) as f64)),
        };
        // A long time may have passed since the two last met.
        let shown =
            Window::new(since_ns.max(longest.start_ns - 2 * longest.length_ns()), longest.end_ns);
        let mut known = self.evidence(facts);
        let files = self
            .codes
            .iter()
            .filter_map(|(code, _)| Some(access?.uneven_ns(*code, facts.traced_ranks())));
        known.extend((files.sum::<f64>() > NOTABLE * gain_ns).then(|| WITHOUT_FILES.to_owned()));
        let evidence = Evidence::new(facts, known, culprit, facts.real_window(culprit, shown));
        let text = self.text(facts, gain_ns, &when);
        let mut finding = Finding::new(kind, text, gain_ns, Evidence { moment_ns, ..evidence });
        finding.cause_ranks.extend(self.late.iter().map(|&track| facts.rank(track)));
        finding.cause_ranks.dedup();
        finding.stretches = Some(self.stretches(facts));
        finding.balancing = matches!(self.kind, DelayKind::Imbalance(_)).then(|| Balancing {
            codes: self.codes.iter().map(|&(code, _)| code).collect(),
            late: self.late.clone(),
            waiters: self.waits.waiters_besides(facts, &self.late),
            most_ns: gain_ns,
        });
        Some(finding.in_code(facts, self.codes[0].0))
    }

    fn stretches(&self, facts: &Facts) -> Stretches {
        let mut rest_ns = SEARCHED * self.gain_ns();
        let main = self.codes.iter().take_while(|(_, ns)| {
            rest_ns -= ns;
            rest_ns + ns > 0.0
        });
        let codes = main.map(|&(code, _)| code).collect();
        let tracks = |others| Contrast::Tracks { late: self.late.clone(), others };
        let others = self.waits.waiters_besides(facts, &self.late);
        // Evening out a difference gains no more than that difference.
        let (contrast, least_ns) = match self.kind {
            DelayKind::Imbalance(_) => (tracks(others), SEARCHED * self.gain_ns()),
            DelayKind::ThreadImbalance if self.uneven_times(facts).is_some() => {
                (tracks(others), 0.0)
            }
            DelayKind::Varying | DelayKind::ThreadImbalance => {
                (Contrast::Turns, SEARCHED * self.gain_ns())
            }
            DelayKind::Stall => (Contrast::Once { track: self.waits.culprit }, 0.0),
            DelayKind::Serial => (tracks(Vec::new()), 0.0),
        };
        Stretches { codes, contrast, least_ns }
    }

    fn text(&self, facts: &Facts, gain_ns: f64, when: &str) -> String {
        // A late rank waits now and then too.
        let waiters = Some(self.waits.waiters_besides(facts, &self.late))
            .filter(|only| matches!(self.kind, DelayKind::Imbalance(_)) && !only.is_empty())
            .unwrap_or_else(|| self.waits.waiters());
        let times = || waiters.iter().map(|track| self.waits.by_waiter[track]);
        let mean_ns = times().sum::<f64>() / waiters.len() as f64;
        let how = match waiters.len() {
            1 => "",
            _ if times().all(|ns| (ns / mean_ns - 1.0).abs() < 0.1) => " each",
            _ => " on average",
        };
        let [(waiting, waits), (late, computes)] = [&waiters, &self.late].map(|tracks| {
            let ranks: RankSet = tracks.iter().map(|&track| facts.rank(track).0).collect();
            (ranks.in_words(), if ranks.count() == 1 { "s" } else { "" })
        });
        let place = facts.describe(self.codes[0].0);
        let run = time(facts.runtime_ns as f64);
        let lost = match facts.retiming {
            Some(_) => {
                format!("{}{how} of the {run} that would be left of this run", time(mean_ns))
            }
            None => format!("{}{how} of this {run} run", time(mean_ns)),
        };
        let gain = of_run(facts, gain_ns);
        match self.kind {
            DelayKind::Imbalance(Comparison { late_ns, waiting_ns, is_of_code }) => {
                let [more, less] = [late_ns, waiting_ns].map(time);
                let longer = match late_ns / waiting_ns {
                    _ if !is_of_code => {
                        format!("for {more} in all against {less}. The delay arises")
                    }
                    ratio @ ..1.5 => format!("{:.0}% longer", 100.0 * (ratio - 1.0)),
                    ratio @ ..100.0 => format!("{ratio:.1} times as long"),
                    _ => format!("for {more} against {less}"),
                };
                let does = match facts.work(self.codes[0].0) {
                    Some(work) => format!(
                        "whose {} takes {}",
                        facts.names.describe(work).trim_start_matches("the "),
                        longer.trim_start_matches("for ")
                    ),
                    None => format!("which compute{computes} {longer} {place}"),
                };
                format!(
                    "Load imbalance: {waiting} wait{waits} {lost} for {late}, {does}. {}",
                    balancing::advice(facts, gain_ns)
                )
            }
            DelayKind::Varying => format!(
                "Varying delays: {waiting} wait{waits} {lost}, mostly for the computation {place}. No rank has much \
                 more of it: they are late by turns, or work one after another. Evening it out or overlapping it \
                 would save about {gain}."
            ),
            DelayKind::Stall => format!(
                "One stall: {when}, {late} takes {} longer than usual {place}, and holds up {waiting}. Removing it \
                 would save about {gain}.",
                time(self.waits.sum.longest_ns() as f64)
            ),
            DelayKind::ThreadImbalance if self.uneven_times(facts).is_none() => format!(
                "Thread imbalance: threads of {waiting} wait {lost}, mostly for the computation {place}. No thread has \
                 much more of it: they are late by turns, or work one after another. Evening it out or overlapping it \
                 would save about {gain}."
            ),
            DelayKind::ThreadImbalance => format!(
                "Thread imbalance: threads of {waiting} wait {lost} for the slowest, which computes longer {place}. \
                 Sharing that work evenly would save about {gain}."
            ),
            DelayKind::Serial => format!(
                "Serial code: threads of {waiting} idle {lost} while one thread computes {place}. Running that in \
                 parallel would save about {gain}."
            ),
        }
    }

    fn evidence(&self, facts: &Facts) -> Vec<String> {
        let mut places = Vec::from_iter(&self.waits.by_place);
        places.sort_by(|a, b| b.1.ns.total_cmp(&a.1.ns));
        places.retain(|(_, sum)| sum.ns >= STEADY_SHARE * self.waits.sum.ns);
        let waits = places.iter().take(LISTED).map(|((kind, point), sum)| {
            let times = match sum.count {
                1 => "once".to_owned(),
                many => format!("{} times", count(many)),
            };
            let name = kind.name();
            let kind = if name.starts_with("wait") { String::new() } else { format!(" ({name})") };
            format!(
                "{} of waiting{kind}, {times}, in {}.",
                time(sum.ns),
                facts.names.describe(*point)
            )
        });
        let others = (self.codes[1..].iter().take(LISTED))
            .filter(|other| other.1 >= NOTABLE * self.codes[0].1)
            .map(|&(code, ns)| format!("{} of the gain lies {}.", time(ns), facts.describe(code)));
        waits.chain(others).collect()
    }
}

//! Finds the ranks that died first, among those that the launcher killed after them.

use std::collections::BTreeMap;

use rankscope_text::format::nanoseconds;
use rankscope_trace::{Ending, Rank, RankInfo};
use rustc_hash::FxHashSet;

use super::ends::Ends;
use super::graph::{Knots, WaitGraph};
use crate::context::{Context, abridged, capitalised, in_words, subject};
use crate::problem::{Kind, Problem};
use rankscope_query::Window;

/// Ranks that one signal ends have their last heartbeats closer together than this.
const EARLIER_NS: i64 = 600_000_000;
const CRASHES: [(u8, &str); 6] =
    [(4, "SIGILL"), (6, "SIGABRT"), (7, "SIGBUS"), (8, "SIGFPE"), (9, "SIGKILL"), (11, "SIGSEGV")];
/// What shells and `timeout` return when the job is stopped from outside, and then what the
/// launchers of Open MPI and of others do. Any other status is that of a rank.
const STOPPED: [u8; 8] = [0, 124, 129, 130, 137, 142, 143, 255];
const OPEN_MPI_STOPPED: [u8; 2] = [1, 110];
const OTHERS_STOPPED: [u8; 3] = [2, 14, 15];

/// A launcher's status that says that a rank failed.
struct Failure {
    status: u8,
    signal: Option<&'static str>,
    /// MPICH's launcher returns a signal's bare number, and also the class of a fatal MPI error.
    is_bare: bool,
}

pub fn problem(
    context: &Context,
    ends: &Ends,
    graph: &WaitGraph,
    knots: &Knots,
) -> Option<Problem> {
    let stuck: FxHashSet<_> =
        knots.cycles.iter().flatten().chain(knots.waiting.iter().map(|it| &it.0)).collect();
    let select = |is_wanted: &dyn Fn(Rank, &RankInfo) -> bool| {
        let ranks =
            context.ranks().filter(|(rank, info)| !stuck.contains(rank) && is_wanted(*rank, info));
        Some(ranks.map(|(rank, _)| rank).collect::<Vec<_>>()).filter(|ranks| !ranks.is_empty())
    };
    let last_call = |rank| ends.of_rank(rank).last_call;
    let unfinished =
        context.ranks().filter(|(_, it)| matches!(it.ending, Ending::Killed | Ending::Running));
    let last_ns = unfinished.map(|(_, info)| info.to_ns).max().unwrap_or(0);
    let is_killed = |info: &RankInfo| info.ending == Ending::Killed;
    let failure = Failure::of(context);

    let (ranks, what) = if let Some(ranks) =
        select(&|rank, _| last_call(rank).is_some_and(|call| call.function == "MPI_Abort"))
    {
        (ranks, "ended the job")
    } else if !stuck.is_empty() {
        // What ends a deadlocked job, be it a watchdog among its ranks, is no further problem.
        return None;
    } else if let Some(ranks) = select(&|_, info| info.ending == Ending::Exited) {
        (ranks, "exited without calling MPI_Finalize")
    } else if let Some(ranks) =
        select(&|_, info| is_killed(info) && last_ns.saturating_sub(info.to_ns) > EARLIER_NS)
    {
        (ranks, "died before the others")
    } else {
        let is_suspect = |rank, info: &RankInfo| {
            is_killed(info)
                && ends.of_rank(rank).blocked.is_empty()
                && !ends.of_rank(rank).has_finalized
        };
        let (is_signal, suspects) =
            (failure.as_ref().map(|it| it.signal.is_some() && !it.is_bare)?, select(&is_suspect)?);
        let is_outside = |rank| last_call(rank).is_none_or(|call| call.duration_ns.is_some());
        // A program crashes in its own code more often than in MPI's.
        match (
            suspects.len(),
            select(&|rank, info| is_signal && is_suspect(rank, info) && is_outside(rank)),
        ) {
            (1, _) => (suspects, "died"),
            (_, Some(outside)) if outside.len() == 1 => {
                (outside, "most likely died, being the only one outside MPI")
            }
            _ => (suspects, "ended at the same moment, and at least one of them died"),
        }
    };

    let first = *ranks.iter().min_by_key(|rank| context.meta.ranks[rank.index()].to_ns)?;
    let (info, call) = (&context.meta.ranks[first.index()], last_call(first));
    let mut text = format!("{} {what}", capitalised(in_words(&ranks)));
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for call in ranks.iter().filter_map(|&rank| last_call(rank)) {
        let is_inside = call.duration_ns.is_none() || call.function == "MPI_Abort";
        let may_be_later = context.meta.ranks[call.rank.index()].may_lack_last_calls
            && call.function != "MPI_Abort";
        let seen = if may_be_later { "last seen " } else { "" };
        let place =
            format!("{seen}{} {}", if is_inside { "in" } else { "after" }, context.describe(&call));
        places.entry(place).or_default().push(call.rank);
    }
    text.extend(places.keys().filter(|_| places.len() == 1).map(|place| format!(", {place}")));
    text += ".";
    text.extend(failure.filter(|_| is_killed(info)).map(|it| it.in_words()));
    let host = info.host.and_then(|host| context.meta.hosts.get(host as usize));
    let mut details = Vec::from_iter(host.map(|host| {
        format!(
            "rank {first} was process {} on {}, last seen at {}",
            info.pid,
            host.name,
            nanoseconds(info.to_ns)
        )
    }));
    if places.len() > 1 {
        details =
            abridged(places.iter().map(|(place, ranks)| format!("{}: {place}", in_words(ranks))));
    }
    let waiting_ranks = graph.waiting_for(&ranks);
    if !waiting_ranks.is_empty() {
        details.push(format!(
            "{} for it",
            subject(&waiting_ranks, "was left waiting", "were left waiting")
        ));
    }
    let during = Window::new(call.map_or(info.to_ns, |call| call.start_ns), info.to_ns);
    let last_calls: Vec<_> = ranks.iter().filter_map(|&rank| last_call(rank)).collect();
    Some(Problem {
        sites: context.sites(&last_calls),
        count: ranks.len() as u64,
        details,
        ranks,
        waiting_ranks,
        ..Problem::new(Kind::RankDied, text, (first, call.map_or(0, |call| call.thread)), during)
    })
}

/// For a status that may mean a death as well as a stop from outside.
pub fn doubt(context: &Context) -> Option<String> {
    let (status, is_open_mpi) =
        (context.meta.exit_status?, context.meta.mpi_library.contains("Open MPI"));
    let cause = match is_open_mpi {
        true if status == 137 && context.meta.mpi_library.contains("v5.") => {
            "a rank's crash or kill"
        }
        true => (status == 1).then_some("a rank's failure")?,
        false if status == 255 && context.meta.mpi_library.contains("Intel") => "a rank's crash",
        false => OTHERS_STOPPED.contains(&status).then_some("a fatal MPI error of that class")?,
    };
    Some(format!(
        "The launcher's status {status} stands for a stop from outside as well as for {cause}. If nobody stopped the job, see its output and where the ranks were."
    ))
}

impl Failure {
    fn of(context: &Context) -> Option<Self> {
        let (status, is_open_mpi) =
            (context.meta.exit_status?, context.meta.mpi_library.contains("Open MPI"));
        let own: &[u8] = if is_open_mpi { &OPEN_MPI_STOPPED } else { &OTHERS_STOPPED };
        let is_status = |signal: u8| status == signal + 128 || (status == signal && !is_open_mpi);
        let signal = CRASHES.into_iter().find(|it| is_status(it.0));
        (!STOPPED.contains(&status) && !own.contains(&status)).then_some(Self {
            status,
            signal: signal.map(|it| it.1),
            is_bare: status < 128,
        })
    }

    fn in_words(&self) -> String {
        let or = if self.is_bare { " or an MPI error of that class" } else { "" };
        let signal = self.signal.map(|name| format!(", as after {name}{or}")).unwrap_or_default();
        format!(" The launcher's status was {}{signal}.", self.status)
    }
}

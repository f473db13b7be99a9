//! Why a rank's threads had to wait for a processor, and what would cure it.

use std::collections::BTreeSet;

use rankscope_job::host::cpu_numbers;
use rankscope_query::selection::RankSet;
use rankscope_trace::{Meta, Processors, Rank};
use serde::Serialize;

/// A reason is named if it can explain this share of a thread's waiting.
const EXPLAINED: f64 = 0.25;
/// In processors. The launcher and the system's own services use less.
const LEAST_OTHER_LOAD: f64 = 0.1;

const ELSE: &str =
    "If the launcher does not bind them, look for `taskset`, `OMP_PLACES` or `OMP_PROC_BIND`.";

/// A rank that waits for less of the run is not called crowded.
const CROWDED: f64 = 0.1;
/// Nor is one that waits for less than a few turns.
const LEAST_WAITED_NS: f64 = 10e6;

/// The rank whose busy threads waited longest for a processor, over the whole run.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Crowding {
    pub rank: Rank,
    pub share: f64,
    pub reason: String,
}

impl Crowding {
    pub fn of(meta: &Meta) -> Option<Self> {
        let crowded = (0..).map(Rank).zip(&meta.ranks).filter_map(|(rank, info)| {
            let survey = info.processors.as_ref()?;
            let waited_ns = survey.waited_ns as f64 / f64::from(survey.threads.max(1));
            let share = (waited_ns / survey.elapsed_ns.max(1) as f64).min(1.0);
            (share >= CROWDED && waited_ns >= LEAST_WAITED_NS).then_some((share, rank, waited_ns))
        });
        let (share, rank, waited_ns) = crowded.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Self { rank, share, reason: explain(meta, rank, waited_ns) })
    }
}

/// Whether the job's own threads take turns on the rank's processors.
pub fn takes_turns(meta: &Meta, rank: Rank) -> bool {
    Neighbourhood::of(meta, rank).is_some_and(|place| place.has_too_many_threads())
}

/// A rank, and the job's other ranks on its host.
struct Neighbourhood<'a> {
    rank: Rank,
    host: &'a str,
    own: &'a Processors,
    cpus: BTreeSet<u32>,
    /// The ranks that may run on some of those.
    sharers: RankSet,
    /// The job's busy threads and its load there. A rank with more processors counts in part.
    threads: f64,
    load: f64,
    host_threads: u64,
    /// How many processors the job may use on the host, and how many that has.
    granted: u64,
    online: u64,
}

/// Sentences with each reason and its cure. One of the rank's threads waited for `waited_ns`.
pub fn explain(meta: &Meta, rank: Rank, waited_ns: f64) -> String {
    let Some(place) = Neighbourhood::of(meta, rank) else {
        return "The trace does not say why.".to_owned();
    };
    let least_ns = EXPLAINED * waited_ns;
    let reasons = [place.quota(least_ns), place.too_many_threads(), place.other_programs(least_ns)];
    match &Vec::from_iter(reasons.into_iter().flatten())[..] {
        [] => {
            let guess = match place.cpus.len() {
                1 => "Threads that live only briefly may have taken turns.",
                _ => {
                    "The kernel may have put two threads on one, which binding each to its own would prevent."
                }
            };
            format!(
                "The trace shows no reason: the job's busy threads fit their processors, and other programs used little of them. {guess}"
            )
        }
        reasons => reasons.join(" "),
    }
}

fn processors(count: u64) -> String {
    format!("{count} processor{}", if count == 1 { "" } else { "s" })
}

fn load(ns: u64, of: &Processors) -> f64 {
    ns as f64 / of.elapsed_ns.max(1) as f64
}

impl<'a> Neighbourhood<'a> {
    fn of(meta: &'a Meta, rank: Rank) -> Option<Self> {
        let info = meta.ranks.get(rank.index())?;
        let (own, host) = (info.processors.as_ref()?, meta.hosts.get(info.host? as usize)?);
        let cpus = BTreeSet::from_iter(cpu_numbers(&own.cpus));
        let (mut sharers, mut in_use) = (Vec::new(), BTreeSet::new());
        let (mut threads, mut job_load, mut host_threads) = (0.0, 0.0, 0);
        for (other, info) in (0..).zip(&meta.ranks).filter(|(_, other)| other.host == info.host) {
            // A rank that was killed in a long computation has not had the chance to say.
            let survey = info.processors.as_ref();
            let (list, their_threads) =
                survey.map_or((&info.cpus, 1), |theirs| (&theirs.cpus, theirs.threads));
            let their_cpus = BTreeSet::from_iter(cpu_numbers(list));
            let shared =
                their_cpus.intersection(&cpus).count() as f64 / their_cpus.len().max(1) as f64;
            sharers.extend((shared > 0.0).then_some(other));
            threads += shared * f64::from(their_threads);
            job_load += shared * survey.map_or(1.0, |theirs| load(theirs.own_ns, theirs));
            host_threads += u64::from(their_threads);
            in_use.extend(their_cpus);
        }
        // A scheduler may put each rank in a control group of its own.
        let granted = if own.granted == 0 { host.cpus } else { own.granted };
        (!cpus.is_empty()).then(|| Self {
            rank,
            host: &host.name,
            own,
            cpus,
            sharers: sharers.into_iter().collect(),
            threads,
            load: job_load,
            host_threads,
            granted: u64::from(granted).max(in_use.len() as u64),
            online: host.cpus.into(),
        })
    }

    /// `processor 0`, or `processors 0-3`.
    fn binding(&self) -> String {
        let list = RankSet::from_iter(self.cpus.iter().copied());
        format!("processor{} {list}", if self.cpus.len() == 1 { "" } else { "s" })
    }

    fn quota(&self, least_ns: f64) -> Option<String> {
        (self.own.quota > 0 && self.own.throttled_ns as f64 >= least_ns).then(|| {
            format!(
                "On {}, a control group's quota holds the job to the time of {} processors. Raise the \
                 container's CPU limit (`docker run --cpus`, or `limits.cpu` in Kubernetes) to {}.",
                self.host,
                self.own.quota as f64 / 1000.0,
                self.host_threads
            )
        })
    }

    fn has_too_many_threads(&self) -> bool {
        self.threads >= self.cpus.len() as f64 + 0.5
    }

    fn too_many_threads(&self) -> Option<String> {
        let &Self { rank, host, host_threads, granted, .. } = self;
        let (threads, binding) = (self.own.threads, self.binding());
        if !self.has_too_many_threads() {
            None
        } else if host_threads > granted {
            let (limit, more) = match granted < self.online {
                true => (
                    format!("where it may use {}", processors(granted)),
                    format!("Ask for more processors (in Slurm, `--cpus-per-task={threads}`)"),
                ),
                false => {
                    (format!("which has {}", processors(granted)), "Use more hosts".to_owned())
                }
            };
            let fewer = if threads > 1 { "ranks or threads (`OMP_NUM_THREADS`)" } else { "ranks" };
            Some(format!(
                "The job has {host_threads} busy threads on {host}, {limit}. {more}. Fewer {fewer} would save only the cost of taking turns."
            ))
        } else if self.sharers.count() > 1 {
            Some(format!(
                "On {host}, {} are bound to the same {binding}, though the job may use {granted}. To give each its own, {}. {ELSE}",
                self.sharers.in_words(),
                self.placement()
            ))
        } else {
            Some(format!(
                "Rank {rank}'s {threads} threads are bound to {binding}, though the job may use {granted} on {host}. To give each its own, {}. {ELSE}",
                self.placement()
            ))
        }
    }

    fn other_programs(&self, least_ns: f64) -> Option<String> {
        let others = load(self.own.busy_ns, self.own) - self.load;
        (others >= LEAST_OTHER_LOAD && others * self.own.elapsed_ns as f64 >= least_ns).then(|| {
            let elsewhere = match self.host_threads < self.granted && (self.cpus.len() as u64) < self.granted {
                true => ", or bind the job to processors that they leave free",
                false => "",
            };
            format!(
                "Other programs on {} took {:.0}% of rank {}'s {}. Run on a host of your own (in Slurm, `--exclusive`){elsewhere}.",
                self.host,
                (100.0 * others / self.cpus.len() as f64).min(100.0),
                self.rank,
                self.binding()
            )
        })
    }

    /// How to give each of a rank's threads a processor of its own.
    fn placement(&self) -> String {
        let threads = self.own.threads;
        let or_unbound =
            |flag| if threads > 1 { format!(" or `{flag} none`") } else { String::new() };
        match self.own.launcher.as_str() {
            "openmpi" => {
                format!("give mpirun `--map-by slot:PE={threads}`{}", or_unbound("--bind-to"))
            }
            "hydra" => format!("give mpirun `-bind-to core:{threads}`{}", or_unbound("-bind-to")),
            "intel" => format!("set `I_MPI_PIN_DOMAIN={threads}`"),
            "pals" => format!("give mpiexec `--cpu-bind depth --depth {threads}`"),
            "srun" => format!("give srun `--cpus-per-task={threads} --cpu-bind=cores`"),
            _ => format!("let each rank have {}", processors(threads.into())),
        }
    }
}

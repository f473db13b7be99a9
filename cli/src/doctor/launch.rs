//! Records the probe under the user's launcher, and reads what it has printed and what the tracer has logged.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use rankscope_job::host::cpu_numbers;
use rankscope_outputs::temporary::TempFolder;
use rankscope_text::format::{counted, seconds};
use rankscope_trace::rows::Sample;
use rankscope_trace::{Meta, Trace, Warning};
use rustix::process::{Pid, Signal, kill_process};

use super::Check;
use super::probe::{Report, Surroundings};
use crate::{programs, team};

/// A file that tells the shared folder from one of the same name on a host's own disk.
pub const SIGN: &str = "shared";
/// Enough for a large job to start.
const PATIENCE: Duration = Duration::from_secs(120);
/// Options of launchers that take a name and a value.
const WITH_TWO_VALUES: [&str; 6] = ["--mca", "-mca", "--prtemca", "--pmixmca", "-env", "-genv"];
const WITH_A_PROGRAM: [&str; 4] =
    ["-launcher-exec", "-bootstrap-exec", "--task-prolog", "--task-epilog"];
/// Waits this short could be the clocks' error.
const ROUGH_NS: i64 = 1_000_000;
const MOST_NAMED_HOSTS: usize = 3;

type Verdict = Result<String, String>;

struct Launch {
    ranks: Vec<Surroundings>,
    /// The size of each rank's world, and its library.
    worlds: Vec<(usize, String)>,
    /// `None` if it succeeded.
    failure: Option<String>,
    trace: Option<Trace>,
}

pub fn checks(launcher: &[OsString], dir: &Path, like: Option<&Path>) -> Result<Vec<Check>> {
    refuse_a_program(launcher)?;
    let unwritable = || {
        format!(
            "{}: cannot write there\nfix: name the folder that traces will go into",
            dir.display()
        )
    };
    let folder = TempFolder::new_in(&std::path::absolute(dir)?, ".rankscope-doctor-")
        .with_context(unwritable)?;
    fs::write(folder.path().join(SIGN), "").with_context(unwritable)?;
    let launch = Launch::of(launcher, folder.path(), like)?;
    let mut checks = vec![Check::new("launch", launch.start())];
    if !launch.ranks.is_empty() {
        checks.extend([
            Check::new("library", launch.library()),
            Check::new("folder", launch.folder()),
            Check::new("mpi", launch.mpi()),
            Check::new("binding", launch.binding()),
            Check::new("files", launch.files()),
        ]);
    }
    if let Some(trace) = &launch.trace {
        checks.push(Check::new("clocks", launch.clocks(trace.meta())));
        checks.push(Check::new("sampling", sampling(trace)?));
    }
    Ok(checks)
}

/// It would run, with the probe for its arguments.
fn refuse_a_program(words: &[OsString]) -> Result<()> {
    programs::find(&words[0]).ok_or_else(|| programs::cannot_run(&words[0], &"no such program"))?;
    let launcher = words.iter().rposition(|word| programs::is_launcher(word)).unwrap_or(0);
    for (at, word) in words.iter().enumerate().skip(launcher + 1) {
        let follows = |option: &str, by: usize| at >= by && words[at - by] == *option;
        let is_value = WITH_TWO_VALUES.iter().any(|option| follows(option, 2))
            || WITH_A_PROGRAM.iter().any(|option| follows(option, 1));
        let may_be_value = words[at - 1].as_encoded_bytes().starts_with(b"-");
        let is_program = |path: PathBuf| {
            let name = word.to_string_lossy();
            !may_be_value
                || name.contains('/')
                || name.starts_with("python")
                || team::libraries_like(Some(&path)).is_ok()
        };
        if !is_value && programs::find(word).is_some_and(is_program) {
            bail!(
                "doctor launches a program of its own, and not {0}\nfix: end the command before it; `--like {0}` picks the MPI of a compiled program",
                word.display()
            );
        }
    }
    Ok(())
}

impl Launch {
    fn of(launcher: &[OsString], folder: &Path, like: Option<&Path>) -> Result<Self> {
        let (own, trace) = (env::current_exe()?, folder.join("trace"));
        let [out, err] = ["out", "err"].map(|name| folder.join(name));
        let mut command = Command::new(&own);
        command.args(["record", "--sample", "1000", "-o"]).arg(&trace).arg("--").args(launcher);
        command.arg(&own).args(["doctor", "--as-probe"]).arg(folder);
        command.args(like.into_iter().flat_map(|program| [Path::new("--like"), program]));
        command
            .stdin(Stdio::null())
            .stdout(fs::File::create(&out)?)
            .stderr(fs::File::create(&err)?);
        let (start, mut child) = (Instant::now(), command.spawn()?);
        while child.try_wait()?.is_none() && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(20));
        }
        let is_late = child.try_wait()?.is_none();
        is_late.then(|| kill_process(Pid::from_child(&child), Signal::TERM));
        let status = child.wait()?;
        let [out, err] = [fs::read(out)?, fs::read(err)?]
            .map(|text| String::from_utf8_lossy(&text).into_owned());
        let failure = match status.code() {
            _ if is_late => Some(format!(
                "it had not ended after {}; if it was queued, try again inside an allocation",
                seconds(PATIENCE.as_secs_f64())
            )),
            Some(0) => None,
            code => Some(format!(
                "it ended with status {}, and said: {}; try the launcher alone, with `hostname`; if that works, check that every host sees {}",
                code.unwrap_or(-1),
                first_words(&err),
                own.display()
            )),
        };
        let mut launch = Self {
            ranks: Vec::new(),
            worlds: Vec::new(),
            failure,
            trace: Trace::open(&trace).ok(),
        };
        for report in out.lines().filter_map(Report::parse) {
            match report {
                Report::Started(rank) => launch.ranks.push(rank),
                Report::Joined(size, library) => launch.worlds.push((size, library)),
            }
        }
        Ok(launch)
    }

    /// The hosts of the ranks that are so.
    fn hosts_where(&self, is_so: impl Fn(&Surroundings) -> bool) -> Option<String> {
        named(self.ranks.iter().filter(|rank| is_so(rank)).map(|rank| rank.host.as_str()))
    }

    fn start(&self) -> Verdict {
        self.failure.clone().map_or(Ok(()), Err)?;
        let hosts = self
            .hosts_where(|_| true)
            .ok_or("the command started no rank; give a launcher, such as `mpirun -n 2`")?;
        Ok(format!("{} on {hosts}", counted(self.ranks.len() as u64, "rank")))
    }

    fn library(&self) -> Verdict {
        if let Some(hosts) = self.hosts_where(|rank| !rank.has_variables) {
            Err(format!(
                "LD_PRELOAD does not reach the ranks on {hosts}; put record inside the launcher, as in `mpirun -n 2 rankscope record -- ./app`"
            ))
        } else if let Some(hosts) = self.hosts_where(|rank| !rank.has_tracer) {
            Err(format!(
                "the tracer cannot be loaded on {hosts}; set XDG_CACHE_HOME to a folder that all hosts see"
            ))
        } else {
            Ok("every rank has loaded the tracer".to_owned())
        }
    }

    fn folder(&self) -> Verdict {
        if let Some(hosts) = self.hosts_where(|rank| !rank.sees_folder) {
            return Err(format!(
                "it is not shared with {hosts}; record with -o into a folder that all hosts see"
            ));
        }
        let problem =
            self.ranks.iter().find_map(|rank| Some((&rank.host, rank.disk.as_ref().err()?)));
        problem.map_or(Ok("every rank can write there".to_owned()), |(host, cause)| {
            Err(format!("on {host}: {cause}"))
        })
    }

    fn mpi(&self) -> Verdict {
        let logged = self
            .trace
            .iter()
            .flat_map(|trace| &trace.meta().ranks)
            .filter(|rank| rank.complete)
            .count();
        match self.worlds.first() {
            None => Err("no MPI library that suits the launcher was found; give --like with one of your programs".to_owned()),
            Some((1, library)) if self.ranks.len() > 1 => {
                Err(format!("{library} makes each rank a job of its own; use that MPI's own mpirun, or the right `srun --mpi=`"))
            }
            Some((size, library)) if logged < *size => {
                Err(format!("{library} runs, but only {logged} of {size} ranks left a whole log; cure the other notes first"))
            }
            Some((_, library)) => Ok(format!("{library} runs, and all ranks are traced")),
        }
    }

    fn binding(&self) -> Verdict {
        let mut hosts = BTreeMap::<&str, BTreeMap<&str, usize>>::new();
        self.ranks.iter().for_each(|rank| {
            *hosts.entry(&rank.host).or_default().entry(&rank.cpus).or_default() += 1
        });
        for (host, lists) in &hosts {
            let all = BTreeSet::from_iter(lists.keys().flat_map(|list| cpu_numbers(list))).len();
            let sets = lists.iter().map(|(list, &ranks)| (ranks, cpu_numbers(list).count()));
            if let Some((ranks, cpus)) =
                sets.chain([(lists.values().sum(), all)]).find(|(ranks, cpus)| ranks > cpus)
            {
                return Err(format!(
                    "{ranks} ranks share {} on {host}, so waits will measure the scheduler; start fewer, bind them apart, or record with --emulate",
                    counted(cpus as u64, "processor")
                ));
            }
        }
        let most = self.ranks.iter().map(|rank| cpu_numbers(&rank.cpus).count()).max().unwrap_or(0);
        Ok(if hosts.values().flat_map(BTreeMap::values).any(|&ranks| ranks > 1) {
            "ranks share a set of processors, and may move within it; `--bind-to core` or `--cpu-bind=cores` steadies the times".to_owned()
        } else if most == 1 {
            "each rank is bound to one processor; give ranks with threads more, as with `--bind-to none`".to_owned()
        } else {
            format!("each rank has up to {most} processors")
        })
    }

    fn files(&self) -> Verdict {
        Ok(match self.hosts_where(|rank| rank.sees_folder && !rank.maps_blocks) {
            Some(hosts) => format!(
                "on {hosts}, the log is copied to this file system, so a killed rank may lose its last second; `record --local` spares a shared one"
            ),
            None => "the log is mapped, so a killed rank loses nothing".to_owned(),
        })
    }

    fn clocks(&self, meta: &Meta) -> Verdict {
        let worst_ns =
            meta.hosts.iter().filter_map(|host| host.clock.uncertainty_ns).max().unwrap_or(0);
        let unbounded = meta.hosts.iter().filter(|host| host.clock.uncertainty_ns.is_none());
        let within = format!("the hosts are aligned to within {}", seconds(worst_ns as f64 / 1e9));
        if let Some(hosts) = named(unbounded.map(|host| host.name.as_str())) {
            Err(format!("no traffic aligns {hosts}; cure the other notes first"))
        } else if let Some(hosts) = self.hosts_where(|rank| !rank.has_cycle_counter) {
            Err(format!(
                "the kernel of {hosts} does not trust the cycle counter, so each call costs more to trace; --functions records fewer"
            ))
        } else if worst_ns > ROUGH_NS {
            Err(format!(
                "{within}, so shorter waits are unsure; use the fast network, and a processor for each rank"
            ))
        } else {
            Ok(if meta.hosts.len() > 1 { within } else { "all ranks read one clock".to_owned() })
        }
    }
}

fn sampling(trace: &Trace) -> Result<Verdict> {
    let (meta, mut sampled) = (trace.meta(), BTreeSet::new());
    trace.table()?.for_each(|sample: &Sample| _ = sampled.insert(sample.rank.index()))?;
    let lacking = meta.ranks.iter().enumerate().filter(|(rank, _)| !sampled.contains(rank));
    let hosts = named(
        lacking.filter_map(|(_, info)| Some(meta.hosts.get(info.host? as usize)?.name.as_str())),
    );
    let mut notes = meta.warnings.iter().filter(|warning| matches!(warning, Warning::Note { .. }));
    Ok(match hosts {
        None => Ok("every traced rank has samples, so findings can name functions".to_owned()),
        Some(hosts) => Err(format!(
            "none on {hosts}, so findings name only call sites; name regions in the program instead{}",
            notes.next().map(|note| format!(" ({note})")).unwrap_or_default()
        )),
    })
}

/// `None` if there is none.
fn named<'a>(hosts: impl Iterator<Item = &'a str>) -> Option<String> {
    let hosts = Vec::from_iter(BTreeSet::from_iter(hosts));
    let (first, rest) = hosts.split_at(hosts.len().min(MOST_NAMED_HOSTS));
    let more = (!rest.is_empty()).then(|| format!(" and {} more", rest.len()));
    (!first.is_empty()).then(|| first.join(", ") + &more.unwrap_or_default())
}

/// Without the rules that Open MPI draws around its messages.
fn first_words(said: &str) -> String {
    let lines = said.lines().take_while(|line| !line.starts_with("rankscope: "));
    let words = lines.flat_map(str::split_whitespace).filter(|word| !word.starts_with("----"));
    let words = Vec::from_iter(words);
    let (first, rest) = words.split_at(words.len().min(30));
    format!("`{}{}`", first.join(" "), if rest.is_empty() { "" } else { " …" })
}

//! What MPI launchers tell a process through its environment.

use std::{env, fs};

use crate::process::ProcessStat;

const RANK: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID"];
const SIZE: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
const SIZE_ON_HOST: [&str; 3] =
    ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"];
const SCHEDULERS_JOB: [&str; 4] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"];

fn first_set(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env::var(name).ok())
}

/// `None` unless a launcher started this process.
pub fn rank() -> Option<u32> {
    // A batch script has `SLURM_PROCID` too, but it is no task of a step.
    let in_step =
        env::var("SLURM_STEP_ID").is_ok_and(|step| step.parse::<i32>().is_ok_and(|step| step >= 0));
    let rank = first_set(if in_step { &RANK } else { &RANK[..4] })?.parse().ok();
    rank.filter(|_| !is_command_of_a_shell())
}

/// `srun` may start a shell, whose commands inherit a task's variables and yet are no ranks: under
/// `--pty` the other tasks never run what is typed, and a lone task has no others.
fn is_command_of_a_shell() -> bool {
    let task: Option<u32> = env::var("SLURM_TASK_PID").ok().and_then(|pid| pid.parse().ok());
    // Those are set by a launcher that the shell has started, and never by `srun`.
    if task.is_none_or(|task| task == std::process::id()) || first_set(&SIZE_ON_HOST).is_some() {
        return false;
    }
    // An interactive shell gives each command a process group of its own.
    let is_typed = |stat: ProcessStat| Some(stat.group) != task && stat.has_terminal;
    let is_under_pty = env::var_os("SLURM_PTY_PORT").is_some();
    size() == Some(1) || (is_under_pty && ProcessStat::own().is_some_and(is_typed))
}

/// False if a script runs between the launcher and this program, or ran before it. Another command of
/// that script may have used MPI, which can start only once in a rank.
pub fn can_start_mpi() -> bool {
    let Some(own) = RANK.iter().find_map(|name| Some(format!("{name}={}", env::var(name).ok()?)))
    else {
        return false;
    };
    let parent = fs::read(format!("/proc/{}/environ", std::os::unix::process::parent_id()));
    // Slurm's daemon is root's, and cannot be read.
    let is_task =
        parent.is_ok_and(|all| all.split(|&byte| byte == 0).any(|entry| entry == own.as_bytes()));
    !is_task && ProcessStat::own().is_some_and(|stat| !stat.had_children)
}

/// The launcher's program on this host, if it is this process's parent.
pub fn program() -> Option<std::path::PathBuf> {
    fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).ok()
}

/// Whose flags place the ranks: `openmpi`, `intel`, `hydra`, `pals` or `srun`.
pub fn name() -> Option<&'static str> {
    // The others may start their helpers through `srun`, and Intel's is derived from Hydra.
    let signs = [
        ("OMPI_COMM_WORLD_LOCAL_SIZE", "openmpi"),
        ("I_MPI_HYDRA_UUID", "intel"),
        ("MPI_LOCALNRANKS", "hydra"),
        ("PALS_RANKID", "pals"),
        ("SLURM_STEP_NUM_TASKS", "srun"),
    ];
    Some(signs.into_iter().find(|(variable, _)| env::var_os(variable).is_some())?.1)
}

pub fn size() -> Option<u32> {
    first_set(&SIZE)?.parse().ok()
}

/// The most ranks that may share this host.
pub fn size_on_host() -> Option<u32> {
    // Such as `4(x2),3`.
    let slurm = || {
        let list = env::var("SLURM_STEP_TASKS_PER_NODE").ok()?;
        list.split(',').filter_map(|tasks| tasks.split('(').next()?.parse().ok()).max()
    };
    first_set(&SIZE_ON_HOST).and_then(|size| size.parse().ok()).or_else(slurm)
}

/// What the user would type after `scancel` or `qdel`.
pub fn schedulers_job() -> Option<String> {
    first_set(&SCHEDULERS_JOB)
}

/// The same for all ranks of one launch, and different for the next; `None` if nothing says.
pub fn job() -> Option<String> {
    let slurm =
        || Some(format!("{}.{}", env::var("SLURM_JOB_ID").ok()?, env::var("SLURM_STEP_ID").ok()?));
    // Open MPI's job numbers have only 16 bits that vary; the key is random.
    let key = first_set(&["OMPI_MCA_orte_precondition_transports"]).unwrap_or_default();
    first_set(&["I_MPI_HYDRA_UUID"])
        .or_else(hydra_job)
        .or_else(|| first_set(&["PMIX_NAMESPACE", "PALS_APID"]).map(|job| job + &key))
        .or_else(slurm)
}

/// MPICH's launcher names the job only on the command line of its proxy, an ancestor of each rank.
fn hydra_job() -> Option<String> {
    env::var_os("PMI_RANK")?;
    let mut pid = std::os::unix::process::parent_id();
    while pid > 1 {
        let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let words: Vec<_> = command.split(|&byte| byte == 0).map(String::from_utf8_lossy).collect();
        let after = |flag| words.iter().skip_while(|word| *word != flag).nth(1);
        if let (Some(port), Some(group)) = (after("--control-port"), after("--pgid")) {
            return Some(format!("{port}/{group}"));
        }
        pid = ProcessStat::of(pid)?.parent;
    }
    None
}

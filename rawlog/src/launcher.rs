//! What MPI launchers tell a process through its environment.

use std::env;
use std::fs;
use std::io::{self, IsTerminal};

const RANK: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID"];
const SIZE: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

fn first_set(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env::var(name).ok())
}

/// `None` unless a launcher started this process.
pub fn rank() -> Option<u32> {
    // A batch script has `SLURM_PROCID` too, but it is no task of a step.
    let in_step =
        env::var("SLURM_STEP_ID").is_ok_and(|step| step.parse::<i32>().is_ok_and(|step| step >= 0));
    first_set(if in_step { &RANK } else { &RANK[..4] })?.parse().ok()
}

/// Under `srun --pty`, only the first task has the shell, so the others never run what is typed.
pub fn is_interactive() -> bool {
    env::var_os("SLURM_PTY_PORT").is_some()
        && size() == first_set(&SIZE[2..]).and_then(|it| it.parse().ok())
        && io::stdin().is_terminal()
}

pub fn size() -> Option<u32> {
    first_set(&SIZE)?.parse().ok()
}

/// The same for all ranks of one launch, and different for the next; `None` if nothing says.
pub fn job() -> Option<String> {
    let slurm =
        || Some(format!("{}.{}", env::var("SLURM_JOB_ID").ok()?, env::var("SLURM_STEP_ID").ok()?));
    // Open MPI's job numbers have only 16 bits that vary; the key is random.
    let key = first_set(&["OMPI_MCA_orte_precondition_transports"]).unwrap_or_default();
    hydra_job()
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
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        pid = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
    }
    None
}

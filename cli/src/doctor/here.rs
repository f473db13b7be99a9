//! What can be told without a launch, of this host.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use rankscope_job::settings::Settings;
use rankscope_text::format::bytes;

use super::Check;
use crate::{library, programs};

const LOW_DISK_BYTES: u64 = 1 << 30;

pub fn checks(dir: &Path) -> Vec<Check> {
    let mut checks = mpi_libraries();
    checks.extend([
        Check::new("tracer", tracer()),
        Check::new("clock", clock()),
        Check::new("counters", counters()),
        Check::new("disk", disk(dir)),
    ]);
    let refused =
        |problem| Check::new("settings", Err(format!("{problem}; nothing will be traced")));
    checks.extend(Settings::from_env().err().map(refused));
    checks
}

fn output_of(program: &Path, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

/// One for each distinct launcher on the `PATH`.
fn mpi_libraries() -> Vec<Check> {
    let mut seen = BTreeSet::new();
    let launchers = ["mpirun", "mpiexec", "mpirun.openmpi", "mpirun.mpich", "srun"]
        .into_iter()
        .filter_map(|name| which::which(name).ok());
    let mut checks = Vec::new();
    for launcher in launchers.filter(|launcher| seen.insert(launcher.canonicalize().ok())) {
        let version = output_of(&launcher, &["--version"]);
        let number = version
            .split_whitespace()
            .find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
            .unwrap_or("");
        let named = |family| Ok(format!("{}: {family} {number}", launcher.display()));
        if version.contains("Open MPI") || version.contains("OpenRTE") {
            checks.extend([
                Check::new("mpi", named("Open MPI")),
                Check::new("peruse", peruse(&launcher)),
            ]);
        } else if version.contains("HYDRA") || version.contains("Intel") {
            checks.push(Check::new(
                "mpi",
                named("MPICH family")
                    .map(|text| text + "; --states gives derived queue depths only"),
            ));
        } else if version.starts_with("slurm") {
            checks.push(Check::new("mpi", named("Slurm")));
        } else {
            checks.push(Check::new(
                "mpi",
                Err(format!(
                    "{}: not recognised; an unknown MPI library runs untraced, with a warning",
                    launcher.display()
                )),
            ));
        }
    }
    if checks.is_empty() {
        checks.push(Check::new("mpi", Err("no mpirun, mpiexec or srun on the PATH: load your MPI module to record; reading traces needs none".to_owned())));
    }
    checks
}

fn peruse(launcher: &Path) -> Result<String, String> {
    let info = launcher
        .canonicalize()
        .map(|path| output_of(&path.with_file_name("ompi_info"), &["--all", "--parsable"]))
        .unwrap_or_default();
    if info.lines().any(|line| line.contains("peruse") && line.ends_with("yes")) {
        Ok("--states records requests, queues and transfers through Peruse".to_owned())
    } else {
        Err("not in this Open MPI; --states samples the queues through MPI_T instead".to_owned())
    }
}

fn tracer() -> Result<String, String> {
    let library =
        library::unpack(None).map_err(|problem| problem.to_string().replace("\nfix: ", "; "))?;
    let path = library.path.display();
    // The loader says so if this machine's C library is too old for it.
    let trial = programs::find("true".as_ref())
        .and_then(|program| Command::new(program).env("LD_PRELOAD", &library.path).output().ok());
    match trial.filter(|trial| !trial.status.success() || !trial.stderr.is_empty()) {
        Some(failed) => {
            Err(format!("{path} does not load: {}", String::from_utf8_lossy(&failed.stderr).trim()))
        }
        None if library.this_host_only => Err(format!(
            "{path} is on this host only; for other hosts, set XDG_CACHE_HOME to a shared folder"
        )),
        None if env::var_os("LD_PRELOAD").is_some_and(|list| !list.is_empty()) => {
            Ok(format!("{path}, in front of your LD_PRELOAD"))
        }
        None => Ok(path.to_string()),
    }
}

pub fn clock() -> Result<String, String> {
    match fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        .unwrap_or_default()
        .trim()
    {
        "tsc" => Ok("the cycle counter, which the kernel trusts".to_owned()),
        other => Err(format!(
            "the kernel's clock source is `{other}`, not the cycle counter; each call costs more to trace"
        )),
    }
}

fn counters() -> Result<String, String> {
    let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid")
        .ok()
        .and_then(|level| level.trim().parse::<i32>().ok());
    let has_hardware = ["cpu", "cpu_core"]
        .iter()
        .any(|name| Path::new("/sys/bus/event_source/devices").join(name).exists());
    let reason = match paranoid {
        Some(level @ 3..) if has_hardware && !rustix::process::geteuid().is_root() => {
            format!(
                "kernel.perf_event_paranoid is {level}; `sysctl kernel.perf_event_paranoid=2` allows them"
            )
        }
        Some(_) if has_hardware => {
            return Ok(
                "--counters records CPU time, context switches, instructions and cycles".to_owned()
            );
        }
        _ => "the kernel offers no hardware counters here".to_owned(),
    };
    Err(format!(
        "--counters records CPU time and context switches, but not instructions or cycles: {reason}"
    ))
}

pub fn disk(dir: &Path) -> Result<String, String> {
    let unusable = |cause: std::io::Error| {
        format!("cannot write to {}: {cause}; record with -o elsewhere", dir.display())
    };
    tempfile::tempfile_in(dir).map_err(unusable)?;
    let disk = rustix::fs::statvfs(dir).map_err(|cause| unusable(cause.into()))?;
    match disk.f_bavail.saturating_mul(disk.f_frsize) {
        free @ LOW_DISK_BYTES.. => Ok(format!("{} free in {}", bytes(free), dir.display())),
        free => Err(format!("only {} free in {}; consider --limit", bytes(free), dir.display())),
    }
}

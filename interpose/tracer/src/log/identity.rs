//! Says which process a log belongs to.

use rankscope_guest::os::clock;
use rankscope_job::settings::Settings;
use rankscope_job::{host, launcher};
use rankscope_rawlog::definition::Process;

/// The rank is not known yet, and process IDs repeat across containers and runs.
pub fn unique_name(extension: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let host: String = host::name().chars().map(plain).collect();
    let moment = clock::nanoseconds(libc::CLOCK_REALTIME) as u32;
    format!("{host}-{}-{moment:x}.{extension}", std::process::id())
}

pub fn describe_process(mpi_library: &str, settings: &Settings, may_count_cycles: bool) -> Process {
    let cycle_counter = clock::choose(may_count_cycles);
    let (anchor, unix_ns) = clock::wall_anchor();
    Process {
        host: host::name(),
        boot_id: host::boot_id(),
        pid: std::process::id(),
        command: host::command_line(),
        mpi_library: mpi_library.to_owned(),
        cpus_online: host::cpus_online(),
        caches: host::data_caches(),
        launcher_rank: launcher::rank().map_or(-1, u32::cast_signed),
        launcher_size: launcher::size().map_or(-1, u32::cast_signed),
        launcher_job: launcher::job().unwrap_or_default(),
        cycle_counter,
        anchor,
        unix_ns,
        clock_cost: clock::cost_in_ticks(),
        states_asked: settings.states,
    }
}

//! Says which process a log belongs to.

use rankscope_job::host;
use rankscope_job::launcher;
use rankscope_job::settings::Settings;
use rankscope_rawlog::definition::Process;

use crate::os::clock;

/// The rank is not known yet, and process IDs repeat across containers and runs.
pub fn unique_name(extension: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let host: String = host::name().chars().map(plain).collect();
    format!(
        "{host}-{}-{:x}.{extension}",
        std::process::id(),
        clock::nanoseconds(libc::CLOCK_REALTIME) as u32
    )
}

pub fn describe_process(mpi_library: &str, settings: &Settings) -> Process {
    // The conductor and the collector must agree on times without a conversion.
    let cycle_counter = clock::choose(!crate::simulated::is_asked_for());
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

//! The program that `doctor` launches. It prints what it sees, so that this arrives even if MPI or the
//! trace folder fails it, and then gives the tracer something to record.

use std::ffi::CString;
use std::io::{Write, stdout};
use std::path::Path;
use std::{env, fs};

use rankscope_calls::Flow;
use rankscope_guest::elf;
use rankscope_guest::mpi::{World, pmpi};
use rankscope_guest::os::files::FileSystem;
use rankscope_job::host;
use serde::{Deserialize, Serialize};

use super::here;
use crate::calibrate::rest;

/// A launcher may put its own words in front.
const MARK: &str = "rankscope-probe ";
/// For a few samples.
const WORK_S: f64 = 0.1;
/// Each bounds the clocks.
const BARRIERS: usize = 20;

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started(Surroundings),
    /// Its world's size and its library.
    Joined(usize, String),
}

#[derive(Serialize, Deserialize)]
pub struct Surroundings {
    pub host: String,
    pub cpus: String,
    pub has_variables: bool,
    pub has_tracer: bool,
    pub sees_folder: bool,
    /// The free room, or why it cannot write there.
    pub disk: Result<String, String>,
    pub maps_blocks: bool,
    pub has_cycle_counter: bool,
}

impl Report {
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line.split_once(MARK)?.1).ok()
    }

    /// In one write, so that the ranks' lines do not mix.
    fn print(&self) {
        let line = format!("{MARK}{}\n", serde_json::to_string(self).unwrap_or_default());
        let _ = stdout().write_all(line.as_bytes());
    }
}

/// `folder` was made for this launch, by the host that began it.
pub fn run(folder: &Path, libraries: Vec<CString>) {
    let preloaded = env::var("LD_PRELOAD").unwrap_or_default();
    Report::Started(Surroundings {
        host: host::name(),
        cpus: host::cpu_binding(),
        has_variables: preloaded.contains("librankscope"),
        has_tracer: elf::find_map(|object| object.is_tracer().then_some(())).is_some(),
        sees_folder: folder.join(super::launch::SIGN).exists(),
        disk: here::disk(folder),
        maps_blocks: fs::File::open(folder)
            .is_ok_and(|file| matches!(FileSystem::of(&file), FileSystem::InPlace)),
        has_cycle_counter: here::clock().is_ok(),
    })
    .print();
    pmpi::call_as_a_program();
    let Some(world) = World::join(libraries) else { return };
    Report::Joined(world.size, world.mpi.name()).print();
    rest(WORK_S);
    (0..BARRIERS).for_each(|_| _ = world.collective(Flow::Barrier, 0, &[], &mut []));
    world.leave();
}

//! Finds out whether every rank is instrumented, without a message that some would never answer.
//!
//! Each instrumented rank leaves a file before it starts MPI. The first rank past the start counts
//! them and publishes its verdict atomically, and all go by that one.

use std::hash::BuildHasher;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rankscope_detector_interface::VERSION;
use rankscope_job::launcher;
use rankscope_rawlog::files::ROLL_CALL_DIR;
use rankscope_tracer::folder::raw_dir;
use rustc_hash::FxBuildHasher;

const VERDICT: &str = "verdict";
const ALL: &str = "all";

pub struct RollCall {
    dir: PathBuf,
}

impl RollCall {
    /// `None` leaves this rank out, so that no verdict can count on it.
    pub fn answer() -> Option<Self> {
        let job = FxBuildHasher.hash_one((launcher::job()?, VERSION));
        let dir = raw_dir().join(ROLL_CALL_DIR).join(format!("{job:016x}"));
        fs::create_dir_all(&dir).ok()?;
        fs::File::create(dir.join(launcher::rank()?.to_string())).ok()?;
        Some(Self { dir })
    }

    pub fn is_complete(&self, ranks: u32) -> bool {
        let verdict = self.dir.join(VERDICT);
        let publish = |_: io::Error| {
            let all = (0..ranks).all(|rank| self.dir.join(rank.to_string()).exists());
            let own = if all { ALL } else { "some" };
            symlink(own, &verdict).map(|()| own.into()).or_else(|_| fs::read_link(&verdict))
        };
        fs::read_link(&verdict).or_else(publish).is_ok_and(|found| found == Path::new(ALL))
    }

    /// Once all have read the verdict. A later job may get the same name.
    pub fn dismiss(self) {
        let _ = fs::remove_dir_all(&self.dir);
        let _ = self.dir.parent().map(fs::remove_dir);
    }
}

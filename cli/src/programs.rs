//! What a program's file says about whether it can be traced.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::elf::PT_INTERP;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectKind, ReadCache};

const LAUNCHERS: [&str; 10] = [
    "mpirun", "mpiexec", "srun", "orterun", "prterun", "aprun", "jsrun", "ibrun", "salloc",
    "oshrun",
];

#[derive(PartialEq, Eq)]
pub enum Obstacle {
    Static,
    /// The loader ignores `LD_PRELOAD` for it.
    SetUid,
}

/// Also `mpirun.mpich` and `mpiexec.hydra`.
pub fn is_launcher(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    name.split('.').next().is_some_and(|name| LAUNCHERS.contains(&name))
}

/// Launchers also look in the working folder.
pub fn find(word: &OsStr) -> Option<PathBuf> {
    which::which(word).or_else(|_| which::which(Path::new(".").join(word))).ok()
}

pub fn cannot_run(program: &OsStr, cause: &dyn Display) -> anyhow::Error {
    anyhow::anyhow!(
        "{}: cannot run it: {cause}\nfix: check its name, its permissions and the PATH",
        program.display()
    )
}

pub fn obstacle(path: &Path) -> Option<Obstacle> {
    let file = File::open(path).ok()?;
    if file.metadata().is_ok_and(|found| {
        found.mode() & 0o4000 != 0 && found.uid() != rustix::process::getuid().as_raw()
    }) {
        return Some(Obstacle::SetUid);
    }
    let cache = ReadCache::new(file);
    let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let has_loader =
        elf.elf_program_headers().iter().any(|segment| segment.p_type(elf.endian()) == PT_INTERP);
    let is_program = elf.kind() == ObjectKind::Executable || elf.entry() != 0;
    (is_program && !has_loader).then_some(Obstacle::Static)
}

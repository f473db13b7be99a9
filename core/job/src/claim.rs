//! A run's claim on a trace folder. `record` writes down what the run replaces, and the first rank
//! that has a log carries that out. So a run that traces nothing costs no trace.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rankscope_rawlog::files::{EMULATION_NOTE, LOCAL_DIR_NOTE, RAW_DIR};

const PREFIX: &str = ".run-";
const PENDING: &str = "pending";
/// The extension of a note. Some go into the folder of the logs.
const NOTE: &str = "note";
const REPLACED: &str = "replaced";

/// A folder in the trace folder, which loses its extension when it is carried out.
pub struct Claim {
    dir: PathBuf,
    path: PathBuf,
}

impl Claim {
    pub fn of(trace_dir: &Path, run: &str) -> Self {
        Self { dir: trace_dir.to_owned(), path: trace_dir.join(format!("{PREFIX}{run}")) }
    }

    /// All claims on the folder, carried out or not.
    pub fn all_on(trace_dir: &Path) -> Vec<Self> {
        let claim = |entry: fs::DirEntry| {
            let name = entry.path().file_stem()?.to_str()?.to_owned();
            Some(Self::of(trace_dir, name.strip_prefix(PREFIX)?))
        };
        fs::read_dir(trace_dir).into_iter().flatten().flatten().filter_map(claim).collect()
    }

    fn pending_path(&self) -> PathBuf {
        self.path.with_extension(PENDING)
    }

    pub fn is_pending(&self) -> bool {
        self.pending_path().exists()
    }

    pub fn exists(&self) -> bool {
        self.is_pending() || self.path.exists()
    }

    /// `replaced` lies in the trace folder, and is removed in its order.
    pub fn write(&self, replaced: &[PathBuf], notes: &[(&str, &[u8])]) -> io::Result<()> {
        let draft = self.path.with_extension("draft");
        let inside = replaced.iter().filter_map(|path| path.strip_prefix(&self.dir).ok());
        let names = Vec::from_iter(inside.map(|path| path.as_os_str().as_bytes()));
        let fill = || {
            fs::create_dir_all(&draft)?;
            fs::write(draft.join(REPLACED), names.join(&0))?;
            for (name, text) in notes {
                fs::write(draft.join(name).with_extension(NOTE), text)?;
            }
            fs::rename(&draft, self.pending_path())
        };
        fill().inspect_err(|_| drop(fs::remove_dir_all(&draft)))
    }

    pub fn note(&self, name: &str) -> Option<Vec<u8>> {
        let read = |claim: &Path| fs::read(claim.join(name).with_extension(NOTE)).ok();
        read(&self.pending_path()).or_else(|| read(&self.path))
    }

    /// Empty once the claim is carried out.
    pub fn replaced(&self) -> Vec<PathBuf> {
        self.listed_in(&self.pending_path())
    }

    fn listed_in(&self, claim: &Path) -> Vec<PathBuf> {
        let is_inside = |name: &&Path| {
            name.file_name().is_some()
                && name.components().all(|part| matches!(part, Component::Normal(_)))
        };
        let names = fs::read(claim.join(REPLACED)).unwrap_or_default();
        let names = names.split(|&byte| byte == 0).map(|name| Path::new(OsStr::from_bytes(name)));
        names.filter(is_inside).map(|name| self.dir.join(name)).collect()
    }

    /// Of all who call this, one does it.
    pub fn carry_out(&self) {
        if fs::rename(self.pending_path(), &self.path).is_err() {
            return;
        }
        for path in self.listed_in(&self.path) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        let _ = fs::remove_file(self.path.join(REPLACED));
        let raw = self.dir.join(RAW_DIR);
        for name in [LOCAL_DIR_NOTE, EMULATION_NOTE] {
            let write =
                |text| fs::create_dir_all(&raw).and_then(|()| fs::write(raw.join(name), text));
            let _ = self.note(name).map(write);
        }
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(self.pending_path());
        let _ = fs::remove_dir_all(&self.path);
    }
}

//! Which files are recorded, and the numbers of their names. Call all of it shielded.

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{env, fs};

use rankscope_guest::os::descriptors::is_writable;
use rankscope_guest::os::lock;
use rankscope_rawlog::definition::FileName;
use rankscope_text::secrets::mask_file_name;
use rustc_hash::FxHashMap;

use crate::tracer::Tracer;

/// The kernel's own files, and shared memory.
const NOT_STORAGE: [&str; 3] = ["/proc", "/sys", "/dev"];
const IN_MEMORY: &[u8] = b"/memfd:";
/// A name that was not found may be any text, such as a secret argument.
const MISSING: &str = "(missing files)";
const OTHERS: &str = "(other files)";
const TOO_MANY: &str = "a rank used more files than its log has room to name; the later ones count as \"(other files)\"";
/// For all names. Files that are not written get half, so that the results keep theirs.
const ROOM_BYTES: u64 = 1 << 20;
/// What a name costs beside its letters, above all in the totals.
const BYTES_PER_NAME: u64 = 64;

#[derive(Default)]
struct Names {
    ids: FxHashMap<String, u32>,
    bytes: u64,
}

impl Names {
    fn id(&mut self, tracer: &Tracer, name: &str) -> u32 {
        let next = self.ids.len() as u32 + 1;
        *self.ids.entry(name.to_owned()).or_insert_with(|| {
            self.bytes += name.len() as u64 + BYTES_PER_NAME;
            tracer.define(FileName { id: next, name: name.to_owned() });
            next
        })
    }
}

static NAMES: LazyLock<Mutex<Names>> = LazyLock::new(Mutex::default);

/// Of a regular file; `None` if it is not recorded.
pub fn of_descriptor(tracer: &Tracer, descriptor: c_int) -> Option<u32> {
    let Some(path) = behind(descriptor) else { return Some(lock(&NAMES).id(tracer, OTHERS)) };
    is_storage(&path).then(|| id(tracer, &path, || is_writable(descriptor)))
}

/// Of `path` as the program gave it, from a folder's descriptor or `AT_FDCWD`.
pub fn of_path(tracer: &Tracer, folder: c_int, path: &[u8], exists: bool) -> Option<u32> {
    let path = Path::new(OsStr::from_bytes(path));
    let start = match folder {
        _ if path.is_absolute() => PathBuf::new(),
        libc::AT_FDCWD => env::current_dir().ok()?,
        _ => behind(folder).filter(|folder| folder.is_absolute())?,
    };
    let path = PathBuf::from_iter(start.join(path).components());
    is_storage(&path).then(|| match exists {
        true => id(tracer, &path, || false),
        false => lock(&NAMES).id(tracer, MISSING),
    })
}

fn behind(descriptor: c_int) -> Option<PathBuf> {
    let link = fs::read_link(format!("/proc/thread-self/fd/{descriptor}")).ok()?;
    let bytes = link.as_os_str().as_bytes();
    Some(OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes)).into())
}

fn is_storage(path: &Path) -> bool {
    path.is_absolute()
        && !NOT_STORAGE.iter().any(|folder| path.starts_with(folder))
        && !path.as_os_str().as_bytes().starts_with(IN_MEMORY)
}

fn id(tracer: &Tracer, path: &Path, is_written: impl FnOnce() -> bool) -> u32 {
    let name = masked(&path.to_string_lossy());
    let room = tracer.settings.limit_bytes.map_or(ROOM_BYTES, |limit| ROOM_BYTES.min(limit / 8));
    let mut names = lock(&NAMES);
    let is_kept = names.bytes < room / 2
        || names.ids.contains_key(&name)
        || (names.bytes < room && is_written());
    if !is_kept {
        tracer.note(TOO_MANY);
    }
    names.id(tracer, if is_kept { &name } else { OTHERS })
}

/// A URL that has become a path has lost one of its slashes.
fn masked(name: &str) -> String {
    mask_file_name(&name.replace(":/", "://")).replace("://", ":/")
}

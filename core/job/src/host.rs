//! Facts about the host and the process, from `/proc` and `/sys`. Any of them may be missing.

use std::ffi::OsStr;
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use rankscope_rawlog::definition::Cache;
use rankscope_text::parse_bytes;
use rankscope_text::secrets::mask_command_line;

pub(crate) fn text(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).trim().to_owned()
}

pub fn name() -> String {
    text("/proc/sys/kernel/hostname")
}

pub fn boot_id() -> String {
    text("/proc/sys/kernel/random/boot_id")
}

/// Without its secrets.
pub fn command_line() -> String {
    const KEPT_CHARS: usize = 4096;
    // Masked before it is cut, since half of a secret may no longer look like one.
    let line: String = text("/proc/thread-self/cmdline").chars().take(4 * KEPT_CHARS).collect();
    let masked = mask_command_line(line.trim_end_matches('\0'));
    let is_cut = masked.chars().count() > KEPT_CHARS || line.chars().count() == 4 * KEPT_CHARS;
    masked.chars().take(KEPT_CHARS - usize::from(is_cut)).chain(is_cut.then_some('…')).collect()
}

/// The numbers in a list such as `0-3,8`.
pub fn cpu_numbers(list: &str) -> impl Iterator<Item = u32> {
    /// Far above the kernel's limit, so that a damaged list stays short.
    const LAST: u32 = 1 << 16;
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse::<u32>().ok()?.min(LAST))
    };
    list.split(',').filter_map(range).flatten()
}

pub fn cpus_online() -> u32 {
    cpu_numbers(&text("/sys/devices/system/cpu/online")).count() as u32
}

/// The processors that this thread may run on, such as `0-3,8`.
pub fn cpu_binding() -> String {
    cpu_binding_of(Path::new("/proc/thread-self"))
}

/// `task` is a thread's folder in `/proc`.
pub(crate) fn cpu_binding_of(task: &Path) -> String {
    let status = text(task.join("status"));
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    list.unwrap_or_default().trim().to_owned()
}

pub fn data_caches() -> Vec<Cache> {
    let cache = |index| {
        let field = |name| text(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"));
        (field("type") != "Instruction").then_some(())?;
        let bytes = parse_bytes(&field("size")).ok()?;
        Some(Cache { level: field("level").parse().ok()?, bytes })
    };
    (0..6).filter_map(cache).collect()
}

/// An absolute path without its links. `realpath` would call `malloc`, which a signal handler must not.
pub fn real_path(path: &[u8]) -> Option<Vec<u8>> {
    let file = path.starts_with(b"/").then(|| fs::File::open(OsStr::from_bytes(path)))?.ok()?;
    let real = fs::read_link(format!("/proc/thread-self/fd/{}", file.as_raw_fd())).ok()?;
    Some(real.into_os_string().into_vec())
}

/// The absolute path of the file mapped at `address`, whatever the working folder has become.
pub fn file_mapped_at(address: usize) -> Option<Vec<u8>> {
    fs::read("/proc/thread-self/maps").ok()?.split(|&byte| byte == b'\n').find_map(|line| {
        let range = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
        let mut ends = range.split('-').map(|end| usize::from_str_radix(end, 16).ok());
        (ends.next()??..ends.next()??).contains(&address).then_some(())?;
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        Some(path.strip_suffix(b" (deleted)").unwrap_or(path).to_vec())
    })
}

//! Whether the process that keeps a heartbeat at the start of a file still lives.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use rankscope_job::alive;
use rankscope_rawlog::block::{HEADER_BYTES, HEARTBEAT, HEARTBEAT_BYTES, Header};
use rankscope_rawlog::definition::{Alive, Definition};
use rankscope_rawlog::{Decoder, Record, untimed_payload};
use rustc_hash::FxHashMap;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

/// A heartbeat reaches other hosts once a second.
pub const SILENCE: Duration = Duration::from_secs(4);
/// No two hosts' clocks are this far apart, so an older heartbeat need not be watched.
const LONG_DEAD: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(50);

struct Watched {
    beat: Option<u64>,
    since: Instant,
    last_look: Instant,
    /// The last look that saw an earlier heartbeat.
    changed_after: Option<Instant>,
}

static WATCHED: LazyLock<Mutex<FxHashMap<PathBuf, Watched>>> = LazyLock::new(Mutex::default);

/// This process's heartbeat, as a file starts with it.
pub fn heartbeat() -> Vec<u8> {
    encode(alive::renewed(&alive::this_process()))
}

pub(crate) fn encode(alive: Alive) -> Vec<u8> {
    let payload = untimed_payload([Definition::from(alive).to_words()]);
    [&Header::open(HEARTBEAT, 0, 0).sealed(&payload).to_bytes()[..], &payload].concat()
}

fn parse(heartbeat: &[u8]) -> Option<Alive> {
    let header = Header::parse(heartbeat)?;
    let payload = heartbeat.get(HEADER_BYTES..HEADER_BYTES + header.length as usize)?;
    let mut decoder = Decoder::default();
    decoder.start_block(header.accepts(payload).then(|| payload.to_vec())?, 0, false);
    while let Ok(Some(Record::Words { words, .. })) = decoder.next_record() {
        if let Some(Definition::Alive(alive)) = Definition::from_words(words) {
            return Some(alive);
        }
    }
    None
}

/// `None` if the process is on another host, or hidden from this user.
fn look_up(alive: &Alive) -> Option<bool> {
    alive::is_on_this_host(alive).then_some(())?;
    let pid = Pid::from_raw(alive.pid.try_into().ok()?)?;
    alive::look_up(alive).or_else(|| (test_kill_process(pid) == Err(Errno::SRCH)).then_some(false))
}

fn age(alive: &Alive) -> Duration {
    (SystemTime::UNIX_EPOCH + Duration::from_nanos(alive.unix_ns)).elapsed().unwrap_or_default()
}

/// For a process that has left only one heartbeat. On another host, it is given `at_most` to live.
pub fn may_live(heartbeat: &[u8], at_most: Duration) -> bool {
    parse(heartbeat).is_some_and(|alive| look_up(&alive).unwrap_or_else(|| age(&alive) < at_most))
}

/// What a file without a heartbeat means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blank {
    Dead,
    /// It is being written, unless it stays so.
    Starting,
}

/// `None` until the file has changed, or has stayed as it is for `silence`.
pub fn look(path: &Path, silence: Duration, blank: Blank) -> Option<bool> {
    let mut start = Vec::new();
    let read = |file: File| file.take(2 * HEARTBEAT_BYTES as u64).read_to_end(&mut start);
    if File::open(path).and_then(read).is_err() {
        return Some(false);
    }
    let alive = start.chunks(HEARTBEAT_BYTES).filter_map(parse).max_by_key(|alive| alive.unix_ns);
    let known = match &alive {
        Some(alive) => look_up(alive).or((age(alive) > LONG_DEAD).then_some(false)),
        None => (blank == Blank::Dead).then_some(false),
    };
    known.or_else(|| watch(path, alive.map(|alive| alive.unix_ns), silence))
}

fn watch(path: &Path, beat: Option<u64>, silence: Duration) -> Option<bool> {
    let (mut all, now) = (WATCHED.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
    let first = Watched { beat, since: now, last_look: now, changed_after: None };
    let watched = all.entry(path.to_owned()).or_insert(first);
    if watched.beat != beat {
        (watched.beat, watched.since) = (beat, now);
        watched.changed_after = Some(watched.last_look);
    }
    watched.last_look = now;
    match watched.changed_after {
        Some(earliest) if now - earliest < silence => Some(true),
        _ => (now - watched.since >= silence).then_some(false),
    }
}

/// For each file. Those of other hosts are watched side by side, for [`SILENCE`] at most.
pub fn are_alive(paths: &[PathBuf]) -> Vec<bool> {
    let mut verdicts = vec![None; paths.len()];
    loop {
        for (path, verdict) in paths.iter().zip(&mut verdicts) {
            *verdict = verdict.or_else(|| look(path, SILENCE, Blank::Dead));
        }
        if let Some(all) = verdicts.iter().copied().collect() {
            return all;
        }
        thread::sleep(PAUSE);
    }
}

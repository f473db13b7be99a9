//! The loaded objects, for code that may have interrupted the loader and so cannot ask it. This
//! reads the list that the loader keeps for debuggers, through copies that cannot fault.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use libc::{AT_PHDR, AT_PHNUM, AT_SYSINFO_EHDR, Elf64_Phdr, getauxval};

use crate::elf::Object;
use crate::memory::{Copied, Memory};
use crate::os::{clock, is_forked, lock};

const MOST_OBJECTS: usize = 1 << 14;
/// Generated code is in no object, and must not have the list read at each sample.
const AFTER_VAIN_READING_NS: u64 = 100_000_000;

unsafe extern "C" {
    /// A version, and the first `link_map`.
    static _r_debug: [usize; 2];
}

pub struct Loaded {
    pub base: usize,
    pub code: Range<usize>,
    /// For whoever numbers the objects.
    pub number: OnceLock<u32>,
    name: Vec<u8>,
    /// One of `iconv`'s plug-ins.
    is_converter: bool,
    segments: Vec<Elf64_Phdr>,
    /// The place and the first bytes of its index of functions.
    signature: (usize, [u8; 32]),
}

/// By address.
pub(super) type List = Arc<Vec<Arc<Loaded>>>;

/// With the time before which it is not read again.
static LIST: Mutex<Option<(List, u64)>> = Mutex::new(None);
static IS_STALE: AtomicBool = AtomicBool::new(false);
static READERS: AtomicUsize = AtomicUsize::new(0);
static UNLOADERS: AtomicUsize = AtomicUsize::new(0);

/// Counts for as long as it lives.
struct Counted(&'static AtomicUsize);

impl Counted {
    fn new(count: &'static AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

/// Runs `unload` while no unwinder reads any object.
pub fn while_unloading<T>(unload: impl FnOnce() -> T) -> T {
    let _unloading = Counted::new(&UNLOADERS);
    // A forked child has the count, but not the readers.
    while READERS.load(SeqCst) > 0 && !is_forked() {
        std::thread::yield_now();
    }
    IS_STALE.store(true, SeqCst);
    unload()
}

/// Keeps the program from unloading any object.
pub(super) struct Pin {
    _reading: Counted,
    /// Where the thread was stopped.
    running_at: usize,
}

impl Pin {
    /// `None` while it is doing so.
    pub fn new(running_at: usize) -> Option<Self> {
        Some(Self { _reading: Counted::new(&READERS), running_at })
            .filter(|_| UNLOADERS.load(SeqCst) == 0)
    }

    /// With `lacks_code`, it is brought up to date.
    pub fn list(&self, lacks_code: bool) -> List {
        let (mut known, now_ns) = (lock(&LIST), || clock::nanoseconds(libc::CLOCK_MONOTONIC));
        let is_stale = IS_STALE.load(SeqCst) && IS_STALE.swap(false, SeqCst);
        match &*known {
            Some((list, due_ns)) if !(is_stale || (lacks_code && now_ns() >= *due_ns)) => {
                return list.clone();
            }
            _ => {}
        }
        let old = known.take().map(|(list, _)| list).unwrap_or_default();
        let new = read_list(&old);
        let is_same =
            new.len() == old.len() && new.iter().zip(&*old).all(|(a, b)| Arc::ptr_eq(a, b));
        let list = if is_same { old } else { Arc::new(new) };
        let due_ns = if is_same && !is_stale { now_ns() + AFTER_VAIN_READING_NS } else { 0 };
        known.insert((list, due_ns)).0.clone()
    }

    /// `None` if it has gone, or may go: the C library unloads `iconv`'s plug-ins without `dlclose`,
    /// and a stale word on a stack may point into one. Only running in it keeps one loaded.
    pub fn object<'a>(&self, loaded: &'a Loaded, memory: &mut impl Memory) -> Option<Object<'a>> {
        (!loaded.is_converter || loaded.code.contains(&self.running_at)).then_some(())?;
        let mut bytes = [0; _];
        let is_there =
            memory.read(loaded.signature.0, &mut bytes).is_some() && bytes == loaded.signature.1;
        IS_STALE.fetch_or(!is_there, SeqCst);
        // SAFETY: it is still mapped, and stays so while this pin lives.
        is_there.then(|| unsafe { Object::new(loaded.base, &loaded.name, &loaded.segments) })
    }
}

fn read_list(old: &[Arc<Loaded>]) -> Vec<Arc<Loaded>> {
    let (memory, mut all) = (&mut Copied::default(), Vec::new());
    let mut link = memory.word((&raw const _r_debug) as usize + 8);
    for place in 0..MOST_OBJECTS {
        let Some(at) = link.filter(|&at| at != 0) else { break };
        all.extend(Loaded::read(at, place == 0, memory).map(|new| {
            let known = old.binary_search_by_key(&new.code.start, |old| old.code.start).ok();
            let is_same =
                |old: &&Arc<Loaded>| (old.signature, &old.name) == (new.signature, &new.name);
            known.map(|at| &old[at]).filter(is_same).cloned().unwrap_or_else(|| Arc::new(new))
        }));
        link = memory.word(at + 24);
    }
    all.sort_by_key(|loaded| loaded.code.start);
    all
}

impl Loaded {
    /// `link` points to the load address, the name and the dynamic section, in that order.
    fn read(link: usize, is_program: bool, memory: &mut Copied) -> Option<Self> {
        let base = memory.word(link)?;
        let (headers, count) = match is_program {
            // SAFETY: no preconditions.
            true => unsafe { (getauxval(AT_PHDR) as usize, getauxval(AT_PHNUM) as usize) },
            false => {
                (memory.word(base)? as u32 == u32::from_le_bytes(*b"\x7fELF")).then_some(())?;
                (base.checked_add(memory.word(base + 32)?)?, memory.word(base + 56)? & 0xffff)
            }
        };
        let segment = |number| {
            let mut bytes = [0; size_of::<Elf64_Phdr>()];
            memory.read(headers + number * bytes.len(), &mut bytes)?;
            // SAFETY: a header is plain integers.
            Some(unsafe { std::mem::transmute::<[u8; _], Elf64_Phdr>(bytes) })
        };
        let segments = (0..count).map(segment).collect::<Option<Vec<_>>>()?;
        let start = |segment: &Elf64_Phdr| base.wrapping_add(segment.p_vaddr as usize);
        let start_of = |kind| segments.iter().find(|segment| segment.p_type == kind).map(start);
        (start_of(libc::PT_DYNAMIC) == memory.word(link + 16)).then_some(())?;
        let is_code = |segment: &&Elf64_Phdr| {
            segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_X != 0
        };
        let (first, last) = (segments.iter().find(is_code)?, segments.iter().rfind(is_code)?);
        let code = start(first)..start(last) + last.p_memsz as usize;
        let mut signature = (start_of(libc::PT_GNU_EH_FRAME).unwrap_or(code.start), [0; _]);
        memory.read(signature.0, &mut signature.1)?;
        let (text, mut byte) = (memory.word(link + 8)?, [0]);
        let letter = |at| memory.read(at, &mut byte).map(|()| byte[0]).filter(|&byte| byte != 0);
        let name = Vec::from_iter((text..text.saturating_add(4096)).map_while(letter));
        let is_converter = name.split(|&byte| byte == b'/').any(|part| part == b"gconv");
        Some(Self { base, code, number: OnceLock::new(), name, is_converter, segments, signature })
    }

    /// The kernel's own library, which reads clocks for the C library and has no file.
    pub fn is_kernels(&self) -> bool {
        // SAFETY: no preconditions.
        self.base != 0 && self.base == unsafe { getauxval(AT_SYSINFO_EHDR) } as usize
    }
}

//! The tracer exports every MPI function, but one that the MPI library lacks must read as absent:
//! programs test weak symbols, and take another way.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;

use libc::{Elf64_Sym, PROT_WRITE};
use rankscope_guest::elf::{self, Object};
use rankscope_guest::processor::RESOLVER_OFFSET;
use rankscope_guest::{mpi, os};
use rankscope_tracer::symbols::{FILE_SYMBOLS, KINDS, Kind, NAMES, Next, is_this_library};

const GLOBAL_IFUNC: u8 = 1 << 4 | 10;

/// Call once, when the library is loaded.
pub fn hide_missing_functions() {
    elf::find_map(|object| {
        // SAFETY: these are the slots that it means.
        object
            .for_each_weak_reference(|name, slot| unsafe { unbind_if_missing(object, name, slot) });
        None::<()>
    });
    elf::find_map(|object| is_this_library(object).then(|| retype_symbols(object)));
}

/// Answers the loader when a library opened later asks for one of our symbols: null if the MPI
/// library lacks the function, so that a test of a weak symbol tells the truth.
pub extern "C" fn resolve_late(symbol: u32, caller: usize) -> usize {
    let name = NAMES[symbol as usize];
    let stub = |object: &Object| is_this_library(object).then(|| object.lookup(name)).flatten();
    let resolver = Next::find(symbol as usize).and_then(|_| elf::find_map(stub));
    // Relocations are the loader's work, and `dlsym` is the C library's.
    let is_libc = |object: &Object| object.lookup("gnu_get_libc_version");
    if resolver.is_none() && elf::containing(caller, is_libc).is_some() {
        fail_look_up(name);
    }
    resolver.map_or(0, |resolver| resolver - RESOLVER_OFFSET as usize)
}

/// Callers of `dlsym`, Python among them, count on an error to go with null. So this leaves `dlsym` as the loader would.
fn fail_look_up(name: &str) {
    type Signal = unsafe extern "C" fn(c_int, *const c_char, *const c_char, *const u8) -> !;
    let Some(signal) = elf::find_symbol("_dl_signal_error") else { return };
    let mut text = [0; 128];
    let words = "undefined symbol: ".bytes().chain(name.bytes());
    text[..127].iter_mut().zip(words).for_each(|(place, byte)| *place = byte);
    // SAFETY: that is its type in glibc. It copies the text, and jumps over frames that own nothing.
    unsafe {
        std::mem::transmute::<usize, Signal>(signal)(
            0,
            c"".as_ptr(),
            std::ptr::null(),
            text.as_ptr(),
        )
    }
}

/// The program and its start-up libraries are bound already.
///
/// # Safety
/// `slot` must be where the loader has put the address of the weak symbol `name`.
unsafe fn unbind_if_missing(object: &Object, name: &[u8], slot: *mut usize) {
    let is_prefixed =
        [&b"MPI"[..], b"PMPI", b"GOMP_", b"pvm_"].iter().any(|start| name.starts_with(start));
    let mut candidates = if is_prefixed { 0..NAMES.len() } else { FILE_SYMBOLS };
    let symbol = candidates.find(|&symbol| NAMES[symbol].as_bytes() == name);
    if symbol.is_none_or(|symbol| Next::find(symbol).is_some()) {
        return;
    }
    // SAFETY: the loader has written an address there.
    let target = unsafe { slot.read_unaligned() };
    if elf::containing(target, |owner| Some(owner.is_tracer())) == Some(true) {
        // SAFETY: without the tracer, the loader would have left this null.
        while_writable(object, slot as usize..slot as usize + 8, || unsafe {
            slot.write_unaligned(0)
        });
    }
}

/// Changes what later look-ups find in our symbol table: nothing for a missing function, or a
/// resolver if MPI may yet be opened. Start-up libraries need plain symbols, because with `-z now`
/// they are bound before a resolver of ours could run.
fn retype_symbols(ours: &Object) -> Option<()> {
    let symbols = ours.symbols()?;
    let (start, has_mpi) = (symbols.entries as usize, mpi::is_loaded());
    let nexts = Next::find_all(0..NAMES.len());
    while_writable(ours, start..start + symbols.count()? * size_of::<Elf64_Sym>(), || {
        for (symbol, &name) in NAMES.iter().enumerate() {
            let Some(index) = symbols.find(name.into()) else { continue };
            // SAFETY: the entry is in the table, which is now writable.
            let entry = unsafe { &mut *symbols.entries.add(index) };
            // A wrapper could not tell which of several private OpenMP runtimes its caller means.
            let may_come_later = matches!(KINDS[symbol], Kind::Mpi(_)) && !has_mpi;
            if may_come_later {
                (entry.st_info, entry.st_value) = (GLOBAL_IFUNC, entry.st_value + RESOLVER_OFFSET);
            } else if nexts[symbol].is_none() {
                (entry.st_shndx, entry.st_value) = (0, 0);
            }
        }
    })
}

/// `bytes` must lie in one segment.
fn while_writable(object: &Object, bytes: Range<usize>, change: impl FnOnce()) -> Option<()> {
    let (protection, start) =
        (object.protection_at(bytes.start)?, bytes.start & !(os::page_bytes() - 1));
    // SAFETY: the pages only gain a permission, and then get back those that they had.
    let protect = |protection| unsafe {
        libc::mprotect(start as *mut c_void, bytes.end - start, protection) == 0
    };
    protect(protection | PROT_WRITE).then_some(())?;
    change();
    protect(protection).then_some(())
}

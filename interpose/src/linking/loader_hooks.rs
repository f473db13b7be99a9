//! What runs when the library is loaded, when another one is closed, and at exit.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use libc::{Elf64_Sym, PF_W, PF_X, PROT_EXEC, PROT_READ, PROT_WRITE};

use super::exports::{KINDS, Kind, NAMES};
use super::objects::{self, Object};
use super::processor::RESOLVER_OFFSET;
use super::routing::{Next, is_this_library};
use crate::{lifecycle, os, sites};

const GLOBAL_IFUNC: u8 = 1 << 4 | 10;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

/// Also runs in shells and launchers, so it touches no file.
extern "C" fn at_load() {
    os::keeping_errno(|| {
        lifecycle::loaded();
        objects::find_map(|object| is_this_library(object).then(|| retype_symbols(object)));
    });
}

extern "C" fn at_exit() {
    lifecycle::exiting();
}

/// Changes what libraries opened later find in our symbol table. Start-up libraries need plain
/// symbols, because with `-z now` they are bound before a resolver of ours could run.
fn retype_symbols(ours: &Object) -> Option<()> {
    let symbols = ours.symbols()?;
    let start = symbols.entries as usize & !(os::page_bytes() - 1);
    let length = symbols.entries as usize + symbols.count()? * size_of::<Elf64_Sym>() - start;
    let flags = ours.segment_of(symbols.entries as usize)?.p_flags;
    let protection = [(PF_W, PROT_WRITE), (PF_X, PROT_EXEC)].into_iter().fold(
        PROT_READ,
        |all, (flag, protection)| if flags & flag != 0 { all | protection } else { all },
    );
    // SAFETY: these pages hold our own symbol table, and only gain a permission.
    let protect =
        |protection| unsafe { libc::mprotect(start as *mut c_void, length, protection) } == 0;
    protect(protection | PROT_WRITE).then_some(())?;
    for (symbol, name) in NAMES.iter().enumerate() {
        let Some(index) = symbols.find(name) else { continue };
        // SAFETY: the entry is in the table, which is now writable.
        let entry = unsafe { &mut *symbols.entries.add(index) };
        match KINDS[symbol] {
            Kind::Mpi(_) => {
                (entry.st_info, entry.st_value) = (GLOBAL_IFUNC, entry.st_value + RESOLVER_OFFSET)
            }
            // Libraries opened later may each bring a private OpenMP runtime, and a wrapper
            // could not tell which one its caller means.
            Kind::Gomp(_) if Next::find(symbol).is_none() => {
                (entry.st_shndx, entry.st_value) = (0, 0)
            }
            Kind::Gomp(_) => {}
        }
    }
    protect(protection).then_some(())
}

/// Another library may take the closed one's addresses, so call sites must be looked up afresh.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: the next `dlclose` is the C library's, or another wrapper's, and has this type.
    let code = unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"dlclose".as_ptr());
        if next.is_null() {
            return -1;
        }
        std::mem::transmute::<*mut c_void, unsafe extern "C-unwind" fn(*mut c_void) -> c_int>(next)(
            handle,
        )
    };
    sites::CODE_EPOCH.advance();
    code
}

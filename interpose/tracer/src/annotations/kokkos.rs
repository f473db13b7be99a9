//! Kokkos's kernels and regions, through its interface for tools.
#![allow(unsafe_code)]

use std::env;
use std::ffi::c_char;

use rankscope_guest::elf;
use rankscope_guest::memory::c_text;
use rankscope_guest::os::environment;

use super::{pop, push};
use crate::symbols::is_this_library;

const VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
/// Until 3.7. Later versions warn of it.
const OLD_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";
/// NVTX's domains are addresses.
const REGIONS: usize = 1;
const KERNELS: usize = 2;

/// Kokkos aborts if it is given two tools, so only the process itself can tell if there is room.
/// Call it shielded.
pub fn offer_tool() {
    let has_tool = [VARIABLE, OLD_VARIABLE].iter().any(|name| env::var_os(name).is_some())
        || rankscope_job::host::command_line().contains("--kokkos-tools-lib")
        || elf::find_symbol("_ZN6Kokkos5Tools20profileLibraryLoadedEv").is_some()
            && elf::find_map(|object| sets_callbacks(object).then_some(())).is_some();
    let is_old = |object: &elf::Object| {
        let name = String::from_utf8_lossy(object.file_name());
        let version = name.split_once("kokkoscore.so.")?.1;
        // Trilinos 13 holds Kokkos 3.4, under its own number.
        (version.starts_with("13") || ("3".."3.7").contains(&version)).then_some(OLD_VARIABLE)
    };
    let own = elf::find_map(|object| is_this_library(object).then(|| object.name.to_vec()));
    if let Some(path) = own.filter(|_| !has_tool) {
        environment::add(elf::find_map(is_old).unwrap_or(VARIABLE), &path);
    }
}

/// Loading a tool replaces them.
fn sets_callbacks(object: &elf::Object) -> bool {
    object.imports(|name| {
        name.starts_with(b"_ZN6Kokkos5Tools12Experimental")
            && name.windows(4).any(|part| part == b"set_")
            && name.windows(9).any(|part| part == b"_callback")
    })
}

/// Otherwise Kokkos would wait for the GPU around each kernel.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_count: u32, requires_global_fencing: &mut bool) {
    *requires_global_fencing = false;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: Kokkos passes a string.
    push(REGIONS, unsafe { c_text(name) });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    pop(REGIONS);
}

macro_rules! kernels {
    ($($begin:ident $end:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(name: *const c_char, _device: u32, _id: *mut u64) {
            // SAFETY: Kokkos passes a string.
            push(KERNELS, unsafe { c_text(name) });
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(_id: u64) {
            pop(KERNELS);
        }
    )*};
}

kernels! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan
}

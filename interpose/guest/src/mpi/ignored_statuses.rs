//! The tracer needs the statuses that the program ignores, and passes its own. When a request
//! fails, some libraries' `MPI_Waitall` then acts differently, which is undone here.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;

use crate::elf::find_symbol;
use crate::os::shielded;

/// What `MPI_STATUSES_IGNORE` does to an `MPI_Waitall` in which a request has failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IgnoredStatuses {
    ChangeNothing,
    /// It frees the requests that it would otherwise leave pending: MPICH from 4.2, which is the
    /// first with MPI 4.1, and what derives from it.
    FreeTheRest,
    /// If all requests were complete at its entry, it succeeds and calls no error handler: Open MPI
    /// from 5.
    HideTheError,
}

impl IgnoredStatuses {
    pub fn of(version: &str, is_of_mpich: bool, standard: [i32; 2]) -> Self {
        let open_mpi = version.strip_prefix("Open MPI v").and_then(|rest| rest.split('.').next());
        if is_of_mpich && standard >= [4, 1] {
            Self::FreeTheRest
        } else if open_mpi.and_then(|major| major.parse().ok()) >= Some(5)
            && wrap_wait_all().is_some()
        {
            Self::HideTheError
        } else {
            Self::ChangeNothing
        }
    }
}

type WaitAll = unsafe extern "C-unwind" fn(usize, *mut *const u64, *mut u64) -> c_int;

static WAIT_ALL: OnceLock<WaitAll> = OnceLock::new();
const COMPLETE: u64 = 1;
/// The first word of the tracer's statuses, when they go to [`wait_all`].
pub const STAND_IN: u64 = u64::from_le_bytes(*b"\xf5RSstand");

/// Open MPI calls the error handler before `MPI_Waitall` returns, so the tracer must step in below
/// it, in the table that is there for such layers.
fn wrap_wait_all() -> Option<()> {
    const PLACE: usize = 6;
    let entry = (find_symbol("ompi_request_functions")? as *mut WaitAll).wrapping_add(PLACE);
    let usual = find_symbol("ompi_request_default_wait_all");
    // SAFETY: the table has eight functions, and this one has that type. MPI has not started yet.
    unsafe {
        usual.is_none_or(|usual| usual == entry.read() as usize).then_some(())?;
        WAIT_ALL.set(entry.read()).ok()?;
        entry.write(wait_all);
    }
    Some(())
}

/// The requests that failed stay in the list, so Open MPI can be asked again what it would have
/// answered without statuses.
unsafe extern "C-unwind" fn wait_all(
    count: usize,
    requests: *mut *const u64,
    statuses: *mut u64,
) -> c_int {
    // SAFETY: these are Open MPI's own arguments, with a status for each request, and all requests
    // have the layout of the null request.
    unsafe {
        let stand_in = count > 0 && !statuses.is_null() && statuses.read_unaligned() == STAND_IN;
        let are_complete = |word: usize| {
            (0..count).all(|index| requests.add(index).read().add(word).read_volatile() == COMPLETE)
        };
        let may_ask_again = stand_in && word_of_completion().is_some_and(are_complete);
        match WAIT_ALL.wait()(count, requests, statuses) {
            code if code != 0 && may_ask_again => {
                WAIT_ALL.wait()(count, requests, std::ptr::null_mut())
            }
            code => code,
        }
    }
}

/// Which word of a request says that it is complete. It follows the status, whose place depends on
/// how Open MPI was built, and is found by the empty status of the null request.
fn word_of_completion() -> Option<usize> {
    const EMPTY_AND_COMPLETE: [u64; 4] = [u64::MAX, 0, 0, COMPLETE];
    static WORD: OnceLock<Option<usize>> = OnceLock::new();
    let find = || {
        // SAFETY: a predefined request is padded to 32 words.
        let null = unsafe { (find_symbol("ompi_request_null")? as *const [u64; 32]).read() };
        Some(null.windows(4).position(|words| words == EMPTY_AND_COMPLETE)? + 3)
    };
    *WORD.get_or_init(|| shielded(find))
}

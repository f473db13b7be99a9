//! The tracer needs the statuses that the program ignores, and passes its own. When a request
//! fails, some libraries' `MPI_Waitall` then acts differently, which is undone here.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;

use rankscope_calls::{Class, Role};

use super::{Arguments, call_by_name};
use crate::linking::routing::find_symbol;
use crate::os::shielded;

/// Room for a status of any ABI.
pub type StatusStorage = [u64; 4];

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
const STAND_IN: u64 = u64::from_le_bytes(*b"\xf5RSstand");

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

impl Arguments<'_> {
    /// If the program ignores the statuses of `requests` requests, has MPI write them to `storage`,
    /// which the caller must then leave alone until the call has returned. It is zeroed, so that the
    /// fields which MPI does not set repeat from call to call.
    #[inline(always)]
    pub fn provide_statuses(&self, requests: usize, storage: &mut Vec<StatusStorage>) {
        let (role, count) =
            if self.has(Role::Statuses) { (Role::Statuses, requests) } else { (Role::Status, 1) };
        if count > 0 && self.ignores(role) {
            storage.clear();
            storage.resize(count, [0; _]);
            if self.is_wait_all(IgnoredStatuses::HideTheError) {
                storage[0][0] = STAND_IN;
            }
            self.redirect(role, storage.as_mut_ptr());
        }
    }

    /// The same for a function with at most one status.
    #[inline(always)]
    pub fn provide_status(&self, storage: &mut StatusStorage) {
        if self.ignores(Role::Status) {
            self.redirect(Role::Status, storage);
        }
    }

    /// Call after a failure, with the storage that was provided.
    pub fn fail_as_without_statuses(
        &self,
        storage: &[StatusStorage],
        is_persistent: impl Fn(u64) -> bool,
    ) {
        let stood_in = self.word(Role::Statuses) == Some(storage.as_ptr() as usize);
        if !stood_in || !self.is_wait_all(IgnoredStatuses::FreeTheRest) {
            return;
        }
        for index in 0..self.length() {
            let is_pending = self
                .status(Role::Statuses, index)
                .is_some_and(|status| status.error == self.mpi.abi.err_pending);
            let request =
                self.request(index).filter(|&request| request != 0 && !is_persistent(request));
            if let (true, Some(mut request)) = (is_pending, request) {
                // SAFETY: the program holds this request, and a narrower handle is its first bytes.
                unsafe { call_by_name!("PMPI_Request_free", &raw mut request) };
                self.set_request(Role::Handles, index, self.mpi.abi.request_null);
            }
        }
    }

    #[inline(always)]
    fn is_wait_all(&self, of_library: IgnoredStatuses) -> bool {
        let is_wait_all = self.function.class == Class::Wait
            && self.has(Role::Statuses)
            && !self.has(Role::Outcount);
        is_wait_all && self.mpi.ignored_statuses == of_library
    }

    #[inline(always)]
    fn ignores(&self, role: Role) -> bool {
        self.word(role) == Some(self.mpi.abi.status_ignore)
    }

    #[inline(always)]
    fn redirect(&self, role: Role, statuses: *mut StatusStorage) {
        if let Some(position) = self.function.position(role) {
            // SAFETY: the parameter exists, and the callers above give room for all its statuses.
            unsafe { self.frame.replace(position, statuses as usize) };
        }
    }
}

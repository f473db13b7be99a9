//! What a call completed or found, read from its statuses.
#![allow(unsafe_code)]

use rankscope_calls::{Class, Detail, Role};
use rankscope_rawlog::event::Completion;

use super::abi::{Family, StatusStorage};
use super::arguments::Arguments;
use super::ignored_statuses::{IgnoredStatuses, STAND_IN};
use super::pmpi::{Code, ask};
use crate::call;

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
            let error = self.status(Role::Statuses, index).map(|(_, error)| error);
            let is_pending = error == Some(self.mpi.abi.err_pending);
            let request =
                self.request(index).filter(|&request| request != 0 && !is_persistent(request));
            if let (true, Some(mut request)) = (is_pending, request) {
                // SAFETY: the program holds this request, and a narrower handle is its first bytes.
                unsafe { call!(PMPI_Request_free(&raw mut request)) };
                self.set_request(Role::Handles, index, self.mpi.abi.request_null);
            }
        }
    }

    #[inline(always)]
    fn is_wait_all(&self, of_library: IgnoredStatuses) -> bool {
        let is_wait_all =
            self.function.class == Class::Wait && self.function.detail == Detail::AllOf;
        is_wait_all && self.mpi.ignored_statuses == of_library
    }

    #[inline(always)]
    fn ignores(&self, role: Role) -> bool {
        self.word(role) == Some(self.mpi.abi.status_ignore)
    }

    #[inline(always)]
    fn redirect(&self, role: Role, statuses: *mut StatusStorage) {
        // SAFETY: the callers above give room for all the statuses.
        unsafe { self.replace(role, statuses as usize) };
    }

    /// False for a receive whose status will hold leftovers: MPICH runs an `MPI_Isendrecv` with two
    /// real peers as a collective, and fills in nothing.
    #[inline(always)]
    pub fn will_have_status(&self) -> bool {
        let is_exchange =
            self.function.class == Class::SendReceive && self.function.is_nonblocking();
        !(is_exchange && self.mpi.is_of_mpich && self.rank(Role::Dest) >= 0)
    }

    /// The request or the message that a successful call returned.
    #[inline(always)]
    pub fn made_handle(&self) -> Option<u64> {
        let has_message =
            self.function.class == Class::Probe && self.int_behind(Role::Flag) != Some(0);
        let made = |role| self.handle_behind(role).map(|handle| handle as u64);
        let message = || if has_message { made(Role::New) } else { None };
        made(Role::NewRequest).or_else(|| made(Role::NewPersistent)).or_else(message)
    }

    /// With its error code.
    #[inline(always)]
    fn status(&self, role: Role, index: usize) -> Option<(Completion, Code)> {
        let abi = &self.mpi.abi;
        let array = self.word(role).filter(|&address| address > 1 && index < self.length())?;
        let address = array + index * abi.status_bytes;
        // SAFETY: there is a status for each request, and each offset lies within this ABI's.
        let int = |offset: usize| unsafe { ((address + offset) as *const i32).read_unaligned() };
        let wide = |low: i32, high: u32| u64::from(low.cast_unsigned()) | u64::from(high) << 32;
        let (bytes, cancelled) = match abi.family {
            Family::OpenMpi => (wide(int(16), int(20).cast_unsigned()), int(12) != 0),
            Family::Mpich => (wide(int(0), int(4).cast_unsigned() >> 1), int(4) & 1 != 0),
            // SAFETY: as above.
            Family::Standard => unsafe { private_fields(address, abi.byte) },
        };
        let [source, tag, error] = [0, 4, 8].map(|field| int(abi.status_source_offset + field));
        let source = abi.rank(source);
        Some((Completion { index, cancelled, failed: false, source, tag, bytes }, error))
    }

    /// Visits what a successful call completed or found. `handles` are its requests at the entry.
    #[inline(always)]
    pub fn for_each_completion(&self, handles: &[u64], mut visit: impl FnMut(Completion)) {
        if self.int_behind(Role::Flag) == Some(0) {
            return;
        }
        if self.function.reports_on_requests() {
            self.for_each_finished(handles, |completion, _| visit(completion));
        } else if let Some((completion, _)) = self.status(Role::Status, 0) {
            visit(completion);
        } else if self.function.is_poll() {
            visit(Completion::default());
        }
    }

    /// Visits the requests that the call reports on, leaving out those that were null.
    #[inline(always)]
    fn for_each_finished(&self, handles: &[u64], mut visit: impl FnMut(Completion, Code)) {
        let role = if self.has(Role::Status) { Role::Status } else { Role::Statuses };
        let reported = match (role, self.int_behind(Role::Outcount)) {
            (Role::Status, _) => 1,
            (_, Some(count)) => (count.max(0) as usize).min(handles.len()),
            (_, None) => handles.len(),
        };
        for position in 0..reported {
            let listed = self.int_behind(Role::Index).or_else(|| self.listed_index(position));
            // `MPI_UNDEFINED` becomes an index past the end.
            let index = listed.map_or(position, |index| index as usize);
            if handles.get(index).is_some_and(|&handle| handle != 0)
                && let Some((completion, error)) = self.status(role, position)
            {
                visit(Completion { index, ..completion }, error);
            }
        }
    }

    /// A call that failed with an error of this class may have done part of its work: a truncated
    /// receive has taken its message.
    pub fn for_each_ended(
        &self,
        handles: &[u64],
        class: i32,
        is_persistent: impl Fn(u64) -> bool,
        mut visit: impl FnMut(Completion),
    ) {
        let abi = &self.mpi.abi;
        if !matches!(self.function.class, Class::Wait | Class::Test) {
            let status = (class == abi.err_truncate).then(|| self.status(Role::Status, 0));
            status.flatten().into_iter().for_each(|(completion, _)| visit(completion));
        } else if class == abi.err_in_status {
            // MPICH 4.0 works in batches. Its `MPI_Waitall` stops at the first failure, yet reports
            // success for later batches, and its `MPI_Testall` may give up before writing any status.
            const BATCH: usize = 64;
            let frees_none = || (0..handles.len()).all(|at| self.request(at) == Some(handles[at]));
            let mut has_stopped = (self.int_behind(Role::Flag))
                .is_some_and(|flag| flag == 0 || (handles.len() > BATCH && frees_none()));
            let stops = self.function.class == Class::Wait && self.function.detail == Detail::AllOf;
            self.for_each_finished(handles, |completion, error| {
                let is_unreached = has_stopped;
                has_stopped |= stops && error != 0;
                let is_open = |request| request != 0 && (is_unreached || !is_persistent(request));
                if abi.family == Family::Mpich
                    && self.request(completion.index).is_some_and(is_open)
                {
                    return;
                }
                let class = if error == 0 { 0 } else { self.mpi.error_class(error) };
                if class != abi.err_pending {
                    let failed = class != 0 && class != abi.err_truncate;
                    visit(Completion { failed, ..completion });
                } else if self.request(completion.index) == Some(0) {
                    visit(Completion::freed(completion.index));
                }
            });
        } else if class == abi.err_truncate {
            self.for_each_finished(handles, |completion, _| visit(completion));
        } else {
            let has_ended = |&index: &usize| handles[index] != 0 && self.request(index) == Some(0);
            for index in (0..handles.len()).filter(has_ended) {
                visit(Completion { index, failed: true, ..Completion::default() });
            }
        }
    }
}

/// The byte count and the cancelled flag, for the ABI that keeps them private.
///
/// # Safety
/// `status` must be the address of a status that MPI has filled in.
#[inline(never)]
unsafe fn private_fields(status: usize, byte: usize) -> (u64, bool) {
    let bytes = ask!(i64, PMPI_Get_count_c(status, byte)).and_then(|bytes| bytes.try_into().ok());
    (bytes.unwrap_or(0), ask!(i32, PMPI_Test_cancelled(status)) == Some(1))
}

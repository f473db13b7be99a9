//! Samples the lengths of Open MPI's queues through MPI_T.
#![allow(unsafe_code)]

use std::ffi::CStr;

use rankscope_guest::call;
use rankscope_guest::mpi::Handle;
use rankscope_guest::os::clock;
use rankscope_rawlog::event::Gauge;

const VARIABLES: [(Gauge, &CStr); 2] = [
    (Gauge::PostedQueue, c"pml_ob1_posted_recvq_length"),
    (Gauge::UnexpectedQueue, c"pml_ob1_unexpected_msgq_length"),
];
const CLASS_SIZE: i32 = 2;
const THREAD_MULTIPLE: i32 = 3;

/// Each variable is an array over a communicator's ranks, so sampling gets a twentieth of the time.
const TIME_SHARE: u64 = 20;
/// Unused time is saved up to this many ticks, for bursts of calls after a quiet stretch.
const MAX_SAVED_TICKS: u64 = 1 << 24;

struct Watched {
    comm: Handle,
    variable: usize,
    handle: Handle,
    /// The library writes `unsigned int`s.
    lengths: Vec<u32>,
}

pub struct Variables {
    session: Handle,
    indexes: [i32; 2],
    watched: Vec<Watched>,
    last: [i64; 2],
    next_sample: u64,
}

impl Variables {
    pub fn open() -> Option<Self> {
        let (mut provided, mut session, mut indexes) = (0, 0, [0; 2]);
        // SAFETY: the arguments are those of the standard.
        unsafe {
            // Open MPI takes the level asked for here as that of MPI itself, so it must stay as it is.
            let mut level = THREAD_MULTIPLE;
            call!(PMPI_Query_thread(&raw mut level))?;
            call!(PMPI_T_init_thread(level, &raw mut provided))?;
            for ((_, name), index) in VARIABLES.iter().zip(&mut indexes) {
                call!(PMPI_T_pvar_get_index(name.as_ptr(), CLASS_SIZE, &raw mut *index))?;
            }
            call!(PMPI_T_pvar_session_create(&raw mut session))?;
        }
        Some(Self { session, indexes, watched: Vec::new(), last: [-1; 2], next_sample: 0 })
    }

    pub fn watch(&mut self, comm: Handle) {
        let (session, mut inter) = (self.session, 0);
        // The library sizes the array by the local group, but its queues by the remote one.
        // SAFETY: the communicator is valid.
        (session != 0).then(|| unsafe { call!(PMPI_Comm_test_inter(comm, &raw mut inter)) });
        for (variable, index) in (0..).zip(self.indexes).filter(|_| session != 0 && inter == 0) {
            let (mut handle, mut count) = (0, 0u32);
            let (object, made, length) = (&raw const comm, &raw mut handle, &raw mut count);
            // SAFETY: the variable binds to communicators, and the answers have room.
            let bound =
                unsafe { call!(PMPI_T_pvar_handle_alloc(session, index, object, made, length)) };
            // Twice the room, in case a version counts in 64 bits.
            let lengths = vec![0; 2 * count as usize];
            self.watched.extend(bound.map(|()| Watched { comm, variable, handle, lengths }));
        }
    }

    pub fn unwatch(&mut self, comm: Handle) {
        for mut watched in self.watched.extract_if(.., |watched| watched.comm == comm) {
            // SAFETY: the handle belongs to this session, and is not used again.
            unsafe { call!(PMPI_T_pvar_handle_free(self.session, &raw mut watched.handle)) };
        }
    }

    pub fn close(&mut self) {
        while let Some(watched) = self.watched.last() {
            self.unwatch(watched.comm);
        }
        if self.session != 0 {
            // SAFETY: the session is ours, and so is one count of the initialisation.
            unsafe {
                call!(PMPI_T_pvar_session_free(&raw mut self.session));
                call!(PMPI_T_finalize());
            }
            self.session = 0;
        }
    }

    pub fn is_due(&self) -> bool {
        clock::ticks() >= self.next_sample && !self.watched.is_empty()
    }

    pub fn sample(&mut self, mut changed: impl FnMut(Gauge, i64)) {
        let start = clock::ticks();
        let mut totals = [0; 2];
        for Watched { variable, handle, lengths, .. } in &mut self.watched {
            // SAFETY: the buffer has room for the count that the handle was allocated with.
            unsafe { call!(PMPI_T_pvar_read(self.session, *handle, lengths.as_mut_ptr())) };
            totals[*variable] += lengths.iter().map(|&length| i64::from(length)).sum::<i64>();
        }
        let cost = clock::ticks().saturating_sub(start).min(MAX_SAVED_TICKS / TIME_SHARE / 4);
        self.next_sample =
            self.next_sample.max(start.saturating_sub(MAX_SAVED_TICKS)) + cost * TIME_SHARE;
        for (((gauge, _), total), last) in VARIABLES.into_iter().zip(totals).zip(&mut self.last) {
            if std::mem::replace(last, total) != total {
                changed(gauge, total);
            }
        }
    }
}

//! `MPI_COMM_WORLD`, for rankscope's own commands under a launcher. One thread makes all calls.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::time::Duration;
use std::{ptr, thread};

use super::abi::{Family, Handle};
use super::library::Mpi;
use super::pmpi::ask;
use crate::call;

/// MPI's own waits spin, and the other threads have work.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

pub struct World {
    pub mpi: Mpi,
    pub rank: usize,
    pub size: usize,
}

impl World {
    /// Loads the first of these MPI libraries that there is, and starts it.
    pub fn join(libraries: impl IntoIterator<Item = CString>) -> Option<Self> {
        // Open MPI's plug-ins need its symbols.
        // SAFETY: the name is a string, and the user's choice or that of an MPI.
        let load = |name: &CString| unsafe {
            libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL)
        };
        libraries.into_iter().find(|name| !load(name).is_null())?;
        let mpi = Mpi::detect().ok()?;
        let funneled = if mpi.abi.family == Family::Standard { 1024 } else { 1 };
        ask!(i32, PMPI_Init_thread(ptr::null::<u8>(), ptr::null::<u8>(), funneled))?;
        let rank = ask!(u32, PMPI_Comm_rank(mpi.abi.comm_world))? as usize;
        let size = ask!(u32, PMPI_Comm_size(mpi.abi.comm_world))? as usize;
        Some(Self { mpi, rank, size })
    }

    /// Every rank's bytes, one after the other. `lengths` has theirs, and adds up to under 2 GiB.
    pub fn all_gather(&self, own: &[u8], lengths: &[i32]) -> Option<Vec<u8>> {
        (lengths.len() == self.size && lengths[self.rank] as usize == own.len()).then_some(())?;
        let (mut starts, mut end) = (Vec::new(), 0_i32);
        for &length in lengths {
            starts.push(end);
            end = end.checked_add(length).filter(|_| length >= 0)?;
        }
        let (mut all, mut request) = (vec![0; end as usize], Handle::default());
        let (byte, world) = (self.mpi.abi.byte, self.mpi.abi.comm_world);
        // SAFETY: the lengths are checked above, and the arrays outlive the request: errors are fatal.
        unsafe {
            call!(PMPI_Iallgatherv(
                own.as_ptr(),
                own.len(),
                byte,
                all.as_mut_ptr(),
                lengths.as_ptr(),
                starts.as_ptr(),
                byte,
                world,
                &raw mut request
            ))?;
            let (mut is_done, mut pause) = (0, Duration::ZERO);
            while is_done == 0 {
                thread::sleep(pause);
                pause = LONGEST_PAUSE.min(pause + Duration::from_micros(10));
                call!(PMPI_Test(&raw mut request, &raw mut is_done, self.mpi.abi.status_ignore))?;
            }
        }
        Some(all)
    }

    pub fn leave(self) {
        // SAFETY: no request is open.
        unsafe { call!(PMPI_Finalize()) };
    }
}

//! The arguments of a call, by role. All reading of the program's memory happens here.
//!
//! It relies on the table's roles being right, and on callers asking only for what the standard
//! makes significant in this call. A null pointer reads as nothing, and is left for MPI to reject.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use rankscope_calls::ObjectKind;
use rankscope_calls::{Class, Flow, Function, Role};
use rankscope_rawlog::event::NOBODY;

use super::{Family, Handle, Mpi};
use crate::linking::exports::Entrance;
use crate::linking::trampoline::{Frame, Registers};

pub struct Arguments<'a> {
    pub(super) frame: &'a Frame,
    pub entrance: Entrance,
    pub function: &'static Function,
    pub mpi: &'static Mpi,
}

pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    pub bytes: u64,
    pub cancelled: bool,
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub fn new(frame: &'a Frame, entrance: Entrance, mpi: &'static Mpi) -> Self {
        Self { frame, entrance, function: entrance.function(), mpi }
    }

    #[inline(always)]
    pub fn caller(&self) -> Registers {
        self.frame.caller()
    }

    #[inline(always)]
    pub fn has(&self, role: Role) -> bool {
        self.function.has(role)
    }

    #[inline(always)]
    pub fn word(&self, role: Role) -> Option<usize> {
        self.function.position(role).map(|position| self.frame.word(position))
    }

    #[inline(always)]
    fn element<T>(&self, role: Role, index: usize) -> Option<T> {
        let array = self.word(role).filter(|&address| address != 0)? as *const T;
        // SAFETY: see the module's comment.
        Some(unsafe { array.add(index).read_unaligned() })
    }

    #[inline(always)]
    pub fn int(&self, role: Role) -> Option<i32> {
        self.word(role).map(|word| word as i32)
    }

    #[inline(always)]
    pub fn int_at(&self, role: Role, index: usize) -> Option<i32> {
        self.element(role, index)
    }

    #[inline(always)]
    pub fn rank(&self, role: Role) -> i32 {
        self.int(role).map_or(NOBODY, |rank| self.mpi.abi.rank(rank))
    }

    #[inline(always)]
    pub fn count(&self, role: Role) -> Option<u64> {
        let wide = self.entrance.large || self.has(Role::Partitions);
        self.word(role)
            .map(|word| if wide { word as i64 } else { (word as i32).into() }.max(0) as u64)
    }

    pub fn count_at(&self, role: Role, index: usize) -> u64 {
        let count = if self.entrance.large {
            self.element(role, index)
        } else {
            self.int_at(role, index).map(i64::from)
        };
        count.unwrap_or(0).max(0) as u64
    }

    /// A buffer that has no role, with the count and the datatype that follow it.
    pub fn buffer_at(&self, position: usize) -> (usize, u64, Handle) {
        let [address, count, datatype] = [0, 1, 2].map(|after| self.frame.word(position + after));
        let count = if self.entrance.large { count as i64 } else { (count as i32).into() };
        (address, count.max(0) as u64, self.mpi.abi.handle(datatype))
    }

    pub fn first_two(&self) -> [usize; 2] {
        [self.frame.word(0), self.frame.word(1)]
    }

    /// From the array that follows the counts of a collective with blocks of different sizes.
    pub fn displacement_after(&self, counts: Role, index: usize) -> Option<isize> {
        let array = Some(self.frame.word(self.function.position(counts)? + 1))
            .filter(|&array| array != 0)?;
        let in_bytes_to_neighbours = self.has(Role::RecvTypes)
            && self.function.class == Class::Collective(Flow::NeighbourAlltoall);
        // SAFETY: see the module's comment.
        Some(unsafe {
            if self.entrance.large || in_bytes_to_neighbours {
                (array as *const isize).add(index).read_unaligned()
            } else {
                (array as *const i32).add(index).read_unaligned() as isize
            }
        })
    }

    #[inline(always)]
    fn is_int_handle(&self, role: Role) -> bool {
        use Class::{Access, FreeObject, NewObject};
        let about_file = matches!(
            self.function.class,
            Access(ObjectKind::File) | NewObject(ObjectKind::File) | FreeObject(ObjectKind::File)
        );
        self.mpi.abi.has_int_handles()
            && !(matches!(role, Role::Object | Role::New | Role::Handles) && about_file)
    }

    #[inline(always)]
    pub fn handle(&self, role: Role) -> Handle {
        let word = self.word(role).unwrap_or(0);
        if self.is_int_handle(role) { self.mpi.abi.handle(word) } else { word }
    }

    #[inline(always)]
    pub fn handle_at(&self, role: Role, index: usize) -> Option<Handle> {
        if self.is_int_handle(role) {
            self.element::<u32>(role, index).map(|handle| handle as usize)
        } else {
            self.element(role, index)
        }
    }

    /// One of `Handles` as the log has it: 0 for a null request, whose bits MPICH's null message shares.
    #[inline(always)]
    pub fn request(&self, index: usize) -> Option<u64> {
        let by_value = self.has(Role::Handle).then(|| self.handle(Role::Handle));
        let handle = by_value.or_else(|| self.handle_at(Role::Handles, index))?;
        Some(if handle == self.mpi.abi.request_null { 0 } else { handle as u64 })
    }

    pub fn set_request(&self, role: Role, index: usize, request: Handle) {
        let Some(array) = self.word(role).filter(|&address| address != 0) else { return };
        // SAFETY: see the module's comment; MPI would have written this element.
        unsafe {
            if self.is_int_handle(role) {
                (array as *mut u32).add(index).write_unaligned(request as u32);
            } else {
                (array as *mut Handle).add(index).write_unaligned(request);
            }
        }
    }

    /// The number of `Handles`.
    #[inline(always)]
    pub fn length(&self) -> usize {
        self.int(Role::Length).map_or(1, |length| length.max(0) as usize)
    }

    pub fn is_in_place(&self, role: Role) -> bool {
        self.word(role) == Some(self.mpi.abi.in_place)
    }

    pub fn text(&self) -> &[u8] {
        // SAFETY: see the module's comment.
        self.word(Role::Text)
            .filter(|&text| text != 0)
            .map_or(b"", |text| unsafe { CStr::from_ptr(text as *const c_char) }.to_bytes())
    }

    #[inline(always)]
    pub fn status(&self, role: Role, index: usize) -> Option<Status> {
        let abi = &self.mpi.abi;
        let address = self.word(role).filter(|&address| address > 1)? + index * abi.status_bytes;
        // SAFETY: MPI has just filled in this status, and each offset lies within this ABI's.
        let int = |offset: usize| unsafe { ((address + offset) as *const i32).read_unaligned() };
        let wide = |low: i32, high: u32| u64::from(low.cast_unsigned()) | u64::from(high) << 32;
        let (bytes, cancelled) = match abi.family {
            Family::OpenMpi => (wide(int(16), int(20).cast_unsigned()), int(12) != 0),
            Family::Mpich => (wide(int(0), int(4).cast_unsigned() >> 1), int(4) & 1 != 0),
            Family::Standard => self.mpi.status_details(address),
        };
        let [source, tag, error] = [0, 4, 8].map(|field| int(abi.status_source_offset + field));
        Some(Status { source: abi.rank(source), tag, error, bytes, cancelled })
    }
}

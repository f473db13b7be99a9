//! The arguments of a call, by role.
//!
//! It relies on the table's roles being right, and on callers asking only for what the standard
//! makes significant in this call. A null pointer reads as nothing, and is left for MPI to reject.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use rankscope_calls::{Class, Detail, FUNCTIONS, Function, ObjectKind, Role};
use rankscope_rawlog::event::NOBODY;

use super::abi::Handle;
use super::library::Mpi;
use crate::frame::{Frame, Registers};

/// Which of a function's symbols was called.
#[derive(Clone, Copy)]
pub struct Entrance {
    pub id: u16,
    pub large: bool,
    pub profiling: bool,
}

impl Entrance {
    #[inline(always)]
    pub fn function(self) -> &'static Function {
        &FUNCTIONS[self.id as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Send,
    Receive,
}

/// The data of a send or a receive. MPI will reject a negative count.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub address: usize,
    pub count: i64,
    pub datatype: Handle,
}

#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Arguments<'a> {
    pub frame: &'a Frame,
    pub entrance: Entrance,
    pub function: &'static Function,
    pub mpi: &'static Mpi,
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `frame` must be a call of the entrance's function.
    #[inline(always)]
    pub unsafe fn new(frame: &'a Frame, entrance: Entrance, mpi: &'static Mpi) -> Self {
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
        // SAFETY: the function has this parameter.
        self.function.position(role).map(|position| unsafe { self.frame.word(position) })
    }

    /// Does nothing if the function has no such parameter.
    ///
    /// # Safety
    /// `word` must be a valid value for it, until the call returns.
    #[inline(always)]
    pub unsafe fn replace(&self, role: Role, word: usize) {
        // SAFETY: the function has this parameter.
        self.function.position(role).inspect(|&at| unsafe { self.frame.replace(at, word) });
    }

    /// # Safety
    /// The parameter must point to more than `index` values of this type, or be null.
    #[inline(always)]
    pub(super) unsafe fn element<T>(&self, role: Role, index: usize) -> Option<T> {
        let array = self.word(role).filter(|&address| address != 0)? as *const T;
        // SAFETY: the caller vouches for it.
        Some(unsafe { array.add(index).read_unaligned() })
    }

    #[inline(always)]
    pub fn int(&self, role: Role) -> Option<i32> {
        self.word(role).map(|word| word as i32)
    }

    /// What a flag, an index or an output count points to.
    #[inline(always)]
    pub fn int_behind(&self, role: Role) -> Option<i32> {
        assert!(matches!(role, Role::Flag | Role::Index | Role::Outcount));
        // SAFETY: these point to one `int`.
        unsafe { self.element(role, 0) }
    }

    #[inline(always)]
    pub(super) fn listed_index(&self, position: usize) -> Option<i32> {
        // SAFETY: there is room for an index of each request.
        unsafe { (position < self.length()).then(|| self.element(Role::Indices, position))? }
    }

    #[inline(always)]
    pub fn rank(&self, role: Role) -> i32 {
        self.int(role).map_or(NOBODY, |rank| self.mpi.abi.rank(rank))
    }

    /// The tag that a receive or a probe asks for.
    #[inline(always)]
    pub fn wanted_tag(&self) -> i32 {
        self.mpi.abi.tag(self.int(Role::RecvTag).unwrap_or(0))
    }

    #[inline(always)]
    pub fn signed_count(&self, role: Role) -> Option<i64> {
        let wide = self.entrance.large || self.has(Role::Partitions);
        self.word(role).map(|word| if wide { word as i64 } else { (word as i32).into() })
    }

    #[inline(always)]
    pub fn count(&self, role: Role) -> Option<u64> {
        self.signed_count(role).map(|count| count.max(0) as u64)
    }

    /// Of any call but a collective. A probe has none. A partitioned call's count is of one partition.
    #[inline(always)]
    pub fn buffer(&self, direction: Direction) -> Option<Buffer> {
        let [address, count, datatype] = match direction {
            _ if self.has(Role::Buf) => [Role::Buf, Role::Count, Role::Type],
            Direction::Send => [Role::SendBuf, Role::Count, Role::Type],
            _ if self.has(Role::RecvType) => [Role::RecvBuf, Role::RecvCount, Role::RecvType],
            Direction::Receive => [Role::RecvBuf, Role::Count, Role::Type],
        };
        let address = self.word(address)?;
        Some(match self.signed_count(count) {
            Some(count) => Buffer { address, count, datatype: self.handle(datatype) },
            None => Buffer { address, ..self.target()? },
        })
    }

    /// What a one-sided call accesses, at the address 0.
    #[inline(always)]
    pub fn target(&self) -> Option<Buffer> {
        let count = self.signed_count(Role::TargetCount).unwrap_or(1);
        let datatype = self.has(Role::TargetType).then(|| self.handle(Role::TargetType))?;
        Some(Buffer { address: 0, count, datatype })
    }

    /// Where a new window's memory is, once the call has returned.
    pub fn window_base(&self) -> Option<usize> {
        // SAFETY: the parameter points to the address.
        self.word(Role::Base).or_else(|| unsafe { self.element(Role::NewBase, 0) })
    }

    #[inline(always)]
    fn is_int_handle(&self, role: Role) -> bool {
        use {Class::*, ObjectKind::File};
        let is_file = matches!(role, Role::Object | Role::New | Role::Handles)
            && matches!(self.function.class, Access(File) | NewObject(File) | FreeObject(File));
        let is_key =
            matches!(role, Role::Made | Role::Freed) && self.function.detail == Detail::Keyval;
        is_key || self.mpi.abi.has_int_handles() && !is_file
    }

    #[inline(always)]
    pub fn handle(&self, role: Role) -> Handle {
        let word = self.word(role).unwrap_or(0);
        if self.is_int_handle(role) { self.mpi.abi.handle(word) } else { word }
    }

    /// # Safety
    /// The parameter must point to more than `index` handles, or be null.
    #[inline(always)]
    pub(super) unsafe fn handle_at(&self, role: Role, index: usize) -> Option<Handle> {
        // SAFETY: the caller vouches for it.
        unsafe {
            match self.is_int_handle(role) {
                true => self.element::<u32>(role, index).map(|handle| handle as usize),
                false => self.element(role, index),
            }
        }
    }

    /// The handle that the call makes, or the first that it uses up.
    #[inline(always)]
    pub fn handle_behind(&self, role: Role) -> Option<Handle> {
        // SAFETY: there is such a handle.
        unsafe { self.lists(role, 0).then(|| self.handle_at(role, 0))? }
    }

    #[inline(always)]
    fn lists(&self, role: Role, index: usize) -> bool {
        use Role::*;
        matches!(role, Handles | New | NewRequest | NewPersistent | Made | Committed | Freed)
            && index < self.length()
    }

    /// The communicator that the call has made, unless this process is not in it.
    pub fn new_comm(&self) -> Option<Handle> {
        self.handle_behind(Role::New).filter(|&handle| self.mpi.abi.is_comm(handle))
    }

    /// One of the call's requests, as the program has it.
    #[inline(always)]
    pub fn request_handle(&self, index: usize) -> Option<Handle> {
        if self.has(Role::Handle) {
            return Some(self.handle(Role::Handle));
        }
        // SAFETY: the list is that long.
        unsafe { (index < self.length()).then(|| self.handle_at(Role::Handles, index))? }
    }

    /// As the log has it: 0 for a null request, whose bits MPICH's null message shares.
    #[inline(always)]
    pub fn request(&self, index: usize) -> Option<u64> {
        let handle = self.request_handle(index)?;
        Some(if handle == self.mpi.abi.request_null { 0 } else { handle as u64 })
    }

    #[inline(always)]
    pub fn requests(&self) -> impl Iterator<Item = u64> {
        (0..self.length()).map_while(|index| self.request(index))
    }

    pub fn set_request(&self, role: Role, index: usize, request: Handle) {
        let array = self.word(role).filter(|&address| address != 0 && self.lists(role, index));
        // SAFETY: MPI would have written this element.
        array.inspect(|&array| unsafe {
            match self.is_int_handle(role) {
                true => (array as *mut u32).add(index).write_unaligned(request as u32),
                false => (array as *mut Handle).add(index).write_unaligned(request),
            }
        });
    }

    /// False if it would return one through a null pointer.
    #[inline(always)]
    pub fn has_room_for_request(&self) -> bool {
        self.word(Role::NewRequest).or(self.word(Role::NewPersistent)) != Some(0)
    }

    /// The number of `Handles`.
    #[inline(always)]
    pub fn length(&self) -> usize {
        self.int(Role::Length).map_or(1, |length| length.max(0) as usize)
    }

    pub fn text(&self) -> &[u8] {
        let text = self.word(Role::Text).filter(|&text| text != 0);
        // SAFETY: see the module's comment.
        text.map_or(b"", |text| unsafe { CStr::from_ptr(text as *const c_char) }.to_bytes())
    }
}

//! The program's PVM 3 library, and the arguments of its calls. Nothing here sends to a task.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::ops::Range;

use rankscope_calls::{Function, Role};
use rankscope_rawlog::event::Completion;

use crate::elf::{self, find_symbol};
use crate::frame::Frame;

/// Of an element, by its type's number. PVM refuses strings here.
const TYPE_BYTES: [u64; 12] = [1, 1, 2, 4, 4, 8, 8, 16, 8, 2, 4, 8];

/// A host has numbers for no more tasks.
const MOST_SPAWNED: i32 = 1 << 18;

/// The bits of a task ID that number it on its host, and the bit of a multicast address.
const LOCAL_BITS: i32 = MOST_SPAWNED - 1;
const MULTICAST_BIT: i32 = 1 << 30;
const NO_SUCH_TASK: c_int = -31;

type Info = unsafe extern "C" fn(c_int, &mut c_int, &mut c_int, &mut c_int) -> c_int;
type HeaderOf = extern "C" fn(c_int) -> *mut u64;
type AddUp = unsafe extern "C" fn(*mut u64) -> c_int;

pub struct Pvm {
    pub version: String,
    /// The addresses of the task's ID, its parent's, and its context.
    state: [usize; 3],
    /// Of its two libraries and of the tracer.
    code: Vec<Range<usize>>,
    enrol: extern "C" fn() -> c_int,
    send_buffer: extern "C" fn() -> c_int,
    buffer_info: Info,
    status: extern "C" fn(c_int) -> c_int,
    export: unsafe extern "C" fn(*const c_char) -> c_int,
    in_place: Option<(HeaderOf, AddUp)>,
}

impl Pvm {
    pub fn find() -> Option<Self> {
        let [tid, parent, context, version, enrol, send_buffer, buffer_info, status, export] = [
            "pvmmytid",
            "pvmmyptid",
            "pvmmyctx",
            "pvm_version",
            "pvm_mytid",
            "pvm_getsbuf",
            "pvm_bufinfo",
            "pvm_pstat",
            "pvm_export",
        ]
        .map(find_symbol);
        let inside = [enrol, find_symbol("pvm_joingroup"), Some(Self::find as *const () as usize)];
        let code = inside.into_iter().filter_map(|at| elf::containing(at?, |object| object.code()));
        // SAFETY: these are the functions' types in PVM 3.4, and the version is a constant C string.
        unsafe {
            let version = transmute::<usize, extern "C" fn() -> *const c_char>(version?)();
            Some(Self {
                version: CStr::from_ptr(version).to_string_lossy().into_owned(),
                state: [tid?, parent?, context?],
                code: code.collect(),
                in_place: find_symbol("midtobuf").zip(find_symbol("pmsg_setlen")).map(
                    |(header_of, add_up)| {
                        (transmute::<usize, HeaderOf>(header_of), transmute::<usize, AddUp>(add_up))
                    },
                ),
                enrol: transmute::<usize, extern "C" fn() -> c_int>(enrol?),
                send_buffer: transmute::<usize, extern "C" fn() -> c_int>(send_buffer?),
                buffer_info: transmute::<usize, Info>(buffer_info?),
                status: transmute::<usize, extern "C" fn(c_int) -> c_int>(status?),
                export: transmute::<usize, unsafe extern "C" fn(*const c_char) -> c_int>(export?),
            })
        }
    }

    fn state(&self, place: usize) -> i32 {
        // SAFETY: it is the address of one of the library's `int`s.
        unsafe { (self.state[place] as *const c_int).read_volatile() }
    }

    /// `None` until a call has enrolled the process with the daemon.
    pub fn tid(&self) -> Option<i32> {
        Some(self.state(0)).filter(|&tid| tid > 0)
    }

    pub fn parent(&self) -> i32 {
        self.state(1)
    }

    pub fn context(&self) -> i32 {
        self.state(2)
    }

    /// PVM builds some of its functions from others.
    pub fn is_caller_of(&self, frame: &Frame) -> bool {
        self.code.iter().any(|code| code.contains(&frame.caller().pc))
    }

    pub fn enrol(&self) {
        (self.enrol)();
    }

    /// Asks the daemon, unless PVM would print an error for the question.
    pub fn has_ended(&self, tid: i32) -> bool {
        let is_task = tid > 0 && tid & LOCAL_BITS != 0 && tid & MULTICAST_BIT == 0;
        is_task && self.tid().is_some() && (self.status)(tid) == NO_SUCH_TASK
    }

    /// Spawned tasks get this variable from now on.
    pub fn export(&self, name: &CStr) {
        // SAFETY: it takes a C string, and copies it.
        unsafe { (self.export)(name.as_ptr()) };
    }

    /// What a buffer holds. Only positive numbers name one.
    pub fn message(&self, buffer: i32) -> Option<Completion> {
        let (mut bytes, mut tag, mut source) = (0, 0, 0);
        // SAFETY: it checks the number, and fills the three.
        let is_known = buffer > 0
            && unsafe { (self.buffer_info)(buffer, &mut bytes, &mut tag, &mut source) } >= 0;
        is_known.then(|| Completion {
            source,
            tag,
            bytes: bytes.max(0) as u64,
            ..Completion::default()
        })
    }

    pub fn packed_bytes(&self) -> u64 {
        let buffer = (self.send_buffer)();
        match self.message(buffer) {
            Some(Completion { bytes: 0, .. }) => self.bytes_in_place(buffer).unwrap_or(0),
            message => message.map_or(0, |message| message.bytes),
        }
    }

    /// `pvm_bufinfo` does not count data that were left in place. PVM's own function that does stores
    /// its sum where the program could see it, and so gets a copy of the message's header.
    fn bytes_in_place(&self, buffer: i32) -> Option<u64> {
        let ((header_of, add_up), mut copy) = (self.in_place?, [0_u64; 32]);
        let header = std::ptr::NonNull::new(header_of(buffer))?;
        // SAFETY: a header is longer than what is copied, which holds its list of fragments, and shorter than the copy.
        unsafe {
            header.as_ptr().copy_to_nonoverlapping(copy.as_mut_ptr(), 8);
            add_up(copy.as_mut_ptr()).try_into().ok()
        }
    }
}

/// The program is trusted to pass what `pvm3.h` asks for, as PVM itself trusts it.
pub struct Call<'a> {
    pub pvm: &'a Pvm,
    pub function: &'static Function,
    frame: &'a Frame,
}

impl<'a> Call<'a> {
    /// # Safety
    /// The frame must be that of a call of this function.
    pub unsafe fn new(pvm: &'a Pvm, function: &'static Function, frame: &'a Frame) -> Self {
        Self { pvm, function, frame }
    }

    pub fn frame(&self) -> &Frame {
        self.frame
    }

    fn word(&self, role: Role) -> Option<usize> {
        // SAFETY: the function has a parameter there.
        self.function.position(role).map(|position| unsafe { self.frame.word(position) })
    }

    pub fn int(&self, role: Role) -> Option<i32> {
        self.word(role).map(|word| word as i32)
    }

    /// Of a call that is given its data, and no packed buffer.
    pub fn bytes(&self) -> Option<u64> {
        let each = TYPE_BYTES.get(self.int(Role::Type)? as usize).unwrap_or(&0);
        Some(each * self.int(Role::Count)?.max(0) as u64)
    }

    pub fn group(&self) -> &[u8] {
        let name = self.word(Role::Text).filter(|&name| name != 0);
        // SAFETY: it is a C string.
        name.map_or(b"", |name| unsafe { CStr::from_ptr(name as *const c_char) }.to_bytes())
    }

    /// Ask only once the call has succeeded, and so has used the list itself.
    pub fn tids(&self) -> &[i32] {
        match self.word(Role::Handles).zip(self.int(Role::Length)) {
            // SAFETY: the list has that length.
            Some((list @ 1.., length @ 1..)) => unsafe {
                std::slice::from_raw_parts(list as *const i32, length as usize)
            },
            _ => &[],
        }
    }

    /// Gives `pvm_spawn` this list for the new tasks' IDs, if the program has given none.
    pub fn provide_tids(&self, spare: &'a mut Vec<i32>) {
        if let (Some(0), Some(position)) =
            (self.word(Role::Handles), self.function.position(Role::Handles))
            && let Some(length @ 1..=MOST_SPAWNED) = self.int(Role::Length)
        {
            spare.resize(length as usize, 0);
            // SAFETY: the list has room for all, and is borrowed for as long as the call.
            unsafe { self.frame.replace(position, spare.as_mut_ptr() as usize) }
        }
    }
}

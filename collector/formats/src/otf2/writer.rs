//! The library's writer, for definitions and records.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::path::Path;
use std::ptr::{null, null_mut};

use super::ARCHIVE;
use super::definitions::{Definition, Operation, Record, Transfer};
use super::library::{Failure, Handle, Library};
use super::numbers::{CREATOR, UNDEFINED, value};

const EVENT_CHUNK: u64 = 1 << 20;
/// The library's limits. A chunk must hold the largest group, at up to 10 bytes a member.
const DEFINITION_CHUNKS: (u64, u64) = (256 << 10, 16 << 20);

/// Before a buffer is written, and after. Without the second, no flush shows in the trace.
static FLUSHING: [Option<extern "C" fn() -> u8>; 2] = [Some(always_flush), None];

extern "C" fn always_flush() -> u8 {
    1
}

fn c_string(bytes: &[u8]) -> CString {
    CString::new(Vec::from_iter(bytes.iter().map(|&it| if it == 0 { b' ' } else { it })))
        .unwrap_or_default()
}

pub struct Writer {
    library: &'static Library,
    archive: Handle,
    attributes: Handle,
    /// The open locations, with their writers.
    open: Vec<(u64, Handle)>,
}

impl Writer {
    pub fn create(dir: &Path, ranks: u64) -> Result<Self, Failure> {
        const WRITE: u8 = 0;
        const POSIX: u8 = 1;
        const UNCOMPRESSED: u8 = 1;
        let library = Library::get()?;
        let creator = format!("{CREATOR} {}", env!("CARGO_PKG_VERSION"));
        let [dir, name, creator] =
            [dir.as_os_str().as_encoded_bytes(), ARCHIVE.as_bytes(), creator.as_bytes()]
                .map(c_string);
        let chunk = (ranks * 12).clamp(DEFINITION_CHUNKS.0, DEFINITION_CHUNKS.1);
        // SAFETY: the strings are copied, the callbacks are static, and each handle is checked.
        unsafe {
            let attributes = library.made((library.AttributeList_New)())?;
            let archive = library.made((library.Archive_Open)(
                dir.as_ptr(),
                name.as_ptr(),
                WRITE,
                EVENT_CHUNK,
                chunk,
                POSIX,
                UNCOMPRESSED,
            ))?;
            let writer = Self { library, archive, attributes, open: Vec::new() };
            library.check((library.Archive_SetFlushCallbacks)(
                archive,
                FLUSHING.as_ptr().cast(),
                null_mut(),
            ))?;
            library.check((library.Archive_SetSerialCollectiveCallbacks)(archive))?;
            library.check((library.Archive_SetCreator)(archive, creator.as_ptr()))?;
            library.check((library.Archive_OpenEvtFiles)(archive))?;
            library.check((library.Archive_OpenDefFiles)(archive))?;
            Ok(writer)
        }
    }

    /// [`Self::write`] names the open locations by their order.
    pub fn open(&mut self, location: u64) -> Result<(), Failure> {
        // SAFETY: the archive is open.
        let handle = unsafe { (self.library.Archive_GetEvtWriter)(self.archive, location) };
        self.library.made(handle).map(|handle| self.open.push((location, handle)))
    }

    /// Returns each location with its number of events.
    pub fn close_locations(&mut self) -> Result<Vec<(u64, u64)>, Failure> {
        let (library, archive) = (self.library, self.archive);
        // SAFETY: each writer is this archive's, and is closed once.
        let close = |(location, writer)| unsafe {
            let mut events = 0;
            library.check((library.EvtWriter_GetNumberOfEvents)(writer, &mut events))?;
            library.check((library.Archive_CloseEvtWriter)(archive, writer))?;
            // Readers expect this file, even empty.
            let own = library.made((library.Archive_GetDefWriter)(archive, location))?;
            library
                .check((library.Archive_CloseDefWriter)(archive, own))
                .map(|()| (location, events))
        };
        self.open.drain(..).map(close).collect()
    }

    #[inline]
    pub fn write(&mut self, location: usize, tick: u64, record: Record) -> Result<(), Failure> {
        let (it, to, none) = (self.library, self.open[location].1, null_mut());
        // SAFETY: the writer and the list are live, and the one array has the length given.
        it.check(unsafe {
            match record {
                Record::Begin(name) => (it.EvtWriter_ProgramBegin)(to, none, tick, name, 0, null()),
                Record::End => (it.EvtWriter_ProgramEnd)(to, none, tick, i64::MAX),
                Record::Attribute { id, kind, value } => {
                    (it.AttributeList_AddAttribute)(self.attributes, id, kind, value)
                }
                Record::Enter(region) => (it.EvtWriter_Enter)(to, self.attributes, tick, region),
                Record::Leave(region) => (it.EvtWriter_Leave)(to, none, tick, region),
                Record::Send(Transfer { peer, comm, tag, bytes }, request) => match request {
                    None => (it.EvtWriter_MpiSend)(to, none, tick, peer, comm, tag, bytes),
                    Some(request) => {
                        (it.EvtWriter_MpiIsend)(to, none, tick, peer, comm, tag, bytes, request)
                    }
                },
                Record::SendDone(request) => {
                    (it.EvtWriter_MpiIsendComplete)(to, none, tick, request)
                }
                Record::Post(request) => (it.EvtWriter_MpiIrecvRequest)(to, none, tick, request),
                Record::Receive(Transfer { peer, comm, tag, bytes }, request) => match request {
                    None => (it.EvtWriter_MpiRecv)(to, none, tick, peer, comm, tag, bytes),
                    Some(request) => {
                        (it.EvtWriter_MpiIrecv)(to, none, tick, peer, comm, tag, bytes, request)
                    }
                },
                Record::CollectiveBegin(None) => (it.EvtWriter_MpiCollectiveBegin)(to, none, tick),
                Record::CollectiveBegin(Some(request)) => {
                    (it.EvtWriter_NonBlockingCollectiveRequest)(to, none, tick, request)
                }
                Record::CollectiveEnd(
                    Operation { kind, comm, root, bytes_sent: sent, bytes_received: received },
                    request,
                ) => match request {
                    None => (it.EvtWriter_MpiCollectiveEnd)(
                        to, none, tick, kind, comm, root, sent, received,
                    ),
                    Some(request) => (it.EvtWriter_NonBlockingCollectiveComplete)(
                        to, none, tick, kind, comm, root, sent, received, request,
                    ),
                },
                Record::Metric { metric, value: number, .. } => {
                    (it.EvtWriter_Metric)(to, none, tick, metric, 1, &value::SIGNED, &number)
                }
                Record::Cancelled(_) | Record::Measuring(_) | Record::Flush { .. } => {
                    unreachable!("only read")
                }
            }
        })
    }

    /// String 0 is the empty one.
    pub fn finish(mut self, definitions: &[Definition]) -> Result<(), Failure> {
        const PROCESS: u8 = 1;
        const DECIMAL: u8 = 1;
        const ASYNCHRONOUS: u8 = 2;
        const ON_CPU: u8 = 2;
        let it = self.library;
        // SAFETY: the archive is open, and each array has the length given.
        unsafe {
            it.check((it.Archive_CloseEvtFiles)(self.archive))?;
            it.check((it.Archive_CloseDefFiles)(self.archive))?;
            let to = it.made((it.Archive_GetGlobalDefWriter)(self.archive))?;
            for definition in definitions {
                it.check(match *definition {
                    Definition::Clock { ticks_per_second, first_tick, length, start_unix_ns } => {
                        (it.GlobalDefWriter_WriteClockProperties)(
                            to,
                            ticks_per_second,
                            first_tick,
                            length,
                            start_unix_ns,
                        )
                    }
                    Definition::String(id, ref text) => {
                        (it.GlobalDefWriter_WriteString)(to, id, c_string(text.as_bytes()).as_ptr())
                    }
                    Definition::Attribute { id, name, kind } => {
                        (it.GlobalDefWriter_WriteAttribute)(to, id, name, 0, kind)
                    }
                    Definition::Node { id, name, class, parent } => {
                        (it.GlobalDefWriter_WriteSystemTreeNode)(to, id, name, class, parent)
                    }
                    Definition::Process { id, name, node } => (it
                        .GlobalDefWriter_WriteLocationGroup)(
                        to, id, name, PROCESS, node, UNDEFINED,
                    ),
                    Definition::Location { id, name, kind, events, process } => {
                        (it.GlobalDefWriter_WriteLocation)(to, id, name, kind, events, process)
                    }
                    Definition::Region { id, name, role, paradigm, file, line } => (it
                        .GlobalDefWriter_WriteRegion)(
                        to, id, name, name, 0, role, paradigm, 0, file, line, line,
                    ),
                    Definition::Group { id, name, kind, paradigm, flags, ref members } => (it
                        .GlobalDefWriter_WriteGroup)(
                        to,
                        id,
                        name,
                        kind,
                        paradigm,
                        flags,
                        members.len() as u32,
                        members.as_ptr(),
                    ),
                    Definition::Comm { id, name, group, second: None } => {
                        (it.GlobalDefWriter_WriteComm)(to, id, name, group, UNDEFINED, 0)
                    }
                    Definition::Comm { id, name, group, second: Some(second) } => (it
                        .GlobalDefWriter_WriteInterComm)(
                        to, id, name, group, second, UNDEFINED, 0,
                    ),
                    Definition::MetricMember { id, name, mode } => (it
                        .GlobalDefWriter_WriteMetricMember)(
                        to,
                        id,
                        name,
                        0,
                        0,
                        mode,
                        value::SIGNED,
                        DECIMAL,
                        0,
                        0,
                    ),
                    Definition::MetricClass { id, ref members } => (it
                        .GlobalDefWriter_WriteMetricClass)(
                        to,
                        id,
                        1,
                        &members[0],
                        ASYNCHRONOUS,
                        ON_CPU,
                    ),
                    Definition::SourceLine { id, file, line } => {
                        (it.GlobalDefWriter_WriteSourceCodeLocation)(to, id, file, line)
                    }
                    Definition::MetricInstance { .. } => unreachable!("only read"),
                })?;
            }
            it.check((it.Archive_Close)(std::mem::replace(&mut self.archive, null_mut())))
        }
    }
}

/// An archive that failed is left open: closing it would only write more of what is thrown away.
impl Drop for Writer {
    fn drop(&mut self) {
        // SAFETY: the list is ours, and is deleted once.
        unsafe { (self.library.AttributeList_Delete)(self.attributes) };
    }
}

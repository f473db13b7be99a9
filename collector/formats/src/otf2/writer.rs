//! The library's writer, for definitions and records.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::path::Path;
use std::ptr::{null, null_mut};

use super::ARCHIVE;
use super::definitions::{Definition, Operation, Record, Transfer};
use super::library::{Failure, Handle, Library};
use super::numbers::{CREATOR, DECIMAL, UNDEFINED, value};

const EVENT_CHUNK: u64 = 1 << 20;
/// The library's limits. A chunk must hold the largest group, at up to 10 bytes a member.
const DEFINITION_CHUNKS: (u64, u64) = (256 << 10, 16 << 20);

/// Before a buffer is written, and after. Without the second, no flush shows in the trace.
static FLUSHING: [Option<extern "C" fn() -> u8>; 2] = [Some(always_flush), None];

extern "C" fn always_flush() -> u8 {
    1
}

fn c_string(bytes: &[u8]) -> CString {
    CString::new(Vec::from_iter(bytes.iter().map(|&byte| if byte == 0 { b' ' } else { byte })))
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
        let library = self.library;
        let writer = self.open[location].1;
        macro_rules! event {
            ($function:ident($($argument:expr),*)) => {
                (library.$function)(writer, null_mut(), tick, $($argument),*)
            };
        }
        // SAFETY: the writer and the list are live, and the one array has the length given.
        library.check(unsafe {
            match record {
                Record::Begin(name) => event!(EvtWriter_ProgramBegin(name, 0, null())),
                Record::End => event!(EvtWriter_ProgramEnd(i64::MAX)),
                Record::Attribute { id, kind, value }
                | Record::SampleAttribute { id, kind, value } => {
                    (library.AttributeList_AddAttribute)(self.attributes, id, kind, value)
                }
                Record::Enter(region) => {
                    (library.EvtWriter_Enter)(writer, self.attributes, tick, region)
                }
                Record::Leave(region) => event!(EvtWriter_Leave(region)),
                Record::EnterContext { context, distance } => {
                    let enter = library.EvtWriter_CallingContextEnter;
                    enter(writer, self.attributes, tick, context, distance)
                }
                Record::LeaveContext(context) => event!(EvtWriter_CallingContextLeave(context)),
                Record::Sample { context, distance, generator } => {
                    let sample = library.EvtWriter_CallingContextSample;
                    sample(writer, self.attributes, tick, context, distance, generator)
                }
                Record::Send(Transfer { peer, comm, tag, bytes }, request) => match request {
                    None => event!(EvtWriter_MpiSend(peer, comm, tag, bytes)),
                    Some(request) => event!(EvtWriter_MpiIsend(peer, comm, tag, bytes, request)),
                },
                Record::SendDone(request) => event!(EvtWriter_MpiIsendComplete(request)),
                Record::Post(request) => event!(EvtWriter_MpiIrecvRequest(request)),
                Record::Receive(Transfer { peer, comm, tag, bytes }, request) => match request {
                    None => event!(EvtWriter_MpiRecv(peer, comm, tag, bytes)),
                    Some(request) => event!(EvtWriter_MpiIrecv(peer, comm, tag, bytes, request)),
                },
                Record::CollectiveBegin(request) => match request {
                    None => event!(EvtWriter_MpiCollectiveBegin()),
                    Some(request) => event!(EvtWriter_NonBlockingCollectiveRequest(request)),
                },
                Record::CollectiveEnd(
                    Operation { kind, comm, root, bytes_sent: sent, bytes_received: received },
                    request,
                ) => match request {
                    None => event!(EvtWriter_MpiCollectiveEnd(kind, comm, root, sent, received)),
                    Some(request) => event!(EvtWriter_NonBlockingCollectiveComplete(
                        kind, comm, root, sent, received, request
                    )),
                },
                Record::Metric { metric, value: number, .. } => {
                    event!(EvtWriter_Metric(metric, 1, &value::SIGNED, &number))
                }
                Record::Cancelled(_)
                | Record::Measuring(_)
                | Record::Flush { .. }
                | Record::CopyBegin { .. }
                | Record::CopyEnd => {
                    unreachable!("only read")
                }
            }
        })
    }

    /// String 0 is the empty one.
    pub fn finish(self, definitions: &[Definition]) -> Result<(), Failure> {
        let (library, archive) = (self.library, self.archive);
        // SAFETY: the archive is open until the end, and the writer is its own.
        unsafe {
            library.check((library.Archive_CloseEvtFiles)(archive))?;
            library.check((library.Archive_CloseDefFiles)(archive))?;
            let writer = library.made((library.Archive_GetGlobalDefWriter)(archive))?;
            definitions.iter().try_for_each(|definition| define(library, writer, definition))?;
            library.check((library.Archive_Close)(archive))
        }
    }
}

/// # Safety
/// `writer` is an open archive's writer of global definitions.
unsafe fn define(
    library: &Library,
    writer: Handle,
    definition: &Definition,
) -> Result<(), Failure> {
    const PROCESS: u8 = 1;
    const ASYNCHRONOUS: u8 = 2;
    const ON_CPU: u8 = 2;
    macro_rules! call {
        ($function:ident($($argument:expr),*)) => {
            // SAFETY: the writer is live, and each array has the length given.
            unsafe { (library.$function)(writer, $($argument),*) }
        };
    }
    library.check(match *definition {
        Definition::Clock { ticks_per_second: rate, first_tick, length, start_unix_ns } => {
            call!(GlobalDefWriter_WriteClockProperties(rate, first_tick, length, start_unix_ns))
        }
        Definition::String(id, ref text) => {
            call!(GlobalDefWriter_WriteString(id, c_string(text.as_bytes()).as_ptr()))
        }
        Definition::Attribute { id, name, kind } => {
            call!(GlobalDefWriter_WriteAttribute(id, name, 0, kind))
        }
        Definition::Node { id, name, class, parent } => {
            call!(GlobalDefWriter_WriteSystemTreeNode(id, name, class, parent))
        }
        Definition::Process { id, name, node, creator } => {
            call!(GlobalDefWriter_WriteLocationGroup(id, name, PROCESS, node, creator))
        }
        Definition::Location { id, name, kind, events, process } => {
            call!(GlobalDefWriter_WriteLocation(id, name, kind, events, process))
        }
        Definition::Region { id, name, role, paradigm, file, line } => {
            call!(GlobalDefWriter_WriteRegion(
                id, name, name, 0, role, paradigm, 0, file, line, line
            ))
        }
        Definition::Group { id, name, kind, paradigm, flags, ref members } => {
            let (count, members) = (members.len() as u32, members.as_ptr());
            call!(GlobalDefWriter_WriteGroup(id, name, kind, paradigm, flags, count, members))
        }
        Definition::Comm { id, name, group, second: None } => {
            call!(GlobalDefWriter_WriteComm(id, name, group, UNDEFINED, 0))
        }
        Definition::Comm { id, name, group, second: Some(second) } => {
            call!(GlobalDefWriter_WriteInterComm(id, name, group, second, UNDEFINED, 0))
        }
        Definition::MetricMember { id, name, mode } => {
            let kind = value::SIGNED;
            call!(GlobalDefWriter_WriteMetricMember(id, name, 0, 0, mode, kind, DECIMAL, 0, 0))
        }
        Definition::MetricClass { id, ref members } => {
            call!(GlobalDefWriter_WriteMetricClass(id, 1, &members[0], ASYNCHRONOUS, ON_CPU))
        }
        Definition::SourceLine { id, file, line } => {
            call!(GlobalDefWriter_WriteSourceCodeLocation(id, file, line))
        }
        Definition::Context { id, region, line, parent } => {
            call!(GlobalDefWriter_WriteCallingContext(id, region, line, parent))
        }
        Definition::ContextProperty { context, name, text } => {
            let kind = value::STRING;
            call!(GlobalDefWriter_WriteCallingContextProperty(context, name, kind, text.into()))
        }
        Definition::Generator { id, name, mode, base, exponent, period } => {
            call!(GlobalDefWriter_WriteInterruptGenerator(id, name, mode, base, exponent, period))
        }
        Definition::MetricInstance { .. } => unreachable!("only read"),
    })
}

/// An archive that failed is left open: closing it would only write more of what is thrown away.
impl Drop for Writer {
    fn drop(&mut self) {
        // SAFETY: the list is ours, and is deleted once.
        unsafe { (self.library.AttributeList_Delete)(self.attributes) };
    }
}

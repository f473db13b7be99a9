//! The library's reader, as definitions and records.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char, c_int};
use std::path::Path;
use std::ptr::null_mut;

use super::definitions::{Definition, Operation, Record, Transfer};
use super::library::{Callback, Failure, Handle, Library, checked};
use super::numbers::{MEASUREMENT_OFF, value};

const BATCH_EVENTS: u64 = 2048;

pub struct Reader {
    library: &'static Library,
    handle: Handle,
}

/// Sets each record's callback to a function with the named arguments after the `$common` ones.
macro_rules! callbacks {
    ($library:expr, $table:ident: $kind:ident, $common:tt; $($record:ident $arguments:tt => $body:expr;)*) => {$({
        callbacks!(@define $common $arguments $body);
        let setter = concat!("OTF2_", stringify!($kind), "_Set", stringify!($record), "Callback");
        $library.set_callback(setter, $table, callback as Callback)?;
    })*};
    (@define ($($common:tt)*) ($($arguments:tt)*) $body:expr) => {
        // The block around the macro gives the reasons.
        #[allow(unsafe_op_in_unsafe_fn)]
        unsafe extern "C" fn callback($($common)*, $($arguments)*) -> c_int {
            $body;
            0
        }
    };
}

/// # Safety
/// `start` points to `length` values, unless that is 0.
unsafe fn items<'a, T>(start: *const T, length: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length as usize) } }
}

/// # Safety
/// `start` is null or a C string.
unsafe fn text(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}

impl Reader {
    pub fn open(anchor: &Path) -> Result<Self, Failure> {
        let library = Library::get()?;
        let path = CString::new(anchor.as_os_str().as_encoded_bytes()).unwrap_or_default();
        // SAFETY: the path is a C string, and the handle is checked.
        unsafe {
            let reader =
                Self { library, handle: library.made((library.Reader_Open)(path.as_ptr()))? };
            library.check((library.Reader_SetSerialCollectiveCallbacks)(reader.handle))?;
            Ok(reader)
        }
    }

    pub fn creator(&self) -> String {
        let mut name = null_mut();
        // SAFETY: the library leaves null, or a C string from `malloc` that is now ours.
        unsafe {
            (self.library.Reader_GetCreator)(self.handle, &mut name);
            let creator = text(name);
            libc::free(name.cast());
            creator
        }
    }

    pub fn definitions(&self) -> Result<Vec<Definition>, Failure> {
        use Definition::*;
        let Self { library, handle } = *self;
        let mut all = Vec::<Definition>::new();
        // SAFETY: each callback has the first arguments of its OTF2 signature, and gets `all`,
        // which nothing else touches meanwhile. The library's arrays have the lengths it gives.
        unsafe {
            let reader = library.made((library.Reader_GetGlobalDefReader)(self.handle))?;
            let table = library.made((library.GlobalDefReaderCallbacks_New)())?;
            callbacks! { library, table: GlobalDefReaderCallbacks, (all: &mut Vec<Definition>);
                ClockProperties(ticks_per_second: u64, first_tick: u64, length: u64, start_unix_ns: u64)
                    => all.push(Clock { ticks_per_second, first_tick, length, start_unix_ns });
                String(id: u32, start: *const c_char)
                    => all.push(String(id, text(start)));
                Attribute(id: u32, name: u32, _about: u32, kind: u8)
                    => all.push(Attribute { id, name, kind });
                SystemTreeNode(id: u32, name: u32, class: u32, parent: u32)
                    => all.push(Node { id, name, class, parent });
                LocationGroup(id: u32, name: u32, _kind: u8, node: u32, creator: u32)
                    => all.push(Process { id, name, node, creator });
                Location(id: u64, name: u32, kind: u8, events: u64, process: u32)
                    => all.push(Location { id, name, kind, events, process });
                Region(id: u32, name: u32, _canonical: u32, _about: u32, role: u8, paradigm: u8, _flags: u32, file: u32, line: u32)
                    => all.push(Region { id, name, role, paradigm, file, line });
                Group(id: u32, name: u32, kind: u8, paradigm: u8, flags: u32, length: u32, start: *const u64)
                    => all.push(Group { id, name, kind, paradigm, flags, members: items(start, length).to_vec() });
                Comm(id: u32, name: u32, group: u32)
                    => all.push(Comm { id, name, group, second: None });
                InterComm(id: u32, name: u32, group: u32, second: u32)
                    => all.push(Comm { id, name, group, second: Some(second) });
                MetricMember(id: u32, name: u32, _about: u32, _kind: u8, mode: u8)
                    => all.push(MetricMember { id, name, mode });
                MetricClass(id: u32, length: u8, start: *const u32)
                    => all.push(MetricClass { id, members: items(start, length.into()).to_vec() });
                MetricInstance(id: u32, class: u32)
                    => all.push(MetricInstance { id, class });
                CallingContext(id: u32, region: u32, line: u32, parent: u32)
                    => all.push(Context { id, region, line, parent });
                CallingContextProperty(context: u32, name: u32, kind: u8, bits: u64)
                    => all.extend((kind == value::STRING).then_some(ContextProperty { context, name, text: bits as u32 }));
                InterruptGenerator(id: u32, name: u32, mode: u8, base: u8, exponent: i64, period: u64)
                    => all.push(Generator { id, name, mode, base, exponent, period });
                SourceCodeLocation(id: u32, file: u32, line: u32)
                    => all.push(SourceLine { id, file, line });
            }
            let data = (&raw mut all).cast();
            let code = (library.Reader_RegisterGlobalDefCallbacks)(handle, reader, table, data);
            (library.GlobalDefReaderCallbacks_Delete)(table);
            library.check(code)?;
            checked!(library.Reader_ReadAllGlobalDefinitions(handle, reader, &mut 0))?;
        }
        Ok(all)
    }

    /// Once, before [`Self::events`].
    pub fn select(&self, mut locations: impl Iterator<Item = u64>) -> Result<(), Failure> {
        let library = self.library;
        // SAFETY: the reader is open.
        unsafe {
            locations
                .try_for_each(|id| checked!(library.Reader_SelectLocation(self.handle, id)))?;
            checked!(library.Reader_OpenDefFiles(self.handle))?;
            checked!(library.Reader_OpenEvtFiles(self.handle))
        }
    }

    /// A location's own definitions, if it has any, map its ids and correct its clock.
    pub fn events(&self, location: u64, has_definitions: bool) -> Result<Events<'_>, Failure> {
        let library = self.library;
        // SAFETY: the reader is open, and each handle is checked. The batch is freed only after
        // its event reader is closed.
        unsafe {
            let handle = library.made((library.Reader_GetEvtReader)(self.handle, location))?;
            let batch = Box::into_raw(Box::new(Batch { library, records: VecDeque::new() }));
            let events = Events { reader: self, handle, batch, has_ended: false, count: 0 };
            if has_definitions {
                let own = library.made((library.Reader_GetDefReader)(self.handle, location))?;
                checked!(library.Reader_ReadAllLocalDefinitions(self.handle, own, &mut 0))?;
                checked!(library.Reader_CloseDefReader(self.handle, own))?;
            }
            let table = event_callbacks(library)?;
            let code =
                (library.Reader_RegisterEvtCallbacks)(self.handle, handle, table, batch.cast());
            (library.EvtReaderCallbacks_Delete)(table);
            library.check(code).map(|()| events)
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // SAFETY: the reader is open, and nothing borrows it any more.
        unsafe { (self.library.Reader_Close)(self.handle) };
    }
}

struct Batch {
    library: &'static Library,
    records: VecDeque<(u64, Record)>,
}

impl Batch {
    #[inline]
    fn push(&mut self, tick: u64, record: Record) {
        self.records.push_back((tick, record));
    }

    /// # Safety
    /// `attributes` is the list that the library has passed to this callback.
    #[inline]
    unsafe fn enter(&mut self, tick: u64, enter: Record, attributes: Handle) {
        self.push(tick, enter);
        // SAFETY: the caller's promise.
        unsafe {
            self.attributes(tick, attributes, |id, kind, value| Record::Attribute {
                id,
                kind,
                value,
            })
        };
    }

    /// # Safety
    /// As for [`Self::enter`].
    unsafe fn sample(&mut self, tick: u64, sample: Record, attributes: Handle) {
        let record = |id, kind, value| Record::SampleAttribute { id, kind, value };
        // SAFETY: the caller's promise.
        unsafe { self.attributes(tick, attributes, record) };
        self.push(tick, sample);
    }

    /// # Safety
    /// As for [`Self::enter`].
    #[inline]
    unsafe fn attributes(&mut self, tick: u64, list: Handle, record: fn(u32, u8, u64) -> Record) {
        let get = self.library.AttributeList_GetAttributeByIndex;
        // SAFETY: the caller's promise.
        unsafe {
            for index in 0..(self.library.AttributeList_GetNumberOfElements)(list) {
                let (mut id, mut kind, mut value) = (0, 0, 0);
                get(list, index, &mut id, &mut kind, &mut value);
                self.push(tick, record(id, kind, value));
            }
        }
    }

    fn metrics(&mut self, tick: u64, metric: u32, kinds: &[u8], values: &[u64]) {
        for (member, (&kind, &bits)) in (0..=u8::MAX).zip(kinds.iter().zip(values)) {
            let rounded = || f64::from_bits(bits).round() as i64;
            let value = if kind == value::DOUBLE { rounded() } else { bits.cast_signed() };
            self.push(tick, Record::Metric { metric, member, value });
        }
    }
}

fn event_callbacks(library: &Library) -> Result<Handle, Failure> {
    use Record::*;
    // SAFETY: each callback has the first arguments of its OTF2 signature, and gets the batch,
    // which nothing else touches meanwhile. The library's arrays have the lengths it gives.
    unsafe {
        let table = library.made((library.EvtReaderCallbacks_New)())?;
        callbacks! { library, table: EvtReaderCallbacks, (_location: u64, tick: u64, _position: u64, batch: &mut Batch, _attributes: Handle);
            ProgramBegin(name: u32) => batch.push(tick, Begin(name));
            ProgramEnd() => batch.push(tick, End);
            Enter(region: u32) => batch.enter(tick, Enter(region), _attributes);
            Leave(region: u32) => batch.push(tick, Leave(region));
            CallingContextEnter(context: u32, distance: u32)
                => batch.enter(tick, EnterContext { context, distance }, _attributes);
            CallingContextLeave(context: u32) => batch.push(tick, LeaveContext(context));
            CallingContextSample(context: u32, distance: u32, generator: u32)
                => batch.sample(tick, Sample { context, distance, generator }, _attributes);
            MpiSend(peer: u32, comm: u32, tag: u32, bytes: u64)
                => batch.push(tick, Send(Transfer { peer, comm, tag, bytes }, None));
            MpiIsend(peer: u32, comm: u32, tag: u32, bytes: u64, request: u64)
                => batch.push(tick, Send(Transfer { peer, comm, tag, bytes }, Some(request)));
            MpiIsendComplete(request: u64) => batch.push(tick, SendDone(request));
            MpiIrecvRequest(request: u64) => batch.push(tick, Post(request));
            MpiRecv(peer: u32, comm: u32, tag: u32, bytes: u64)
                => batch.push(tick, Receive(Transfer { peer, comm, tag, bytes }, None));
            MpiIrecv(peer: u32, comm: u32, tag: u32, bytes: u64, request: u64)
                => batch.push(tick, Receive(Transfer { peer, comm, tag, bytes }, Some(request)));
            MpiRequestCancelled(request: u64) => batch.push(tick, Cancelled(request));
            MpiCollectiveEnd(kind: u8, comm: u32, root: u32, bytes_sent: u64, bytes_received: u64)
                => batch.push(tick, CollectiveEnd(Operation { kind, comm, root, bytes_sent, bytes_received }, None));
            NonBlockingCollectiveRequest(request: u64)
                => batch.push(tick, CollectiveBegin(Some(request)));
            NonBlockingCollectiveComplete(kind: u8, comm: u32, root: u32, bytes_sent: u64, bytes_received: u64, request: u64)
                => batch.push(tick, CollectiveEnd(Operation { kind, comm, root, bytes_sent, bytes_received }, Some(request)));
            Metric(metric: u32, length: u8, kinds: *const u8, values: *const u64)
                => batch.metrics(tick, metric, items(kinds, length.into()), items(values, length.into()));
            MeasurementOnOff(mode: u8) => batch.push(tick, Measuring(mode != MEASUREMENT_OFF));
            BufferFlush(end_tick: u64) => batch.push(tick, Flush { end_tick });
            RmaPut(_window: u32, _peer: u32, bytes: u64) => batch.push(tick, CopyBegin { is_put: true, bytes });
            RmaGet(_window: u32, _peer: u32, bytes: u64) => batch.push(tick, CopyBegin { is_put: false, bytes });
            RmaOpCompleteBlocking() => batch.push(tick, CopyEnd);
        }
        Ok(table)
    }
}

/// One location's records.
pub struct Events<'a> {
    reader: &'a Reader,
    handle: Handle,
    /// The library holds this pointer too.
    batch: *mut Batch,
    has_ended: bool,
    /// Those read so far, with the ones that are skipped.
    pub count: u64,
}

impl Events<'_> {
    /// With its tick.
    #[inline]
    pub fn read(&mut self) -> Result<Option<(u64, Record)>, Failure> {
        let Reader { library, handle } = *self.reader;
        // SAFETY: the library touches the batch only inside the call, when it is not borrowed.
        unsafe {
            while (*self.batch).records.is_empty() && !self.has_ended {
                let mut read = 0;
                checked!(library.Reader_ReadLocalEvents(
                    handle,
                    self.handle,
                    BATCH_EVENTS,
                    &mut read
                ))?;
                (self.has_ended, self.count) = (read < BATCH_EVENTS, self.count + read);
            }
            Ok((*self.batch).records.pop_front())
        }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is this reader's, and the batch came from `Box::into_raw`.
        unsafe {
            (self.reader.library.Reader_CloseEvtReader)(self.reader.handle, self.handle);
            drop(Box::from_raw(self.batch));
        }
    }
}

//! The records of a thread's stream. The low four bits of the first word give the kind.
//!
//! Communicators, windows, files, sites and names are numbers from the definitions, 0 for none.
//! Ranks are as the program passed them, apart from the special values below.

use rankscope_calls::{Class, Function, coded_enum};

use crate::details::WindowUse;
use crate::device::Device;
use crate::file_access::FileAccess;
use crate::touch::Touch;
use crate::wire::{unzigzag, zigzag};

/// `MPI_ANY_SOURCE` or `MPI_ANY_TAG`.
pub const ANY: i32 = -1;
/// `MPI_PROC_NULL`, or no rank at all.
pub const NOBODY: i32 = -2;
/// `MPI_ROOT`.
pub const ROOT: i32 = -3;

const ENTRY: u64 = 0;
const EXIT: u64 = 1;
const ABANDONED: u64 = 2;
const ENTER: u64 = 3;
const LEAVE: u64 = 4;
const JOIN: u64 = 5;
const FLUSHED: u64 = 6;
const PAUSED: u64 = 7;
const STATE: u64 = 8;
const COUNTERS: u64 = 9;
const TALLY: u64 = 10;
const LOST: u64 = 11;
const FILE: u64 = 12;
const FORKED: u64 = 13;
const CPU_WAIT: u64 = 14;
const ENDED: u64 = 15;
/// Its low four bits are neither an entry's nor an exit's.
const TOUCH: u64 = 18;
const RANGE: u64 = 19;
const DEVICE: u64 = 20;

/// No two handles are this far apart.
const CHANGED_LIST: u64 = u64::MAX;

#[inline(always)]
fn signed(value: i32) -> u64 {
    zigzag(value.into())
}

#[inline(always)]
fn unsigned(word: u64) -> i32 {
    unzigzag(word) as i32
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Envelope {
    pub comm: u32,
    pub peer: i32,
    pub tag: i32,
}

/// Changes the entry's record of a send or a receive.
#[inline(always)]
pub fn set_tag(record: &mut [u64], tag: i32) {
    record[4] = signed(tag);
}

impl Envelope {
    #[inline]
    pub fn has_wildcard(self) -> bool {
        self.peer == ANY || self.tag == ANY
    }

    /// Fills in the wildcards.
    #[inline]
    pub fn resolved_by(self, status: &Completion) -> Self {
        let or = |posted, actual| if posted == ANY { actual } else { posted };
        Self { comm: self.comm, peer: or(self.peer, status.source), tag: or(self.tag, status.tag) }
    }

    #[inline(always)]
    fn words(&self) -> [u64; 3] {
        [self.comm.into(), signed(self.peer), signed(self.tag)]
    }

    #[inline(always)]
    fn from_words(comm: u64, peer: u64, tag: u64) -> Self {
        Self { comm: comm as u32, peer: unsigned(peer), tag: unsigned(tag) }
    }
}

/// The start of a call. Its [`Arguments`] follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Entry {
    pub function: u16,
    pub site: u32,
    /// Paused or filtered out, and logged only so that messages still match.
    pub hidden: bool,
}

/// Whether records that start with these words are an entry and an exit.
#[inline(always)]
pub fn is_whole_call(first: u64, second: u64) -> bool {
    first & 15 == ENTRY && second & 15 == EXIT
}

impl Entry {
    #[inline(always)]
    pub fn from_words(head: u64, site: u64) -> Self {
        Self { function: (head >> 5) as u16, site: site as u32, hidden: head & 16 != 0 }
    }

    #[inline(always)]
    pub fn words(&self) -> [u64; 2] {
        [ENTRY | u64::from(self.hidden) << 4 | u64::from(self.function) << 5, self.site.into()]
    }
}

/// What a call was asked to do. The function's class says which form the words have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arguments<'a> {
    None,
    Send {
        to: Envelope,
        bytes: u64,
    },
    Receive {
        from: Envelope,
    },
    SendReceive {
        to: Envelope,
        bytes: u64,
        from: Envelope,
        /// False if MPI will leave the receive's status undefined.
        has_status: bool,
    },
    /// Request handles, or one message handle, each as its difference from the one before.
    Handles(&'a [u64]),
    /// A long list of requests, as what has changed since the thread last passed the list `number`.
    /// The index of each of the call's [`Completion`]s is then the request's handle.
    ChangedList {
        number: u32,
        /// How many requests it has that are not null.
        length: u64,
        removed: &'a [u64],
        added: &'a [u64],
    },
    /// Also the calls that create or free something on a communicator.
    Collective {
        comm: u32,
        root: i32,
        sent: u64,
        received: u64,
    },
    /// A call on a window or a file. `group` holds ranks of the window, if the function has one.
    Access {
        object: u32,
        target: i32,
        bytes: u64,
        group: &'a [u64],
    },
}

impl<'a> Arguments<'a> {
    /// Replaces the contents of `record` with the entry's whole record.
    #[inline(always)]
    pub fn encode(&self, entry: Entry, record: &mut Vec<u64>) {
        let [head, site] = entry.words();
        record.clear();
        match *self {
            Self::None => record.extend_from_slice(&[head, site]),
            Self::Send { to, bytes } => {
                let [comm, peer, tag] = to.words();
                record.extend_from_slice(&[head, site, comm, peer, tag, bytes]);
            }
            Self::Receive { from } => {
                let [comm, peer, tag] = from.words();
                record.extend_from_slice(&[head, site, comm, peer, tag]);
            }
            Self::SendReceive { to, bytes, from, has_status } => {
                let ([comm, peer, tag], [_, source, wanted]) = (to.words(), from.words());
                record.extend_from_slice(&[head, site, comm, peer, tag, bytes, source, wanted]);
                record.push((!has_status).into());
            }
            Self::Handles(differences) => {
                record.extend_from_slice(&[head, site]);
                record.extend(differences.iter().copied());
            }
            Self::ChangedList { number, length, removed, added } => {
                let facts = [CHANGED_LIST, number.into(), length, removed.len() as u64];
                record.extend([head, site].iter().chain(&facts).chain(removed).chain(added));
            }
            Self::Collective { comm, root, sent, received } => {
                record.extend_from_slice(&[head, site, comm.into(), signed(root), sent, received]);
            }
            Self::Access { object, target, bytes, group } => {
                record.extend_from_slice(&[head, site, object.into(), signed(target), bytes]);
                record.extend_from_slice(group);
            }
        }
    }

    #[inline(always)]
    pub fn decode(class: Class, words: &'a [u64]) -> Self {
        use Class::*;
        match (class, words) {
            (Send(_), &[comm, peer, tag, bytes, ..]) => {
                Self::Send { to: Envelope::from_words(comm, peer, tag), bytes }
            }
            (Receive | PartitionedReceive | Probe, &[comm, peer, tag, ..]) => {
                Self::Receive { from: Envelope::from_words(comm, peer, tag) }
            }
            (SendReceive, &[comm, peer, tag, bytes, source, wanted, ..]) => Self::SendReceive {
                has_status: words.get(6) != Some(&1),
                to: Envelope::from_words(comm, peer, tag),
                bytes,
                from: Envelope::from_words(comm, source, wanted),
            },
            (Wait | Test | Peek, &[CHANGED_LIST, number, length, removed, ref changes @ ..]) => {
                let (removed, added) = changes.split_at(changes.len().min(removed as usize));
                Self::ChangedList { number: number as u32, length, removed, added }
            }
            (MatchedReceive | Start | Wait | Test | Peek | Cancel | FreeRequest, _) => {
                Self::Handles(words)
            }
            (
                Collective(_) | NewComm(_) | FreeComm | NewObject(_),
                &[comm, root, sent, received, ..],
            ) => Self::Collective { comm: comm as u32, root: unsigned(root), sent, received },
            (Access(_) | FreeObject(_), &[object, target, bytes, ref group @ ..]) => {
                Self::Access { object: object as u32, target: unsigned(target), bytes, group }
            }
            _ => Self::None,
        }
    }
}

/// The word for `handle` in [`Arguments::Handles`], where `previous` starts at 0. A null handle is 0.
#[inline(always)]
pub fn handle_difference(previous: u64, handle: u64) -> u64 {
    zigzag(handle.wrapping_sub(previous) as i64)
}

#[inline]
pub fn handles(differences: &[u64]) -> impl Iterator<Item = u64> {
    differences.iter().scan(0u64, |handle, &difference| {
        *handle = handle.wrapping_add(unzigzag(difference) as u64);
        Some(*handle)
    })
}

/// The return of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Exit<'a> {
    /// The MPI library's error class; 0 for success, or [`Self::LEFT`].
    pub error: u32,
    /// The new request or message handle, or the number of the new communicator, window or file;
    /// or [`Self::PEEKED`].
    pub made: u64,
    completions: &'a [u64],
}

impl<'a> Exit<'a> {
    /// The call was left by an exception or a long jump, so its error is unknown.
    pub const LEFT: u32 = u32::MAX;
    /// The completions are the statuses of requests that stay in use, and not just a yes.
    pub const PEEKED: u64 = 1;

    /// The words of each [`Completion`] follow these.
    #[inline(always)]
    pub fn words(error: u32, made: u64) -> [u64; 2] {
        [EXIT | u64::from(error) << 4, made]
    }

    #[inline]
    pub fn from_words(words: &'a [u64]) -> Option<Self> {
        let (&[head, made], completions) = words.split_first_chunk()?;
        Some(Self { error: (head >> 4) as u32, made, completions })
    }

    /// Turns the index of each completion in an exit's record into its handle.
    pub fn name_by_handle(record: &mut [u64], handles: &[u64]) {
        for words in record[2..].chunks_exact_mut(4) {
            let handle = handles.get((words[0] >> 2) as usize).copied().unwrap_or(0);
            words[0] = handle << 2 | words[0] & 3;
        }
    }

    /// It failed without even a truncated receive, so it sent nothing either.
    #[inline]
    pub fn did_nothing(&self) -> bool {
        self.error != 0 && self.completions.is_empty()
    }

    #[inline]
    pub fn completions(self) -> impl Iterator<Item = Completion> + 'a {
        self.completions.chunks_exact(4).map(|words| Completion {
            index: (words[0] >> 2) as usize,
            cancelled: words[0] & 1 != 0,
            failed: words[0] & 2 != 0,
            source: unsigned(words[1]),
            tag: unsigned(words[2]),
            bytes: words[3],
        })
    }
}

/// A status. For anything but a receive, a probe or file access, only `index` and `failed` mean anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Completion {
    /// The request's place among the call's handles.
    pub index: usize,
    pub cancelled: bool,
    /// Ended by an error other than truncation, which still takes its message.
    pub failed: bool,
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
}

impl Completion {
    /// MPI freed the request without a status, as after an error in another one.
    pub fn freed(index: usize) -> Self {
        Self { index, cancelled: true, failed: true, ..Self::default() }
    }

    /// Nothing was transferred.
    #[inline(always)]
    pub fn is_void(&self) -> bool {
        self.cancelled || self.failed
    }

    #[inline]
    pub fn is_freed(&self) -> bool {
        self.cancelled && self.failed
    }

    #[inline(always)]
    pub fn words(&self) -> [u64; 4] {
        let head =
            (self.index as u64) << 2 | u64::from(self.failed) << 1 | u64::from(self.cancelled);
        [head, signed(self.source), signed(self.tag), self.bytes]
    }
}

/// Whether a call with this exit took its thread no further: an empty poll, also of a window, or a
/// trivial query.
#[inline]
pub fn is_idle(function: &Function, arguments: &[u64], exit: Option<Exit>) -> bool {
    let is_empty = || exit.is_none_or(|exit| exit.completions().next().is_none());
    (function.is_poll() || function.is_trivial()) && is_empty()
        || WindowUse::of(function, arguments).is_some_and(|call| call.is_idle)
}

coded_enum! {
    Scope {
        /// Its key is the number of its name.
        User,
        /// One thread's share of a parallel region. Its key names the team.
        Parallel,
        Barrier,
        Critical,
        Taskwait,
        /// It has no `Leave`. It ends the barrier or task wait that is open, and the next one ends it.
        Task,
    }
}

coded_enum! {
    Gauge {
        PostedQueue,
        UnexpectedQueue,
        ActiveRequests,
        Transfers,
    }
}

coded_enum! {
    Tallied {
        Sends,
        /// Counted as they complete.
        Receives,
        Collectives,
    }
}

/// Everything in a thread's stream other than entries and exits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    /// The open call was left unseen, at some time since the last entry or exit.
    Abandoned,
    Enter {
        scope: Scope,
        key: u64,
        site: u32,
    },
    Leave {
        scope: Scope,
        key: u64,
    },
    /// The team's parallel region ended, on all of its threads.
    Join {
        team: u64,
    },
    /// The tracer has spent the last `ticks` on writing its log.
    Flushed {
        ticks: u64,
    },
    /// The thread has spent the `ticks` until its last record on starting a team.
    Forked {
        ticks: u64,
    },
    Paused(bool),
    State {
        peruse: bool,
        gauge: Gauge,
        value: i64,
    },
    /// CPU nanoseconds, context switches, instructions and cycles since the last call returned.
    Counters([Option<u64>; 4]),
    /// How many came before the one in the open call. Written only when old blocks get dropped.
    Tally {
        of: Tallied,
        channel: Envelope,
        before: u64,
    },
    /// The tracer missed something that matching may need.
    Lost,
    /// The thread was ready to run, but had no processor, for `ns` of the last `ticks`.
    CpuWait {
        ns: u64,
        ticks: u64,
        /// How many of those came after the record before the last.
        last_ticks: u64,
    },
    /// What follows in the stream is another thread's.
    Ended,
    File(FileAccess),
    Touch(Touch),
    /// A region of the user's that has lasted for `ticks`. It need not nest, nor have begun on this thread.
    Range {
        name: u32,
        ticks: u64,
    },
    Device(Device),
}

impl Marker {
    #[inline]
    pub fn encode<R>(&self, write: impl FnOnce(&[u64]) -> R) -> R {
        match *self {
            Self::Abandoned => write(&[ABANDONED]),
            Self::Enter { scope, key, site } => write(&[ENTER, scope as u64, key, site.into()]),
            Self::Leave { scope, key } => write(&[LEAVE, scope as u64, key]),
            Self::Join { team } => write(&[JOIN, team]),
            Self::Flushed { ticks } => write(&[FLUSHED, ticks]),
            Self::Forked { ticks } => write(&[FORKED, ticks]),
            Self::Paused(paused) => write(&[PAUSED, paused.into()]),
            Self::State { peruse, gauge, value } => {
                write(&[STATE, peruse.into(), gauge as u64, zigzag(value)])
            }
            Self::Counters(values) => {
                let [a, b, c, d] =
                    values.map(|value| value.map_or(0, |value| value.saturating_add(1)));
                write(&[COUNTERS, a, b, c, d])
            }
            Self::Tally { of, channel, before } => {
                let [comm, peer, tag] = channel.words();
                write(&[TALLY, of as u64, comm, peer, tag, before])
            }
            Self::Lost => write(&[LOST]),
            Self::CpuWait { ns, ticks, last_ticks } => write(&[CPU_WAIT, ns, ticks, last_ticks]),
            Self::Ended => write(&[ENDED]),
            Self::File(access) => write(&access.words(FILE)),
            Self::Touch(touch) => write(&touch.words(TOUCH)),
            Self::Range { name, ticks } => write(&[RANGE, name.into(), ticks]),
            Self::Device(device) => device.encode(DEVICE, write),
        }
    }

    fn decode(words: &[u64]) -> Option<Self> {
        Some(match *words {
            [ABANDONED, ..] => Self::Abandoned,
            [ENTER, scope, key, site, ..] => {
                Self::Enter { scope: Scope::from_code(scope)?, key, site: site as u32 }
            }
            [LEAVE, scope, key, ..] => Self::Leave { scope: Scope::from_code(scope)?, key },
            [JOIN, team, ..] => Self::Join { team },
            [FLUSHED, ticks, ..] => Self::Flushed { ticks },
            [FORKED, ticks, ..] => Self::Forked { ticks },
            [PAUSED, paused, ..] => Self::Paused(paused != 0),
            [STATE, peruse, gauge, value, ..] => Self::State {
                peruse: peruse != 0,
                gauge: Gauge::from_code(gauge)?,
                value: unzigzag(value),
            },
            [COUNTERS, a, b, c, d, ..] => {
                Self::Counters([a, b, c, d].map(|word| word.checked_sub(1)))
            }
            [TALLY, of, comm, peer, tag, before, ..] => Self::Tally {
                of: Tallied::from_code(of)?,
                channel: Envelope::from_words(comm, peer, tag),
                before,
            },
            [LOST, ..] => Self::Lost,
            [CPU_WAIT, ns, ticks, last_ticks, ..] => Self::CpuWait { ns, ticks, last_ticks },
            [ENDED, ..] => Self::Ended,
            [FILE, ..] => Self::File(FileAccess::from_words(words)?),
            [TOUCH, ..] => Self::Touch(Touch::from_words(words)?),
            [RANGE, name, ticks, ..] => Self::Range { name: name as u32, ticks },
            [DEVICE, ref rest @ ..] => Self::Device(Device::decode(rest)?),
            _ => return None,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event<'a> {
    /// With the words of its [`Arguments`].
    Entry(Entry, &'a [u64]),
    /// The words of an [`Exit`].
    Exit(&'a [u64]),
    Marker(Marker),
}

impl<'a> Event<'a> {
    /// `None` for a kind that a newer tracer added.
    #[inline]
    pub fn decode(words: &'a [u64]) -> Option<Self> {
        match *words {
            [head, site, ref arguments @ ..] if head & 15 == ENTRY => {
                Some(Self::Entry(Entry::from_words(head, site), arguments))
            }
            [head, _, ..] if head & 15 == EXIT => Some(Self::Exit(words)),
            _ => Marker::decode(words).map(Self::Marker),
        }
    }
}

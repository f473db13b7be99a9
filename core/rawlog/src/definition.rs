//! The records of the definitions stream: facts about the process, and what the numbers in its
//! events stand for. They are never paused, filtered or dropped.
//!
//! Readers skip unknown kinds and extra fields, so either may be added without a new version.

use rankscope_calls::{ObjectKind, Origin, Resource, coded_enum};

use crate::fields::{Field, Words};

macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl Field for $name {
            fn put(&self, out: &mut Vec<u64>) {
                $(self.$field.put(out);)*
            }
            fn take(words: &mut Words) -> Option<Self> {
                Some(Self { $($field: Field::take(words)?,)* })
            }
        }
    )*};
}

macro_rules! definitions {
    ($($(#[$doc:meta])* $code:literal $name:ident $fields:tt)*) => {
        structs! { $($(#[$doc])* $name $fields)* }

        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum Definition { $($name($name),)* }

        $(impl From<$name> for Definition {
            fn from(definition: $name) -> Self {
                Self::$name(definition)
            }
        })*

        impl Definition {
            pub fn to_words(&self) -> Vec<u64> {
                let mut out = Vec::new();
                match self { $(Self::$name(definition) => { out.push($code); definition.put(&mut out) })* }
                out
            }

            pub fn from_words(words: &[u64]) -> Option<Self> {
                let mut words = words.iter();
                match words.next()? { $($code => Field::take(&mut words).map(Self::$name),)* _ => None }
            }
        }
    };
}

/// The numbers of the predefined communicators.
pub const COMM_WORLD: u32 = 1;
pub const COMM_SELF: u32 = 2;

coded_enum! {
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    Summed {
        /// Its number is the function's.
        Call,
        /// Its number is that of its name.
        Region,
        /// Point-to-point sends.
        Messages,
        /// The number of threads, and the most time that any of them spent in calls.
        Busiest,
        Paused,
        /// Calls whose bytes are unknown, since another thread made their persistent requests.
        ForeignStarts,
        /// Its ticks are those of the last call that was no empty poll.
        LastProgress,
        /// Samples. The number is their path's, the site their thread, and the ticks are microseconds.
        Running,
        Blocked,
        /// Its number is the code of a [`Purpose`](crate::file_access::Purpose).
        File,
    }
}

coded_enum! {
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    Fault {
        /// A bad argument or handle, or a call while MPI is not up.
        Invalid,
        Overlap,
        Modified,
    }
}

coded_enum! {
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    ThreadLevel {
        Single,
        Funneled,
        Serialized,
        Multiple,
    }
}

crate::coded_fields!(Summed, Fault, ThreadLevel, Resource);

impl Run {
    pub const OWN_WORLD: u32 = 0;
    pub const UNKNOWN: u32 = u32::MAX;
}

/// What stands for a module in a frame that is not machine code.
impl Frame {
    /// Code that the program has generated.
    pub const NO_MODULE: u32 = 0;
    /// The offset is the number of a [`ScriptLine`].
    pub const SCRIPT: u32 = u32::MAX;
    /// The offset is the number of a [`FunctionName`].
    pub const MPI: u32 = u32::MAX - 1;
    /// The callers that could not be found.
    pub const UNKNOWN: u32 = u32::MAX - 2;
}

definitions! {
    /// Always the first definition.
    0 Process {
        host: String,
        boot_id: String,
        pid: u32,
        command: String,
        mpi_library: String,
        cpus_online: u32,
        caches: Vec<Cache>,
        /// What the launcher says, for a process that never gets through `MPI_Init`; else -1.
        launcher_rank: i32,
        launcher_size: i32,
        launcher_job: String,
        /// Ticks are the cycle counter's, and otherwise monotonic nanoseconds.
        cycle_counter: bool,
        anchor: Anchor,
        /// The wall clock at `anchor`.
        unix_ns: u64,
        /// The ticks between two readings of the clock in a row.
        clock_cost: u64,
        states_asked: bool,
    }
    /// Two clocks read at one moment. The newest also says how long the process lived.
    1 Anchor {
        ticks: u64,
        monotonic_ns: u64,
    }
    /// Written when MPI is up.
    2 World {
        rank: u32,
        size: u32,
        spawned: bool,
        cpus: String,
        ticks: u64,
    }
    3 FunctionName {
        id: u32,
        name: String,
    }
    4 Module {
        id: u32,
        path: Vec<u8>,
        build_id: Vec<u8>,
        /// Size and modification time stand in where there is no build ID.
        bytes: u64,
        modified_s: u64,
    }
    5 Site {
        id: u32,
        /// Innermost first. The collector drops the frames of language bindings that it recognises.
        frames: Vec<Frame>,
        /// How many frames to keep after that.
        depth: u32,
    }
    6 Comm {
        id: u32,
        origin: Origin,
        created_by: String,
        parent: u32,
        /// Tells concurrent creations apart: a tag, or the hash of a string tag or port; 0 if none.
        tag: u64,
        /// The process's own rank in it.
        rank: u32,
        local: Vec<Run>,
        /// Empty unless it is an intercommunicator.
        remote: Vec<Run>,
        entered: u64,
        returned: u64,
    }
    7 Neighbours {
        comm: u32,
        sources: Vec<i32>,
        destinations: Vec<i32>,
    }
    8 Object {
        id: u32,
        kind: ObjectKind,
        comm: u32,
        name: String,
    }
    9 RegionName {
        id: u32,
        name: String,
    }
    /// MPI was shut down, by a call entered at `ticks`.
    10 Shutdown {
        ticks: u64,
    }
    /// Recording ended while the program ran on.
    11 Stopped {
        ticks: u64,
        reason: String,
    }
    /// Something that the user should know about this log.
    12 Note {
        text: String,
    }
    /// The last record of a process that exited normally.
    13 End {
        /// The number of blocks that each thread wrote.
        blocks: Vec<u32>,
    }
    /// The processor time that the process used between its last two heartbeats.
    14 Load {
        ticks: u64,
        cpu_ns: u64,
        elapsed_ns: u64,
    }
    /// The program looks for data races from here on.
    15 Instrumented {
        ticks: u64,
    }
    /// The data races between two places. A later record with the same `id` updates the last two fields.
    16 Race {
        id: u32,
        earlier: RacingAccess,
        later: RacingAccess,
        ticks: u64,
        count: u64,
        first: bool,
    }
    /// A part of all that has happened until `ticks`, under `--profile` or since [`TotalsFrom`]. The
    /// newest whole one counts.
    17 Totals {
        ticks: u64,
        part: u32,
        parts: u32,
        sums: Vec<Sum>,
    }
    /// A sign of life.
    18 Alive {
        /// Names the kernel and the namespace in which `pid` has a meaning; empty if unknown.
        pid_space: String,
        pid: u32,
        /// Tells it from a later process with its number.
        started: u64,
        unix_ns: u64,
    }
    /// The rank had used its share of the disk, so what began at `ticks` or later is in [`Totals`].
    19 TotalsFrom {
        ticks: u64,
    }
    /// The open blocks are copied to the disk at this interval, so a kill loses that much.
    20 Unmapped {
        interval_ns: u64,
    }
    /// The scheduler's name for the job.
    21 Job {
        id: String,
    }
    /// A frame of a sampled stack. Each comes after its `parent`, which is 0 for the outermost.
    22 CallPath {
        id: u32,
        parent: u32,
        /// Where the thread was stopped, the offset is that of the instruction plus 1.
        frame: Frame,
        /// As an offset too; 0 if unknown.
        function_start: u64,
    }
    /// A line of a Python function.
    23 ScriptLine {
        id: u32,
        function: String,
        file: String,
        /// 0 if unknown.
        line: u32,
    }
    /// Comes before [`End`] if all blocks were kept: how many there are in the streams that it does
    /// not count, which are those of samples and of threads that only use files.
    24 OtherBlocks {
        count: u64,
    }
    /// What may explain the threads' waits for a processor, since MPI was up. The last one counts.
    30 Processors {
        elapsed_ns: u64,
        /// The threads that ran for much of the time, whether they are traced or not.
        threads: u32,
        /// The processors that those may run on, as a list whose parts may overlap.
        cpus: String,
        /// How long they waited for one.
        waited_ns: u64,
        /// The processor time of this process, and of all processes on `cpus`.
        own_ns: u64,
        busy_ns: u64,
        /// How many processors the control group has; 0 if unknown.
        granted: u32,
        /// Its limit on processor time, in thousandths of a processor; 0 if it has none.
        quota: u64,
        throttled_ns: u64,
        /// Empty if unknown.
        launcher: String,
    }
    /// A file's path, or a name in brackets that stands for several.
    50 FileName {
        id: u32,
        name: String,
    }
    /// A sequence of elements, of which the data of a datatype is a number of repetitions.
    60 Signature {
        id: u32,
        /// That of a predefined datatype, which has no parts; else empty.
        name: String,
        bytes: u64,
        parts: Vec<Repeated>,
    }
    /// What the tracer has found wrong with a call. A later record with the same `id` replaces it.
    61 Misuse {
        id: u32,
        fault: Fault,
        call: CallSite,
        /// Its function is empty if no other call is involved.
        other: CallSite,
        /// A clause on the first instance, such as `the tag is -5`.
        text: String,
        ticks: u64,
        count: u64,
    }
    /// The handles from one call site that are not freed yet. A later record for it replaces this.
    62 Unfreed {
        resource: Resource,
        call: CallSite,
        count: u64,
        /// When the count last left 0, and when it last reached a new height.
        first_ticks: u64,
        last_ticks: u64,
    }
    /// Where a communicator, a window or a file was made, or the name that the program gave it.
    63 Label {
        id: u32,
        site: u32,
        name: String,
    }
    /// The process's part of a window. A dynamic one has no size, and its displacements are addresses.
    64 WindowMemory {
        object: u32,
        base: u64,
        bytes: u64,
        unit: u32,
        is_dynamic: bool,
    }
    /// Follows [`World`], unless a session has started MPI.
    65 Threading {
        level: ThreadLevel,
    }
    /// The process runs under `--buffers`.
    66 WatchesBuffers {
        ticks: u64,
    }
    /// The process has become a task of PVM, whose [`World`] is only itself. Its peers are task IDs.
    70 Task {
        tid: i32,
        /// Positive if it has one.
        parent: i32,
    }
    /// A context of PVM, other than the base context, which is [`COMM_WORLD`].
    71 Context {
        comm: u32,
        context: i32,
    }
    /// From joining a group to leaving it. Its roots are instances. A later record for `comm` replaces this.
    72 Membership {
        comm: u32,
        group: String,
        instance: i32,
        /// Each number of members that a barrier has asked for.
        barriers: Vec<i32>,
        /// These are all of its collectives once it has left.
        collectives: u64,
        has_left: bool,
    }
    73 Spawned {
        tids: Vec<i32>,
    }
    /// The task has ended another, or with [`ANY`](crate::event::ANY) all.
    74 Killed {
        tid: i32,
        unix_ns: u64,
        /// The tasks that were known to have ended before.
        gone: Vec<i32>,
    }
}

// The parts of definitions.
structs! {
    Cache {
        level: u32,
        bytes: u64,
    }
    Frame {
        module: u32,
        /// A return address, less the module's load address.
        offset: u64,
    }
    /// `count` members whose ranks are `first`, `first + stride`, and so on.
    Run {
        /// The group that those are ranks of: [`Run::OWN_WORLD`], the number of a bridge whose
        /// remote group it is, or [`Run::UNKNOWN`].
        within: u32,
        first: u32,
        count: u32,
        stride: i32,
    }
    Repeated {
        signature: u32,
        count: u64,
    }
    CallSite {
        function: String,
        site: u32,
    }
    RacingAccess {
        site: u32,
        is_write: bool,
        /// The MPI function whose buffer it is; else empty.
        call: String,
    }
    Sum {
        kind: Summed,
        id: u32,
        site: u32,
        count: u64,
        ticks: u64,
        bytes: u64,
    }
}

//! The records of an archive that are read and written. A name is the number of a string.

/// Only an intercommunicator has a `second` group.
pub enum Definition {
    Clock { ticks_per_second: u64, first_tick: u64, length: u64, start_unix_ns: u64 },
    String(u32, String),
    Attribute { id: u32, name: u32, kind: u8 },
    Node { id: u32, name: u32, class: u32, parent: u32 },
    Process { id: u32, name: u32, node: u32, creator: u32 },
    Location { id: u64, name: u32, kind: u8, events: u64, process: u32 },
    Region { id: u32, name: u32, role: u8, paradigm: u8, file: u32, line: u32 },
    Group { id: u32, name: u32, kind: u8, paradigm: u8, flags: u32, members: Vec<u64> },

    Comm { id: u32, name: u32, group: u32, second: Option<u32> },
    MetricMember { id: u32, name: u32, mode: u8 },
    MetricClass { id: u32, members: Vec<u32> },
    MetricInstance { id: u32, class: u32 },
    SourceLine { id: u32, file: u32, line: u32 },
    Context { id: u32, region: u32, line: u32, parent: u32 },
    ContextProperty { context: u32, name: u32, text: u32 },
    Generator { id: u32, name: u32, mode: u8, base: u8, exponent: i64, period: u64 },
}

/// Its peer is a rank in its communicator.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub peer: u32,
    pub comm: u32,
    pub tag: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Operation {
    pub kind: u8,
    pub comm: u32,
    pub root: u32,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

/// A lone `u64` is a request. `Begin` has the program's name. An `Attribute` is read after its
/// `Enter`, and written before. A `SampleAttribute` always comes before its `Sample`.
#[derive(Clone, Copy)]
pub enum Record {
    Begin(u32),
    End,
    Enter(u32),

    Attribute {
        id: u32,
        kind: u8,
        value: u64,
    },
    Leave(u32),
    EnterContext {
        context: u32,
        distance: u32,
    },
    LeaveContext(u32),
    SampleAttribute {
        id: u32,
        kind: u8,
        value: u64,
    },
    Sample {
        context: u32,
        distance: u32,
        generator: u32,
    },
    Send(Transfer, Option<u64>),
    SendDone(u64),
    Post(u64),
    Receive(Transfer, Option<u64>),
    Cancelled(u64),
    CollectiveBegin(Option<u64>),
    CollectiveEnd(Operation, Option<u64>),
    Metric {
        metric: u32,
        member: u8,
        value: i64,
    },
    Measuring(bool),
    Flush {
        end_tick: u64,
    },
    /// Score-P writes a stream's copies as one-sided transfers.
    CopyBegin {
        is_put: bool,
        bytes: u64,
    },
    CopyEnd,
}

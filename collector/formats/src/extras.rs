//! What the row of a call, a sample or a GPU holds and neither Paraver nor OTF2 has a place for. It travels as event types
//! and attributes of our own, which other tools show or skip.

use rankscope_trace::Meta;
use rankscope_trace::rows::{Call, DeviceEvent, Sample, ThreadState};

#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    Bytes,
    Peer,
    Tag,
    Comm,
    Polls,
    Inside,
    Depth,
    Error,
    Unfinished,
    Instance,
    Filtered,
}

/// Paraver takes 0 for the end of something, and MPI's wildcard is −1.
const SHIFT: i64 = 2;

impl Extra {
    /// A new one goes at the end: the place is its number in the files.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Bytes, "rankscope: bytes"),
        (Self::Peer, "rankscope: peer + 2, or 1 for any"),
        (Self::Tag, "rankscope: tag + 2, or 1 for any"),
        (Self::Comm, "rankscope: communicator"),
        (Self::Polls, "rankscope: polls folded into this call"),
        (Self::Inside, "rankscope: nanoseconds inside the polls + 2"),
        (Self::Depth, "rankscope: calls around this one"),
        (Self::Error, "rankscope: error class + 2"),
        (Self::Unfinished, "rankscope: the call never returned"),
        (Self::Instance, "rankscope: number of the collective on its communicator"),
        (Self::Filtered, "rankscope: a filter left other calls out"),
    ];

    /// None is 0. `instance` is of the collective that the call begins.
    /// `comm` is the file's number for the call's communicator, plus one.
    pub fn of(
        meta: &Meta,
        call: &Call,
        instance: Option<u64>,
        comm: Option<u64>,
    ) -> impl Iterator<Item = (Self, u64)> + use<> {
        let shifted =
            |value: Option<i64>| value.map_or(0, |value| value.wrapping_add(SHIFT).cast_unsigned());
        let values = [
            (Self::Bytes, call.bytes),
            (Self::Peer, shifted(call.peer.map(i64::from))),
            (Self::Tag, shifted(call.tag.map(i64::from))),
            (Self::Comm, comm.unwrap_or(0)),
            (Self::Polls, if call.count > 1 { call.count } else { 0 }),
            (Self::Inside, shifted(call.span_ns.and(call.duration_ns))),
            (Self::Depth, call.depth.into()),
            (Self::Error, shifted(call.error.map(i64::from))),
            (Self::Unfinished, call.duration_ns.is_none().into()),
            (Self::Instance, instance.map_or(0, |instance| instance.wrapping_add(1))),
            (Self::Filtered, meta.filtered.into()),
        ];
        values.into_iter().filter(|(_, value)| *value != 0)
    }

    pub fn unshifted(value: u64) -> i64 {
        value.cast_signed().wrapping_sub(SHIFT)
    }
}

/// Thirteen days. Sums of such durations still fit.
const LONGEST_SAMPLE_NS: u64 = 1 << 50;

#[derive(Clone, Copy, PartialEq)]
pub enum SampleExtra {
    Duration,
    Blocked,
    Count,
}

impl SampleExtra {
    /// As [`Extra::ALL`].
    pub const ALL: [(Self, &str); 3] = [
        (Self::Duration, "rankscope: nanoseconds that the sample stands for + 2"),
        (Self::Blocked, "rankscope: the sampled thread was blocked"),
        (Self::Count, "rankscope: samples added up in this one"),
    ];

    /// None is 0, and the duration always comes, and first.
    pub fn of(sample: &Sample) -> impl Iterator<Item = (Self, u64)> + use<> {
        let values = [
            (Self::Duration, sample.duration_ns.wrapping_add(SHIFT).cast_unsigned()),
            (Self::Blocked, (sample.state == ThreadState::Blocked).into()),
            (Self::Count, if sample.count > 1 { sample.count } else { 0 }),
        ];
        values.into_iter().filter(|(_, value)| *value != 0)
    }

    pub fn set(self, sample: &mut Sample, value: u64) {
        match self {
            _ if value == 0 => {}
            Self::Duration => {
                sample.duration_ns = Extra::unshifted(value.min(LONGEST_SAMPLE_NS)).max(0)
            }
            Self::Blocked => sample.state = ThreadState::Blocked,
            Self::Count => sample.count = value.min(u32::MAX.into()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeviceExtra {
    Bytes,
    Correlation,
    Collective,
    Members,
}

impl DeviceExtra {
    /// As [`Extra::ALL`].
    pub const ALL: [(Self, &str); 4] = [
        (Self::Bytes, "rankscope: bytes copied"),
        (Self::Correlation, "rankscope: number of the launch + 1"),
        (Self::Collective, "rankscope: number of the kernels' collective + 1"),
        (Self::Members, "rankscope: ranks in the kernels' collective"),
    ];

    /// None is 0.
    pub fn of(row: &DeviceEvent) -> impl Iterator<Item = (Self, u64)> + use<> {
        let shifted = |number: Option<u64>| number.map_or(0, |number| number.wrapping_add(1));
        let values = [
            (Self::Bytes, row.bytes),
            (Self::Correlation, shifted(row.correlation)),
            (Self::Collective, shifted(row.collective)),
            (Self::Members, row.members.into()),
        ];
        values.into_iter().filter(|(_, value)| *value != 0)
    }

    pub fn set(self, row: &mut DeviceEvent, value: u64) {
        match self {
            Self::Bytes => row.bytes = value,
            Self::Correlation => row.correlation = value.checked_sub(1),
            Self::Collective => row.collective = value.checked_sub(1),
            Self::Members => row.members = value as u32,
        }
    }
}

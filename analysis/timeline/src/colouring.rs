//! What the colours of a timeline stand for.

use rankscope_profile::histogram::{octave, octave_start};
use rankscope_query::names::{Names, Point};
use rankscope_trace::rows::DeviceKind;
use rankscope_trace::{Name, Rank};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::activity::Activity;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Colouring {
    #[default]
    State,
    Function,
    Site,
    Size,
    /// The program's function that the samples found in the computation.
    Code,
    /// The length of the computation between two calls.
    Computation,
    WaitCause,
}

/// What a stretch of time counts as: a kind in the top bits, and a number within it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class(u32);

const KIND_SHIFT: u32 = 29;
const STATE: u32 = 0;
const UNCOLOURED: u32 = 1;
const FUNCTION: u32 = 2;
const SITE: u32 = 3;
const SIZE: u32 = 4;
const DURATION: u32 = 5;
const CAUSE: u32 = 6;
const CODE: u32 = 7;

/// Sizes and durations are classed by powers of 8 and 10.
const OCTAVES_PER_SIZE: u32 = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Meaning {
    State(Activity),
    /// A call that the colouring or the filter leaves out.
    Uncoloured,
    /// A function or a site, with a small number that stays the same.
    Named(String, u32),
    /// A function of the program, with such a number.
    Code {
        function: Name,
        is_blocked: bool,
        number: u32,
    },
    /// From this many bytes, with its step on the scale.
    Size(u64, u32),
    /// From this many nanoseconds, with its step on the scale.
    Duration(i64, u32),
    Cause(Rank),
}

impl Class {
    pub(super) const UNCOLOURED: Self = Self::new(UNCOLOURED, 0);

    const fn new(kind: u32, number: u32) -> Self {
        Self(kind << KIND_SHIFT | number & ((1 << KIND_SHIFT) - 1))
    }

    pub fn state(activity: Activity) -> Self {
        Self::new(STATE, activity.layer() as u32)
    }

    pub(super) fn function(number: u32) -> Self {
        Self::new(FUNCTION, number)
    }

    pub(super) fn site(point: Point) -> Self {
        Self::new(SITE, point.0)
    }

    pub(super) fn size(bytes: u64) -> Self {
        Self::new(SIZE, (octave(bytes).max(1) - 1) / OCTAVES_PER_SIZE)
    }

    pub(super) fn duration(ns: i64) -> Self {
        Self::new(DURATION, ns.max(1).ilog10())
    }

    pub(super) fn cause(rank: Rank) -> Self {
        Self::new(CAUSE, rank.0)
    }

    pub(super) fn code(function: u32, is_blocked: bool) -> Self {
        Self::new(CODE, function << 1 | u32::from(is_blocked))
    }

    /// A sample only names the computation; it takes no time from it, nor from the calls.
    pub(super) fn is_sample(self) -> bool {
        self.0 >> KIND_SHIFT == CODE
    }

    /// A wait lies inside a call, whose time is counted already.
    pub(super) fn is_inside_call(self) -> bool {
        self.0 >> KIND_SHIFT == CAUSE
    }

    pub(super) fn device_kind(self, names: &Names) -> Option<DeviceKind> {
        names
            .device_kind(Point(self.0 & ((1 << KIND_SHIFT) - 1)))
            .filter(|_| self.0 >> KIND_SHIFT == FUNCTION)
    }

    pub(super) fn meaning(self, names: &Names, code: &[Name]) -> Meaning {
        let number = self.0 & ((1 << KIND_SHIFT) - 1);
        let function = || names.brief(Point(number));
        match self.0 >> KIND_SHIFT {
            STATE => Meaning::State(Activity::ALL[number as usize]),
            FUNCTION => Meaning::Named(function(), number),
            SITE => {
                let site = names.label(Point(number)).unwrap_or_else(|| "no site".to_owned());
                Meaning::Named(format!("{site} {}", function().trim_start_matches("MPI_")), number)
            }
            SIZE => Meaning::Size(octave_start(number * OCTAVES_PER_SIZE + 1), number),
            DURATION => Meaning::Duration(10_i64.pow(number), number),
            CAUSE => Meaning::Cause(Rank(number)),
            CODE => Meaning::Code {
                function: code[number as usize >> 1],
                is_blocked: number & 1 == 1,
                number: (number >> 1) + (number & 1),
            },
            _ => Meaning::Uncoloured,
        }
    }
}

//! Where each version of CPython keeps what is read, in bytes. `scripts/test-pythons` tries them all.

use super::line_table::Format;

pub const OLDEST: u8 = 9;
pub const NEWEST: u8 = 15;

#[derive(Clone, Copy)]
pub struct Layout {
    pub threads: Threads,
    pub frame: Frame,
    pub code: Code,
    /// The headers of a string of ASCII, and of any other.
    pub string_headers: [usize; 2],
}

/// The way from `_PyRuntime` to a thread's innermost frame.
#[derive(Clone, Copy)]
pub struct Threads {
    pub finalizing: usize,
    /// The main interpreter comes one word later.
    pub newest_interpreter: usize,
    pub newest_thread: usize,
    pub thread_id: usize,
    pub current: usize,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub chain: Chain,
    pub previous: usize,
    pub code: usize,
    pub instruction: usize,
}

/// What links frames to the calls of the native function that evaluates them.
#[derive(Clone, Copy)]
pub enum Chain {
    /// Each frame has a call of its own. Its instruction is a number, of units of so many bytes.
    Objects { unit: isize },
    /// Each call has a record on the native stack, with its innermost frame and the record before.
    Records,
    /// Each call begins with a stand-in frame on the native stack. In 3.12 the thread points to a
    /// word that holds the innermost frame.
    StandIns { owner: usize, is_indirect: bool },
}

#[derive(Clone, Copy)]
pub struct Code {
    pub first_line: usize,
    pub file: usize,
    /// With its class, where the version knows that.
    pub name: usize,
    pub line_table: usize,
    pub format: Format,
    /// Of the bytecode, and of the number of the first instruction after a frame's setup.
    pub instructions: Option<(usize, usize)>,
    /// A number that no other code object has, or 0.
    pub serial: Option<usize>,
}

impl Layout {
    /// From 3.13 on, a patch release may move [`Threads`]. Those offsets are then the places in
    /// `_Py_DebugOffsets` that hold the real ones.
    pub fn of(minor: u8) -> Option<Self> {
        let threads =
            |[finalizing, newest_interpreter, newest_thread, thread_id, current]: [_; _]| Threads {
                finalizing,
                newest_interpreter,
                newest_thread,
                thread_id,
                current,
            };
        let threads = threads(match minor {
            9 | 10 => [16, 32, 8, 176, 24],
            11 => [24, 40, 16, 152, 56],
            12 => [24, 40, 72, 136, 56],
            13 => [32, 40, 72, 192, 184],
            14 => [32, 40, 72, 216, 208],
            15 => [32, 40, 72, 240, 208],
            _ => return None,
        });
        let stand_ins = |owner| Chain::StandIns { owner, is_indirect: minor == 12 };
        let (chain, previous, code, instruction) = match minor {
            9 => (Chain::Objects { unit: 1 }, 24, 32, 104),
            10 => (Chain::Objects { unit: 2 }, 24, 32, 96),
            11 => (Chain::Records, 48, 32, 56),
            12 | 13 => (stand_ins(70), 8, 0, 56),
            _ => (stand_ins(74), 8, 0, 56),
        };
        let frame = Frame { chain, previous, code, instruction };
        let (first_line, format, instructions) = match minor {
            9 => (40, Format::Steps, None),
            10 => (40, Format::Ranges, None),
            11 => (72, Format::Locations, Some((184, 168))),
            12 => (68, Format::Locations, Some((192, 176))),
            13 => (68, Format::Locations, Some((200, 184))),
            _ => (68, Format::Locations, Some((208, 192))),
        };
        let (file, name, line_table) = if minor < 11 { (104, 112, 120) } else { (112, 128, 136) };
        let serial = (minor >= 12).then_some(92);
        let code = Code { first_line, file, name, line_table, format, instructions, serial };
        let string_headers = if minor < 12 { [48, 72] } else { [40, 56] };
        Some(Self { threads, frame, code, string_headers })
    }
}

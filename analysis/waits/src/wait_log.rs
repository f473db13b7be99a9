//! Every single wait, on a tape for each thread.

use rankscope_trace::TraceError;

use rankscope_graph::{Spill, Spilled, Tape, TapeWriter, Varints, WaitKind};
use rankscope_query::Window;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wait {
    pub during: Window,
    pub kind: WaitKind,
    /// The lane that came last.
    pub partner: usize,
    /// The lane at the end of the chain.
    pub cause: usize,
}

pub(super) struct WaitWriter {
    spill: Spill,
    tapes: Vec<TapeWriter>,
}

impl WaitWriter {
    pub fn new(lanes: usize) -> Self {
        Self { spill: Spill::default(), tapes: (0..lanes).map(|_| TapeWriter::default()).collect() }
    }

    pub fn add(&mut self, lane: usize, wait: &Wait) {
        let tape = &mut self.tapes[lane];
        tape.begin(&self.spill, wait.during.start_ns, wait.during.end_ns);
        for number in [wait.kind as usize, wait.partner, wait.cause] {
            tape.bytes.put(number as u64);
        }
    }

    pub fn finish(self) -> Result<WaitLog, TraceError> {
        let tapes = self.tapes.into_iter().map(|tape| tape.finish(&self.spill)).collect();
        Ok(WaitLog { spilled: self.spill.finish()?, tapes })
    }
}

pub struct WaitLog {
    spilled: Spilled,
    tapes: Vec<Tape>,
}

impl WaitLog {
    pub fn blocks(&self, lane: usize) -> usize {
        self.tapes[lane].len()
    }

    /// The last block that begins before this time.
    pub fn block_before(&self, lane: usize, time_ns: i64) -> Option<usize> {
        self.tapes[lane].partition_point(|(_, extent)| extent.start_ns < time_ns).checked_sub(1)
    }

    pub fn read(&self, lane: usize, block: usize) -> Result<Vec<Wait>, TraceError> {
        let ((place, extent), mut bytes) = (self.tapes[lane][block], Varints::default());
        bytes.load(&self.spilled, place)?;
        let (mut waits, mut previous_ns) = (Vec::new(), extent.start_ns);
        while !bytes.is_read() {
            let times = bytes.get_times(previous_ns);
            let [kind, partner, cause] = [(); 3].map(|()| bytes.get() as usize);
            waits.push(Wait {
                during: Window::new(times.start, times.end),
                kind: WaitKind::ALL[kind],
                partner,
                cause,
            });
            previous_ns = times.end;
        }
        Ok(waits)
    }

    /// The last wait of the lane that begins within `call`.
    pub fn within(&self, lane: usize, call: Window) -> Result<Option<Wait>, TraceError> {
        let Some(block) = self.block_before(lane, call.end_ns) else { return Ok(None) };
        Ok(self.read(lane, block)?.into_iter().rfind(|wait| wait.during.overlaps(call)))
    }
}

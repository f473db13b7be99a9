//! Every single wait, on a tape for each track.

use rankscope_graph::WaitKind;
use rankscope_graph::tape::{Block, Spill, Spilled, TapeReader, TapeWriter};
use rankscope_query::Window;
use rankscope_trace::TraceError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wait {
    pub during: Window,
    pub kind: WaitKind,
    /// The track that came last.
    pub partner: usize,
    /// The track at the end of the chain.
    pub cause: usize,
}

pub struct WaitWriter<'a> {
    spill: &'a Spill,
    tapes: Vec<TapeWriter>,
}

impl<'a> WaitWriter<'a> {
    pub fn new(tracks: usize, spill: &'a Spill) -> Self {
        Self { spill, tapes: (0..tracks).map(|_| TapeWriter::default()).collect() }
    }

    pub fn add(&mut self, track: usize, wait: &Wait) {
        let tape = &mut self.tapes[track];
        tape.begin(self.spill, wait.during.start_ns, wait.during.end_ns);
        for number in [wait.kind as usize, wait.partner, wait.cause] {
            tape.bytes.put(number as u64);
        }
    }

    pub fn finish(self) -> Vec<Vec<Block>> {
        self.tapes.into_iter().map(|tape| tape.finish(self.spill)).collect()
    }
}

pub struct WaitLog {
    spilled: Spilled,
    tapes: Vec<Vec<Block>>,
}

impl WaitLog {
    pub(crate) fn new(spilled: Spilled, tapes: Vec<Vec<Block>>) -> Self {
        Self { spilled, tapes }
    }

    pub fn blocks(&self, track: usize) -> usize {
        self.tapes[track].len()
    }

    /// The last block that begins before this time.
    pub fn block_before(&self, track: usize, time_ns: i64) -> Option<usize> {
        self.tapes[track].partition_point(|(_, extent)| extent.start_ns < time_ns).checked_sub(1)
    }

    pub fn read(&self, track: usize, block: usize) -> Result<Vec<Wait>, TraceError> {
        let mut tape = TapeReader::new(&self.spilled, &self.tapes[track][block..=block]);
        let mut waits = Vec::new();
        while let Some((during, _)) = tape.begin()? {
            let [kind, partner, cause] = [(); 3].map(|()| tape.bytes.get() as usize);
            waits.push(Wait { during, kind: WaitKind::ALL[kind], partner, cause });
        }
        Ok(waits)
    }

    /// The last wait of the track that begins within `call`.
    pub fn within(&self, track: usize, call: Window) -> Result<Option<Wait>, TraceError> {
        let Some(block) = self.block_before(track, call.end_ns) else { return Ok(None) };
        Ok(self.read(track, block)?.into_iter().rfind(|wait| wait.during.overlaps(call)))
    }
}

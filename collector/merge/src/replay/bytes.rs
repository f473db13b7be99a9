//! Hands the bytes of each call from the traffic's half of a replay to the timeline's. Only the first
//! knows which requests a wait completes.

use std::io;

use rankscope_builder::matching::{Reader, SpillFile, Spilled};

/// A call's number and its bytes, unless those are 0.
pub type CallBytes = [u64; 2];

pub struct BytesReader<'a> {
    reader: Reader<'a, CallBytes>,
    next: io::Result<Option<CallBytes>>,
}

impl<'a> BytesReader<'a> {
    pub fn new(list: &'a Spilled<CallBytes>, file: &'a SpillFile, position: u64) -> Self {
        let mut reader = list.reader(file, position);
        Self { next: reader.read(), reader }
    }

    /// Calls are asked for in order.
    #[inline(always)]
    pub fn of(&mut self, call: u64) -> u64 {
        match self.next {
            Ok(Some([number, bytes])) if number == call => {
                self.next = self.reader.read();
                bytes
            }
            _ => 0,
        }
    }

    /// Where the next stretch begins.
    pub fn into_position(self) -> io::Result<u64> {
        Ok(self.reader.position() - u64::from(self.next?.is_some()))
    }
}

//! Numbers in few bytes. The first byte's lowest set bit gives the length, so that neither writing
//! nor reading branches on it.

const LONGEST: usize = 9;

#[inline(always)]
pub fn put(word: u64, bytes: &mut Vec<u8>) {
    let length = (word | 1).ilog2() as usize / 7 + 1;
    if length < LONGEST {
        let start = bytes.len();
        bytes.extend_from_slice(&((word << 1 | 1) << (length - 1)).to_le_bytes());
        bytes.truncate(start + length);
    } else {
        bytes.push(0);
        bytes.extend_from_slice(&word.to_le_bytes());
    }
}

/// A record. The bytes go on past its end, so that a word is one load.
pub struct Words<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) at: usize,
    pub(super) end: usize,
}

impl<'a> Words<'a> {
    /// So many bytes follow the last record.
    pub(super) const PADDING: usize = 4 * LONGEST;

    #[inline(always)]
    fn load(&self, at: usize) -> u64 {
        self.bytes
            .get(at..at + 8)
            .and_then(|bytes| bytes.try_into().ok())
            .map_or(0, u64::from_le_bytes)
    }

    #[inline(always)]
    pub fn word(&mut self) -> u64 {
        let bits = self.load(self.at);
        let length = (bits as u8).trailing_zeros() as usize + 1;
        self.at += length;
        if length < LONGEST {
            bits << (64 - 8 * length) >> (64 - 7 * length)
        } else {
            self.load(self.at - 8)
        }
    }

    #[inline(always)]
    pub fn take<const N: usize>(&mut self) -> [u64; N] {
        let mut words = [0; N];
        words.iter_mut().for_each(|word| *word = self.word());
        words
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..self.end]
    }

    pub fn is_empty(&self) -> bool {
        self.at >= self.end
    }
}

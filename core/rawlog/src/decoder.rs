//! Reads the records of a stream, block after block.

use std::ops::Range;

use crate::wire::{self, FIRST_SHAPE, FOLD, FOLD_BYTES, LITERAL, PREFIX};

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Words {
        words: &'a [u64],
        ticks: u64,
    },
    /// The call that just ended was repeated `count` more times, until `ticks`.
    Fold {
        count: u32,
        inside_ticks: u32,
        ticks: u64,
    },
}

/// The rest of the block makes no sense, as when it was cut off.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

#[derive(Clone, Default)]
pub struct Decoder {
    payload: Vec<u8>,
    at: usize,
    ticks: u64,
    shapes: Vec<Range<usize>>,
    words: Vec<u64>,
    /// A long record, which may span blocks.
    long: Vec<u64>,
    long_is_whole: bool,
}

impl Decoder {
    /// Moves on to a block. `after_gap` says that the one before it is lost.
    pub fn start_block(&mut self, payload: Vec<u8>, ticks: u64, after_gap: bool) {
        (self.payload, self.at, self.ticks) = (payload, 0, ticks);
        self.shapes.clear();
        self.words.clear();
        if after_gap {
            self.long.clear();
        }
    }

    /// `payload` begins with the one that it has.
    pub fn extend_block(&mut self, payload: Vec<u8>) {
        self.payload = payload;
    }

    pub fn block_bytes(&self) -> usize {
        self.payload.len()
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.payload.len()
    }

    pub fn fold_is_next(&self) -> bool {
        self.payload.get(self.at) == Some(&(FOLD as u8))
    }

    /// A short cut for most of a log: takes the next two records if both repeat earlier ones, no
    /// fold follows, and `accept` likes their first words. Returns where their [`Self::words`] are.
    #[inline(always)]
    pub fn next_pair(
        &mut self,
        accept: impl FnOnce(u64, u64) -> bool,
    ) -> Option<[(Range<usize>, u64); 2]> {
        let (mut at, mut ticks) = (self.at, self.ticks);
        let pair = [self.repeated(&mut at, &mut ticks)?, self.repeated(&mut at, &mut ticks)?];
        let is_plain = self.long.is_empty() && self.payload.get(at) != Some(&(FOLD as u8));
        (is_plain && accept(self.words[pair[0].0.start], self.words[pair[1].0.start]))
            .then_some(())?;
        (self.at, self.ticks) = (at, ticks);
        Some(pair)
    }

    #[inline(always)]
    fn repeated(&self, at: &mut usize, ticks: &mut u64) -> Option<(Range<usize>, u64)> {
        let shape = wire::get_small(&self.payload, at)?.checked_sub(FIRST_SHAPE)?;
        let words = self.shapes.get(shape as usize).filter(|at| at.end >= at.start + 2)?.clone();
        *ticks = ticks.saturating_add(wire::get(&self.payload, at)?);
        Some((words, *ticks))
    }

    /// Of all records in the block.
    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// `None` at the end of the block.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Malformed> {
        if std::mem::take(&mut self.long_is_whole) {
            self.long.clear();
        }
        while !self.at_end() {
            let shape = match self.varint()? {
                PREFIX => {
                    let words = self.literal()?;
                    self.long.extend(self.words.drain(words));
                    continue;
                }
                FOLD => return self.fold().map(Some),
                LITERAL => {
                    let words = self.literal()?;
                    self.shapes.push(words.clone());
                    words
                }
                head => match self.shapes.get((head - FIRST_SHAPE) as usize) {
                    Some(words) => words.clone(),
                    None => return Err(self.give_up()),
                },
            };
            self.ticks = self.ticks.saturating_add(self.varint()?);
            let mut words = &self.words[shape];
            if !self.long.is_empty() {
                self.long.extend_from_slice(words);
                self.long_is_whole = true;
                words = &self.long;
            }
            return Ok(Some(Record::Words { words, ticks: self.ticks }));
        }
        Ok(None)
    }

    #[inline]
    fn varint(&mut self) -> Result<u64, Malformed> {
        wire::get(&self.payload, &mut self.at).ok_or_else(|| self.give_up())
    }

    fn literal(&mut self) -> Result<Range<usize>, Malformed> {
        let start = self.words.len();
        for _ in 0..self.varint()? {
            let word = self.varint()?;
            self.words.push(word);
        }
        Ok(start..self.words.len())
    }

    fn fold(&mut self) -> Result<Record<'static>, Malformed> {
        let Some(&fields) = self.payload[self.at..].first_chunk::<{ FOLD_BYTES - 1 }>() else {
            return Err(self.give_up());
        };
        let [count, span, inside_ticks] =
            [0, 1, 2].map(|at| u32::from_le_bytes(fields.as_chunks().0[at]));
        self.at += fields.len();
        self.ticks = self.ticks.saturating_add(span.into());
        Ok(Record::Fold { count, inside_ticks, ticks: self.ticks })
    }

    fn give_up(&mut self) -> Malformed {
        self.at = self.payload.len();
        Malformed
    }
}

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

#[derive(Default)]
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

    pub fn at_end(&self) -> bool {
        self.at >= self.payload.len()
    }

    pub fn fold_is_next(&self) -> bool {
        self.payload.get(self.at) == Some(&(FOLD as u8))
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
        let [count, span, inside_ticks] = [0, 4, 8].map(|at| {
            u32::from_le_bytes([fields[at], fields[at + 1], fields[at + 2], fields[at + 3]])
        });
        self.at += fields.len();
        self.ticks = self.ticks.saturating_add(span.into());
        Ok(Record::Fold { count, inside_ticks, ticks: self.ticks })
    }

    fn give_up(&mut self) -> Malformed {
        self.at = self.payload.len();
        Malformed
    }
}

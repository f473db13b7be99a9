//! Records in memory, and their sorting.

use super::words;

pub type Key = (i64, i64);

const FULL_BYTES: usize = 16 << 20;
/// How far, on average, insertion moves a record before a general sort takes over.
const MOVES: usize = 8;

#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    pub key: Key,
    pub group: u32,
    /// Where it lies in the batch's bytes.
    pub from: u32,
    pub to: u32,
}

#[derive(Default)]
pub struct Batch {
    pub(super) records: Vec<Record>,
    pub(super) bytes: Vec<u8>,
    /// Kept to save allocating them.
    spare: Vec<Record>,
    pub(super) output: Vec<u8>,
}

impl Batch {
    #[inline(always)]
    pub fn push(&mut self, group: u32, key: Key, write: impl FnOnce(&mut Vec<u8>)) {
        let from = self.bytes.len() as u32;
        write(&mut self.bytes);
        self.records.push(Record { key, group, from, to: self.bytes.len() as u32 });
    }

    #[inline(always)]
    pub fn push_words(&mut self, group: u32, key: Key, words: &[u64]) {
        self.push_with_text(group, key, words, "");
    }

    #[inline(always)]
    pub fn push_with_text(&mut self, group: u32, key: Key, words: &[u64], text: &str) {
        self.push(
            group,
            key,
            #[inline(always)]
            |bytes| {
                for &word in words {
                    words::put(word, bytes);
                }
                bytes.extend_from_slice(text.as_bytes());
            },
        );
    }

    #[inline(always)]
    pub fn remove_last(&mut self) {
        self.records.pop();
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() + 2 * self.records.len() * size_of::<Record>() >= FULL_BYTES
    }

    /// By counting into groups, each of which is most often nearly in order.
    pub(super) fn sort(&mut self) {
        let groups = self.records.iter().map(|record| record.group as usize + 1).max().unwrap_or(0);
        let mut places = vec![0_u32; groups];
        self.records.iter().for_each(|record| places[record.group as usize] += 1);
        places.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        self.spare.resize(self.records.len(), Record::default());
        for record in &self.records {
            let place = &mut places[record.group as usize];
            (self.spare[*place as usize], *place) = (*record, *place + 1);
        }
        std::mem::swap(&mut self.records, &mut self.spare);
        self.records.chunk_by_mut(|a, b| a.group == b.group).for_each(sort_by_insertion);
    }
}

fn sort_by_insertion(records: &mut [Record]) {
    let mut moves = 0;
    for next in 1..records.len() {
        let (record, mut at) = (records[next], next);
        while at > 0 && records[at - 1].key > record.key {
            (records[at], at) = (records[at - 1], at - 1);
        }
        (records[at], moves) = (record, moves + next - at);
        if moves > MOVES * (next + MOVES) {
            return records.sort_by_key(|record| record.key);
        }
    }
}

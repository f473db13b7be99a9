//! Compares the sequences of elements that a send and its receive have.

use std::sync::Mutex;

use rankscope_calls::predefined::family;
use rankscope_text::format::count;
use rankscope_trace::rows::Datatype;
use rankscope_trace::{Name, Trace, TraceError};
use rustc_hash::FxHashMap;

/// Two sequences that agree on so many runs of equal elements pass.
const MOST_RUNS: usize = 1 << 20;

#[derive(Default)]
struct Sequence {
    name: Option<Name>,
    bytes: u64,
    elements: u64,
    /// Each with the bytes and the elements before it.
    parts: Vec<(u64, u64, usize)>,
}

#[derive(Clone, Copy)]
pub struct Difference {
    /// The bytes before it.
    offset: u64,
    /// Counted from 0.
    element: u64,
    pub sent: Name,
    pub received: Name,
}

/// The first of each kind.
#[derive(Clone, Copy, Default)]
pub struct Differences {
    pub of_bits: Option<Difference>,
    /// Such as `MPI_INT` and `MPI_INT32_T`.
    pub of_name: Option<Difference>,
}

/// Equal elements, from some offset on.
struct Run {
    name: Name,
    element_bytes: u64,
    bytes_left: u64,
    element: u64,
}

#[derive(Default)]
pub struct Signatures {
    sequences: Vec<Sequence>,
    known: Mutex<FxHashMap<(u32, u32), Differences>>,
}

impl Difference {
    /// Such as `element 3 is sent as MPI_INT, but received as MPI_DOUBLE`.
    pub fn describe(&self) -> String {
        format!(
            "element {} is sent as {}, but received as {}",
            count(self.element),
            self.sent,
            self.received
        )
    }
}

impl Signatures {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        Ok(Self::from_rows(&trace.table::<Datatype>()?.read_all()?))
    }

    fn from_rows(rows: &[Datatype]) -> Self {
        let mut sequences = Vec::<Sequence>::new();
        for rows in rows.chunk_by(|a, b| a.datatype == b.datatype) {
            let Datatype { name, bytes, .. } = rows[0];
            let mut new =
                Sequence { name, bytes, elements: name.is_some().into(), parts: Vec::new() };
            let mut offset = 0_u64;
            // A part that comes later in a damaged table could contain itself.
            for (number, count) in
                rows.iter().filter_map(|row| Some((row.part? as usize, row.count)))
            {
                let Some(part) = sequences.get(number) else { continue };
                new.parts.push((offset, new.elements, number));
                offset = offset.saturating_add(part.bytes.saturating_mul(count));
                new.elements = new.elements.saturating_add(part.elements.saturating_mul(count));
            }
            sequences.push(new);
        }
        Self { sequences, ..Self::default() }
    }

    /// Of a datatype's first element: its name and its bytes.
    pub fn first_element(&self, datatype: u32) -> Option<(Name, u64)> {
        self.run_at(datatype, 0).map(|run| (run.name, run.element_bytes))
    }

    /// Within the first `bytes` of data.
    #[inline]
    pub fn compare(&self, sent: Option<u32>, received: Option<u32>, bytes: u64) -> Differences {
        let Some(pair) = sent.zip(received).filter(|(sent, received)| sent != received) else {
            return Differences::default();
        };
        let mut known = self.known.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let Differences { of_bits, of_name } =
            *known.entry(pair).or_insert_with(|| self.search(pair));
        let [of_bits, of_name] =
            [of_bits, of_name].map(|found| found.filter(|found| found.offset < bytes));
        Differences { of_bits, of_name }
    }

    /// Two periodic sequences that agree for the sum of their periods agree for ever.
    fn search(&self, (sent, received): (u32, u32)) -> Differences {
        let bytes =
            |datatype: u32| self.sequences.get(datatype as usize).map_or(0, |known| known.bytes);
        let (mut found, mut offset) = (Differences::default(), 0);
        for _ in 0..MOST_RUNS {
            let runs = self.run_at(sent, offset).zip(self.run_at(received, offset));
            let Some((a, b)) =
                runs.filter(|_| offset < bytes(sent).saturating_add(bytes(received)))
            else {
                break;
            };
            let difference =
                Difference { offset, element: a.element, sent: a.name, received: b.name };
            match family(&a.name).zip(family(&b.name)) {
                Some((own, other)) if (own, a.element_bytes) != (other, b.element_bytes) => {
                    found.of_bits = Some(difference);
                    break;
                }
                Some(_) if a.name != b.name => _ = found.of_name.get_or_insert(difference),
                _ => {}
            }
            offset = offset.saturating_add(a.bytes_left.min(b.bytes_left).max(1));
        }
        found
    }

    fn run_at(&self, datatype: u32, mut offset: u64) -> Option<Run> {
        let (mut sequence, mut element, mut bytes_left) =
            (self.sequences.get(datatype as usize)?, 0_u64, u64::MAX);
        loop {
            element = element
                .wrapping_add(offset.checked_div(sequence.bytes)?.wrapping_mul(sequence.elements));
            if let Some(name) = sequence.name {
                return Some(Run { name, element_bytes: sequence.bytes, bytes_left, element });
            }
            offset %= sequence.bytes;
            let next = sequence.parts.partition_point(|part| part.0 <= offset);
            let (start, before, part) = sequence.parts[next.checked_sub(1)?];
            bytes_left = sequence.parts.get(next).map_or(sequence.bytes, |part| part.0) - offset;
            (sequence, offset, element) =
                (&self.sequences[part], offset - start, element.wrapping_add(before));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NAMED: [(&str, u64); 3] = [("MPI_INT", 4), ("MPI_FLOAT", 4), ("MPI_DOUBLE", 8)];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() })]

        #[test]
        fn the_first_difference_is_that_of_the_elements_written_out(
            structs in vec(vec((any::<Index>(), 1..4_u64), 1..4), 2..5),
            pair: [Index; 2],
            limit in 0..400_u64,
        ) {
            let mut flat = Vec::from_iter(NAMED.map(|element| vec![element]));
            let mut rows = Vec::from_iter((0..).zip(NAMED).map(|(datatype, (name, bytes))| {
                Datatype { datatype, name: Some(name.into()), bytes, part: None, count: 1 }
            }));
            for fields in structs {
                let parts = Vec::from_iter(fields.iter().map(|(part, count)| (part.index(flat.len()), *count)));
                let elements = Vec::from_iter(parts.iter().flat_map(|&(part, count)| flat[part].repeat(count as usize)));
                let (datatype, bytes) = (flat.len() as u32, elements.iter().map(|element| element.1).sum());
                rows.extend(parts.iter().map(|&(part, count)| {
                    Datatype { datatype, name: None, bytes, part: Some(part as u32), count }
                }));
                flat.push(elements);
            }
            let [sent, received] = pair.map(|index| index.index(flat.len()));
            let mut offset = 0;
            let expected = (0..)
                .zip(flat[sent].iter().cycle().zip(flat[received].iter().cycle()))
                .take_while(|(_, (own, _))| {
                    offset += own.1;
                    offset - own.1 < limit
                })
                .find(|(_, (own, other))| own != other)
                .map(|(element, (own, other))| (element, own.0, other.0));
            let found = Signatures::from_rows(&rows).compare(Some(sent as u32), Some(received as u32), limit);
            let found = found.of_bits.map(|found| (found.element, found.sent.as_str(), found.received.as_str()));
            prop_assert_eq!(found, expected);
        }
    }
}

//! Sorts the ends of messages and collectives by the calls that they belong to, in bounded memory.

use rankscope_trace::rows::{Collective, Message};
use rankscope_trace::{Chunk, Rank, Table, Trace, TraceError, View};
use rankscope_work::{Steps, Task};
use rustc_hash::FxHashMap;

use crate::spill::Place;
use crate::tape::{Spilled, Varints};

/// A page of each rank together has about so many calls, as a power of two.
const ALL_PAGES_BITS: u32 = 21;
const MOST_TASKS: usize = 128;
const LEAST_CHUNKS_IN_TASK: usize = 2;

/// What a scheduler needs to know of one end.
pub trait End: Copy + Default {
    /// What the earlier ends have left, so that the next can be written as a difference.
    type Earlier: Default;

    fn write(&self, earlier: &mut Self::Earlier, out: &mut Varints);
    fn read(earlier: &mut Self::Earlier, from: &mut Varints) -> Self;

    /// 1 if it begins a request, and −1 if it ends one.
    fn opens(&self) -> i32 {
        0
    }
}

type PageNumber = (Rank, u64);
/// With the sum of what its ends open.
type Piece = (Place, i32);

pub struct Pages {
    /// By page.
    pieces: Vec<(PageNumber, Piece)>,
    spilled: Spilled,
    page_bits: u32,
}

impl Pages {
    /// `of_message` also gets the row's number.
    pub fn sort<E: End, M: View<Row = Message>, P: View<Row = Collective>>(
        trace: &Trace,
        steps: &Steps,
        of_message: impl Fn(&mut Sorter<E>, u64, &M) + Sync,
        of_part: impl Fn(&mut Sorter<E>, &P) + Sync,
    ) -> Result<Self, TraceError> {
        let (messages, parts) = (trace.table::<M>()?, trace.table::<P>()?);
        let page_bits =
            ALL_PAGES_BITS.saturating_sub(trace.meta().ranks.len().max(1).ilog2()).clamp(8, 11);
        let chunks = [messages.chunks(), parts.chunks()];
        let in_task =
            (chunks[0].len() + chunks[1].len()).div_ceil(MOST_TASKS).max(LEAST_CHUNKS_IN_TASK);
        let [of_messages, of_parts] = chunks.map(|all| all.chunks(in_task));
        let first_of_parts = of_messages.len();
        let batches = Vec::from_iter(of_messages.chain(of_parts));
        let rows =
            |chunks: &&[Chunk]| Task::weighing(chunks.iter().map(|chunk| chunk.rows as u64).sum());
        let tasks = Vec::from_iter(batches.iter().map(rows));
        let (pieces, spilled) = Spilled::by_tasks(steps, "pages", &tasks, |task, spill| {
            let mut pieces = Vec::new();
            for chunk in batches[task] {
                let mut sorter = Sorter::new(page_bits);
                match task < first_of_parts {
                    true => sorter.add_rows(&messages, chunk, &of_message)?,
                    false => {
                        sorter.add_rows(&parts, chunk, |sorter, _, part| of_part(sorter, part))?
                    }
                }
                let spilled =
                    |page: Unspilled<E>| (page.number, (spill.add(page.bytes.bytes()), page.opens));
                pieces.extend(sorter.pages.into_iter().map(spilled));
            }
            Ok(pieces)
        })?;
        let mut pieces = pieces.concat();
        pieces.sort_by_key(|piece| piece.0);
        Ok(Self { pieces, spilled, page_bits })
    }

    fn between(&self, first: PageNumber, end: PageNumber) -> impl Iterator<Item = Piece> {
        let [first, end] =
            [first, end].map(|page| self.pieces.partition_point(|piece| piece.0 < page));
        self.pieces[first..end].iter().map(|piece| piece.1)
    }

    /// No later call of the rank has an end.
    pub fn calls(&self, rank: Rank) -> u64 {
        let earlier = &self.pieces[..self.pieces.partition_point(|piece| piece.0.0 <= rank)];
        earlier
            .last()
            .filter(|last| last.0.0 == rank)
            .map_or(0, |last| (last.0.1 + 1) << self.page_bits)
    }
}

/// The ends from one chunk of a table.
pub struct Sorter<E: End> {
    pages: Vec<Unspilled<E>>,
    places: FxHashMap<PageNumber, usize>,
    /// By the low bits of the rank: where its last page was.
    recent: [usize; 16],
    page_bits: u32,
}

struct Unspilled<E: End> {
    number: PageNumber,
    bytes: Varints,
    earlier: E::Earlier,
    opens: i32,
}

impl<E: End> Sorter<E> {
    fn new(page_bits: u32) -> Self {
        Self { pages: Vec::new(), places: FxHashMap::default(), recent: [0; _], page_bits }
    }

    #[inline(always)]
    fn add_rows<V: View>(
        &mut self,
        table: &Table<V>,
        chunk: &Chunk,
        add: impl Fn(&mut Self, u64, &V),
    ) -> Result<(), TraceError> {
        let mut numbers = chunk.first_row..;
        table.for_each_batch(chunk, |rows| {
            for (row, number) in rows.iter().zip(&mut numbers) {
                add(self, number, row);
            }
        })
    }

    #[inline(always)]
    pub fn add(&mut self, rank: Rank, call: u64, end: E) {
        let number = (rank, call >> self.page_bits);
        let recent = rank.index() % self.recent.len();
        if self.pages.get(self.recent[recent]).is_none_or(|page| page.number != number) {
            self.recent[recent] = self.place_of(number);
        }
        let page = &mut self.pages[self.recent[recent]];
        page.bytes.put(call - (number.1 << self.page_bits));
        end.write(&mut page.earlier, &mut page.bytes);
        page.opens += end.opens();
    }

    #[inline(never)]
    fn place_of(&mut self, number: PageNumber) -> usize {
        *self.places.entry(number).or_insert_with(|| {
            let (bytes, earlier) = Default::default();
            self.pages.push(Unspilled { number, bytes, earlier, opens: 0 });
            self.pages.len() - 1
        })
    }
}

/// The ends of some consecutive calls of one rank. Those of one call are in the order of their rows.
#[derive(Default)]
pub struct Page<E> {
    /// The rank, and the first call.
    start: Option<(Rank, u64)>,
    ends: Vec<E>,
    /// Where each call's begin, and where the last one's end.
    starts: Vec<u32>,
}

impl<E: End> Page<E> {
    #[inline(always)]
    pub fn turn_to(&mut self, pages: &Pages, rank: Rank, call: u64) -> Result<(), TraceError> {
        let first = call >> pages.page_bits << pages.page_bits;
        if self.start == Some((rank, first)) { Ok(()) } else { self.load(pages, rank, first) }
    }

    /// Those of `calls` calls from this one on, as far as the page goes.
    #[inline(always)]
    pub fn of_calls(&self, call: u64, calls: usize) -> &[E] {
        let first = (call - self.start.unwrap_or_default().1) as usize;
        let start_of =
            |call: usize| self.starts.get(call).map_or(self.ends.len(), |&start| start as usize);
        &self.ends[start_of(first)..start_of(first + calls)]
    }

    /// The requests that are open after this call of the page.
    pub fn open_after(&self, pages: &Pages, call: u64) -> i32 {
        let (rank, first) = self.start.unwrap_or_default();
        let earlier =
            pages.between((rank, 0), (rank, first >> pages.page_bits)).map(|piece| piece.1);
        earlier.chain(self.of_calls(first, (call - first) as usize + 1).iter().map(E::opens)).sum()
    }

    #[inline(never)]
    fn load(&mut self, pages: &Pages, rank: Rank, first: u64) -> Result<(), TraceError> {
        let Self { start, ends, starts } = self;
        let (page, mut bytes) = (first >> pages.page_bits, Varints::default());
        let mut found = Vec::with_capacity(ends.len());
        *start = Some((rank, first));
        // A counting sort. Each call's count is two places on, then its start one, and then none.
        ends.clear();
        starts.clear();
        for (place, _) in pages.between((rank, page), (rank, page + 1)) {
            bytes.load(&pages.spilled, place)?;
            let mut earlier = E::Earlier::default();
            while !bytes.is_read() {
                found.push((bytes.get() as usize, E::read(&mut earlier, &mut bytes)));
            }
        }
        starts.resize((1 << pages.page_bits) + 2, 0);
        found.iter().for_each(|&(call, _)| starts[call + 2] += 1);
        (1..starts.len()).for_each(|call| starts[call] += starts[call - 1]);
        ends.resize(found.len(), E::default());
        for &(call, end) in &found {
            ends[starts[call + 1] as usize] = end;
            starts[call + 1] += 1;
        }
        Ok(())
    }
}

//! Writes the raw logs of a run that is too large to record here, with the tracer's own encoder.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::thread;

use rankscope_calls::Origin;
use rankscope_rawlog::block::{BLOCK_BYTES, DEFINITIONS, FIRST_THREAD, HEADER_BYTES, Header};
use rankscope_rawlog::definition::{
    Anchor, COMM_WORLD, Comm, Definition, End, Frame, FunctionName, Module, Process, Run, Shutdown,
    Site, World,
};
use rankscope_rawlog::event::{
    Arguments, Completion, Entry, Envelope, Exit, NOBODY, handle_difference,
};
use rankscope_rawlog::files::{LOG, RAW_DIR};
use rankscope_rawlog::{Encoder, MAX_RECORD_BYTES, Page, untimed_payload};

const FUNCTIONS: [&str; 5] = ["MPI_Init", "MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce"];
const REQUESTS: [u64; 4] = [0x7f00_1000, 0x7f00_1400, 0x7f00_1800, 0x7f00_1c00];
const PERIOD_NS: u64 = 100_000;
/// When each call of an iteration starts and ends, before up to 255 ns of noise.
const TIMES_NS: [[u64; 2]; 6] = [
    [80_000, 80_300],
    [80_600, 80_900],
    [81_200, 81_800],
    [82_100, 82_700],
    [83_000, 88_000],
    [89_000, 95_000],
];

/// In each iteration, every rank swaps halos with both neighbours on a ring, and joins an allreduce.
#[derive(Clone, Copy)]
pub struct RingLogs {
    pub ranks: u32,
    pub hosts: u32,
    pub iterations: u64,
}

struct Block(Vec<u8>);

impl Page for Block {
    fn payload(&mut self) -> &mut [u8] {
        &mut self.0
    }

    fn commit(&mut self, _: usize) {}
}

impl RingLogs {
    pub const BYTES: u64 = 8192;

    pub fn with_calls(calls: u64, ranks: u32, hosts: u32) -> Self {
        Self { ranks, hosts, iterations: calls.div_ceil(TIMES_NS.len() as u64 * u64::from(ranks)) }
    }

    pub fn calls(&self) -> u64 {
        TIMES_NS.len() as u64 * self.iterations * u64::from(self.ranks)
    }

    pub fn write(&self, dir: &Path) {
        let raw = &dir.join(RAW_DIR);
        fs::create_dir_all(raw).unwrap();
        thread::scope(|scope| {
            for first in 0..2 {
                scope.spawn(move || {
                    (first..self.ranks).step_by(2).for_each(|rank| self.write_rank(raw, rank))
                });
            }
        });
    }

    fn write_rank(&self, raw: &Path, rank: u32) {
        let host = format!("node{}", rank * self.hosts / self.ranks);
        let mut file =
            BufWriter::new(File::create(raw.join(format!("{host}-{rank}-0.{LOG}"))).unwrap());
        let mut store = |header: Header, payload: &[u8]| {
            file.write_all(&header.sealed(payload).to_bytes())
                .and_then(|()| file.write_all(payload))
                .unwrap();
        };
        let (mut encoder, mut block) = (Encoder::new(0), Block(vec![0; BLOCK_BYTES]));
        let (mut header, records, mut noise) =
            (Header::open(FIRST_THREAD, 0, 0), self.records(rank), u64::from(rank) + 1);
        for iteration in 0..self.iterations {
            for (words, at_ns) in records.iter().zip(TIMES_NS.as_flattened()) {
                if encoder.length() > BLOCK_BYTES - HEADER_BYTES - MAX_RECORD_BYTES {
                    store(header, &block.0[..encoder.length()]);
                    header = Header::open(FIRST_THREAD, header.sequence + 1, encoder.ticks());
                    encoder.next_block();
                }
                noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                encoder.write(&mut block, words, || iteration * PERIOD_NS + at_ns + (noise >> 56));
            }
        }
        store(header, &block.0[..encoder.length()]);
        let definitions = self.definitions(rank, host, header.sequence + 1);
        store(
            Header::open(DEFINITIONS, 0, 0),
            &untimed_payload(definitions.iter().map(Definition::to_words)),
        );
    }

    /// The entry and the exit of each call in an iteration.
    fn records(&self, rank: u32) -> Vec<Vec<u64>> {
        let peers = [self.ranks - 1, 1].map(|step| ((rank + step) % self.ranks) as i32);
        let envelope = |side: usize, tag: usize| Envelope {
            comm: COMM_WORLD,
            peer: peers[side],
            tag: tag as i32,
        };
        let handles: Vec<_> = [0]
            .iter()
            .chain(&REQUESTS)
            .zip(REQUESTS)
            .map(|(&a, b)| handle_difference(a, b))
            .collect();
        let status = |index: usize| {
            let (source, tag) = (peers[index % 2], 1 - index as i32 % 2);
            Completion { index, source, tag, bytes: Self::BYTES, ..Completion::default() }.words()
        };
        let receive =
            |side| (1, Arguments::Receive { from: envelope(side, 1 - side) }, REQUESTS[side]);
        let send = |side| {
            (
                2,
                Arguments::Send { to: envelope(side, side), bytes: Self::BYTES },
                REQUESTS[2 + side],
            )
        };
        let sum = Arguments::Collective { comm: COMM_WORLD, root: NOBODY, sent: 8, received: 8 };
        let calls = [
            receive(0),
            receive(1),
            send(0),
            send(1),
            (3, Arguments::Handles(&handles), 0),
            (4, sum, 0),
        ];
        let both = |(site, (function, arguments, made)): (u32, (u16, Arguments, u64))| {
            let (mut entry, mut exit) = (Vec::new(), Exit::words(0, made).to_vec());
            arguments.encode(Entry { function, site, hidden: false }, &mut entry);
            exit.extend((0..4).filter(|_| function == 3).flat_map(status));
            [entry, exit]
        };
        (1..).zip(calls).flat_map(both).collect()
    }

    fn definitions(&self, rank: u32, host: String, blocks: u32) -> Vec<Definition> {
        let (end, size) = (self.iterations * PERIOD_NS, self.ranks);
        let process = Process {
            boot_id: host.clone(),
            host,
            pid: rank,
            command: "ring".into(),
            mpi_library: String::new(),
            cpus_online: size,
            caches: Vec::new(),
            launcher_rank: -1,
            launcher_size: -1,
            launcher_job: String::new(),
            cycle_counter: false,
            anchor: Anchor { ticks: 0, monotonic_ns: 0 },
            unix_ns: 1 << 60,
            clock_cost: 0,
            states_asked: false,
        };
        let world = Comm {
            id: COMM_WORLD,
            origin: Origin::World,
            created_by: "MPI_COMM_WORLD".into(),
            parent: 0,
            tag: 0,
            rank,
            local: vec![Run { within: Run::OWN_WORLD, first: 0, count: size, stride: 1 }],
            remote: Vec::new(),
            entered: 0,
            returned: 0,
        };
        let module = Module {
            id: 1,
            path: b"/ring".to_vec(),
            build_id: Vec::new(),
            bytes: 0,
            modified_s: 0,
        };
        let mut all = vec![
            process.into(),
            World { rank, size, spawned: false, cpus: String::new(), ticks: 0 }.into(),
            world.into(),
            module.into(),
        ];
        all.extend(
            (0..).zip(FUNCTIONS).map(|(id, name)| FunctionName { id, name: name.into() }.into()),
        );
        all.extend((1..=6).map(|id| {
            Site { id, frames: vec![Frame { module: 1, offset: u64::from(id) << 8 }], depth: 1 }
                .into()
        }));
        all.extend([
            Shutdown { ticks: end }.into(),
            Anchor { ticks: end, monotonic_ns: end }.into(),
            End { blocks: vec![blocks] }.into(),
        ]);
        all
    }
}

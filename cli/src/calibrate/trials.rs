//! The loops that are timed. Rank 0 tells the other ranks of each, and its own times count.

use std::hint::{black_box, spin_loop};
use std::thread;
use std::time::{Duration, Instant};

use rankscope_guest::mpi::World;
use rankscope_simulation::machine::{CollectiveTimes, MEASURED_COLLECTIVES};
use serde::{Deserialize, Serialize};

use super::processor;

pub const BUFFER_BYTES: usize = 4 << 20;
const ORDER_BYTES: usize = 256;
const POLLS: u32 = 500;
const CACHE_LINE: usize = 64;
/// A rank without an order sleeps after this long, so that it takes nothing from the others.
const ALERT: Duration = Duration::from_millis(2);
const ORDER: i32 = 1;
const DATA: i32 = 2;
const SIGNAL: i32 = 3;

/// Each gives one or two times for each repeat.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Kind {
    /// A message and an empty answer; and the send alone.
    RoundTrip,
    /// A message each way.
    Exchange,
    /// The receiver's time in MPI, if both ranks rest between starting a message and waiting for it.
    Overlap,
    /// One of many messages in a row, to the other rank or both ways.
    Stream,
    BothWays,
    /// 1 if a send ends within the rest, though there is no receive for it; else 0.
    Eager,
    /// Of a poll that finds nothing, as the mean of many.
    Poll,
    /// By its place in [`MEASURED_COLLECTIVES`].
    Collective(usize),
    /// Rates, and no times: of operations, and of memory.
    Processor,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Trial {
    pub kind: Kind,
    pub bytes: usize,
    pub repeats: usize,
    pub rest_s: f64,
}

/// What one rank is to do.
#[derive(Serialize, Deserialize)]
struct Order {
    trial: Trial,
    partner: usize,
    is_first: bool,
}

pub struct Bench<'a> {
    pub world: &'a World,
    out: Vec<u8>,
    into: Vec<u8>,
    memory: Vec<f64>,
}

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Outside MPI, and without giving up the processor, as a program that computes.
pub fn rest(seconds: f64) {
    let start = Instant::now();
    while start.elapsed().as_secs_f64() < seconds {
        spin_loop();
    }
}

impl<'a> Bench<'a> {
    pub fn new(world: &'a World) -> Self {
        Self { world, out: vec![0; BUFFER_BYTES], into: vec![0; BUFFER_BYTES], memory: Vec::new() }
    }

    /// On rank 0, which is the first of the first pair. In a trial without partners, a rank is paired with itself.
    pub fn lead(&mut self, trial: Trial, pairs: &[[usize; 2]]) -> Vec<[f64; 2]> {
        for &[first, second] in pairs {
            let sides = [(first, second, true), (second, first, false)];
            for &(rank, partner, is_first) in
                sides[..1 + usize::from(first != second)].iter().filter(|side| side.0 != 0)
            {
                self.order(rank, Some(Order { trial, partner, is_first }));
            }
        }
        self.perform(Order { trial, partner: pairs[0][1], is_first: true })
    }

    /// Ends the others' [`Self::follow`].
    pub fn dismiss(&self) {
        (1..self.world.size).for_each(|rank| self.order(rank, None));
    }

    fn order(&self, rank: usize, order: Option<Order>) {
        let mut text = serde_json::to_vec(&order).unwrap_or_default();
        text.resize(ORDER_BYTES, b' ');
        self.world.send(rank, ORDER, &text);
    }

    pub fn follow(&mut self) {
        loop {
            let (mut text, start) = ([0; ORDER_BYTES], Instant::now());
            self.world.transfer((0, ORDER), Some(&mut text), None, |has_come| {
                while !has_come() {
                    (start.elapsed() > ALERT).then(|| thread::sleep(ALERT / 4));
                }
            });
            let Ok(Some(order)) = serde_json::from_slice(&text) else { return };
            self.perform(order);
        }
    }

    /// A first repeat warms up, and is left out.
    fn perform(&mut self, Order { trial, partner, is_first }: Order) -> Vec<[f64; 2]> {
        let (Self { world, out, into, memory }, Trial { kind, bytes, repeats, rest_s }) =
            (self, trial);
        let data = (partner, DATA);
        let signal = || world.send(partner, SIGNAL, &[]);
        let await_signal = || world.receive(partner, SIGNAL, &mut []);
        // A program sends what it has just written, and reads what it has received. Zeros are harmless doubles.
        let read = |into: &[u8]| {
            black_box(into[..bytes].iter().step_by(CACHE_LINE).fold(0, |all, byte| all | byte));
        };
        let touch = |out: &mut [u8], into: &[u8]| {
            black_box(&mut out[..bytes]).fill(0);
            read(into);
        };
        if let Kind::Stream | Kind::BothWays = kind {
            let mut stream = |count: usize| {
                for _ in 0..count {
                    match kind {
                        Kind::BothWays => world.transfer(
                            data,
                            Some(&mut into[..bytes]),
                            Some(&out[..bytes]),
                            |_| (),
                        ),
                        _ if is_first => world.send(partner, DATA, &out[..bytes]),
                        _ => world.receive(partner, DATA, &mut into[..bytes]),
                    }
                }
                if is_first { await_signal() } else { signal() }
            };
            stream(repeats.div_ceil(4));
            return vec![[timed(|| stream(repeats)) / repeats as f64, 0.0]];
        }
        let repeat = |_| match kind {
            Kind::RoundTrip if is_first => {
                touch(out, into);
                rest(rest_s);
                let send_s = timed(|| world.send(partner, DATA, &out[..bytes]));
                [send_s + timed(await_signal), send_s]
            }
            Kind::RoundTrip => {
                world.receive(partner, DATA, &mut into[..bytes]);
                signal();
                read(into);
                [0.0; 2]
            }
            Kind::Exchange => {
                touch(out, into);
                rest(rest_s);
                [
                    timed(|| {
                        world.transfer(data, Some(&mut into[..bytes]), Some(&out[..bytes]), |_| ())
                    }),
                    0.0,
                ]
            }
            Kind::Overlap => {
                touch(out, into);
                if is_first {
                    signal()
                } else {
                    await_signal()
                }
                let (receive, send) =
                    (is_first.then_some(&mut into[..bytes]), (!is_first).then_some(&out[..bytes]));
                let mut rested_s = 0.0;
                [
                    timed(|| {
                        world.transfer(data, receive, send, |_| rested_s = timed(|| rest(rest_s)))
                    }) - rested_s,
                    0.0,
                ]
            }
            Kind::Eager if is_first => {
                let (start, mut has_ended) = (Instant::now(), false);
                world.transfer(data, None, Some(&out[..bytes]), |is_done| {
                    while !has_ended && start.elapsed().as_secs_f64() < rest_s {
                        has_ended = is_done();
                    }
                    signal();
                });
                await_signal();
                [f64::from(has_ended), 0.0]
            }
            Kind::Eager => {
                await_signal();
                world.receive(partner, DATA, &mut into[..bytes]);
                signal();
                [0.0; 2]
            }
            Kind::Poll if is_first => {
                let mut time_s = 0.0;
                world.transfer(data, Some(&mut []), None, |has_come| {
                    time_s = timed(|| (0..POLLS).for_each(|_| _ = has_come()));
                    signal();
                });
                [time_s / f64::from(POLLS), 0.0]
            }
            Kind::Poll => {
                await_signal();
                world.send(partner, DATA, &[]);
                [0.0; 2]
            }
            Kind::Collective(place) => {
                let flow = MEASURED_COLLECTIVES[place];
                let barrier = CollectiveTimes::has_root(flow).then_some(MEASURED_COLLECTIVES[0]);
                [
                    timed(|| {
                        [flow]
                            .into_iter()
                            .chain(barrier)
                            .for_each(|flow| _ = world.collective(flow, bytes, out, into))
                    }),
                    0.0,
                ]
            }
            Kind::Processor => {
                [processor::operations_per_s(), processor::memory_bytes_per_s(memory)]
            }
            Kind::Stream | Kind::BothWays => [0.0; 2],
        };
        Vec::from_iter((0..=repeats).map(repeat)).split_off(1)
    }
}

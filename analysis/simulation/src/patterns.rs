//! Built-in programs, for more ranks than can be recorded.

use crate::collectives::{Algorithm, Member, exchange};
use crate::engine::{Key, Op, Played, Program, play};
use crate::error::SimulationError;
use crate::machine::Machine;
use crate::prediction::Subject;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// Swaps with the six neighbours on a periodic grid that is as near to a cube as can be.
    Stencil,
    /// The phases of the odd-even transposition sort.
    Sort,
    Allreduce,
    /// Ranks 0 and 1, there and back.
    PingPong,
    /// One message goes round.
    Ring,
    Broadcast,
}

/// In each step every rank computes, and then communicates.
#[derive(Debug, Clone, Copy)]
pub struct Pattern {
    pub shape: Shape,
    pub ranks: u32,
    pub steps: u32,
    pub bytes: u64,
    pub compute_s: f64,
}

struct Running<'a> {
    pattern: Pattern,
    machine: &'a Machine,
    extents: [u32; 3],
    steps_done: Vec<u32>,
}

impl Subject for Pattern {
    fn ranks(&self) -> u32 {
        self.ranks
    }

    fn play(&self, machine: &Machine, nodes: &[u32]) -> Result<(f64, Played), SimulationError> {
        let steps_done = vec![0; self.ranks as usize];
        let mut running =
            Running { pattern: *self, machine, extents: extents(self.ranks), steps_done };
        let played = play(machine, nodes, &mut running);
        Ok((played.ends_s.iter().copied().fold(0.0, f64::max), played))
    }
}

fn extents(ranks: u32) -> [u32; 3] {
    let divisor = |of: u32, near: f64| {
        (1..=(near + 1e-6) as u32).rev().find(|&part| of.is_multiple_of(part)).unwrap_or(1)
    };
    let first = divisor(ranks, f64::from(ranks).cbrt());
    let second = divisor(ranks / first, f64::from(ranks / first).sqrt());
    [first, second, ranks / first / second]
}

impl Program for Running<'_> {
    fn starts_s(&self) -> Vec<f64> {
        vec![0.0; self.steps_done.len()]
    }

    fn next(&mut self, actor: usize, _now_s: f64, ops: &mut Vec<Op>) {
        let Pattern { shape, ranks, steps, bytes, compute_s } = self.pattern;
        let me = actor as u32;
        let step = self.steps_done[actor];
        if step == steps {
            return;
        }
        self.steps_done[actor] += 1;
        ops.push(Op::Busy(compute_s / self.machine.cpu_speed));
        // A message's place in the lists is the same at both ends.
        let mut swap = |to: &[u32], from: &[u32]| {
            let number = |place: usize| u64::from(step) << 3 | place as u64;
            let key = |place, src, dst| Key { src, dst, number: number(place) };
            let out = to.iter().enumerate().map(|(place, &to)| key(place, me, to));
            let into = from.iter().enumerate().map(|(place, &from)| key(place, from, me));
            ops.reserve_exact(2 * (to.len() + from.len()));
            exchange(ops, into, out, bytes);
        };
        match shape {
            Shape::Stencil => {
                let (mut to, mut count, mut stride) = ([0; 6], 0, 1);
                for extent in self.extents.into_iter().filter(|&extent| extent > 1) {
                    let own = me / stride % extent;
                    [to[count], to[count + 1]] = [1, extent - 1]
                        .map(|step| me + (own + step) % extent * stride - own * stride);
                    (count, stride) = (count + 2, stride * extent);
                }
                swap(&to[..count], &std::array::from_fn::<_, 6, _>(|place| to[place ^ 1])[..count]);
            }
            Shape::Sort => {
                let partner =
                    if (me + step).is_multiple_of(2) { me + 1 } else { me.wrapping_sub(1) };
                (partner < ranks).then(|| swap(&[partner], &[partner]));
            }
            Shape::Ring | Shape::PingPong => {
                let size = if shape == Shape::Ring { ranks } else { ranks.min(2) };
                let (next, previous) = ([(me + 1) % size], [(me + size - 1) % size]);
                if me == 0 && size > 1 {
                    swap(&next, &[]);
                    swap(&[], &previous);
                } else if me > 0 && me < size {
                    swap(&[], &previous);
                    swap(&next, &[]);
                }
            }
            Shape::Allreduce | Shape::Broadcast => {
                let (algorithm, test) = match shape {
                    Shape::Allreduce => (Algorithm::Allreduce, "allreduce"),
                    _ => (Algorithm::Broadcast, "bcast"),
                };
                let (instance, rank_at) = (step.into(), |position| position);
                let member = Member {
                    instance,
                    rank_at,
                    size: ranks,
                    position: me,
                    root: 0,
                    block: bytes,
                    ops,
                };
                member.add(algorithm, test, self.machine);
            }
        }
    }
}

//! What a file's definitions say, and the limits on that.

use rankscope_trace::rows::Members;
use rankscope_trace::{Host, Rank, Warning};

/// Far above any run, and low enough that a header cannot ask for much memory.
pub const MOST_RANKS: usize = 1 << 20;
/// Of a rank in OTF2, where each takes a buffer and an open file.
pub const MOST_THREADS: usize = 1 << 12;
/// Calls inside calls.
pub const MOST_NESTED: usize = 64;
/// Nine years: the end of what the analyses look at, which leaves room for sums of times.
pub const LATEST_NS: i64 = 1 << 58;
/// The start of the name of a function that the file has only a number for.
pub const UNNAMED_CALL: &str = "MPI call ";

#[derive(Default)]
pub struct Outline {
    pub ranks: Vec<RankOutline>,
    pub hosts: Vec<Host>,
    pub programs: Vec<String>,
    /// Communicator 0 is the world.
    pub members: Vec<Members>,
    pub start_unix_ns: i64,
    pub last_ns: i64,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Default)]
pub struct RankOutline {
    pub host: u32,
    pub threads: u32,
    pub program: u32,
}

impl Outline {
    /// Returns its members.
    pub fn add_world(&mut self) -> Vec<Rank> {
        let everyone = [Vec::from_iter((0..self.ranks.len() as u32).map(Rank))];
        self.add_comm(0, &everyone);
        everyone.concat()
    }

    /// An intercommunicator has two sides.
    pub fn add_comm(&mut self, comm: u32, sides: &[Vec<Rank>]) {
        let created_by = if comm == 0 { "MPI_COMM_WORLD" } else { "" }.into();
        for (side, ranks) in (0..).zip(sides) {
            let mut row = Members { comm, created_by, side, stride: 1, ..Members::default() };
            for run in ranks.chunk_by(|a, b| a.0 + 1 == b.0) {
                self.members.push(Members { count: run.len() as u32, first: Some(run[0]), ..row });
                row.position += run.len() as u32;
            }
        }
    }
}

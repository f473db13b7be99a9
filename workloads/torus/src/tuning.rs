//! Times some ways to do the same thing. Where combining stops paying depends on the network, on the
//! placement and on how the MPI library packs datatypes, which no fixed size could capture.

use std::time::Instant;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::CommunicatorCollectives;

const BATCH_S: f64 = 300e-6;
const LONGEST_BATCH: f64 = 100.0;
const TURNS: std::ops::RangeInclusive<usize> = 5..=25;
/// A lead that ends the contest before the last turn.
const CLEAR_LEAD: f64 = 1.4;

/// Collective. Every decision rests on the slowest rank's time, so all ranks decide alike.
pub fn fastest(ranks: &SimpleCommunicator, candidates: usize, mut run: impl FnMut(usize)) -> usize {
    let mut time = |candidate, repeats: u32| {
        // Untimed, it refills the caches, and at first opens the connections.
        run(candidate);
        ranks.barrier();
        let (start, mut slowest) = (Instant::now(), 0.0);
        (0..repeats).for_each(|_| run(candidate));
        ranks.all_reduce_into(&start.elapsed().as_secs_f64(), &mut slowest, SystemOperation::max());
        slowest / f64::from(repeats)
    };
    let quickest = (0..candidates).map(|candidate| time(candidate, 1)).fold(f64::MAX, f64::min);
    let repeats = (BATCH_S / quickest).clamp(2.0, LONGEST_BATCH) as u32;
    let mut times = vec![Vec::new(); candidates];
    loop {
        for (candidate, times) in times.iter_mut().enumerate() {
            times.push(time(candidate, repeats));
            times.sort_by(f64::total_cmp);
        }
        let turns = times[0].len();
        let mut ranking: Vec<_> = times.iter().map(|times| times[turns / 2]).zip(0..).collect();
        ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
        let is_clear = ranking.get(1).is_none_or(|second| second.0 > CLEAR_LEAD * ranking[0].0);
        if turns == *TURNS.end() || (turns >= *TURNS.start() && is_clear) {
            return ranking[0].1;
        }
    }
}

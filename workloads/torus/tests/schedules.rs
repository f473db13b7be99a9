//! Schedules against the closed forms, and played out on labels instead of a network.

use std::collections::{BTreeSet, HashMap, HashSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_torus::Algorithm::{Straightforward, Torus, TorusDirect};
use rankscope_torus::Collective::{Allgather, Alltoall};
use rankscope_torus::{Algorithm, Block, Collective, Error, Neighbourhood, Place, Schedule};

fn cost(collective: Collective, offsets: &Neighbourhood, algorithm: Algorithm) -> (usize, usize) {
    let schedule = Schedule::new(collective, offsets, algorithm).unwrap();
    (schedule.rounds(), schedule.volume())
}

/// What each place holds in the end: how far its block has come, and which block it was.
fn play(
    schedule: &Schedule,
    dimensions: usize,
    blocks: usize,
) -> HashMap<Place, (Vec<i32>, usize)> {
    let mut held: HashMap<_, _> =
        (0..blocks).map(|block| (Place::Send(block), (vec![0; dimensions], block))).collect();
    for stage in &schedule.stages {
        let transfers = || stage.iter().flat_map(|round| &round.transfers);
        let mut used: HashSet<_> = transfers().map(|transfer| transfer.from).collect();
        assert!(transfers().all(|step| used.insert(step.to) && !matches!(step.to, Place::Send(_))));
        for round in stage {
            for transfer in &round.transfers {
                let (way, block) = &held[&transfer.from];
                let way = way.iter().zip(&round.shift).map(|(a, b)| a + b).collect();
                held.insert(transfer.to, (way, *block));
            }
        }
    }
    for copy in &schedule.copies {
        held.insert(copy.to, held[&copy.from].clone());
    }
    held
}

#[test]
fn the_usual_stencils_cost_what_was_published() {
    let costs = |collective, radius| {
        let moore = Neighbourhood::moore(3, radius).unwrap();
        [Straightforward, Torus, TorusDirect].map(|algorithm| cost(collective, &moore, algorithm))
    };
    assert_eq!(costs(Alltoall, 1), [(26, 26), (6, 54), (6, 54)]);
    assert_eq!(costs(Allgather, 1), [(26, 26), (6, 26), (6, 26)]);
    assert_eq!(costs(Alltoall, 2), [(124, 124), (12, 450), (12, 300)]);
    assert_eq!(costs(Allgather, 2), [(124, 124), (12, 124), (12, 124)]);
    assert_eq!(Neighbourhood::von_neumann(3, 2).unwrap().len(), 24);
}

#[test]
fn an_allgather_branches_late() {
    let row = Neighbourhood::new(2, [[1, 5], [2, 5], [3, 5]]).unwrap();
    assert_eq!(cost(Allgather, &row, TorusDirect), (4, 4));
    assert_eq!(cost(Allgather, &row, Torus), (8, 8));
}

#[test]
fn what_is_too_large_is_refused_at_once() {
    assert_eq!(Neighbourhood::moore(16, u16::MAX), Err(Error::TooManyOffsets));
    assert_eq!(Neighbourhood::von_neumann(2, 200), Err(Error::TooManyOffsets));
    assert_eq!(Neighbourhood::moore(0, 1), Err(Error::Dimensions(0)));
    let far = Neighbourhood::new(1, [[i32::MIN]]).unwrap();
    assert_eq!(Schedule::new(Alltoall, &far, Torus), Err(Error::TooManyHops));
    assert_eq!(cost(Allgather, &far, TorusDirect), (1, 1));
}

#[test]
fn a_subarray_is_its_rows() {
    assert_eq!(Block::subarray(&[3, 4], &[1..3, 1..3]), Ok(Block::from_iter([5..7, 9..11])));
    assert_eq!(Block::subarray(&[3, 4], &[0..1, 0..5]), Err(Error::OutsideArray));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_block_arrives_at_the_cost_of_the_closed_forms(
        (dimensions, offsets) in (1..=4usize).prop_flat_map(|d| (Just(d), vec(vec(-3..=3i32, d), 0..30))),
    ) {
        let neighbourhood = Neighbourhood::new(dimensions, &offsets).unwrap();
        let axes = || (0..dimensions).map(|axis| offsets.iter().map(|c| c[axis]).chain([0]).collect::<BTreeSet<_>>());
        let coordinates = || offsets.iter().flatten();
        let moved = offsets.iter().filter(|offset| offset.iter().any(|&c| c != 0)).count();
        let closed_forms = [
            (Straightforward, moved, moved),
            (
                Torus,
                axes().map(|axis| axis.last().unwrap().abs_diff(*axis.first().unwrap()) as usize).sum(),
                coordinates().map(|c| c.unsigned_abs() as usize).sum(),
            ),
            (TorusDirect, axes().map(|axis| axis.len() - 1).sum(), coordinates().filter(|&&c| c != 0).count()),
        ];
        for (algorithm, rounds, volume) in closed_forms {
            prop_assert_eq!(cost(Alltoall, &neighbourhood, algorithm), (rounds, volume));
            let gathered = cost(Allgather, &neighbourhood, algorithm);
            prop_assert!(gathered.0 == rounds && gathered.1 <= volume);
            for collective in [Alltoall, Allgather] {
                let schedule = Schedule::new(collective, &neighbourhood, algorithm).unwrap();
                let held = play(&schedule, dimensions, offsets.len());
                for (index, offset) in offsets.iter().enumerate() {
                    let block = if collective == Alltoall { index } else { 0 };
                    prop_assert_eq!(&held[&Place::Receive(index)], &(offset.clone(), block));
                }
            }
        }
    }
}

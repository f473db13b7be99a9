//! Message races and unsafe sends of random programs, against enumerating their executions.

mod check_support;

use std::collections::BTreeSet;

use check_support::{Explorer, Features, Matches, Program, programs, site, trace};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rankscope_checks::{Checked, Kind, MOST_REPLAYED, check};

const ALL: Features = Features { wildcards: true, nonblocking: true, synchronous: true };

/// Each racing receive's site, with each rank that it could take a message from.
type Races = BTreeSet<(String, u32)>;

fn run(program: &Program, choice: Index) -> Result<(Matches, Checked), TestCaseError> {
    let runs = Vec::from_iter(Explorer { program, buffers: true }.explore(|_, _| true).0);
    prop_assume!(!runs.is_empty());
    let matches = choice.get(&runs).clone();
    let (_dir, trace) = trace(program, &matches);
    Ok((matches, check(&trace, MOST_REPLAYED).unwrap()))
}

fn reported(checked: &Checked) -> Races {
    let races = checked.problems.iter().filter(|problem| problem.kind == Kind::MessageRace);
    races
        .flat_map(|problem| problem.senders.iter().map(|rank| (problem.sites[0].clone(), rank.0)))
        .collect()
}

/// The other matches that become possible while all matches so far are the recorded ones.
fn enumerated(program: &Program, recorded: &Matches) -> Races {
    let mut races = Races::new();
    Explorer { program, buffers: true }.explore(|receive, send| {
        let taken = recorded.iter().find(|pair| pair.0 == receive).unwrap().1;
        if send != taken {
            races.extend([send, taken].map(|at| (site(receive), at.0 as u32)));
        }
        send == taken
    });
    races
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, max_global_rejects: 1 << 20, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn races_of_blocking_receives_equal_the_enumerated_ones(program in programs(Features { nonblocking: false, ..ALL }), choice: Index) {
        let (matches, checked) = run(&program, choice)?;
        prop_assert_eq!(reported(&checked), enumerated(&program, &matches));
    }

    #[test]
    fn races_of_nonblocking_receives_equal_the_enumerated_ones(program in programs(ALL), choice: Index) {
        let (matches, checked) = run(&program, choice)?;
        prop_assert_eq!(reported(&checked), enumerated(&program, &matches));
        prop_assert_eq!(checked.has(Kind::MessageRace), checked.problems.iter().any(|problem| problem.kind == Kind::MessageRace && problem.first));
    }

    #[test]
    fn wildcards_raise_no_false_alarm_of_an_unsafe_send(program in programs(ALL), choice: Index) {
        let (_, checked) = run(&program, choice)?;
        let (_, hangs) = Explorer { program: &program, buffers: false }.explore(|_, _| true);
        prop_assert!(hangs || !checked.has(Kind::UnsafeSend));
    }

    #[test]
    fn a_program_is_unsafe_if_it_cannot_finish_without_buffers(program in programs(Features { wildcards: false, ..ALL }), choice: Index) {
        let (_, checked) = run(&program, choice)?;
        let (_, hangs) = Explorer { program: &program, buffers: false }.explore(|_, _| true);
        prop_assert_eq!(checked.has(Kind::UnsafeSend), hangs);
        prop_assert!(checked.problems.iter().all(|problem| problem.kind == Kind::UnsafeSend));
    }
}

//! The expected orders are those of the OpenMP specification.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_labels::{DvLabel, Stamp, Vector};
use std::sync::Arc;

use super::*;
use crate::history::LAST_VERSION;
use crate::tests::alone;

/// The threads of a parallel region that `parent` starts.
fn fork<const SIZE: usize>(parent: &DvLabel) -> (Arc<Team>, [Runner; SIZE]) {
    let team = Team::fork(parent);
    let member = |index| {
        let mut runner = Runner::new(Vector::default());
        runner.begin_member(team.clone(), index as u32, SIZE as u32);
        runner
    };
    let members = std::array::from_fn(member);
    (team, members)
}

fn two_threads() -> [Runner; 2] {
    fork(&DvLabel::first()).1
}

fn now(runner: &mut Runner) -> Stamp {
    runner.strand().label.stamp()
}

fn comes_after(runner: &mut Runner, event: Stamp) -> bool {
    runner.strand().label.vector().covers(event)
}

fn deferred(creator: &mut Runner) -> Arc<Task> {
    creator.strand().create_task(false, false)
}

fn run<T>(runner: &mut Runner, task: Arc<Task>, body: impl FnOnce(&mut Runner) -> T) -> T {
    runner.begin_task(task, 0);
    let result = body(runner);
    runner.end_task();
    result
}

fn spawn<T>(runner: &mut Runner, body: impl FnOnce(&mut Runner) -> T) -> T {
    let task = deferred(runner);
    run(runner, task, body)
}

#[test]
fn members_are_concurrent_between_fork_and_join() {
    let _alone = alone();
    let mut parent = DvLabel::first();
    let before = parent.stamp();
    let (team, [mut left, mut right]) = fork(&parent);
    let events = [now(&mut left), now(&mut right)];
    assert!(comes_after(&mut left, before) && comes_after(&mut right, before));
    assert!(!comes_after(&mut left, events[1]) && !comes_after(&mut right, events[0]));
    let task = spawn(&mut right, now);
    left.end_member();
    right.end_member();
    team.join(&mut parent);
    assert!([events[0], events[1], task].iter().all(|&event| parent.vector().covers(event)));
}

#[test]
fn nested_teams_are_concurrent_with_each_other() {
    let _alone = alone();
    let inner = two_threads().map(|mut outer| fork::<3>(&outer.strand().label).1);
    let mut threads = Vec::from_iter(inner.into_iter().flatten());
    let events = Vec::from_iter(threads.iter_mut().map(now));
    for (own, thread) in threads.iter_mut().enumerate() {
        for (other, &event) in events.iter().enumerate() {
            assert_eq!(comes_after(thread, event), own == other);
        }
    }
}

#[test]
fn a_slow_thread_learns_nothing_from_the_next_barrier() {
    let _alone = alone();
    let [mut quick, mut slow] = two_threads();
    let before = [now(&mut quick), spawn(&mut quick, now)];
    quick.strand().reach_barrier();
    slow.strand().reach_barrier();
    quick.strand().pass_barrier();
    let between = now(&mut quick);
    quick.strand().reach_barrier();
    slow.strand().pass_barrier();
    assert!(before.iter().all(|&event| comes_after(&mut slow, event)));
    assert!(!comes_after(&mut slow, between));
}

#[test]
fn taskwait_waits_for_children_and_a_group_for_all_descendants() {
    let _alone = alone();
    let [mut thread, _] = two_threads();
    let outside = spawn(&mut thread, now);
    thread.strand().context.open_group();
    let [child, grandchild] = spawn(&mut thread, |child| [now(child), spawn(child, now)]);
    thread.strand().close_group();
    assert_eq!(
        [outside, child, grandchild].map(|event| comes_after(&mut thread, event)),
        [false, true, true]
    );

    let [child, grandchild] = spawn(&mut thread, |child| [now(child), spawn(child, now)]);
    thread.strand().after_taskwait();
    assert_eq!(
        [outside, child, grandchild].map(|event| comes_after(&mut thread, event)),
        [true, true, false]
    );
}

#[test]
fn no_task_is_deferred_in_a_final_task_or_a_team_of_one() {
    let _alone = alone();
    let waits_for_child = |runner: &mut Runner| {
        let child = spawn(runner, now);
        comes_after(runner, child)
    };
    let [mut thread, _] = two_threads();
    assert!(!waits_for_child(&mut thread) && !spawn(&mut thread, waits_for_child));
    let last = thread.strand().create_task(false, true);
    assert!(run(&mut thread, last, |last| waits_for_child(last) && spawn(last, waits_for_child)));
    let (_, [mut lone]) = fork(&DvLabel::first());
    assert!(waits_for_child(&mut lone));
    assert!(waits_for_child(&mut Runner::new(Vector::default())));
}

#[test]
fn tasks_of_one_thread_are_ordered_only_if_both_are_bound_to_it() {
    let _alone = alone();
    for binds in [[false, false], [false, true], [true, false], [true, true]] {
        let [mut thread, _] = two_threads();
        let first = spawn(&mut thread, |task| {
            binds[0].then(|| task.bind());
            now(task)
        });
        let is_ordered = spawn(&mut thread, |task| {
            binds[1].then(|| task.bind());
            comes_after(task, first)
        });
        assert_eq!(is_ordered, binds == [true, true]);
    }
}

#[test]
fn a_strand_that_runs_out_of_versions_keeps_its_past() {
    let _alone = alone();
    let mut runner = Runner::new(Vector::default());
    let last = Stamp { version: LAST_VERSION, ..now(&mut runner) };
    let mut news = Vector::default();
    news.learn(Stamp { version: last.version - 1, ..last });
    runner.strand().label.receive(&news);
    assert_eq!(now(&mut runner), last);
    runner.refresh();
    assert!(now(&mut runner).id != last.id && comes_after(&mut runner, last));
}

#[derive(Debug, Clone)]
struct Sibling {
    follows_taskwait: bool,
    undeferred: bool,
    /// Each address, and whether it is `out`.
    depends: Vec<(usize, bool)>,
    runs_on: usize,
}

impl Sibling {
    fn depends_on(&self, earlier: &Self) -> bool {
        let conflicts = |&(address, out): &(usize, bool)| {
            earlier.depends.iter().any(|&(other, other_out)| other == address && (out || other_out))
        };
        self.depends.iter().any(conflicts)
    }
}

fn siblings() -> impl Strategy<Value = Vec<Sibling>> {
    let rarely = || prop::bool::weighted(0.1);
    let depends = prop::collection::vec((0..3usize, any::<bool>()), 0..3);
    let sibling = (rarely(), rarely(), depends, 0..2usize).prop_map(
        |(follows_taskwait, undeferred, depends, runs_on)| Sibling {
            follows_taskwait,
            undeferred,
            depends,
            runs_on: if undeferred { 0 } else { runs_on },
        },
    );
    prop::collection::vec(sibling, 1..30)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The model keeps, as a set of bits, the tasks that each one comes after.
    #[test]
    fn siblings_are_ordered_by_dependences_and_by_their_creator(siblings in siblings()) {
        let _alone = alone();
        let mut threads = two_threads();
        let mut ended: Vec<(Stamp, u32)> = Vec::new();
        let mut creators_past = 0;
        for (index, sibling) in siblings.iter().enumerate() {
            let creator = threads[0].strand();
            if sibling.follows_taskwait {
                creator.after_taskwait();
                creators_past = (1 << index) - 1;
            }
            let task = creator.create_task(sibling.undeferred, false);
            for &(address, out) in &sibling.depends {
                creator.context.add_dependence(&task, address, out);
            }
            let awaited = (0..index).filter(|&earlier| sibling.depends_on(&siblings[earlier]));
            let past = awaited.fold(creators_past, |past, earlier| past | ended[earlier].1);
            let (stamp, found) = run(&mut threads[sibling.runs_on], task, |task| {
                let known = (0..index).filter(|&earlier| comes_after(task, ended[earlier].0));
                let found: u32 = known.map(|earlier| 1 << earlier).sum();
                (now(task), found)
            });
            prop_assert_eq!(found, past);
            ended.push((stamp, past | 1 << index));
            if sibling.undeferred {
                creators_past |= past | 1 << index;
            }
        }
    }
}

//! The verdict on a job whose ranks are all stuck in MPI, though no cycle can be proved.

use rankscope_query::Window;

use super::needs::Hang;
use super::whereabouts;
use crate::problem::{Kind, Problem};
use crate::words::{distinct, first_three};

pub fn problem(hang: &Hang) -> Option<Problem> {
    let context = hang.context;
    let mut waits = Vec::from_iter(context.ranks().flat_map(|rank| hang.waits(rank)));
    // Those whose needs are known only wait for the others.
    waits.sort_by_key(|wait| (context.is_finalize(&wait.blocked.call), !wait.needs.is_empty()));
    let first = waits.first()?.blocked;
    let mut places = Vec::from_iter(waits.iter().map(|wait| whereabouts::place(hang, wait)));
    places.dedup();
    let mut text = format!(
        "Every rank is stuck in MPI, though no cycle can be proved: {}.",
        first_three(&places)
    );
    if first.polls && first.call.object.is_some() {
        text += &format!(
            " Rank {} keeps reading the same place, and no rank is left to change it.",
            first.call.rank
        );
    }
    let during = Window::new(first.since_ns, context.info(first.call.rank).to_ns);
    Some(Problem {
        ranks: distinct(waits.iter().map(|wait| wait.blocked.call.rank)),
        sites: context.sites(waits.iter().map(|wait| &wait.blocked.call)),
        ..Problem::new(Kind::Stalled, text, (first.call.rank, first.call.thread), during)
    })
}

//! The summary's tables of what the samples say.

use itertools::{Itertools, chain};
use rankscope_display::table::{Listing, Sheet};
use rankscope_profile::Profile;
use rankscope_profile::code::{CodeRow, FEWEST_SAMPLES, Sampling, Weight};
use rankscope_text::format::{caller, seconds};

use crate::text::Detail;
use crate::words::{self, counted, or_blank, percent};

const LEAST_SHARE: f64 = 0.01;

/// A short list has only what matters, and what enough samples vouch for.
fn is_listed(own: Weight, sampling: &Sampling, detail: Detail) -> bool {
    let matters = own.share_of(sampling.all.both()) >= LEAST_SHARE;
    detail == Detail::All || (matters && own.samples >= FEWEST_SAMPLES)
}

pub fn running(profile: &Profile, detail: Detail) -> Sheet {
    let (rows, sampling) = (&profile.code.rows, &profile.code.sampling);
    let listed = rows.iter().filter(|row| is_listed(row.own.running, sampling, detail));
    let listed = listed.take(detail.rows()).collect_vec();
    let own_samples: u64 = rows.iter().map(|row| row.samples).fold(0, u64::saturating_add);
    let basis = match listed.len() {
        0 if own_samples == 0 => return Sheet::default(),
        0 if own_samples < FEWEST_SAMPLES * detail.rows() as u64 => {
            let samples = counted(own_samples, "sample");
            vec![format!("Outside MPI there are too few samples to name a function: {samples}.")]
        }
        0 => vec!["No function takes 1% of the time by itself.".to_owned()],
        _ => basis(sampling).into(),
    };
    let more = detail.more(rows.len() - listed.len(), "function").filter(|_| !listed.is_empty());
    let listing = words::code_columns(Listing::of(listed), sampling);
    listing.remarks(chain!(more, basis, words::incomplete_stacks(sampling))).sheet()
}

fn basis(sampling: &Sampling) -> [String; 2] {
    let (time, samples) = (seconds(sampling.running_s), sampling.all.running.samples);
    let in_mpi = percent(sampling.mpi_s / sampling.running_s.max(f64::MIN_POSITIVE));
    [
        format!(
            "Shares of {time} on processors ({}), {in_mpi} of it in MPI.",
            counted(samples, "sample")
        ),
        "Least to Most: a rank's total, with MPI. Rank has the most, if not by chance.".to_owned(),
    ]
}

pub fn blocked(profile: &Profile, detail: Detail) -> Sheet {
    let sampling = &profile.code.sampling;
    let blocked = profile.code.rows.iter().filter(|row| row.self_blocked_s > 0.0);
    let listed = blocked.filter(|row| is_listed(row.own.blocked, sampling, detail));
    let sorted = listed.sorted_by(|a, b| b.self_blocked_s.total_cmp(&a.self_blocked_s));
    let listing = detail
        .short_listing(sorted, "function")
        .text("Blocked in", |row: &CodeRow| caller(&row.function))
        .text("For", |row| or_blank(row.caller.as_deref().map(caller)))
        .number("Time", |row| seconds(row.self_blocked_s));
    words::spread_columns(listing, |row| row.blocked_by_rank).sheet()
}

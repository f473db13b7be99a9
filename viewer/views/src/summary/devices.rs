//! The summary's tables of GPUs.

use rankscope_display::table::Sheet;
use rankscope_profile::Profile;
use rankscope_profile::devices::GpuRow;
use rankscope_query::selection::RankSet;
use rankscope_text::format::{bytes, count, seconds};

use crate::text::Detail;
use crate::words::{self, percent};

pub fn gpus(profile: &Profile, detail: Detail) -> Sheet {
    let share = |time_s: f64, row: &GpuRow| percent(time_s / row.duration_s.max(f64::MIN_POSITIVE));
    detail
        .listing(&profile.devices.gpus, "GPU")
        .text("GPU", |row| row.name)
        .text("Ranks", |row| RankSet::from_iter(row.ranks.iter().map(|rank| rank.0)))
        .number("Time", |row| seconds(row.duration_s))
        .number("Kernels", |row| share(row.kernels_s, row))
        .number("NCCL", |row| share(row.communication_s, row))
        .number("Copies", |row| share(row.copies_s, row))
        .number("Idle", |row| share(row.idle_s, row))
        .sheet()
}

pub fn kernels(profile: &Profile, detail: Detail) -> Sheet {
    let listing = detail
        .listing(&profile.devices.kernels, "kernel")
        .text("Kernel", |row| words::work_name(&row.name))
        .number("Launches", |row| count(row.launches))
        .number("Time", |row| seconds(row.time_s));
    words::spread_columns(listing, |row| row.spread).sheet()
}

pub fn copies(profile: &Profile, detail: Detail) -> Sheet {
    detail
        .short_listing(&profile.devices.copies, "kind")
        .text("Copy", |row| row.name)
        .number("Count", |row| count(row.launches))
        .number("Time", |row| seconds(row.time_s))
        .number("Bytes", |row| words::or_blank((row.bytes > 0).then(|| bytes(row.bytes))))
        .sheet()
}

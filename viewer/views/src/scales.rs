//! Axes that several figures have.

use rankscope_display::plot::{Scale, Spacing};
use rankscope_text::format::{count, seconds, without_zeros};

pub const TIME: Scale = Scale {
    title: "Time",
    spacing: Spacing::Powers(10.0),
    label: |time| without_zeros(seconds(time)),
};
pub const RANKS: Scale = Scale {
    title: "Ranks",
    spacing: Spacing::Powers(2.0),
    label: |ranks| count(ranks.round() as u64),
};

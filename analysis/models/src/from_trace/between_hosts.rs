//! Two hosts' clocks never agree exactly. The error lengthens the messages one way by as much as
//! it shortens those the other way, so the mean of the two directions is free of it.

use std::collections::BTreeMap;

use super::rules::Timed;
use super::usage::Skipped;
use crate::reservoir::Reservoir;
use crate::{Point, Series, SizeClass};

/// Bounds the memory, to about 50 MB, where many hosts all talk to each other.
const MAX_LINKS: usize = 1 << 12;

/// A size, and two hosts with the lower first.
type Link = (SizeClass, u32, u32);

#[derive(Default)]
pub struct Directions {
    links: BTreeMap<Link, [Reservoir<255>; 2]>,
    beyond_capacity: u64,
}

impl Directions {
    pub fn add(&mut self, Timed { from_host, to_host, bytes, time_s, .. }: Timed) {
        let link = (SizeClass::of(bytes), from_host.min(to_host), from_host.max(to_host));
        if self.links.len() < MAX_LINKS || self.links.contains_key(&link) {
            let direction = usize::from(from_host > to_host);
            self.links.entry(link).or_default()[direction].add(bytes, time_s);
        } else {
            self.beyond_capacity += 1;
        }
    }

    pub fn pair_into(self, series: &mut Series, skipped: &mut Skipped) {
        skipped.unpaired += self.beyond_capacity;
        for [out, back] in self.links.values() {
            let measurements = out.seen + back.seen;
            let (Some(out), Some(back)) = (out.typical(), back.typical()) else {
                skipped.unpaired += measurements;
                continue;
            };
            let (bytes, time_s) = (out.0.midpoint(back.0), out.1.midpoint(back.1));
            if !series.add_point(Point { bytes, ranks: None, time_s, measurements }) {
                skipped.untimed += measurements;
            }
        }
    }
}

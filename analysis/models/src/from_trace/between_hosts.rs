//! Two hosts' clocks never agree exactly. The error lengthens the messages one way by as much as
//! it shortens those the other way, so the mean of the two directions is free of it.

use std::collections::BTreeMap;

use crate::{Point, Reservoir, Samples, SizeClass};

use super::Skipped;
use super::rules::Timed;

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
            self.links.entry(link).or_default()[usize::from(from_host > to_host)]
                .add(bytes, time_s);
        } else {
            self.beyond_capacity += 1;
        }
    }

    pub fn pair_into(self, samples: &mut Samples, skipped: &mut Skipped) {
        skipped.unpaired += self.beyond_capacity;
        for [out, back] in self.links.values() {
            let messages = out.seen() + back.seen();
            let Some(((out_bytes, out_s), (back_bytes, back_s))) =
                out.typical().zip(back.typical())
            else {
                skipped.unpaired += messages;
                continue;
            };
            let (bytes, time_s) = (out_bytes.midpoint(back_bytes), out_s.midpoint(back_s));
            if !samples.add_point(Point { bytes, ranks: None, time_s, samples: messages }) {
                skipped.untimed += messages;
            }
        }
    }
}

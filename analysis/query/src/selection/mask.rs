//! A set of times.

use crate::Window;

#[derive(Debug, Clone, Default)]
pub struct Mask {
    /// Apart and in order, each with the length of those before it.
    spans: Vec<(Window, i64)>,
    /// Most masks are one span.
    only: Option<Window>,
}

impl Mask {
    pub fn of(spans: impl IntoIterator<Item = Window>) -> Self {
        let mut spans: Vec<_> = spans.into_iter().filter(|span| span.length_ns() > 0).collect();
        spans.sort_unstable_by_key(|span| span.start_ns);
        let mut mask = Self::default();
        for span in spans {
            match mask.spans.last_mut() {
                Some((last, _)) if span.start_ns <= last.end_ns => *last = last.hull(span),
                _ => mask.spans.push((span, mask.length_ns())),
            }
        }
        if let [(only, _)] = mask.spans[..] {
            mask.only = Some(only);
        }
        mask
    }

    /// Apart and in order.
    pub fn spans(&self) -> impl Iterator<Item = Window> {
        self.spans.iter().map(|&(span, _)| span)
    }

    pub fn length_ns(&self) -> i64 {
        self.spans.last().map_or(0, |(span, before_ns)| before_ns + span.length_ns())
    }

    /// What is left inside `bounds` and outside `holes`.
    pub fn restricted(&self, bounds: Window, holes: &Self) -> Self {
        let pieces = self.spans.iter().flat_map(|(span, _)| {
            let span = span.intersection(bounds);
            let first = holes.spans.partition_point(|(hole, _)| hole.end_ns <= span.start_ns);
            let later = holes.spans[first..].iter().map(|(hole, _)| hole);
            let inside = later.take_while(move |hole| hole.start_ns < span.end_ns);
            let starts = [span.start_ns].into_iter().chain(inside.clone().map(|hole| hole.end_ns));
            let ends = inside.map(|hole| hole.start_ns).chain([span.end_ns]);
            starts.zip(ends).map(|(start_ns, end_ns)| Window::new(start_ns, end_ns))
        });
        Self::of(pieces)
    }

    /// What is in both.
    pub fn within(&self, other: &Self) -> Self {
        let all = Window::new(i64::MIN, i64::MAX);
        self.restricted(all, &Self::of([all]).restricted(all, other))
    }

    /// How much of `from_ns..to_ns` is in the set.
    #[inline(always)]
    pub fn overlap(&self, from_ns: i64, to_ns: i64) -> i64 {
        match self.only {
            Some(only) => to_ns.min(only.end_ns).saturating_sub(from_ns.max(only.start_ns)),
            _ => self.before(to_ns) - self.before(from_ns),
        }
        .max(0)
    }

    /// Whether a call that may have no length lies partly in the set.
    #[inline(always)]
    pub fn touches(&self, from_ns: i64, to_ns: i64) -> bool {
        self.overlap(from_ns, to_ns.max(from_ns.saturating_add(1))) > 0
    }

    /// The part of `ns`, spread evenly over `from_ns..to_ns`, that is in the set.
    #[inline(always)]
    pub fn share_of(&self, ns: i64, from_ns: i64, to_ns: i64) -> i64 {
        match (self.overlap(from_ns, to_ns), to_ns.saturating_sub(from_ns)) {
            (inside_ns, all_ns) if inside_ns == all_ns || ns == 0 => ns,
            (inside_ns, all_ns) => (ns as f64 * inside_ns as f64 / all_ns as f64).round() as i64,
        }
    }

    #[inline(never)]
    fn before(&self, time_ns: i64) -> i64 {
        let begun = self.spans.partition_point(|(span, _)| span.start_ns < time_ns);
        let last = self.spans[..begun].last();
        last.map_or(0, |(span, before_ns)| before_ns + time_ns.min(span.end_ns) - span.start_ns)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn overlaps_agree_with_counting(
            spans in vec((0..60i64, 0..60i64), 0..5),
            holes in vec((0..60i64, 0..60i64), 0..4),
            (from, to) in (0..60i64, 0..60i64),
        ) {
            let mask = |spans: &[(i64, i64)]| Mask::of(spans.iter().map(|&(a, b)| Window::new(a, b)));
            let within = |spans: &[(i64, i64)], at| spans.iter().any(|&(a, b)| a <= at && at < b);
            let counted = (from.max(5)..to.min(55)).filter(|&at| within(&spans, at) && !within(&holes, at));
            let left = mask(&spans).restricted(Window::new(5, 55), &mask(&holes));
            prop_assert_eq!(left.overlap(from, to), counted.count() as i64);
        }
    }
}

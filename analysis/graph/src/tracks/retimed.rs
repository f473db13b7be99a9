//! A copy of the tracks in which the steps have other times.

use rankscope_query::selection::Mask;
use rankscope_trace::TraceError;
use rayon::prelude::*;

use super::span::StepWriter;
use super::track::{Total, Totals, Track};
use super::{Dependency, Step, StepReader, Tracks};
use crate::tape::Spill;

pub struct RetimedTracks<'a> {
    original: &'a Tracks,
    tapes: Vec<StepWriter>,
    spill: Spill,
}

impl<'a> RetimedTracks<'a> {
    pub fn new(original: &'a Tracks) -> Self {
        let tapes = original.all.iter().map(|_| StepWriter::default()).collect();
        Self { original, tapes, spill: Spill::default() }
    }

    /// Takes each of a track's steps in turn.
    pub fn write(&mut self, track: usize, step: &Step, dependencies: &[Dependency]) {
        self.tapes[track].write(step, dependencies, &self.spill);
    }

    /// `masks` has each track's selection, in its new time.
    pub fn finish(self, masks: Vec<Mask>) -> Result<Tracks, TraceError> {
        let blocks = Vec::from_iter(self.tapes.into_iter().map(|own| own.tape.finish(&self.spill)));
        let spilled = self.spill.finish()?;
        let tracks = self.original.all.par_iter().zip(blocks).zip(masks);
        let all = tracks.map(|((original, blocks), mask)| {
            let (mut reader, mut sums) = (StepReader::new(&spilled, &blocks), Totals::default());
            while let Some(step) = reader.read()? {
                sums.add(&step, Total::default(), &mask);
            }
            let mut totals = sums.by_code();
            // The tapes do not say what the calls were.
            for (code, total) in totals.iter_mut().filter(|(code, _)| !code.is_computation()) {
                let real = original.totals.get(code).copied().unwrap_or_default();
                let polling = real.polling_ns as f64 / real.ns.max(1) as f64;
                *total =
                    Total { ns: total.ns, polling_ns: (polling * total.ns as f64) as i64, ..real };
            }
            Ok(Track { blocks, mask, totals, cuts: Vec::new(), ..*original })
        });
        Ok(Tracks { all: all.collect::<Result<_, TraceError>>()?, spilled })
    }
}

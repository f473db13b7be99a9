//! Runs a multisplit, or the four of a radix sort.

use wgpu::{BindGroupEntry, Buffer, BufferUsages, CommandEncoder};

use super::device::Kernels;
use super::{Columns, Form, Gpu, Plan};
use crate::buckets::{Error, MOST_BUCKETS, check_lengths, offsets};

/// The kernels' `Totals`.
const TOTALS: usize = MOST_BUCKETS + 3;
/// Enough to fill a device with the count, and few enough that the scan takes no time.
const MOST_STRETCHES: usize = 1024;
const DIGIT: &str = "fn bucket(key: u32) -> u32 { return key >> table[0] & 255u; }";

/// The kernels' `Job`.
fn job(kernels: &Kernels, length: usize) -> [u32; 4] {
    let tiles = length.div_ceil(kernels.tile);
    let stretch = tiles.div_ceil(kernels.tile.min(MOST_STRETCHES));
    [length, tiles, stretch, tiles.div_ceil(stretch)].map(|number| number as u32)
}

impl Gpu {
    /// Returns where each bucket begins in `to`, and the length. The bucket function sees `table`.
    pub fn multisplit<const N: usize>(
        &self,
        plan: &Plan<N>,
        table: &[u32],
        from: &Columns<N>,
        to: &mut Columns<N>,
    ) -> Result<Vec<usize>, Error> {
        let (Plan(kernels), mut totals) = (plan, [0; TOTALS]);
        if check_lengths([from.length, to.length].into_iter())? > 0 {
            let scratch = self.scratch(kernels, from.length);
            self.run_and_read(
                |encoder| {
                    self.timed(encoder, |encoder| {
                        self.record(encoder, kernels, table, [from, to], &scratch)
                    })
                },
                &scratch[1],
                &mut totals,
            )?;
        }
        match totals {
            [.., 0, _, _] => {
                Ok(offsets(totals[..kernels.buckets].iter().map(|&keys| keys as usize)))
            }
            [.., key, bucket] => Err(Error::OutOfRange { key, bucket, buckets: kernels.buckets }),
        }
    }

    /// A stable radix sort. `spare` is overwritten.
    pub fn sort<const N: usize>(
        &self,
        columns: &mut Columns<N>,
        spare: &mut Columns<N>,
    ) -> Result<(), Error> {
        let compiled = &self.digit_plans[N - 1];
        let kernels = match compiled.get() {
            Some(kernels) => kernels,
            None => {
                let Plan(kernels) = self.plan::<N>(DIGIT, MOST_BUCKETS, Form::Block)?;
                compiled.get_or_init(|| kernels)
            }
        };
        if check_lengths([columns.length, spare.length].into_iter())? == 0 {
            return Ok(());
        }
        let (scratch, mut sides) = (self.scratch(kernels, columns.length), [&*columns, &*spare]);
        self.run(|encoder| {
            self.timed(encoder, |encoder| {
                for shift in [0, 8, 16, 24] {
                    self.record(encoder, kernels, &[shift], sides, &scratch);
                    sides.reverse();
                }
            })
        })
    }

    /// The kernels' `rows` and `totals`.
    fn scratch(&self, kernels: &Kernels, length: usize) -> [Buffer; 2] {
        let [_, tiles, _, stretches] = job(kernels, length);
        [kernels.buckets * (tiles + stretches) as usize, TOTALS].map(|words| self.storage(words))
    }

    fn record<const N: usize>(
        &self,
        encoder: &mut CommandEncoder,
        kernels: &Kernels,
        table: &[u32],
        [from, to]: [&Columns<N>; 2],
        [counts, totals]: &[Buffer; 2],
    ) {
        let job @ [_, tiles, _, stretches] = job(kernels, from.length);
        let table = self.filled(table, BufferUsages::STORAGE);
        let job = self.filled(&job, BufferUsages::UNIFORM);
        // Without values, the keys stand in for them, and the kernels leave those bindings alone.
        let [inputs, outputs] = [from, to].map(|side| [&side.buffers[0], &side.buffers[N - 1]]);
        let buffers =
            inputs.into_iter().chain([&table]).chain(outputs).chain([counts, totals, &job]);
        let entry = |(binding, resource)| BindGroupEntry { binding, resource };
        let entries = Vec::from_iter((0..).zip(buffers.map(Buffer::as_entire_binding)).map(entry));
        let bound = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &kernels.layout,
            entries: &entries,
        });
        let grids = [[stretches, 1], [kernels.buckets as u32, 1], self.grid(tiles)];
        encoder.clear_buffer(totals, 0, None);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_bind_group(0, &bound, &[]);
        for (pipeline, [across, down]) in kernels.pipelines.iter().zip(grids) {
            pass.set_pipeline(pipeline);
            pass.dispatch_workgroups(across, down, 1);
        }
    }
}

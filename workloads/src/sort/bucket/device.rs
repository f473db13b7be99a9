//! The multisplit and the radix sort, on the processor or on a GPU.

use std::fmt;

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_multisplit::gpu::{Form, Gpu, Plan};
use rankscope_multisplit::{Cpu, Error, MOST_BUCKETS};

use super::splitters::Splitters;
use crate::error::WorkloadError;
use crate::job;
use crate::region::named;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Choice {
    /// A GPU if there is one, and else the CPU
    #[default]
    Auto,
    Cpu,
    /// A GPU, or failing that a software Vulkan driver
    Gpu,
}

pub enum Device {
    Cpu(Cpu),
    Gpu(Box<(Gpu, Plan<1>)>),
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu(cpu) => cpu.fmt(out),
            Self::Gpu(it) => it.0.fmt(out),
        }
    }
}

impl Device {
    pub fn open(
        team: &SimpleCommunicator,
        choice: Choice,
        threads: usize,
    ) -> Result<Self, WorkloadError> {
        let on_host = team.split_shared(0).rank() as usize;
        let open = || {
            let gpu = Gpu::open(on_host, choice == Choice::Gpu)?;
            let plan = gpu.plan(
                Splitters::WGSL,
                (2 * team.size() as usize - 1).min(MOST_BUCKETS),
                Form::Block,
            )?;
            // This compiles the sort, which is not to be timed.
            gpu.sort::<1>(&mut gpu.allocate(1)?, &mut gpu.allocate(1)?)?;
            Ok(Self::Gpu(Box::new((gpu, plan))))
        };
        let opened = match (choice != Choice::Cpu).then(open) {
            Some(Err(Error::NoDevice)) | None if choice != Choice::Gpu => {
                Ok(Self::Cpu(Cpu::with_threads(threads)))
            }
            result => result.unwrap_or(Err(Error::NoDevice)),
        };
        job::agree(team, opened.map_err(Into::into))
    }

    /// Leaves the buckets at the start of `to`, and returns their offsets.
    pub fn split(
        &self,
        splitters: &Splitters,
        keys: &mut [u32],
        to: &mut [u32],
    ) -> Result<Vec<usize>, WorkloadError> {
        let (buckets, to) = (splitters.buckets(), &mut to[..keys.len()]);
        if buckets > MOST_BUCKETS {
            self.sort(keys, to)?;
            to.copy_from_slice(keys);
            return Ok((0..=buckets as u32)
                .map(|it| to.partition_point(|&key| splitters.bucket_of(key) < it))
                .collect());
        }
        Ok(match (self, &splitters.keys[..]) {
            // Without a search, it vectorises.
            (Self::Cpu(cpu), &[only]) => cpu.multisplit([keys], [to], buckets, move |key| {
                u32::from(key >= only) + u32::from(key > only)
            })?,
            (Self::Cpu(cpu), _) => {
                cpu.multisplit([keys], [to], buckets, |key| splitters.bucket_of(key))?
            }
            (Self::Gpu(it), all) => {
                let ((gpu, plan), table) = (&**it, [&[all.len() as u32], all].concat());
                let (from, mut split) =
                    (named(c"upload", || gpu.upload([keys]))?, gpu.allocate(keys.len())?);
                let offsets = named(c"device", || gpu.multisplit(plan, &table, &from, &mut split))?;
                named(c"download", || gpu.download(&split, [to]))?;
                offsets
            }
        })
    }

    pub fn sort(&self, keys: &mut [u32], spare: &mut [u32]) -> Result<(), WorkloadError> {
        let length = keys.len();
        match self {
            Self::Cpu(cpu) => cpu.sort([keys], [&mut spare[..length]])?,
            Self::Gpu(it) => {
                let (mut columns, mut spare) =
                    (named(c"upload", || it.0.upload([keys]))?, it.0.allocate(length)?);
                named(c"device", || it.0.sort(&mut columns, &mut spare))?;
                named(c"download", || it.0.download(&columns, [keys]))?;
            }
        }
        Ok(())
    }
}

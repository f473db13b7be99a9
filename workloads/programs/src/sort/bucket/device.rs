//! The multisplit and the radix sort, on the processor or on a GPU.

use std::fmt;

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_multisplit::{Cpu, Error, MOST_BUCKETS};

#[cfg(feature = "gpu")]
use super::gpu::Gpu;
use super::splitters::Splitters;
use crate::error::{Result, bad_use};
use crate::job;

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
    #[cfg(feature = "gpu")]
    Gpu(Box<Gpu>),
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu(cpu) => cpu.fmt(out),
            #[cfg(feature = "gpu")]
            Self::Gpu(gpu) => gpu.fmt(out),
        }
    }
}

impl Device {
    pub fn open(team: &SimpleCommunicator, choice: Choice, threads: usize) -> Result<Self> {
        if choice == Choice::Gpu && !cfg!(feature = "gpu") {
            let cause = "--device gpu: this program was built without the feature `gpu`";
            return job::agree(
                team,
                Err(bad_use(cause, "build it with `cargo build --release --workspace`")),
            );
        }
        let on_host = team.split_shared(0).rank() as usize;
        let buckets = (2 * team.size() as usize - 1).min(MOST_BUCKETS);
        let opened = match choice {
            Choice::Cpu => Err(Error::NoDevice),
            Choice::Auto | Choice::Gpu => Self::open_gpu(on_host, choice == Choice::Gpu, buckets),
        };
        let opened = match opened {
            Err(Error::NoDevice) if choice != Choice::Gpu => {
                Ok(Self::Cpu(Cpu::with_threads(threads)))
            }
            result => result,
        };
        job::agree(team, opened.map_err(Into::into))
    }

    #[cfg(feature = "gpu")]
    fn open_gpu(number: usize, may_be_software: bool, buckets: usize) -> Result<Self, Error> {
        Ok(Self::Gpu(Box::new(Gpu::open(number, may_be_software, buckets)?)))
    }

    #[cfg(not(feature = "gpu"))]
    fn open_gpu(_: usize, _: bool, _: usize) -> Result<Self, Error> {
        Err(Error::NoDevice)
    }

    /// Leaves the buckets at the start of `to`, and returns their offsets.
    pub fn split(
        &self,
        splitters: &Splitters,
        keys: &mut [u32],
        to: &mut [u32],
    ) -> Result<Vec<usize>> {
        let buckets = splitters.buckets();
        let to = &mut to[..keys.len()];
        if buckets > MOST_BUCKETS {
            self.sort(keys, to)?;
            to.copy_from_slice(keys);
            let start = |bucket| to.partition_point(|&key| splitters.bucket_of(key) < bucket);
            return Ok((0..=buckets as u32).map(start).collect());
        }
        Ok(match (self, &splitters.keys[..]) {
            // Without a search, it vectorises.
            (Self::Cpu(cpu), &[only]) => cpu.multisplit([keys], [to], buckets, move |key| {
                u32::from(key >= only) + u32::from(key > only)
            })?,
            (Self::Cpu(cpu), _) => {
                cpu.multisplit([keys], [to], buckets, |key| splitters.bucket_of(key))?
            }
            #[cfg(feature = "gpu")]
            (Self::Gpu(gpu), _) => gpu.split(splitters, keys, to)?,
        })
    }

    pub fn sort(&self, keys: &mut [u32], spare: &mut [u32]) -> Result<()> {
        let length = keys.len();
        match self {
            Self::Cpu(cpu) => cpu.sort([keys], [&mut spare[..length]])?,
            #[cfg(feature = "gpu")]
            Self::Gpu(gpu) => gpu.sort(keys)?,
        }
        Ok(())
    }
}

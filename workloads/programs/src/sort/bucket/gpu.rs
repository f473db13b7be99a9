//! The phases on a GPU, with the transfers and the device's work as regions.

use std::fmt;

use rankscope_multisplit::Error;
use rankscope_multisplit::gpu::{self, Form, Plan};

use super::splitters::Splitters;
use crate::region::named;

/// [`Splitters::bucket_of`], whose `table` is the number of splitters and then these.
const BUCKET_OF: &str = "fn bucket(key: u32) -> u32 {
    var low = 0u;
    var high = table[0];
    while low < high {
        let middle = (low + high) / 2u;
        if table[1u + middle] < key { low = middle + 1u; } else { high = middle; }
    }
    return 2u * low + u32(low < table[0] && table[1u + low] == key);
}";

pub struct Gpu {
    device: gpu::Gpu,
    plan: Plan<1>,
}

impl fmt::Display for Gpu {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.device.fmt(out)
    }
}

impl Gpu {
    pub fn open(number: usize, may_be_software: bool, buckets: usize) -> Result<Self, Error> {
        let device = gpu::Gpu::open(number, may_be_software)?;
        let plan = device.plan(BUCKET_OF, buckets, Form::Block)?;
        // Drivers compile at the first use, which is not to be timed.
        device.multisplit(&plan, &[0], &device.upload([&[0]])?, &mut device.allocate(1)?)?;
        device.sort::<1>(&mut device.allocate(1)?, &mut device.allocate(1)?)?;
        Ok(Self { device, plan })
    }

    pub fn split(
        &self,
        splitters: &Splitters,
        keys: &[u32],
        to: &mut [u32],
    ) -> Result<Vec<usize>, Error> {
        let device = &self.device;
        let table = [&[splitters.keys.len() as u32], &splitters.keys[..]].concat();
        let from = named(c"upload", || device.upload([keys]))?;
        let mut split = device.allocate(keys.len())?;
        let offsets =
            named(c"device", || device.multisplit(&self.plan, &table, &from, &mut split))?;
        named(c"download", || device.download(&split, [to]))?;
        Ok(offsets)
    }

    pub fn sort(&self, keys: &mut [u32]) -> Result<(), Error> {
        let device = &self.device;
        let mut columns = named(c"upload", || device.upload([keys]))?;
        let mut spare = device.allocate(keys.len())?;
        named(c"device", || device.sort(&mut columns, &mut spare))?;
        named(c"download", || device.download(&columns, [keys]))
    }
}

//! Finds a device, and turns its failures into errors.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};

use pollster::block_on;
use wgpu::{
    Adapter, AdapterInfo, Backends, CommandEncoder, DeviceType, Features, InstanceDescriptor,
};

use crate::buckets::Error;

const NEEDED: Features = Features::SUBGROUP.union(Features::SUBGROUP_BARRIER);
const TIMING: Features = Features::TIMESTAMP_QUERY.union(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

pub(super) struct Kernels {
    pub layout: wgpu::BindGroupLayout,
    /// Count, scan and scatter.
    pub pipelines: [wgpu::ComputePipeline; 3],
    pub buckets: usize,
    pub tile: usize,
}

/// wgpu reports an error on the thread that caused it.
type Failures = Mutex<HashMap<ThreadId, String>>;

pub struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) info: AdapterInfo,
    /// The radix sort's, for keys and for pairs.
    pub(super) digit_plans: [OnceLock<Kernels>; 2],
    pub(super) copy_kernel: OnceLock<wgpu::ComputePipeline>,
    /// The start and the end of the last work, if the device has a clock.
    pub(super) timestamps: Option<wgpu::QuerySet>,
    failures: Arc<Failures>,
}

impl fmt::Display for Gpu {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind =
            if self.is_software() { "software Vulkan driver, which is no GPU" } else { "GPU" };
        write!(out, "{kind}: {}", self.info.name)
    }
}

impl Gpu {
    /// A real GPU.
    pub fn find() -> Result<Self, Error> {
        Self::open(0, false)
    }

    /// Takes the GPUs in turn, so that the processes of a host can spread over them. Failing those,
    /// a software driver will do if `allows_software`: it runs the same kernels, slowly.
    pub fn open(turn: usize, allows_software: bool) -> Result<Self, Error> {
        let instance = wgpu::Instance::new(InstanceDescriptor {
            backends: Backends::VULKAN,
            ..InstanceDescriptor::new_without_display_handle()
        });
        let mut adapters = block_on(instance.enumerate_adapters(Backends::VULKAN));
        let merit = |adapter: &Adapter| match adapter.get_info().device_type {
            _ if !adapter.features().contains(NEEDED) => 0,
            DeviceType::Cpu => u8::from(allows_software),
            DeviceType::DiscreteGpu => 3,
            _ => 2,
        };
        let best =
            adapters.iter().map(merit).max().filter(|&best| best > 0).ok_or(Error::NoDevice)?;
        adapters.retain(|adapter| merit(adapter) == best);
        let adapter = &adapters[turn % adapters.len()];
        let wishes = wgpu::DeviceDescriptor {
            required_features: NEEDED | adapter.features() & TIMING,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = block_on(adapter.request_device(&wishes)).map_err(failed)?;
        let failures = Arc::<Failures>::default();
        let shared = failures.clone();
        device.on_uncaptured_error(Arc::new(move |error| {
            let mut failures = shared.lock().unwrap_or_else(PoisonError::into_inner);
            failures.entry(thread::current().id()).or_insert(error.to_string());
        }));
        let info = adapter.get_info();
        let pair =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let timestamps = device.features().contains(TIMING).then(|| device.create_query_set(&pair));
        let gpu = Self {
            device,
            queue,
            info,
            digit_plans: Default::default(),
            copy_kernel: OnceLock::new(),
            timestamps,
            failures,
        };
        // Reading timestamps that were never written would wait for ever.
        gpu.run(|encoder| gpu.timed(encoder, |_| {}))?;
        Ok(gpu)
    }

    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    /// At least so many workgroups, in rows that are short enough.
    pub(super) fn grid(&self, groups: u32) -> [u32; 2] {
        let rows = groups.div_ceil(self.device.limits().max_compute_workgroups_per_dimension);
        [groups.div_ceil(rows), rows]
    }

    /// What has gone wrong on this thread since the last look.
    pub(super) fn check(&self, kind: fn(String) -> Error) -> Result<(), Error> {
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        failures.remove(&thread::current().id()).map_or(Ok(()), |cause| Err(kind(cause)))
    }

    /// Records the work between two timestamps.
    pub(super) fn timed(
        &self,
        encoder: &mut CommandEncoder,
        record: impl FnOnce(&mut CommandEncoder),
    ) {
        self.timestamps.iter().for_each(|pair| encoder.write_timestamp(pair, 0));
        record(encoder);
        self.timestamps.iter().for_each(|pair| encoder.write_timestamp(pair, 1));
    }

    /// Returns when the device has done it.
    pub(super) fn run(&self, record: impl FnOnce(&mut CommandEncoder)) -> Result<(), Error> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(failed)?;
        self.check(Error::Device)
    }
}

pub(super) fn failed(cause: impl ToString) -> Error {
    Error::Device(cause.to_string())
}

//! Finds a device, and turns its failures into errors.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};

use pollster::block_on;
use wgpu::{
    Adapter, AdapterInfo, Backends, CommandEncoder, DeviceType, Features, InstanceDescriptor,
};

use super::plan::Kernels;
use crate::Error;

const NEEDED: Features = Features::SUBGROUP.union(Features::SUBGROUP_BARRIER);

pub struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) info: AdapterInfo,
    /// The radix sort's, for keys and for pairs.
    pub(super) digit_plans: [OnceLock<Kernels>; 2],
    /// wgpu reports an error on the thread that caused it.
    failure: Arc<Mutex<HashMap<ThreadId, String>>>,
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
        let merit = |it: &Adapter| match it.get_info().device_type {
            _ if !it.features().contains(NEEDED) => 0,
            DeviceType::Cpu => u8::from(allows_software),
            DeviceType::DiscreteGpu => 3,
            _ => 2,
        };
        let best = adapters.iter().map(merit).max().filter(|&it| it > 0).ok_or(Error::NoDevice)?;
        adapters.retain(|it| merit(it) == best);
        let adapter = &adapters[turn % adapters.len()];
        let wishes = wgpu::DeviceDescriptor {
            required_features: NEEDED,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = block_on(adapter.request_device(&wishes))
            .map_err(|it| Error::Device(it.to_string()))?;
        let failure = Arc::<Mutex<HashMap<ThreadId, String>>>::default();
        let shared = failure.clone();
        device.on_uncaptured_error(Arc::new(move |error| {
            shared
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(thread::current().id())
                .or_insert(error.to_string());
        }));
        Ok(Self {
            device,
            queue,
            info: adapter.get_info(),
            digit_plans: Default::default(),
            failure,
        })
    }

    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    /// What has gone wrong on this thread since the last look.
    pub(super) fn check(&self, kind: fn(String) -> Error) -> Result<(), Error> {
        self.failure
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&thread::current().id())
            .map_or(Ok(()), |it| Err(kind(it)))
    }

    /// Returns when the device has done it.
    pub(super) fn run(&self, record: impl FnOnce(&mut CommandEncoder)) -> Result<(), Error> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
        self.device
            .poll(wgpu::PollType::wait_indefinitely())
            .map_err(|it| Error::Device(it.to_string()))?;
        self.check(Error::Device)
    }
}

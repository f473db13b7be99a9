//! Compiles the kernels around a bucket function.

use wgpu::{BindGroupLayoutEntry, BindingType, BufferBindingType, ShaderStages};

use super::device::{Gpu, Kernels};
use crate::buckets::{Error, check_buckets};

/// A set of a subgroup's lanes.
const FEW_LANES: &str = "alias Lanes = u32;
    fn narrow(all: vec4u) -> Lanes { return all.x; }
    fn lanes_in(members: Lanes) -> u32 { return countOneBits(members); }";
const MANY_LANES: &str = "alias Lanes = vec4u;
    fn narrow(all: vec4u) -> Lanes { return all; }
    fn lanes_in(members: Lanes) -> u32 { return dot(countOneBits(members), vec4u(1u)); }";

/// What happens to a tile's keys before they are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Nothing.
    Direct,
    /// Each subgroup puts its own in the order of their buckets.
    Warp,
    /// The whole workgroup does, which gives the longest runs.
    Block,
}

/// A compiled multisplit of `N` columns.
pub struct Plan<const N: usize>(pub(super) Kernels);

impl<const N: usize> Plan<N> {
    /// The keys of one workgroup.
    pub fn tile(&self) -> usize {
        self.0.tile
    }
}

impl Gpu {
    /// `function` is WGSL that defines `fn bucket(key: u32) -> u32`. It may read the array `table`.
    pub fn plan<const N: usize>(
        &self,
        function: &str,
        buckets: usize,
        form: Form,
    ) -> Result<Plan<N>, Error> {
        check_buckets(buckets)?;
        let (source, tile) = self.source(function, buckets as u32, form, N > 1);
        let module = self.device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        });
        self.check(Error::Function)?;
        let entry = |binding| {
            let ty = if binding == 7 {
                BufferBindingType::Uniform
            } else {
                BufferBindingType::Storage { read_only: binding < 3 }
            };
            let ty = BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            BindGroupLayoutEntry { binding, visibility: ShaderStages::COMPUTE, ty, count: None }
        };
        let layout = self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &Vec::from_iter((0..8).map(entry)),
        });
        let all = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&layout)],
            ..Default::default()
        });
        let pipelines = ["count", "scan", "scatter"].map(|name| {
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: Some(&all),
                module: &module,
                entry_point: Some(name),
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            })
        });
        self.check(Error::Device).map(|()| Plan(Kernels { layout, pipelines, buckets, tile }))
    }

    /// And the size of a tile.
    fn source(
        &self,
        function: &str,
        buckets: u32,
        form: Form,
        has_values: bool,
    ) -> (String, usize) {
        let (least, greatest) = (self.info.subgroup_min_size, self.info.subgroup_max_size);
        let (limits, (best_subgroups, best_items)) =
            (self.device.limits(), best_tile(buckets, has_values));
        let threads = (best_subgroups * least.min(32))
            .next_multiple_of(greatest)
            .min(limits.max_compute_workgroup_size_x)
            .min(limits.max_compute_invocations_per_workgroup);
        let subgroups = threads / least;
        // The kernels' `counts`, `starts` and `shifts`, and a row to spare for `sums` and padding.
        let taken =
            (subgroups + 1) * buckets + u32::from(form == Form::Warp) * subgroups * buckets + 256;
        let room = (limits.max_compute_workgroup_storage_size / 4).saturating_sub(taken);
        // A software driver takes seconds to compile so many copies of each step.
        let best = if self.is_software() { 2 } else { best_items };
        let (items, buckets_a_thread) =
            ((room / threads).clamp(1, best), buckets.div_ceil(threads));
        let numbers = [
            ("BUCKETS", buckets),
            ("THREADS", threads),
            ("LEAST_LANES", least),
            ("SUBGROUPS", subgroups),
            ("ITEMS", items),
            ("BUCKETS_A_LANE", buckets.div_ceil(least)),
            ("BUCKETS_A_THREAD", buckets_a_thread),
            ("COUNTS_A_THREAD", buckets_a_thread * subgroups),
            ("DIRECT", Form::Direct as u32),
            ("WARP", Form::Warp as u32),
            ("FORM", form as u32),
        ];
        let lanes = if greatest <= 32 { FEW_LANES } else { MANY_LANES };
        let mut source = format!("{function}\n{lanes} const HAS_VALUES = {has_values};");
        source.extend(numbers.map(|(name, value)| format!("const {name} = {value}u;")));
        for line in include_str!("kernels.wgsl").lines() {
            let repeated = numbers.iter().find_map(|&(name, times)| {
                let rest = line.trim().strip_prefix("EACH(")?.strip_prefix(name)?;
                Some((rest.strip_prefix(", ")?.strip_suffix(");")?, times))
            });
            match repeated {
                Some((step, times)) => {
                    source.extend((0..times).map(|at| format!("{step}({at}u);")))
                }
                None => source.push_str(line),
            }
            source.push('\n');
        }
        (source, (threads * items) as usize)
    }
}

/// A workgroup's subgroups and a thread's keys, as measured on an H100. A larger tile gives each bucket longer writes,
/// and leaves room for fewer workgroups.
fn best_tile(buckets: u32, has_values: bool) -> (u32, u32) {
    match (buckets, has_values) {
        (..=32, false) => (8, 8),
        (..=32, true) => (8, 22),
        (..=64, false) => (8, 12),
        (..=64, true) | (..=128, false) => (8, 16),
        (..=128, true) => (16, 16),
        _ => (10, 28),
    }
}

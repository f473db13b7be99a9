//! Compiles the kernels around a bucket function.

use wgpu::{BindGroupLayoutEntry, BindingType, BufferBindingType, ShaderStages};

use super::device::{Gpu, Kernels};
use crate::buckets::{Error, check_buckets};

/// In a workgroup, if they are of the device's smallest size.
const SUBGROUPS: u32 = 8;
const MOST_ITEMS: u32 = 16;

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
        let threads = (SUBGROUPS * least).min(256).max(greatest);
        let subgroups = threads / least;
        let room = (self.device.limits().max_compute_workgroup_storage_size / 4)
            .saturating_sub(3 * subgroups * buckets);
        // A software driver takes seconds to compile so many copies of each step.
        let items = (room / threads).clamp(1, if self.is_software() { 2 } else { MOST_ITEMS });
        let lanes = [0, 32, 64, 96]
            .map(|first| if greatest > first { "0xffffffffu" } else { "0u" })
            .join(", ");
        let (reorders, whole_block) = (form != Form::Direct, form == Form::Block);
        let mut source = format!(
            "{function}
            const BUCKETS = {buckets}u; const THREADS = {threads}u; const SUBGROUPS = {subgroups}u; const ITEMS = {items}u;
            const LANES = vec4u({lanes}); const REORDERS = {reorders}; const WHOLE_BLOCK = {whole_block}; const HAS_VALUES = {has_values};\n"
        );
        for line in include_str!("kernels.wgsl").lines() {
            match line.trim().strip_prefix("EACH(").and_then(|rest| rest.strip_suffix(");")) {
                Some(step) => source.extend((0..items).map(|item| format!("{step}({item}u);"))),
                None => source.push_str(line),
            }
            source.push('\n');
        }
        (source, (threads * items) as usize)
    }
}

//! Copies with a kernel. On an H100, Vulkan's own copy command is 3.5 times as slow.

use wgpu::{BindGroupEntry, ComputePipeline};

use super::{Columns, Gpu};
use crate::buckets::{Error, check_lengths};

const THREADS: usize = 256;

impl Gpu {
    pub fn copy<const N: usize>(
        &self,
        from: &Columns<N>,
        to: &mut Columns<N>,
    ) -> Result<(), Error> {
        let length = check_lengths([from.length, to.length].into_iter())?;
        let [across, down] = self.grid(length.div_ceil(4 * THREADS).max(1) as u32);
        let kernel = self.copy_kernel.get_or_init(|| self.compile_copy());
        self.run(|encoder| {
            self.timed(encoder, |encoder| {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(kernel);
                for (from, to) in from.buffers.iter().zip(&to.buffers) {
                    let entries = [(0, from), (1, to)].map(|(binding, buffer)| BindGroupEntry {
                        binding,
                        resource: buffer.as_entire_binding(),
                    });
                    let bound = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                        label: None,
                        layout: &kernel.get_bind_group_layout(0),
                        entries: &entries,
                    });
                    pass.set_bind_group(0, &bound, &[]);
                    pass.dispatch_workgroups(across, down, 1);
                }
            })
        })
    }

    fn compile_copy(&self) -> ComputePipeline {
        let source = format!(
            "@group(0) @binding(0) var<storage, read> input: array<vec4u>;
            @group(0) @binding(1) var<storage, read_write> output: array<vec4u>;
            @compute @workgroup_size({THREADS})
            fn copy(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {{
                let at = id.y * groups.x * {THREADS} + id.x;
                if at < arrayLength(&input) {{ output[at] = input[at]; }}
            }}"
        );
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Wgsl(source.into()),
            }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        })
    }
}

//! The GPU's path, through Vulkan. Data stays on the device between calls.
//!
//! ```no_run
//! use rankscope_multisplit::gpu::{Form, Gpu};
//!
//! let gpu = Gpu::find()?;
//! let plan = gpu.plan("fn bucket(key: u32) -> u32 { return key % table[0]; }", 2, Form::Block)?;
//! let (keys, mut split) = (gpu.upload([&[7, 2, 9, 4, 3]])?, gpu.allocate(5)?);
//! assert_eq!(gpu.multisplit(&plan, &[2], &keys, &mut split)?, [0, 2, 5]);
//! gpu.sort(&mut split, &mut gpu.allocate(5)?)?;
//! let mut sorted = [0; 5];
//! gpu.download(&split, [&mut sorted])?;
//! # Ok::<(), rankscope_multisplit::Error>(())
//! ```

mod copy;
mod device;
mod memory;
mod passes;
mod plan;

pub use device::Gpu;
pub use memory::Columns;
pub use plan::{Form, Plan};

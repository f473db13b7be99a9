//! Tests that calibrate the latency models.

pub mod collectives;
pub mod pingpong;
mod pool;
mod ranks;
mod report;
pub mod ring;
mod sizes;
pub mod stream;

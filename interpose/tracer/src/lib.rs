//! The tracer. It sends no message; it observes calls and appends records. It checks only what
//! needs no other rank, and leaves all else to the collector.
//!
//! A call of one of the [`symbols`] passes through [`dispatch`], is described by `record` with the
//! help of [`sites`] and `handles`, and is written by `log`. A module uses only earlier groups.
// A program may trap on floating-point exceptions.
#![deny(clippy::float_arithmetic)]

include!(concat!(env!("OUT_DIR"), "/symbols.rs"));

mod cache;
pub mod folder;
mod log;
mod persistent;
pub mod symbols;
mod usage;

pub mod tracer;

mod numbers;
mod python;

pub mod samples;

mod heartbeat;
pub mod sites;
mod survey;

mod handles;

mod misuse;

pub mod buffers;

pub mod thread;

mod annotations;
mod audit;
mod files;
mod openmp;
mod states;

mod gpu;

mod record;

pub mod lifecycle;

mod pvm;

pub mod dispatch;

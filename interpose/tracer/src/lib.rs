//! The tracer. It sends no message; it observes calls and appends records, and leaves all
//! interpretation to the collector.
//!
//! A call of one of the [`symbols`] passes through [`dispatch`], is described by `record` with the
//! help of [`sites`] and `handles`, and is written by `log`. A module uses only earlier groups.

include!(concat!(env!("OUT_DIR"), "/symbols.rs"));

// What is there before a recording.
mod cache;
pub mod folder;
mod log;
mod persistent;
pub mod symbols;

// What a recorded process shares.
pub mod tracer;

mod handles;
mod heartbeat;
pub mod sites;

// What each of its threads keeps, and what is recorded there.
pub mod thread;

mod openmp;
mod states;

mod record;

// The ways in.
pub mod lifecycle;

pub mod dispatch;

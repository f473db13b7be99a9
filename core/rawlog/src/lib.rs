//! The format of a process's log, which the tracer writes and the collector reads.
//!
//! A log is a set of [`block`]s, each of which belongs to one stream and decodes alone. A block
//! holds timed records, which are lists of integers ([`Encoder`], [`Decoder`]). A thread's stream
//! holds [`event`]s. One more stream holds [`sample`]s, and one the [`definition`]s that both refer
//! to by number.

pub mod block;
mod decoder;
pub mod definition;
pub mod details;
pub mod device;
mod encoder;
pub mod event;
pub mod fields;
pub mod file_access;
pub mod files;
pub mod payload;
pub mod sample;
pub mod touch;
mod wire;

pub use decoder::{Decoder, Malformed, Record};
pub use encoder::{
    COUNTER_LIMIT, Counters, Encoder, MAX_RECORD_BYTES, MAX_WORDS, Page, Poll, Position, Written,
    parts, untimed_payload,
};
pub use wire::{unzigzag, zigzag};

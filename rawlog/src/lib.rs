//! What the tracer and the collector agree on: the table of MPI functions, the settings, and the
//! layout of a process's log.
//!
//! A log is a set of [`block`]s, each of which belongs to one stream and decodes alone. A block
//! holds timed records, which are lists of integers ([`Encoder`], [`Decoder`]). A thread's stream
//! holds [`event`]s; one more stream holds the [`definition`]s that events refer to by number.

pub mod alive;
pub mod block;
pub mod claim;
pub mod conductor;
mod decoder;
pub mod definition;
pub mod detector;
mod encoder;
pub mod event;
mod fields;
pub mod files;
pub mod functions;
pub mod host;
pub mod launcher;
pub mod secrets;
pub mod settings;
mod wire;

pub use decoder::{Decoder, Malformed, Record};
pub use encoder::{Encoder, MAX_RECORD_BYTES, MAX_WORDS, Page, Poll, Written, untimed_payload};

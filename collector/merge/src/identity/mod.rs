//! Gives what each process numbered for itself one number for the whole trace.

mod bridges;
pub mod code;
pub mod comms;
pub mod datatypes;
mod frames;
mod groups;
pub mod labels;
mod modules;
pub mod numbered;
mod sites;
pub mod symbols;

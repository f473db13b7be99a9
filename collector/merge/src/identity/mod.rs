//! Gives what each process numbered for itself one number for the whole trace.

mod bridges;
pub mod comms;
mod groups;
pub mod numbered;
pub mod sites;
pub mod symbols;

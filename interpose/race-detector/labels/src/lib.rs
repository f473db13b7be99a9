//! DV (distributed vector) labels, after So-Hee Park.
//!
//! A thread's [`DvLabel`] holds its identifier, its share of the rank's identifiers, and a [`Vector`]
//! with the latest version that it knows of each identifier. An event is remembered by its
//! [`Stamp`] alone, and happens before a thread's present exactly if the thread's vector
//! [covers](Vector::covers) the stamp.
//!
//! | Event | Rule |
//! |---|---|
//! | start | [`DvLabel::first`] has its rank's whole share, and version 1. |
//! | fork | [`DvLabel::child`] takes a part of the share, and that part's first identifier with its next version. |
//! | join | The parent [receives](DvLabel::receive) each child's vector. |
//! | send, unlock | [`DvLabel::send`] passes the vector on, then raises the version. |
//! | receive, lock | [`DvLabel::receive`] takes the element-wise maximum, then raises the version. |
//!
//! A fork may reuse identifiers because the parent has joined all their earlier holders. Whatever
//! is not joined by its parent, such as a task, takes one of the [`Spares`].

mod label;
mod spares;
mod vector;

pub use label::DvLabel;
pub use spares::{Spare, Spares};
pub use vector::Vector;

/// Each rank has this many identifiers. Forks divide the even ones; the odd ones are spare.
pub const IDENTIFIERS: u32 = 1 << 13;

/// When an event happened, on its own rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub id: u32,
    /// From 1, and below 2³¹.
    pub version: u32,
}

//! What a call does to a window.

use std::ops::{Range, RangeInclusive};

use rankscope_calls::ObjectKind::Window;
use rankscope_calls::{Class, Detail, Role};

use super::abi::Handle;
use super::arguments::{Arguments, Buffer, Direction};

/// A change to the memory that the process has in a window.
pub enum Exposure {
    Begins(Handle, Range<usize>),
    EndsAt(usize),
}

impl Arguments<'_> {
    /// The one that it uses or frees. Ask before the call.
    pub fn window(&self) -> Option<Handle> {
        match self.function.class {
            Class::Access(Window) => Some(self.handle(Role::Object)),
            Class::FreeObject(Window) => self.handle_behind(Role::Handles),
            _ => None,
        }
    }

    /// It fetches with `MPI_NO_OP`.
    pub fn only_fetches(&self) -> bool {
        let no_op = self.mpi.abi.operators.last().copied().flatten();
        self.function.detail == Detail::Fetch
            && self.has(Role::Operator)
            && Some(self.handle(Role::Operator)) == no_op
    }

    /// The buffers that it reads in its own process.
    pub fn operands(&self) -> impl Iterator<Item = Buffer> {
        let sent = self.buffer(Direction::Send).filter(|_| !self.only_fetches());
        let compared = self.word(Role::CompareBuf).zip(sent);
        sent.into_iter().chain(compared.map(|(address, buffer)| Buffer { address, ..buffer }))
    }

    /// The targets whose accesses it completes, and whether it does so only at their origin.
    pub fn completed_targets(&self) -> Option<(RangeInclusive<i32>, bool)> {
        use Detail::*;
        let completes =
            matches!(self.function.detail, Fence | WinComplete | Unlock | Flush | FlushLocal);
        let targets = self.int(Role::Dest).map_or(0..=i32::MAX, |target| target..=target);
        (completes || self.function.class == Class::FreeObject(Window))
            .then_some((targets, self.function.detail == FlushLocal))
    }

    /// Ask after a call that succeeded.
    pub fn exposure(&self) -> Option<Exposure> {
        let base = self.window_base()?;
        let Some(bytes) = self.word(Role::Size) else { return Some(Exposure::EndsAt(base)) };
        let window = self.handle_behind(Role::New).unwrap_or(self.handle(Role::Object));
        Some(Exposure::Begins(window, base..base.saturating_add(bytes)))
    }
}

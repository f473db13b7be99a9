//! A call in progress, and the ways to leave it to MPI.

use rankscope_calls::{Detail, Role};
use rankscope_guest::mpi::{Arguments, Code, Handle};
use rankscope_guest::processor::Returned;
use rankscope_job::conductor::Act;
use rankscope_tracer::symbols::Next;

use crate::rank::Rank;
use crate::requests::{Entry, Kind};
use crate::simulator::Simulator;

pub struct Call<'a> {
    pub simulator: &'static Simulator,
    pub arguments: Arguments<'a>,
    pub next: Next,
}

pub fn returned(result: Result<(), Code>) -> Returned {
    Returned::code(result.err().unwrap_or(0))
}

impl Call<'_> {
    pub fn with<T>(&self, work: impl FnOnce(&mut Rank) -> T) -> T {
        self.simulator.with(work)
    }

    pub fn forward(&self) -> Returned {
        self.next.call(self.arguments.frame)
    }

    /// For a call that may wait for others in ways that the conductor does not know.
    pub fn forward_untimed(&self) -> Returned {
        let function = self.arguments.function;
        self.with(|rank| {
            // Another rank may have to send to it before this call can end.
            if rank.requests.holds_any() && function.detail != Detail::IndependentIo {
                rank.give_up(&format!("calls {} while a wildcard receive is open", function.name));
            }
            rank.tell(Act::Untimed {});
            rank.expect_stall();
        });
        self.forward()
    }

    /// For a call that MPI carries out as it is, and that the conductor knows by this number.
    pub fn forward_as(&self, number: u64) -> Returned {
        if !self.arguments.function.is_nonblocking() {
            self.simulator.await_virtually(vec![number]);
            self.with(Rank::flush);
        }
        self.forward_making(Role::NewRequest, Entry { kind: Kind::Real, number: Some(number) })
    }

    /// For a call that makes a persistent request, which is `None` if it is not simulated.
    pub fn forward_persistent(&self, kind: Option<Kind>) -> Returned {
        let kind = kind.unwrap_or(Kind::OtherPersistent);
        self.forward_making(Role::NewPersistent, Entry { kind, number: None })
    }

    fn forward_making(&self, request: Role, entry: Entry) -> Returned {
        let returned = self.forward();
        let made = self.made(request, returned).zip(Some(entry));
        self.with(|rank| rank.requests.entries.extend(made));
        returned
    }

    /// The handle that a successful call has made.
    pub fn made(&self, role: Role, returned: Returned) -> Option<Handle> {
        self.arguments.handle_behind(role).filter(|_| returned.error() == 0)
    }

    pub fn handles(&self) -> Option<Vec<Handle>> {
        (0..self.arguments.length()).map(|index| self.arguments.request_handle(index)).collect()
    }
}

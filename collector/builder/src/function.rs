//! The function of a call: its name, and its row in the table of calls if it has one.

use rankscope_calls::{Class, FUNCTIONS, Function, Mode, find_ignoring_case};
use rankscope_trace::Name;
use rankscope_trace::rows::SendMode;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "Name", into = "Name")]
pub struct Named {
    /// The C name, where it is known.
    pub name: Name,
    /// `None` for a function that only another tracer, or a newer one, knows.
    pub known: Option<&'static Function>,
}

impl From<Name> for Named {
    fn from(name: Name) -> Self {
        Self { name, known: Function::named(&name) }
    }
}

impl From<Named> for Name {
    fn from(function: Named) -> Self {
        function.name
    }
}

impl Named {
    /// Also takes `mpi_send_`, `MPI_Send()` and `MPI_Send_c`, as other tracers spell them.
    pub fn new(spelt: &str) -> Self {
        let plain = spelt.trim_end_matches("()").trim_end_matches('_').to_lowercase();
        let id =
            find_ignoring_case(&plain).or_else(|| find_ignoring_case(plain.strip_suffix("_c")?));
        let known = id.map(|id| &FUNCTIONS[id]);
        Self { name: known.map_or(spelt, |known| known.name).into(), known }
    }

    #[inline]
    pub fn class(self) -> Option<Class> {
        Some(self.known?.class)
    }

    /// A later call completes what it begins.
    #[inline]
    pub fn is_nonblocking(self) -> bool {
        self.known.is_some_and(|known| known.is_nonblocking() || known.class == Class::Start)
    }

    #[inline]
    pub fn is_collective(self) -> bool {
        self.known.is_some_and(|known| known.is_collective() && !known.is_persistent())
    }

    #[inline]
    pub fn send_mode(self) -> SendMode {
        match self.class() {
            Some(Class::Send(Mode::Synchronous)) => SendMode::Synchronous,
            Some(Class::Send(Mode::Buffered)) => SendMode::Buffered,
            Some(Class::Send(Mode::Ready)) => SendMode::Ready,
            Some(Class::Send(Mode::Partitioned)) => SendMode::Partitioned,
            _ => SendMode::Standard,
        }
    }
}
